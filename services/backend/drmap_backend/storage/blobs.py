"""Large values, in chunks that are small enough not to stall Redis's other clients.

Chunks are first staged with an expiry. The batch that stores whatever refers to them makes
them permanent, so a writer that dies halfway leaves nothing behind.

A blob can be kept out of Redis's file on disk, for as long as nobody has been promised it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import cast

import numpy as np
from pydantic import BaseModel, TypeAdapter
from redis import Redis, RedisError

from drcore.numerics.arrays import bytes_of
from drcore.tables.table import Provenance, Table
from drmap_backend.common.problems import ConflictError, UnavailableError
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import EVEN_WHEN_FULL, Transaction

CHUNK_BYTES = 1_000_000
STAGING_SECONDS = 900
# Only Redis knows whether a batch whose reply was lost has kept them.
_DROP_UNKEPT = f"""
for _, key in ipairs(KEYS) do
    local left = redis.call('TTL', key)
    if left >= 0 and left <= {STAGING_SECONDS} then redis.call('UNLINK', key) end
end
"""
_SET_IN_MEMORY = f"""
redis.set_repl(redis.REPL_NONE)
redis.call('SET', KEYS[1], ARGV[1], 'EX', {STAGING_SECONDS})
"""
_WRITE_TO_DISK = f"""
local chunk = redis.call('GET', KEYS[1])
if not chunk then return 0 end
{EVEN_WHEN_FULL}
redis.call('SET', KEYS[1], chunk)
return 1
"""
_LOST = "Redis lost a part of what was being stored"
_REST = TypeAdapter(tuple[dict[int, tuple[str, ...]], Provenance])


class Blob(BaseModel):
    id: str
    size: int
    on_disk: bool = True

    @property
    def chunks(self) -> list[str]:
        return [keys.chunk(self.id, number) for number in range(self.size // CHUNK_BYTES + 1)]

    def keep(self, transaction: Transaction, seconds: int | None = None) -> None:
        for key in self.chunks:
            transaction.require(1, "EXISTS", key, otherwise=UnavailableError(_LOST))
            transaction.add(
                *(
                    ["PERSIST", key]
                    if seconds is None
                    else ["EXPIRE", key, STAGING_SECONDS + seconds]
                )
            )

    def drop(self, transaction: Transaction) -> None:
        for key in self.chunks:
            transaction.add("UNLINK", key)


class StoredTable(BaseModel):
    """The blob holds the values, any lists, and then the JSON of the table's text and origin."""

    blob: Blob
    dtype: str
    shape: tuple[int, int]
    names: tuple[str, ...] | None
    lists: dict[int, int] = {}
    """For each column of lists, how many numbers it has."""

    def __len__(self) -> int:
        return self.shape[0]


class Blobs:
    def __init__(self, redis: Redis, on_disk: bool = True) -> None:
        self._redis = redis
        self._on_disk = on_disk
        self._staged: list[Blob] = []

    @contextmanager
    def staging(self, on_disk: bool = True) -> Iterator[Blobs]:
        """Whatever is staged in the block, and not kept by its end, is dropped."""
        blobs = Blobs(self._redis, on_disk)
        try:
            yield blobs
        finally:
            with suppress(RedisError):  # Then the expiry does it.
                chunks = [key for blob in blobs._staged for key in blob.chunks]
                self._redis.register_script(_DROP_UNKEPT)(chunks)

    def stage(self, *parts: bytes | memoryview) -> Blob:
        """The parts, end to end."""
        views = [memoryview(part) for part in parts]
        offsets = list(accumulate(map(len, views), initial=0))
        blob = Blob(id=keys.new_id(), size=offsets.pop(), on_disk=self._on_disk)
        self._staged.append(blob)
        for number, key in enumerate(blob.chunks):
            start, stop = number * CHUNK_BYTES, (number + 1) * CHUNK_BYTES
            pieces = [
                view[max(start - offset, 0) : stop - offset]
                for view, offset in zip(views, offsets, strict=True)
                if start - len(view) < offset < stop
            ]
            piece = pieces[0] if len(pieces) == 1 else b"".join(pieces)
            if blob.on_disk:
                self._redis.set(key, piece, ex=STAGING_SECONDS)
            else:
                self._redis.register_script(_SET_IN_MEMORY)([key], [piece])
        return blob

    def write_to_disk(self, blob: Blob) -> None:
        """For a blob that is kept, and was staged in memory only."""
        write = self._redis.register_script(_WRITE_TO_DISK)
        if not all(write([key]) for key in blob.chunks):
            raise UnavailableError(_LOST)

    def check_whole(self, blob: Blob) -> None:
        if self._redis.exists(*blob.chunks) != len(blob.chunks):
            raise UnavailableError(_LOST)

    def read(self, blob: Blob) -> bytearray:
        self._read_into(memoryview(content := bytearray(blob.size)), blob)
        return content

    def stage_table(self, table: Table) -> StoredTable:
        values = table.values
        rest = _REST.dump_json((table.words, table.origin))
        return StoredTable(
            blob=self.stage(*map(bytes_of, [values, *table.lists.values()]), rest),
            dtype=values.dtype.str,
            shape=values.shape,
            names=table.names,
            lists={column: len(numbers) for column, numbers in table.lists.items()},
        )

    def read_table(self, stored: StoredTable) -> Table:
        # Unlike a bytearray, this is not zeroed first, and gets huge pages.
        self._read_into((content := np.empty(stored.blob.size, np.uint8)).data, stored.blob)
        values = np.frombuffer(content, stored.dtype, math.prod(stored.shape))
        offset = values.nbytes
        lists = {}
        for column, count in stored.lists.items():
            lists[column] = np.frombuffer(content, np.float32, count, offset)
            offset += lists[column].nbytes
        words, origin = _REST.validate_json(content[offset:].tobytes())
        return Table(values.reshape(stored.shape), stored.names, words, origin, lists)

    def chunks(self, blob: Blob) -> Iterator[bytes]:
        for key in blob.chunks:
            if (piece := cast(bytes | None, self._redis.get(key))) is None:
                if not blob.on_disk:
                    raise UnavailableError(_LOST)
                raise ConflictError("what this call needs was deleted while it was being read")
            yield piece

    def _read_into(self, content: memoryview, blob: Blob) -> None:
        for number, piece in enumerate(self.chunks(blob)):
            content[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES] = piece
