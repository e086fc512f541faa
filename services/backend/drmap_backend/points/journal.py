"""A history's entries as records again. Basemaps and monitors differ only in what is said here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np

import drcore
from drcore.monitor.results import AddplotResult
from drcore.monitor.streams.evidence import Judgement
from drcore.support.progress import no_progress
from drcore.tables.assembly import Column, table_of_columns
from drcore.tables.matrices import column_of_cells
from drcore.tables.table import Cell, Provenance, Table
from drmap_backend.common.schemas import zoned
from drmap_backend.points.packing import Layout, Unpacked, unpack, unpack_vectors
from drmap_backend.points.schemas import Record

Entry = tuple[bytes, dict[bytes, bytes]]
"""A record's cursor and fields, as Redis holds them."""


class Row(NamedTuple):
    """A record whose reasons have not been worked out yet."""

    cursor: str
    recorded: datetime
    position: int | None
    point: Unpacked

    @property
    def time(self) -> datetime:
        return zoned(self.point.timestamp or self.recorded)


@dataclass(frozen=True)
class Journal:
    id: str
    """That of the basemap or the monitor."""
    owner_key: str
    """A key that exists for as long as that does."""
    layout_of: Callable[[int], Layout]
    """By version."""
    basemap_of: Callable[[int], drcore.Basemap | None]
    """By version; None if it has been deleted."""
    monitor: str | None = None
    """A monitor's cursors are a position and a time, and a basemap's a time and a count."""
    n_versions: int = 0

    def columns(self) -> list[str]:
        """Those whose cells any version of the monitor has kept."""
        layouts = map(self.layout_of, range(1, self.n_versions + 1))
        return list(dict.fromkeys(name for layout in layouts for part in layout for name in part))

    def row(self, entry: Entry) -> Row:
        cursor = entry[0].decode()
        first, second = map(int, cursor.split("-"))
        position, milliseconds = (first, second) if self.monitor else (None, first)
        recorded = datetime.fromtimestamp(milliseconds / 1000, UTC)
        return Row(cursor, recorded, position, unpack(entry[1][b"entry"]))

    def records(self, rows: Iterable[Row]) -> list[Record]:
        records: list[Record] = []
        for run in alike(rows):
            results = [row.point.result for row in run]
            bare = [n for n, result in enumerate(results) if not result.contributions]
            if bare and (judgement := self.judge_again([run[n] for n in bare])):
                for n, fresh in zip(bare, judgement.results, strict=True):
                    if isinstance(fresh, AddplotResult):
                        results[n] = run[n].point.answer(fresh)
            records += map(self._record, run, results, strict=True)
        return records

    def judge_again(self, run: Sequence[Row], *, for_stream: bool = False) -> Judgement | None:
        """For packed rows that are alike."""
        first = run[0].point
        if (basemap := self.basemap_of(first.version)) is None:
            return None
        timestamps = [row.point.timestamp for row in run]
        running = np.array([not row.point.result.stopped for row in run])
        rate = first.more.get("rate")
        table = self.table(run)
        return basemap.judge(table, None, rate, no_progress, for_stream, timestamps, running)

    def table(self, run: Sequence[Row]) -> Table:
        """The cells of packed rows that are alike."""
        first = run[0].point
        layout = self.layout_of(first.version)
        numbers = np.array([row.point.numbers for row in run], np.float64)
        if not layout.texts and first.more.keys().isdisjoint(["absent", "vectors"]):
            return Table(numbers, layout.numbers)
        texts = zip(*(row.point.more.get("texts", ()) for row in run), strict=True)
        columns: list[Column] = [*numbers.T, *map(column_of_cells, texts)]
        named = dict(zip(layout.numbers + layout.texts, columns, strict=True))
        for name in first.more.get("vectors", ()):
            named[name] = unpack_vectors(row.point.more["vectors"][name] for row in run)
        for name in first.more.get("absent", ()):
            del named[name]
        return table_of_columns(list(named.values()), tuple(named), Provenance())

    def _record(self, row: Row, result: AddplotResult) -> Record:
        point = row.point
        values: dict[str, Cell] | None = None
        if point.numbers is not None:
            layout = self.layout_of(point.version)
            numbers = [None if number != number else number for number in point.numbers.tolist()]
            cells = numbers + point.more.get("texts", [])
            values = dict(zip(layout.numbers + layout.texts, cells, strict=True))
        return Record.model_construct(
            stream=self.monitor or point.more.get("stream"),
            id=point.more.get("id") or result.id,
            timestamp=point.timestamp,
            result=result,
            cursor=row.cursor,
            recorded=row.recorded,
            values=values,
            position=row.position,
            version=point.version or None,
        )


def alike(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Runs of rows that were judged in the same way, and have the same columns."""

    def way(row: Row) -> tuple[object, ...]:
        return row.point.version, row.point.more.get("rate"), row.point.more.get("absent")

    return (list(run) for _, run in groupby(rows, way))
