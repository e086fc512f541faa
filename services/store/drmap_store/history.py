"""Reading a basemap's history: its addplot results, oldest first."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, starmap
from typing import Any

from pydantic_core import from_json
from redis import Redis

from drmap_schemas.addplot import HistoryFilter, Record
from drmap_schemas.base import Page
from drmap_store import keys

Entry = tuple[bytes, dict[bytes, bytes]]
"""A record's cursor and fields, as Redis holds them."""

_READ = 500


class History:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def records(self, basemap_id: str, wanted: HistoryFilter) -> Iterator[Record]:
        """Up to the newest at the time of the call, so that a busy stream cannot outrun it."""
        entries = self.entries(basemap_id, wanted.after or "0-0", self.newest(basemap_id))
        yield from filter(wanted.admits, starmap(record_of, entries))

    def entries(self, basemap_id: str, after: str, end: str) -> Iterator[Entry]:
        while True:
            found: Any = self._redis.xrange(keys.history(basemap_id), f"({after}", end, _READ)
            if not found:
                return
            yield from found
            after = found[-1][0].decode()

    def page(self, basemap_id: str, wanted: HistoryFilter, limit: int) -> Page[Record]:
        items = list(islice(self.records(basemap_id, wanted), limit + 1))
        return Page(
            items=items[:limit], next=items[limit - 1].cursor if len(items) > limit else None
        )

    def newest(self, basemap_id: str, but: int = 0) -> str:
        """The cursor of the newest record, leaving out the last `but`."""
        entries: Any = self._redis.xrevrange(keys.history(basemap_id), count=but + 1)
        return str(entries[but][0].decode()) if len(entries) > but else "0-0"


def record_of(cursor: bytes, fields: dict[bytes, bytes]) -> Record:
    recorded = datetime.fromtimestamp(int(cursor.partition(b"-")[0]) / 1000, UTC)
    return Record(cursor=cursor.decode(), recorded=recorded, **from_json(fields[b"entry"]))
