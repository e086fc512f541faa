import io
import stat
from zipfile import ZipFile

import pytest

from drmap_api.toorpia.store import ToorpiaStore
from drmap_backend.operations.backup import back_up, restore
from drmap_backend.storage import keys
from tests.support.processes import refusal, run_drmap
from tests.support.stores import add_basemaps, basemaps_in, store_in


@pytest.fixture
def store(tmp_path):
    with store_in(tmp_path / "old") as opened:
        yield opened


def backup_of(store):
    file = io.BytesIO()
    back_up(store, file, [ToorpiaStore(store)])
    return file


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("damage", ["garbled file", "lost file", "garbled description"])
def test_a_damaged_basemap_is_named_and_the_rest_are_saved(store, tmp_path, damage):
    (bad,) = add_basemaps(store, 1)
    (chunk,) = store.redis.keys("drmap:chunk:*")
    good = add_basemaps(store, 2)
    if damage == "garbled file":
        store.redis.setrange(chunk, 200, bytes(500))
    elif damage == "lost file":
        store.redis.delete(chunk)
    else:
        store.redis.hset(keys.entry("basemap", bad), "info", "{")
    file = tmp_path / "all.zip"

    ended = run_drmap("backup", file, "--data-dir", tmp_path / "old", status=1)

    assert "saved 2 basemap(s)" in ended.stdout
    assert f"basemap {bad} cannot be" in ended.stderr
    with store_in(tmp_path / "new") as new, file.open("rb") as opened:
        restore(new, opened, [ToorpiaStore(new)])
    assert basemaps_in(tmp_path / "new") == good


@pytest.mark.parametrize("member", ["basemap.drmap", "info.json", "history.jsonl", "toorpia.json"])
def test_a_damaged_basemap_is_named_and_the_rest_are_restored(store, tmp_path, member):
    bad, *good = add_basemaps(store, 3)
    store.redis.hset(keys.monitoring(bad)[1], "a stream", "0.5")
    with ZipFile(backup_of(store)) as whole, ZipFile(tmp_path / "all.zip", "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, b"?" if name == f"{bad}/{member}" else whole.read(name))

    ended = run_drmap("restore", damaged.filename, "--data-dir", tmp_path / "new", status=1)

    assert "restored 2 basemap(s)" in ended.stdout
    assert f"basemap {bad} cannot be restored" in ended.stderr
    assert basemaps_in(tmp_path / "new") == good
    with store_in(tmp_path / "new") as new:
        assert new.redis.keys(f"*{bad}*") == []


def test_a_backup_that_was_cut_short_is_refused(store, tmp_path):
    add_basemaps(store, 2)
    file = tmp_path / "all.zip"
    file.write_bytes(backup_of(store).getvalue()[:-100])
    assert "not a whole drmap backup" in refusal("restore", file, "--data-dir", tmp_path / "new")


def test_a_basemap_that_is_deleted_meanwhile_is_left_out(store):
    *kept, deleted = add_basemaps(store, 3)

    class DeletingFile(io.BytesIO):
        def write(self, content):
            if kept[0].encode() in content and deleted in store.basemaps:
                store.basemaps.delete(deleted)
            return super().write(content)

    file = DeletingFile()
    outcome = back_up(store, file, [ToorpiaStore(store)])

    assert outcome.count == 2
    assert outcome.faults == {}
    assert not any(deleted in name for name in ZipFile(file).namelist())


def test_a_backup_is_private_even_where_it_replaces_a_public_file(store, tmp_path):
    file = tmp_path / "all.zip"
    file.touch()
    file.chmod(0o644)
    run_drmap("backup", file, "--data-dir", tmp_path / "old")
    assert mode_of(file) == 0o600


def test_the_data_is_private_even_in_a_public_folder(tmp_path):
    tmp_path.chmod(0o755)
    logs = tmp_path / "appendonlydir"
    for _ in "new files", "files that were left public":
        with store_in(tmp_path):
            assert mode_of(logs) == 0o700
            assert {mode_of(path) for path in logs.iterdir()} == {0o600}
        for path in logs, *logs.iterdir():
            path.chmod(0o755)
    assert mode_of(tmp_path) == 0o755


def test_only_a_toorpia_map_whose_number_is_taken_gets_another_and_that_is_said(store, tmp_path):
    ids = add_basemaps(store, 3)
    assert [ToorpiaStore(store).number_of(basemap_id) for basemap_id in ids] == [1, 2, 3]
    file = tmp_path / "all.zip"
    file.write_bytes(backup_of(store).getvalue())
    with store_in(tmp_path / "new") as new:
        ToorpiaStore(new).number_of(*add_basemaps(new, 1))

        said = run_drmap("restore", file, "--data-dir", tmp_path / "new").stdout

        assert [ToorpiaStore(new).basemap_id(number) for number in (4, 2, 3)] == ids
    assert said.splitlines() == [
        "restored 3 basemap(s)",
        f"toorPIA map 1 is now map 4, as 1 is taken (basemap {ids[0]})",
    ]
