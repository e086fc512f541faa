"""Data folders after a power cut or a bad copy, and on a full disk."""

import shutil
import subprocess

import httpx
import pytest

from drcore.errors import DrmapError
from drmap import Client
from drmap.launcher import aof
from drmap_api.toorpia.store import ToorpiaStore
from drmap_backend.operations.backup import back_up
from tests.support.data import blobs, npy
from tests.support.processes import BIN, Service, free_port, refusal, run_drmap, wait_for
from tests.support.stores import add_basemaps, basemaps_in, store_in

WRITE = b"*3\r\n$3\r\nSET\r\n$7\r\ndrmap:x\r\n$5\r\nvalue\r\n"
TORN_WRITES = {
    "zeros": bytes(4096),
    "half a command": WRITE[:20],
    "a command cut at the end of a line": WRITE.removesuffix(b"value\r\n"),
    "a value that ends in zeros": WRITE[:-4] + bytes(4),
    "half a transaction": b"*1\r\n$5\r\nMULTI\r\n" + WRITE,
    "half a transaction and zeros": b"*1\r\n$5\r\nMULTI\r\n" + WRITE + bytes(4096),
}


class DataFolder:
    """That of a cleanly stopped service."""

    def __init__(self, path):
        self.path = path
        with store_in(path) as store:
            self.ids = add_basemaps(store, 6)
        self.log = aof.logs_in(path / aof.FOLDER)[-1]
        self.whole = self.log.read_bytes()

    def copies(self):
        return [copy.read_bytes() for copy in self.path.glob("*.damaged-*")]

    def forget_the_clean_stop(self):
        (self.log.parent / "drmap-sizes.json").unlink()


@pytest.fixture
def folder(tmp_path):
    return DataFolder(tmp_path / "data")


@pytest.mark.parametrize("server", ["on PATH", "bundled"])
@pytest.mark.parametrize("tail", TORN_WRITES.values(), ids=TORN_WRITES)
def test_a_torn_write_is_cut_off_with_a_copy_and_a_word(folder, tail, server, capsys, monkeypatch):
    if server == "bundled":
        monkeypatch.setenv("PATH", str(BIN))
    folder.log.write_bytes(folder.whole + tail)

    assert basemaps_in(folder.path) == folder.ids

    assert folder.log.read_bytes() == folder.whole
    assert folder.copies() == [folder.whole + tail]
    assert "power cut" in capsys.readouterr().err


def test_backup_and_serve_go_on_after_a_power_cut(folder, tmp_path):
    folder.log.write_bytes(folder.whole + bytes(4096))
    ended = run_drmap("backup", tmp_path / "all.zip", "--data-dir", folder.path)
    assert "saved 6 basemap(s)" in ended.stdout
    assert "power cut" in ended.stderr

    folder.log.write_bytes(folder.whole + bytes(4096))
    with Service(folder.path, workers=1) as service, Client(service.url) as client:
        assert sorted(info.id for info in client.basemaps()) == folder.ids
    assert len(folder.copies()) == 2


@pytest.mark.parametrize("damage", ["cut in half", "cut between commands", "zeros in the middle"])
def test_lost_data_stops_every_command_until_the_user_recovers(folder, tmp_path, damage):
    middle = folder.whole.index(b"*1\r\n$5\r\nMULTI", len(folder.whole) // 2)
    damaged = {
        "cut in half": folder.whole[: middle - 100],
        "cut between commands": folder.whole[:middle],
        "zeros in the middle": folder.whole[:middle] + bytes(50) + folder.whole[middle + 50 :],
    }[damage]
    folder.log.write_bytes(damaged)

    for command in ["serve", "--port", free_port()], ["backup", tmp_path / "all.zip"]:
        message = refusal(*command, "--data-dir", folder.path)
        assert str(folder.log) in message
        assert f"drmap recover --data-dir {folder.path}" in message
    assert folder.log.read_bytes() == damaged

    said = run_drmap("recover", "--data-dir", folder.path).stdout

    assert "holds 3 whole basemap(s)" in said
    assert basemaps_in(folder.path) == folder.ids[:3]
    assert folder.copies() == [damaged]


def test_a_file_cut_in_half_is_reported_even_without_a_clean_stop(folder, capsys):
    folder.forget_the_clean_stop()
    folder.log.write_bytes(folder.whole[: len(folder.whole) // 2 + 1000])
    assert basemaps_in(folder.path) == folder.ids[:3]
    assert "if the file was cut short, all later writes are lost" in capsys.readouterr().err


def test_damage_in_the_middle_is_refused_even_without_a_clean_stop(folder):
    folder.forget_the_clean_stop()
    folder.log.write_bytes(bytes(50) + folder.whole[50:])
    with pytest.raises(DrmapError, match="drmap recover"):
        basemaps_in(folder.path)


@pytest.mark.parametrize("name", [aof.MANIFEST, "appendonly.aof.1.base.aof"])
def test_a_missing_file_is_named_and_nothing_is_written_over(folder, name):
    (folder.log.parent / name).unlink()
    with pytest.raises(DrmapError, match=name):
        basemaps_in(folder.path)
    assert folder.log.read_bytes() == folder.whole


def test_a_log_that_redis_has_rewritten_is_not_taken_for_a_cut_one(folder):
    with store_in(folder.path) as store:
        store.basemaps.delete(folder.ids[0])
        store.redis.bgrewriteaof()
        wait_for(lambda: not folder.log.exists())
    assert basemaps_in(folder.path) == folder.ids[1:]
    assert folder.copies() == []


@pytest.fixture
def small_disk(tmp_path):
    """A folder, and a command under which that is a file system of 1 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=1m none "$0" && exec "$@"'
    within = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.run([*within, "true"]).returncode:
        pytest.skip("needs Linux's user namespaces")
    return disk, within


def test_backup_and_restore_name_a_full_disk(tmp_path, small_disk):
    disk, within = small_disk
    with store_in(tmp_path / "data") as store, (tmp_path / "all.zip").open("wb") as file:
        add_basemaps(store, 6, n_rows=5000)
        back_up(store, file, [ToorpiaStore(store)])

    message = refusal("backup", disk / "all.zip", "--data-dir", tmp_path / "data", within=within)
    assert f"cannot write to {disk / 'all.zip'}: the disk is full" in message

    message = refusal("restore", tmp_path / "all.zip", "--data-dir", disk, within=within)
    assert f"the disk of {disk} is full" in message


def test_the_service_names_a_full_disk_and_comes_back(tmp_path, small_disk):
    disk, within = small_disk
    log = tmp_path / "log"
    with Service(disk, workers=1, within=within, log=log) as service:
        files = {"file": npy(blobs(50_000)[0])}
        reply = httpx.post(f"{service.url}/datasets", files=files, trust_env=False, timeout=60)
        assert reply.status_code == 503
        assert "disk of the data folder is full" in reply.json()["detail"]
        wait_for(lambda: f"the disk of {disk} is full" in log.read_text())
        wait_for(lambda: service.answers("/ready"))
