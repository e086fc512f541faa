"""Reading a basemap's history: its addplot results, oldest first."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, starmap
from typing import Any

from pydantic_core import from_json
from redis import Redis

from drmap_backend.common.problems import HistoryGapError
from drmap_backend.common.schemas import Page
from drmap_backend.points.schemas import HistoryFilter, Record
from drmap_backend.storage import keys

Entry = tuple[bytes, dict[bytes, bytes]]
"""A record's cursor and fields, as Redis holds them."""

START = "0-0"
"""The cursor before the first record."""

_RECORDS_PER_READ = 500

# One script, so that nothing is trimmed between the two reads.
READ_AFTER = """
local history, trimmed = unpack(KEYS)
local after, last, count = unpack(ARGV)
local oldest = redis.call('XRANGE', history, '-', '+', 'COUNT', 1)[1]
local entries = redis.call('XRANGE', history, '(' .. after, last, 'COUNT', count)
return {redis.call('GET', trimmed) or '', oldest and oldest[1] or '', entries}
"""


class History:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._read_after = redis.register_script(READ_AFTER)

    def records(self, basemap_id: str, wanted: HistoryFilter) -> Iterator[Record]:
        """Up to the newest at the time of the call, so that a busy stream cannot outrun it.

        Raises `HistoryGapError` rather than skip records that were trimmed: at once if they
        followed `wanted.after`, or later if the trimming overtakes the reader.
        """
        last = self.newest(basemap_id)
        entries, gap = self._read(basemap_id, wanted.after or START, last)
        if gap and wanted.after:
            raise gap
        return filter(wanted.admits, starmap(record_of, self._from(basemap_id, entries, last)))

    def entries(self, basemap_id: str, after: str, last: str) -> Iterator[Entry]:
        """Those that are still kept when their turn comes."""
        while found := self._read(basemap_id, after, last)[0]:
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
        cursor: Any = entries[but][0] if len(entries) > but else None
        cursor = cursor or self._redis.get(keys.trimmed(basemap_id))
        return cursor.decode() if cursor else START

    def _from(self, basemap_id: str, entries: list[Entry], last: str) -> Iterator[Entry]:
        while entries:
            yield from entries
            if (after := entries[-1][0].decode()) == last:
                return
            entries, gap = self._read(basemap_id, after, last)
            if gap:
                raise gap

    def _read(
        self, basemap_id: str, after: str, last: str
    ) -> tuple[list[Entry], HistoryGapError | None]:
        names = [keys.history(basemap_id), keys.trimmed(basemap_id)]
        return entries_and_gap(self._read_after(names, [after, last, _RECORDS_PER_READ]), after)


def entries_and_gap(reply: Any, after: str) -> tuple[list[Entry], HistoryGapError | None]:
    """What `READ_AFTER` found, and whether records between `after` and those were trimmed."""
    trimmed, oldest, found = reply
    entries = [(cursor, dict(zip(flat[::2], flat[1::2], strict=True))) for cursor, flat in found]
    newest_lost = _position(trimmed.decode() or START)
    if not trimmed and oldest and after != START:
        # A restored history has no note of its trimming, but a cursor's own record shows it.
        milliseconds, sequence = _position(oldest.decode())
        newest_lost = (milliseconds, sequence - 1) if sequence else (milliseconds - 1, 10**18 - 1)
    if _position(after) >= newest_lost:
        return entries, None
    return entries, HistoryGapError(after, "-".join(map(str, newest_lost)))


def record_of(cursor: bytes, fields: dict[bytes, bytes]) -> Record:
    recorded = datetime.fromtimestamp(int(cursor.partition(b"-")[0]) / 1000, UTC)
    return Record(cursor=cursor.decode(), recorded=recorded, **from_json(fields[b"entry"]))


def _position(cursor: str) -> tuple[int, int]:
    milliseconds, _, sequence = cursor.partition("-")
    return int(milliseconds), int(sequence)
