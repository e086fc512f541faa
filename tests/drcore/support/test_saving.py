import os

import pytest
from matplotlib.figure import Figure

from drcore.support.saving import save_figure, save_text


@pytest.mark.parametrize("name", ["map.png", "map.svg", "map.pdf"])
def test_an_interrupted_picture_leaves_the_older_one(tmp_path, name):
    def interrupt(_):
        raise KeyboardInterrupt

    save_figure(path := tmp_path / name, figure := Figure())
    older = path.read_bytes()
    figure.text(0, 0, "new").draw = interrupt
    with pytest.raises(KeyboardInterrupt):
        save_figure(path, figure)
    assert path.read_bytes() == older
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    save_text(link, ["x,", "y"])
    assert link.is_symlink()
    assert path.read_text() == "x,y"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    save_text(pipe, ["x,y"])
    assert os.read(reader, 9) == b"x,y"
    assert pipe.is_fifo()
    os.close(reader)
