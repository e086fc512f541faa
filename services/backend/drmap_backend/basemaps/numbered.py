"""What the toorpia client counts: maps, each map's batches of points, and its jobs' tickets."""

from collections.abc import Iterator
from typing import Any, cast

from pydantic_core import from_json
from redis import Redis

from drmap_backend.common.problems import NotFoundError
from drmap_backend.common.settings import StoreSettings
from drmap_backend.storage import dependents, keys
from drmap_backend.storage.blobs import STAGING_SECONDS, Blob, Blobs
from drmap_backend.storage.transaction import Transaction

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


class Numbered:
    def __init__(self, redis: Redis, settings: StoreSettings) -> None:
        self._redis, self._settings = redis, settings
        self._number, self._add = map(redis.register_script, (_NUMBER, _ADD_BATCH))

    def number_of(self, basemap_id: str, preferred: int = 0) -> int:
        """A basemap gets its number when it is first asked for. No number is used twice."""
        return int(self._number([keys.MAP_NUMBERS, keys.MAP_IDS], [basemap_id, preferred]))

    def basemap_id(self, number: int) -> str:
        found = cast(bytes | None, self._redis.hget(keys.MAP_IDS, str(number)))
        if found is None or not self._redis.exists(keys.entry("basemap", found.decode())):
            raise NotFoundError("map", str(number))
        return found.decode()

    def add_batch(self, basemap_id: str, batch: bytes) -> int:
        names = [keys.entry("basemap", basemap_id), keys.batches(basemap_id)]
        if not (number := int(self._add(names, [batch, self._settings.history_bytes]))):
            raise NotFoundError("basemap", basemap_id)
        return number

    def batch(self, basemap_id: str, number: int) -> Any:
        if (found := self._redis.hget(keys.batches(basemap_id), str(number))) is None:
            raise NotFoundError("addplot", str(number))
        return from_json(found)

    def batches(self, basemap_id: str) -> Iterator[tuple[int, Any]]:
        fields: dict[bytes, bytes] = dict(self._redis.hscan_iter(keys.batches(basemap_id)))
        return ((int(name), from_json(batch)) for name, batch in fields.items() if name.isdigit())

    def keep_ticket(self, ticket: bytes, basemap_id: str | None) -> str:
        """A ticket that holds points' results is removed with their basemap."""
        batch, seconds = Transaction(self._redis), self._settings.job_retention_seconds
        with Blobs(self._redis).staging() as blobs:
            (blob := blobs.stage(ticket)).keep(batch, seconds)
            name = keys.entry("ticket", blob.id)
            batch.add("SET", name, blob.model_dump_json(), "EX", seconds)
            if basemap_id:
                dependents.require_basemap(batch, basemap_id)
                lifetime = STAGING_SECONDS + seconds
                dependents.attach(self._redis, batch, basemap_id, [name, *blob.chunks], lifetime)
            batch.run()
        return blob.id

    def ticket(self, ticket_id: str) -> bytearray:
        if (found := self._redis.get(keys.entry("ticket", ticket_id))) is None:
            raise NotFoundError("job", ticket_id)
        return Blobs(self._redis).read(Blob.model_validate_json(found))
