"""The request to judge points, its reply, and the records of a history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

import drcore
from drcore.monitor.results import (
    AddplotResult,
    Alarm,
    Drift,
    RecordingVerdict,
    RowError,
    late_notes,
)
from drcore.support.documents import documented
from drcore.support.point_times import PointTime
from drcore.tables.matrices import as_table
from drcore.tables.readers.files import read_source
from drcore.tables.readers.points import as_fitted
from drcore.tables.table import Cell, Table
from drmap_backend.basemaps.schemas import FalseAlarmRate
from drmap_backend.common.schemas import (
    EXAMPLE_ID,
    PAGE_SIZE,
    Limit,
    Reply,
    TableField,
    TableRequest,
    zoned,
)

CURSOR_PATTERN = r"^[0-9]{1,18}-[0-9]{1,18}$"

Name = Annotated[
    str, StringConstraints(min_length=1, max_length=200), Field(coerce_numbers_to_str=True)
]


class TargetedRequest(TableRequest):
    """One whose table is points for a single basemap."""

    basemap_id: str | None = None
    """The basemap to judge against."""
    monitor: Name | None = None
    """In place of a basemap: a monitor, with its current one."""

    has_basemap: ClassVar = True

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.basemap_id is None) == (self.monitor is None):
            raise ValueError("expected one of basemap_id and monitor")
        return self


class AddplotRequest(TableRequest):
    basemap_id: str | None = None
    """The basemap to judge against."""
    monitor: Name | list[Name] | None = None
    """In place of a basemap and a stream: a monitor's name, or one for each point."""
    monitor_column: str | None = None
    """In place of `monitor`: the column that names each point's monitor."""
    points: TableField
    """The new points. Named columns are matched by name, others by position."""
    columns: list[str] | None = None
    """Names for the columns of `points`."""
    false_alarm_rate: FalseAlarmRate | None = None
    """Replaces the basemap's rate for this call."""
    stream: Name | None = None
    """The sequence that the points continue. In a stream, a result has `alarm` and `drift`."""
    ids: list[Name] | None = None
    """An id for each point. A repeat within a stream gets its first result and is not recorded."""
    timestamps: list[datetime] | None = None
    """When each point was measured, for the stream and history; by default from its time column."""
    record: bool = True
    """Whether the results enter the history and move the stream on."""

    has_basemap: ClassVar = True
    example: ClassVar = {"basemap_id": EXAMPLE_ID, "points": [[10.2, 2.1, 40.5], [10.2, 3.9, 40.5]]}

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if [self.basemap_id, self.monitor, self.monitor_column].count(None) != 2:
            raise ValueError("expected one of basemap_id, monitor and monitor_column")
        if self.stream and self.basemap_id is None:
            raise ValueError("a monitor is a stream of its own; leave out `stream`")
        return self


@documented
@dataclass(slots=True)
class AddplotReply:
    """The verdicts."""

    results: list[AddplotResult | RowError]
    """One result for each point, in order; an error in the place of one that is unreadable."""
    notes: list[str]
    """What you should know about these verdicts."""
    recordings: list[RecordingVerdict] = field(default_factory=list)
    """For a basemap of recordings, one verdict for each file."""


class Entry(Reply):
    stream: str | None
    """The point's stream."""
    id: str | None
    """The point's id: from `ids`, or else from its id column."""
    timestamp: PointTime | None
    """The point's own time."""
    result: AddplotResult
    """The result as it was answered."""


class Record(Entry):
    """An entry in the history of a basemap or a monitor."""

    cursor: str
    """Its place in the history; pass it as `after` to get the later ones."""
    recorded: datetime
    """When it was recorded."""
    values: dict[str, Cell] | None = None
    """The cells that were judged. A basemap of over 128 numbers keeps them only for monitors."""
    position: int | None = None
    """Its place among its monitor's points, counted from 0."""
    version: int | None = None
    """The version of its monitor that judged it."""


class StreamStatus(Reply):
    """Where one of a basemap's streams stands."""

    name: str
    """Its name."""
    points: int
    """How many points it has been given."""
    alarm: Alarm | None
    """That of its latest point; null if an earlier release judged that."""
    drift: Drift | None
    """The same for its drift."""


class HistoryFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    after: str | None = Field(None, pattern=CURSOR_PATTERN, description="A record's `cursor`.")
    stream: str | None = Field(None, description="Only this stream.")
    anomaly: bool | None = Field(None, description="Only anomalies, or only normal points.")
    since: datetime | None = Field(None, description="From this `timestamp`, or else `recorded`.")
    until: datetime | None = Field(None, description="Before this time. Without a zone, UTC.")

    def admits(self, stream: str | None, anomaly: bool, time: datetime) -> bool:
        return (
            self.stream in (None, stream)
            and self.anomaly in (None, anomaly)
            and (self.since is None or zoned(self.since) <= time)
            and (self.until is None or time < zoned(self.until))
        )


class HistoryPage(HistoryFilter):
    limit: Limit = PAGE_SIZE


def points_of(basemap: drcore.Basemap, request: AddplotRequest, source: Any) -> Table:
    """The request's points from `source`, which may still be a file, as the basemap takes them."""
    table = read_source(source, "points", request.read_options(), basemap.table.origin)
    return as_fitted(as_table(table, "points", request.columns), basemap.table.origin)


def row_notes(results: Sequence[AddplotResult | RowError]) -> list[str]:
    """On the rows that could not be read, and those that came late."""
    n_late = sum(isinstance(result, AddplotResult) and result.late for result in results)
    count = sum(isinstance(result, RowError) for result in results)
    unread = (
        [f"{count:,} row(s) could not be read; each has an error in its place"] if count else []
    )
    return unread + late_notes(n_late)


def judging_notes(basemap: drcore.Basemap, points: Table, rate: float | None) -> list[str]:
    return [*points.origin.notes, *basemap.rate_notes(rate)]
