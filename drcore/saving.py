"""Writing a file so that a failure leaves an older one at its path intact."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def replacing(target: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    path = Path(target)
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            yield file
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)  # A private file stays private.
        draft.replace(path)


def save_text(target: Path, chunks: Iterable[str]) -> None:
    with replacing(target) as file:
        file.writelines(chunk.encode() for chunk in chunks)


def save_figure(target: Path, figure: "Figure") -> None:
    with replacing(target) as file:
        figure.savefig(file, format=target.suffix[1:], dpi=150)
