"""A backup: every basemap and monitor with all that belongs to it, in one zip file.

Each basemap and each monitor has a folder of its own, and stands or falls alone.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any, Protocol
from zipfile import ZIP_DEFLATED, ZipFile

import drcore
from drcore.errors import InputError
from drmap_backend.access.store import Keys
from drmap_backend.basemaps.schemas import BasemapInfo
from drmap_backend.common.problems import NotFoundError
from drmap_backend.operations import saved_history as history
from drmap_backend.operations import saved_monitor
from drmap_backend.operations.migration import upgrade
from drmap_backend.storage import keys
from drmap_backend.storage.outages import is_transient
from drmap_backend.store import Store

_MONITORS = "monitors"
_KEYS = "keys.json"


class Annex(Protocol):
    """What a router keeps about each basemap, as one more member of its folder."""

    member: str

    def save(self, basemap_id: str) -> bytes: ...

    def reserve(self, saved: Mapping[str, bytes]) -> list[str]:
        """Called with all basemaps' members before any is restored. Gives notes for the user."""

    def restore(self, basemap_id: str, saved: bytes) -> None: ...


@dataclass
class BackupReport:
    count: int = 0
    """How many basemaps came through whole."""
    n_monitors: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    """What is wrong with each of the others, by id."""
    notes: list[str] = field(default_factory=list)

    @property
    def contents(self) -> str:
        monitors = f" and {self.n_monitors} monitor(s)" if self.n_monitors else ""
        return f"{self.count} basemap(s){monitors}"

    @contextmanager
    def attempt(self, basemap_id: str, failure: str) -> Iterator[None]:
        """Note what goes wrong in the block and go on, unless Redis itself is the trouble."""
        try:
            yield
        except Exception as error:  # zipfile, JSON and NumPy meet damage with errors of many types.
            if is_transient(error):
                raise
            cause = " ".join(str(error).split()) or type(error).__name__
            self.faults[basemap_id] = f"{failure}: {cause:.300}"


def back_up(store: Store, file: IO[bytes], annexes: Sequence[Annex] = ()) -> BackupReport:
    """Safe while the service runs."""
    report = BackupReport()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("format_version", str(keys.FORMAT_VERSION))
        archive.writestr(_KEYS, Keys(store.redis).dump())
        for name in store.monitors.names():
            with report.attempt(f"monitor {name!r}", "cannot be read"), suppress(NotFoundError):
                monitor, parts = saved_monitor.saved(store, name)
                _write(archive, f"{_MONITORS}/{monitor.id}", parts)
                report.n_monitors += 1
        # These come second, so that they include any that a monitor was given meanwhile.
        for basemap_id, members in _read_all(store, annexes, report):
            _write(archive, basemap_id, members)
    return report


def _write(archive: ZipFile, folder: str, members: Mapping[str, bytes | bytearray]) -> None:
    for name, content in members.items():
        archive.writestr(f"{folder}/{name}", content)


def verify(store: Store) -> BackupReport:
    """Read every basemap as a backup would."""
    report = BackupReport()
    for _ in _read_all(store, (), report):
        pass
    return report


def _read_all(
    store: Store, annexes: Sequence[Annex], report: BackupReport
) -> Iterator[tuple[str, dict[str, bytes | bytearray]]]:
    """A basemap is read to its end first, since a zip file cannot take a member back."""
    for basemap_id in store.basemaps.ids():
        members = {}
        with report.attempt(basemap_id, "cannot be read"):
            members = _members(store, basemap_id)
            members |= {annex.member: annex.save(basemap_id) for annex in annexes}
            # Its bytes are saved all the same: they may be all there is to mend it from.
            with report.attempt(basemap_id, "cannot be opened"):
                drcore.Basemap.load(io.BytesIO(members["basemap.drmap"]))
        if basemap_id not in store.basemaps:  # It was deleted meanwhile.
            report.faults.pop(basemap_id, None)
            continue
        report.count += basemap_id not in report.faults
        yield basemap_id, members


def _members(store: Store, basemap_id: str) -> dict[str, bytes | bytearray]:
    reads: Any = store.redis.pipeline()
    history.queue_reads(reads, basemap_id)
    return history.saved(store, basemap_id, reads.execute()) | {
        "basemap.drmap": store.basemaps.file(basemap_id),
        "info.json": store.basemaps.info(basemap_id).model_dump_json().encode(),
    }


def restore(store: Store, file: IO[bytes], annexes: Sequence[Annex] = ()) -> BackupReport:
    """Basemaps and monitors that the service already has are left as they are, and not counted."""
    report = BackupReport()
    with _open(file) as archive:
        upgrade(store)
        folders = {name.partition("/")[0] for name in archive.namelist() if "/" in name}
        folders.discard(_MONITORS)
        for annex in annexes:
            members = {}
            for basemap_id in folders:
                with report.attempt(basemap_id, "cannot be restored"):
                    members[basemap_id] = archive.read(f"{basemap_id}/{annex.member}")
            report.notes += annex.reserve(members)
        for basemap_id in sorted(folders - report.faults.keys()):
            if basemap_id not in store.basemaps:
                with report.attempt(basemap_id, "cannot be restored"):
                    _restore_one(store, archive, basemap_id, annexes)
                    report.count += 1
        _restore_monitors(store, archive, report)
        if _KEYS in archive.namelist() and (
            n_keys := Keys(store.redis).restore(archive.read(_KEYS))
        ):
            report.notes.append(f"{n_keys} named key(s) work again; revoke any that should not")
    return report


def _restore_monitors(store: Store, archive: ZipFile, report: BackupReport) -> None:
    members = (name for name in archive.namelist() if name.startswith(f"{_MONITORS}/"))
    for folder in sorted({name.rpartition("/")[0] for name in members}):
        with report.attempt(folder, "cannot be restored"):
            report.n_monitors += saved_monitor.restore(store, partial(_member, archive, folder))


def _member(archive: ZipFile, folder: str, name: str) -> bytes:
    return archive.read(f"{folder}/{name}")


def _open(file: IO[bytes]) -> ZipFile:
    try:
        archive = ZipFile(file)
        version = archive.read("format_version").decode()
    except Exception as error:  # noqa: BLE001  zipfile meets damage with errors of many types.
        raise InputError(f"this is not a whole drmap backup: {error}") from None
    if version not in keys.READABLE_VERSIONS:
        raise InputError(f"the backup has format version {version}; upgrade drmap")
    return archive


def _restore_one(store: Store, archive: ZipFile, basemap_id: str, annexes: Sequence[Annex]) -> None:
    """The basemap appears last, so an interrupted restore can be run again."""
    info = BasemapInfo.model_validate_json(archive.read(f"{basemap_id}/info.json"))
    basemap = drcore.Basemap.load(io.BytesIO(archive.read(f"{basemap_id}/basemap.drmap")))
    own_keys = keys.of_basemap(basemap_id)
    store.redis.unlink(*own_keys)
    try:
        history.restore(store, basemap_id, partial(_member, archive, basemap_id))
        for annex in annexes:
            annex.restore(basemap_id, archive.read(f"{basemap_id}/{annex.member}"))
        store.basemaps.add(basemap, info)
    except Exception as error:
        # After a lost reply, the basemap may be there after all.
        if not is_transient(error):
            store.redis.unlink(*own_keys)
        raise
