"""A backup: every basemap with its id, history and streams, in one zip file."""

import io
import json
import zlib
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import drcore
from drcore.errors import InputError
from drmap_schemas.basemaps import BasemapInfo
from drmap_store import keys
from drmap_store.store import Store

_WRITES = 500


def back_up(store: Store, file: IO[bytes]) -> int:
    """Safe while the service runs. Gives the number of basemaps."""
    infos = list(store.basemaps.everything())
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("format_version", str(keys.FORMAT_VERSION))
        for info in infos:
            history, levels = keys.monitoring(info.id)[:2]
            reads: Any = store.redis.pipeline(transaction=False)
            streams, newest = reads.hgetall(levels).xrevrange(history, count=1).execute()
            archive.writestr(f"{info.id}/basemap.drmap", store.basemaps.file(info.id))
            archive.writestr(f"{info.id}/streams.json", json.dumps(_decoded(streams)))
            with archive.open(f"{info.id}/history.jsonl", "w", force_zip64=True) as lines:
                end = newest[0][0].decode() if newest else "0-0"
                for cursor, fields in store.history.entries(info.id, "0-0", end):
                    lines.write(json.dumps([cursor.decode(), _decoded(fields)]).encode() + b"\n")
            numbered = {
                "number": int(store.redis.hget(keys.MAP_NUMBERS, info.id) or 0),
                "batches": _decoded(dict(store.redis.hscan_iter(keys.batches(info.id)))),
            }
            archive.writestr(f"{info.id}/toorpia.json", json.dumps(numbered))
            archive.writestr(f"{info.id}/info.json", info.model_dump_json())
    return len(infos)


def restore(store: Store, file: IO[bytes]) -> int:
    """Basemaps that the service already has are left as they are. Gives the number added."""
    try:
        with ZipFile(file) as archive:
            if (version := archive.read("format_version").decode()) != str(keys.FORMAT_VERSION):
                raise InputError(f"the backup has format version {version}; upgrade drmap")
            if damaged := archive.testzip():
                raise BadZipFile(f"{damaged} is damaged")
            names = [name for name in archive.namelist() if name.endswith("/info.json")]
            infos = [BasemapInfo.model_validate_json(archive.read(name)) for name in names]
            missing = [info for info in infos if info.id not in store.basemaps]
            for info in missing:
                _restore_one(store, archive, info)
    except (BadZipFile, KeyError, EOFError, zlib.error) as error:
        raise InputError(f"this is not a whole drmap backup: {error}") from None
    return len(missing)


def _restore_one(store: Store, archive: ZipFile, info: BasemapInfo) -> None:
    """The basemap appears last, so an interrupted restore can be run again."""
    basemap = drcore.Basemap.load(io.BytesIO(archive.read(f"{info.id}/basemap.drmap")))
    history, levels, seen, size = keys.monitoring(info.id)
    writes: Any = store.redis.pipeline(transaction=False)
    writes.unlink(history, levels, seen, size)
    for stream, level in json.loads(archive.read(f"{info.id}/streams.json")).items():
        writes.hset(levels, stream, level)
    for line in archive.open(f"{info.id}/history.jsonl"):
        cursor, fields = json.loads(line)
        writes.xadd(history, fields, cursor).incrby(size, len(fields["entry"].encode()))
        if fields["key"]:
            writes.hset(seen, fields["key"], cursor)
        if len(writes) > _WRITES:
            writes.execute()
    numbered = json.loads(archive.read(f"{info.id}/toorpia.json"))
    for name, batch in numbered["batches"].items():
        writes.hset(keys.batches(info.id), name, batch)
    writes.execute()
    if numbered["number"]:
        store.numbered.number_of(info.id, numbered["number"])
    store.basemaps.add(basemap, info)


def _decoded(fields: dict[bytes, bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in fields.items()}
