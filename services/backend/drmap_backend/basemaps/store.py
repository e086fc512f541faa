"""Basemaps, each stored as the bytes of its file. They never expire."""

import io
import threading
from functools import cache, partial
from typing import Any

from cachetools import LRUCache, cached
from redis import Redis

import drcore
from drcore.tables.table import quoted_list
from drmap_backend.basemaps.schemas import BasemapInfo
from drmap_backend.common.problems import ConflictError, NotFoundError
from drmap_backend.points.journal import Journal
from drmap_backend.points.packing import Layout
from drmap_backend.storage import dependents, keys
from drmap_backend.storage.blobs import Blob, Blobs
from drmap_backend.storage.catalog import Catalog, Staged
from drmap_backend.storage.transaction import Transaction


class Basemaps(Catalog[BasemapInfo]):
    def __init__(self, redis: Redis, cache_bytes: int) -> None:
        super().__init__(redis, "basemap", BasemapInfo)
        # A basemap larger than the cache takes all of it, rather than being read for each point.
        self._cache: LRUCache[str, drcore.Basemap] = LRUCache(
            cache_bytes, getsizeof=lambda basemap: min(basemap.nbytes, cache_bytes)
        )
        self._guard = threading.Condition()
        self._load = cached(self._cache, key=str, condition=self._guard)(self._read)

    def stage(
        self, basemap: drcore.Basemap, info: BasemapInfo, blobs: Blobs
    ) -> Staged[BasemapInfo]:
        basemap.save(file := io.BytesIO())
        return Staged(info.id, info, blobs.stage(file.getbuffer()))

    def add(self, basemap: drcore.Basemap, info: BasemapInfo) -> BasemapInfo:
        return self._add(partial(self.stage, basemap, info))

    def rewrite(self, basemap_id: str, basemap: drcore.Basemap) -> None:
        """Replace the stored file by one of the present format, unless it changes meanwhile."""
        old = self._field(basemap_id, "blob")
        transaction = Transaction(self._redis)
        transaction.require(old.decode(), "HGET", keys.entry("basemap", basemap_id), "blob")
        # It expires rather than goes, since a gateway may be halfway through reading it.
        Blob.model_validate_json(old).keep(transaction, seconds=0)
        with self.staging() as blobs:
            self.commit([self.stage(basemap, self.info(basemap_id), blobs)], transaction)
            transaction.run()

    def require(self, basemap_id: str, transaction: Transaction) -> None:
        """The transaction is refused if the basemap has been deleted, so nothing outlives it."""
        missing = NotFoundError("basemap", basemap_id)
        transaction.require(1, "EXISTS", keys.entry("basemap", basemap_id), otherwise=missing)

    @property
    def cached_bytes(self) -> int:
        return int(self._cache.currsize)

    def load(self, basemap_id: str) -> drcore.Basemap:
        """The basemap, perhaps from memory. Since it never changes, only a deletion can make it
        stale; `info` and `Recorder.record` notice one."""
        return self._load(basemap_id)

    def get(self, basemap_id: str) -> drcore.Basemap:
        """As `load`, but notices a deletion."""
        if basemap_id not in self:
            raise NotFoundError("basemap", basemap_id)
        return self.load(basemap_id)

    def journal(self, basemap_id: str) -> Journal:
        self.info(basemap_id)

        @cache
        def layout_of(version: int) -> Layout:
            return Layout.of(self.load(basemap_id).geometry.schema)

        owner = keys.entry("basemap", basemap_id)
        return Journal(basemap_id, owner, layout_of, lambda _: self.load(basemap_id))

    def cached(self, basemap_id: str) -> drcore.Basemap | None:
        with self._guard:
            return self._cache.get(basemap_id)

    def forget(self, basemap_id: str) -> None:
        with self._guard:
            self._cache.pop(basemap_id, None)

    def delete(self, basemap_id: str) -> None:
        transaction = self._removal(basemap_id)
        found: Any = self._redis.smembers(keys.users(basemap_id))
        users = quoted_list(sorted(name.decode() for name in found)) or "that was just made"
        in_use = f"the basemap judges for the monitor(s) {users}; give them another, or delete them"
        transaction.require(0, "SCARD", keys.users(basemap_id), otherwise=ConflictError(in_use))
        transaction.add("UNLINK", *keys.of_basemap(basemap_id))
        transaction.run()
        self.forget(basemap_id)
        dependents.remove_all(self._redis, basemap_id)

    def file(self, basemap_id: str) -> bytearray:
        return self._blobs.read(self._blob(basemap_id))

    def _read(self, basemap_id: str) -> drcore.Basemap:
        return drcore.Basemap.load(io.BytesIO(self.file(basemap_id)))
