"""Large values, in chunks that are small enough not to stall Redis's other clients.

Chunks are first staged with an expiry. The batch that stores whatever refers to them makes
them permanent, so a writer that dies halfway leaves nothing behind.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

import numpy as np
from pydantic import BaseModel, TypeAdapter
from redis import Redis, RedisError

from drcore.tables.table import Origin, Table
from drmap_schemas.problems import ConflictError, UnavailableError
from drmap_store import keys
from drmap_store.batch import Batch

CHUNK_BYTES = 1_000_000
_STAGING_SECONDS = 900
# Only Redis knows whether a batch whose reply was lost has kept them.
_DROP_UNKEPT = f"""
for _, key in ipairs(KEYS) do
    local left = redis.call('TTL', key)
    if left >= 0 and left <= {_STAGING_SECONDS} then redis.call('UNLINK', key) end
end
"""
_REST = TypeAdapter(tuple[dict[int, tuple[str, ...]], Origin])


class Blob(BaseModel):
    id: str
    size: int

    @property
    def chunks(self) -> list[str]:
        return [keys.chunk(self.id, number) for number in range(self.size // CHUNK_BYTES + 1)]

    def keep(self, batch: Batch, seconds: int | None = None) -> None:
        lost = UnavailableError("Redis lost a part of what was being stored")
        for key in self.chunks:
            batch.require(1, "EXISTS", key, otherwise=lost)
            batch.add(
                *(
                    ["PERSIST", key]
                    if seconds is None
                    else ["EXPIRE", key, _STAGING_SECONDS + seconds]
                )
            )

    def drop(self, batch: Batch) -> None:
        for key in self.chunks:
            batch.add("UNLINK", key)


class StoredTable(BaseModel):
    """The blob holds the values, and after them the JSON of the table's text and origin."""

    blob: Blob
    dtype: str
    shape: tuple[int, int]
    names: tuple[str, ...] | None

    def __len__(self) -> int:
        return self.shape[0]


class Blobs:
    def __init__(self, redis: Redis, staged: list[Blob] | None = None) -> None:
        self._redis, self._staged = redis, [] if staged is None else staged

    @contextmanager
    def staging(self) -> Iterator["Blobs"]:
        """Whatever is staged in the block, and not kept by its end, is dropped."""
        staged: list[Blob] = []
        try:
            yield Blobs(self._redis, staged)
        finally:
            with suppress(RedisError):  # Then the expiry does it.
                chunks = [key for blob in staged for key in blob.chunks]
                self._redis.register_script(_DROP_UNKEPT)(chunks)

    def stage(self, content: bytes | memoryview, tail: bytes = b"") -> Blob:
        view = memoryview(content)
        self._staged.append(blob := Blob(id=keys.new_id(), size=len(view) + len(tail)))
        for number, key in enumerate(blob.chunks):
            start, stop = number * CHUNK_BYTES, (number + 1) * CHUNK_BYTES
            piece: bytes | memoryview = view[start:stop]
            if tail and stop > len(view):
                piece = bytes(piece) + tail[max(start - len(view), 0) : stop - len(view)]
            self._redis.set(key, piece, ex=_STAGING_SECONDS)
        return blob

    def read(self, blob: Blob) -> bytearray:
        content = bytearray(blob.size)
        for number, key in enumerate(blob.chunks):
            piece = cast(bytes | None, self._redis.get(key))
            if piece is None:
                raise ConflictError("what this call needs was deleted while it was being read")
            content[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES] = piece
        return content

    def stage_table(self, table: Table) -> StoredTable:
        values = np.ascontiguousarray(table.values)
        blob = self.stage(
            values.reshape(-1).view(np.uint8).data, _REST.dump_json((table.words, table.origin))
        )
        return StoredTable(blob=blob, dtype=values.dtype.str, shape=values.shape, names=table.names)

    def read_table(self, stored: StoredTable) -> Table:
        content = self.read(stored.blob)
        values = np.frombuffer(content, stored.dtype, math.prod(stored.shape))
        words, origin = _REST.validate_json(content[values.nbytes :])
        return Table(values.reshape(stored.shape), stored.names, words, origin)
