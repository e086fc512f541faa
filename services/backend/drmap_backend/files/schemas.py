"""The request to add a file, and its report."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import Field

from drcore.monitor.results import Contribution, Neighbour, RecordingVerdict, Window
from drcore.support.documents import documented
from drcore.support.point_times import PointTime
from drmap_backend.common.schemas import EXAMPLE_ID, TableField
from drmap_backend.points.schemas import TargetedRequest

Verdict = Literal["normal", "anomaly", "stopped", "unreadable"]


class FileRequest(TargetedRequest):
    """Against a basemap the file gets a stream of its own. A monitor's stream goes on with it."""

    points: TableField
    """The file."""
    name: str | None = Field(None, max_length=255)
    """What the report calls it."""

    example: ClassVar = {"basemap_id": EXAMPLE_ID, "points": [[10.2, 2.1, 40.5], [10.2, 3.9, 40.5]]}


@documented
@dataclass(slots=True)
class JudgedRow:
    """One row of the file."""

    place: str
    """Where it is: `line 12` in a text file or a sheet, and otherwise `row 9`, counted from 0."""
    id: str | None
    """Its cell in the id column."""
    time: PointTime | None
    """Its own time."""
    verdict: Verdict
    """`stopped` if it fails the running condition."""
    score: float | None
    """Its score, where 1 is the alarm line; null if it is unreadable."""
    alarm: bool
    """Whether its stream's alarm was on."""
    reasons: list[Contribution]
    """For an anomaly, the few columns most at fault."""
    error: str | None = None
    """Why it is unreadable."""
    text: str | None = None
    """Its cell in the text column."""
    nearest: Neighbour | None = None
    """For an anomaly, the normal row most like it, if the basemap has vectors or texts."""
    window: Window | None = None
    """For a recording, the row's stretch of it."""


@documented
@dataclass(slots=True)
class FileReport:
    """What was found in a file."""

    name: str | None
    """As in the request."""
    basemap_id: str
    """The basemap that judged it."""
    monitor: str | None
    """As in the request."""
    verdicts: dict[Verdict, int]
    """The number of rows with each verdict that occurs."""
    columns: dict[str, int]
    """For each column, the number of anomalies that blame it first; the most frequent first."""
    drifted: bool
    """Whether the stream had drifted from the basemap at the file's latest row."""
    repeated: int
    """How many of the rows had been recorded before, with this file or one that overlaps it."""
    rows: list[JudgedRow]
    """In the file's order."""
    notes: list[str]
    """What you should know about these verdicts."""
    recordings: list[RecordingVerdict]
    """For a basemap of recordings, one verdict for each."""
