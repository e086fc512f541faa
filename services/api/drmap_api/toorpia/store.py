"""What the toorpia client counts: maps, each map's batches of points, and its jobs' tickets."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from drmap_backend.common.problems import NotFoundError
from drmap_backend.storage import dependents, keys
from drmap_backend.storage.blobs import STAGING_SECONDS, Blob, Blobs
from drmap_backend.storage.transaction import Transaction
from drmap_backend.store import Store

_MAP_NUMBERS = "drmap:map_numbers"
_MAP_IDS = "drmap:map_ids"

_NUMBER = """
local numbers, ids = unpack(KEYS)
local number = redis.call('HGET', numbers, ARGV[1])
if number then return number end
local last = tonumber(redis.call('HGET', ids, 'last') or 0)
number = tonumber(ARGV[2])
if number == 0 or redis.call('HEXISTS', ids, number) == 1 then number = last + 1 end
redis.call('HSET', numbers, ARGV[1], number)
redis.call('HSET', ids, number, ARGV[1], 'last', math.max(number, last))
return number
"""
_ADD_BATCH = """
local basemap, batches = unpack(KEYS)
if redis.call('EXISTS', basemap) == 0 then return 0 end
local number = redis.call('HINCRBY', batches, 'last', 1)
redis.call('HSET', batches, number, ARGV[1])
local bytes = redis.call('HINCRBY', batches, 'bytes', #ARGV[1])
while bytes > tonumber(ARGV[2]) do
    local oldest = redis.call('HINCRBY', batches, 'dropped', 1)
    bytes = redis.call('HINCRBY', batches, 'bytes', -redis.call('HSTRLEN', batches, oldest))
    redis.call('HDEL', batches, oldest)
end
return number
"""


class _Saved(BaseModel):
    number: int
    batches: dict[str, str]


class ToorpiaStore:
    def __init__(self, store: Store) -> None:
        self._redis = store.redis
        self._settings = store.settings
        self._basemaps = store.basemaps
        self._number = store.redis.register_script(_NUMBER)
        self._add = store.redis.register_script(_ADD_BATCH)

    def number_of(self, basemap_id: str, preferred: int = 0) -> int:
        """A basemap gets its number when it is first asked for. No number is used twice."""
        return int(self._number([_MAP_NUMBERS, _MAP_IDS], [basemap_id, preferred]))

    def basemap_id(self, number: int) -> str:
        found = cast(bytes | None, self._redis.hget(_MAP_IDS, str(number)))
        if found is None or not self._redis.exists(keys.entry("basemap", found.decode())):
            raise NotFoundError("map", str(number))
        return found.decode()

    def add_batch(self, basemap_id: str, batch: bytes) -> int:
        names = [keys.entry("basemap", basemap_id), keys.annex(basemap_id)]
        if not (number := int(self._add(names, [batch, self._settings.history_bytes]))):
            raise NotFoundError("basemap", basemap_id)
        return number

    def batch(self, basemap_id: str, number: int) -> Any:
        if (found := self._redis.hget(keys.annex(basemap_id), str(number))) is None:
            raise NotFoundError("addplot", str(number))
        return from_json(found)

    def batches(self, basemap_id: str) -> Iterator[tuple[int, Any]]:
        fields: dict[bytes, bytes] = dict(self._redis.hscan_iter(keys.annex(basemap_id)))
        return ((int(name), from_json(batch)) for name, batch in fields.items() if name.isdigit())

    def keep_ticket(self, ticket: bytes, basemap_id: str | None) -> str:
        """A ticket that holds points' results is removed with their basemap."""
        transaction = Transaction(self._redis)
        seconds = self._settings.job_retention_seconds
        with Blobs(self._redis).staging() as blobs:
            (blob := blobs.stage(ticket)).keep(transaction, seconds)
            name = keys.entry("ticket", blob.id)
            transaction.add("SET", name, blob.model_dump_json(), "EX", seconds)
            if basemap_id:
                self._basemaps.require(basemap_id, transaction)
                names = [name, *blob.chunks]
                dependents.attach(
                    self._redis, transaction, basemap_id, names, STAGING_SECONDS + seconds
                )
            transaction.run()
        return blob.id

    def ticket(self, ticket_id: str) -> bytearray:
        if (found := self._redis.get(keys.entry("ticket", ticket_id))) is None:
            raise NotFoundError("job", ticket_id)
        return Blobs(self._redis).read(Blob.model_validate_json(found))

    # The rest makes this an `Annex` of backups.

    member = "toorpia.json"

    def save(self, basemap_id: str) -> bytes:
        number = int(self._redis.hget(_MAP_NUMBERS, basemap_id) or 0)
        batches = {
            k.decode(): v.decode() for k, v in self._redis.hscan_iter(keys.annex(basemap_id))
        }
        return _Saved(number=number, batches=batches).model_dump_json().encode()

    def reserve(self, saved: Mapping[str, bytes]) -> list[str]:
        """Give each map its old number, or else say which it gets."""
        wanted = {}
        for basemap_id, content in saved.items():
            with suppress(ValidationError):  # `restore` names the fault.
                if number := _Saved.model_validate_json(content).number:
                    wanted[basemap_id] = number

        def free_ones_first(basemap_id: str) -> tuple[bool, int]:
            """Otherwise a map's new number could be the old one of a map that comes later."""
            number = wanted[basemap_id]
            return self._redis.hexists(_MAP_IDS, str(number)), number

        notes = []
        for basemap_id in sorted(wanted, key=free_ones_first):
            old = wanted[basemap_id]
            if (new := self.number_of(basemap_id, old)) != old:
                notes.append(
                    f"toorPIA map {old} is now map {new}, as {old} is taken (basemap {basemap_id})"
                )
        return notes

    def restore(self, basemap_id: str, saved: bytes) -> None:
        for name, batch in _Saved.model_validate_json(saved).batches.items():
            self._redis.hset(keys.annex(basemap_id), name, batch)
