"""What addplot returns."""

from dataclasses import dataclass, field
from typing import Literal

from drcore.support.documents import documented


@documented
@dataclass(frozen=True, slots=True)
class Source:
    """The cluster that a point belongs to, or departed from."""

    cluster: int
    """Its number, as in the basemap's `clusters`."""
    label: int | float | str | None
    """Your own label for it, or else its most telling words if the rows have a text."""


@documented
@dataclass(slots=True)
class Contribution:
    """One column's part in a point's deviation."""

    column: str
    """The column's name."""
    share: float
    """Its share of the deviation, from 0 to 1."""
    value: float | str | None
    """The point's value, in the column's own unit; null if the cell is empty. For a vector, how
    many times farther from the normal rows it lies than those do from each other."""
    expected: float | str | None
    """What the column should be, given the point's other values."""
    low: float | None = None
    """Where its normal range starts, given the other values; null for a category."""
    high: float | None = None
    """Where that range ends. It holds all of the normal values but the false-alarm rate's share."""


@documented
@dataclass(slots=True)
class Neighbour:
    """A normal row that is like the point."""

    row: int
    """Its number, counted from 0."""
    id: str | None
    """Its cell in the id column, if there is one."""
    text: str | None
    """Its cell in the text column, if there is one, cut to 500 characters."""


@documented
@dataclass(slots=True)
class Window:
    """The stretch of a recording that a point stands for."""

    file: str | None
    """The recording's name."""
    start: float | None
    """In seconds from its beginning."""
    fault: str | None = None
    """`silence` or `clipping`, after the channel's name if there are several."""
    reason: str | None = None
    """For an anomaly, such as "3.1 to 3.4 kHz is 9 dB above normal"."""
    levels: dict[str, float] | None = None
    """For an anomaly, its spectrum: each band's level in dB, by the name of its column."""


@documented
@dataclass(frozen=True, slots=True)
class RecordingVerdict:
    """The verdict on a whole recording."""

    file: str | None
    """Its name."""
    verdict: Literal["normal", "anomaly", "sensor_fault"]
    """It is normal if it has no more anomalous windows than chance gives, and no raised band."""
    reason: str
    """Why it is not normal, in Hz and dB; empty if it is."""
    n_windows: int
    """How many windows it has."""
    anomalies: int
    """How many of them are anomalies by themselves."""


@documented
@dataclass(slots=True)
class Drift:
    """Whether a stream's recent points, taken together, have left the basemap."""

    score: float
    """Higher is stranger; 1 is the alarm line."""
    alarm: bool
    """Whether the score is above the line, as it is for as long as a shift is open."""


@documented
@dataclass(slots=True)
class Alarm:
    """Whether something is wrong now, given the stream so far."""

    score: float
    """Higher is worse; the alarm goes on above 1."""
    on: bool
    """Whether it is on. It goes off only once the score has been well below 1 for a few points."""


@documented
@dataclass(slots=True)
class AddplotResult:
    """One point's place on the map, its verdict, and the reasons."""

    x: float
    """The first map coordinate."""
    y: float
    """The second map coordinate."""
    anomaly: bool
    """Whether the score is above the alarm line."""
    score: float
    """How many times farther from normal the point is than the alarm line."""
    p_value: float
    """The share of normal rows expected to score this high."""
    radius_ratio: float
    """The distance from the map's centroid, over the median such distance of the basemap's rows."""
    source: Source
    """The cluster that the point belongs to, or departed from."""
    nearest: list[int]
    """The most similar rows of the basemap, nearest first, counted from 0."""
    contributions: list[Contribution]
    """The columns that deviate most, largest first; at most 10."""
    drift: Drift | None = None
    """Only in a stream, since it depends on earlier points."""
    empty: list[str] = field(default_factory=list)
    """The columns whose cell is empty. That is an anomaly if no normal row had it empty."""
    unseen: list[str] = field(default_factory=list)
    """The categories whose level no normal row had."""
    alarm: Alarm | None = None
    """Only in a stream, since it depends on earlier points."""
    stopped: bool = False
    """Whether the point fails the basemap's running condition. It then has a score of 0."""
    late: bool = False
    """Whether it is older than its stream's latest point, and so has left the stream as it was."""
    id: str | None = None
    """The point's cell in its id column, if it has one."""
    text: str | None = None
    """The point's cell in the text column, if it has one, cut to 500 characters."""
    neighbours: list[Neighbour] = field(default_factory=list)
    """The rows of `nearest` with their ids and texts, if the basemap has vectors or texts."""
    window: Window | None = None
    """Only if the basemap is one of recordings."""


@documented
@dataclass(slots=True)
class RowError:
    """Stands in the place of a point that could not be read. It is not judged or recorded."""

    error: str
    """The row and column at fault, and what was expected."""


def late_notes(count: int) -> list[str]:
    note = f"{count:,} row(s) are older than a row before them, and so can raise no alarm"
    return [note] if count else []
