"""Reading the history of a basemap or a monitor, oldest first."""

from collections.abc import Iterator
from itertools import batched, chain, islice
from typing import Any

from redis import Redis

from drmap_backend.common.problems import HistoryGapError
from drmap_backend.common.schemas import Page
from drmap_backend.points.journal import Entry, Journal, Row
from drmap_backend.points.schemas import HistoryFilter, Record
from drmap_backend.storage import keys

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

    def records(self, journal: Journal, wanted: HistoryFilter) -> Iterator[Record]:
        """As `rows`, with their reasons."""
        pieces = batched(self.rows(journal, wanted), _RECORDS_PER_READ, strict=False)
        return chain.from_iterable(map(journal.records, pieces))

    def rows(self, journal: Journal, wanted: HistoryFilter) -> Iterator[Row]:
        """Up to the newest at the time of the call, so that a busy stream cannot outrun it.

        Raises `HistoryGapError` rather than skip records that were trimmed: at once if they
        followed `wanted.after`, or later if the trimming overtakes the reader.
        """
        last = self.newest(journal.id)
        entries, gap = self._read(journal.id, wanted.after or START, last)
        if gap and wanted.after:
            raise gap
        return (
            row
            for row in map(journal.row, self._from(journal.id, entries, last))
            if wanted.admits(
                journal.monitor or row.point.more.get("stream"), row.point.result.anomaly, row.time
            )
        )

    def rows_between(self, journal: Journal, first: int, last: int) -> Iterator[Row]:
        """A monitor's rows at these positions: those of the history, and those of old incidents."""
        names = keys.of_monitor("kept", journal.id), keys.history(journal.id)
        while first <= last:
            reads: Any = self._redis.pipeline()
            for name in names:
                reads.xrange(name, first, last, _RECORDS_PER_READ)
            if not (entries := list(chain(*reads.execute()))[:_RECORDS_PER_READ]):
                return
            yield from map(journal.row, entries)
            first = cursor_parts(entries[-1][0].decode())[0] + 1

    def entries(self, owner_id: str, after: str, last: str) -> Iterator[Entry]:
        """Those that are still kept when their turn comes."""
        while found := self._read(owner_id, after, last)[0]:
            yield from found
            after = found[-1][0].decode()

    def newest(self, owner_id: str, but: int = 0) -> str:
        """The cursor of the newest record, leaving out the last `but`."""
        entries: Any = self._redis.xrevrange(keys.history(owner_id), count=but + 1)
        cursor: Any = entries[but][0] if len(entries) > but else None
        cursor = cursor or self._redis.get(keys.trimmed(owner_id))
        return cursor.decode() if cursor else START

    def _from(self, owner_id: str, entries: list[Entry], last: str) -> Iterator[Entry]:
        while entries:
            yield from entries
            if (after := entries[-1][0].decode()) == last:
                return
            entries, gap = self._read(owner_id, after, last)
            if gap:
                raise gap

    def _read(
        self, owner_id: str, after: str, last: str
    ) -> tuple[list[Entry], HistoryGapError | None]:
        names = [keys.history(owner_id), keys.trimmed(owner_id)]
        return entries_and_gap(self._read_after(names, [after, last, _RECORDS_PER_READ]), after)


def entries_and_gap(
    reply: Any, after: str, *, is_history: bool = True
) -> tuple[list[Entry], HistoryGapError | None]:
    """What `READ_AFTER` found, and whether entries between `after` and those were trimmed."""
    trimmed, oldest, found = reply
    entries = [(cursor, dict(zip(flat[::2], flat[1::2], strict=True))) for cursor, flat in found]
    newest_lost = cursor_parts(trimmed.decode() or START)
    if is_history and not trimmed and oldest and after != START:
        # A restored history has no note of its trimming, but a cursor's own record shows it.
        milliseconds, sequence = cursor_parts(oldest.decode())
        newest_lost = (milliseconds, sequence - 1) if sequence else (milliseconds - 1, 10**18 - 1)
    if cursor_parts(after) >= newest_lost:
        return entries, None
    return entries, HistoryGapError(after, "-".join(map(str, newest_lost)))


def page_of(journal: Journal, rows: Iterator[Row], limit: int) -> Page[Record]:
    found = list(islice(rows, limit + 1))
    following = found[limit - 1].cursor if len(found) > limit else None
    return Page(items=journal.records(found[:limit]), next=following)


def cursor_parts(cursor: str) -> tuple[int, int]:
    milliseconds, _, sequence = cursor.partition("-")
    return int(milliseconds), int(sequence)
