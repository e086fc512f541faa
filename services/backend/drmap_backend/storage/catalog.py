"""A listable collection whose entries each have a description and a blob."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, cast

from pydantic import BaseModel
from redis import Redis

from drmap_backend.common.problems import NotFoundError
from drmap_backend.common.schemas import PAGE_SIZE, Page
from drmap_backend.storage import keys
from drmap_backend.storage.blobs import Blob, Blobs
from drmap_backend.storage.transaction import Transaction


@dataclass(frozen=True)
class Staged[Info: BaseModel]:
    """An entry whose blob is written, but which nobody sees until it is committed."""

    id: str
    info: Info
    blob: Blob
    more: dict[str, BaseModel] = field(default_factory=dict)


class Catalog[Info: BaseModel]:
    def __init__(self, redis: Redis, kind: str, info_type: type[Info]) -> None:
        self._redis = redis
        self._kind = kind
        self._info_type = info_type
        self._blobs = Blobs(redis)

    def __contains__(self, entry_id: str) -> bool:
        return bool(self._redis.exists(keys.entry(self._kind, entry_id)))

    def info(self, entry_id: str) -> Info:
        return self._info_type.model_validate_json(self._field(entry_id, "info"))

    def page(self, after: str | None, limit: int) -> Page[Info]:
        """Newest first."""
        start = "+" if after is None else f"({after}"
        found: Any = self._redis.zrevrangebylex(keys.index(self._kind), start, "-", 0, limit + 1)
        ids = [entry_id.decode() for entry_id in found]
        reads = self._redis.pipeline(transaction=False)
        for entry_id in ids[:limit]:
            reads.hget(keys.entry(self._kind, entry_id), "info")
        items = [self._info_type.model_validate_json(info) for info in reads.execute() if info]
        return Page(items=items, next=ids[limit - 1] if len(ids) > limit else None)

    def ids(self) -> list[str]:
        """Oldest first."""
        found = cast(list[bytes], self._redis.zrange(keys.index(self._kind), 0, -1))
        return [entry_id.decode() for entry_id in found]

    def everything(self) -> Iterator[Info]:
        page = self.page(None, PAGE_SIZE)
        yield from page.items
        while page.next:
            yield from (page := self.page(page.next, PAGE_SIZE)).items

    def staging(self) -> AbstractContextManager[Blobs]:
        return self._blobs.staging()

    def commit(self, entries: Sequence[Staged[Info]], transaction: Transaction) -> None:
        for entry in entries:
            parts: dict[str, BaseModel] = {"info": entry.info, "blob": entry.blob, **entry.more}
            texts = {name: part.model_dump_json() for name, part in parts.items()}
            transaction.set_fields(keys.entry(self._kind, entry.id), **texts)
            transaction.add("ZADD", keys.index(self._kind), 0, entry.id)
            entry.blob.keep(transaction)

    def _add(self, stage: Callable[[Blobs], Staged[Info]]) -> Info:
        with self.staging() as blobs:
            self.commit([entry := stage(blobs)], transaction := Transaction(self._redis))
            transaction.run()
        return entry.info

    def _removal(self, entry_id: str) -> Transaction:
        self._blob(entry_id).drop(transaction := Transaction(self._redis))
        transaction.add("UNLINK", keys.entry(self._kind, entry_id))
        transaction.add("ZREM", keys.index(self._kind), entry_id)
        return transaction

    def _blob(self, entry_id: str) -> Blob:
        return Blob.model_validate_json(self._field(entry_id, "blob"))

    def _field(self, entry_id: str, name: str) -> bytes:
        value = self._redis.hget(keys.entry(self._kind, entry_id), name)
        if value is None:
            raise NotFoundError(self._kind, entry_id)
        return cast(bytes, value)
