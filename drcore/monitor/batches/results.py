"""What `Basemap.drift` returns."""

from dataclasses import dataclass, field

from drcore.monitor.results import Source
from drcore.support.documents import documented


@documented
@dataclass(frozen=True)
class ClusterChange:
    """A cluster that has grown or shrunk."""

    cluster: int
    """Its number, as in the basemap's `clusters`."""
    label: int | float | str | None
    """As in `Source`."""
    normal_share: float
    """The share of the normal rows that lie nearest to its centre."""
    share: float
    """The same share of the batch."""


@documented
@dataclass(frozen=True)
class ColumnChange:
    """A column whose level or spread has moved."""

    column: str
    """The column's name."""
    shift: float
    """How far its mean has moved, in standard deviations of the normal rows."""
    spread: float | None
    """Its standard deviation over that of the normal rows; null if they had none."""


@documented
@dataclass(frozen=True)
class NovelGroup:
    """Strange points that resemble each other more than any normal rows, as a new topic would."""

    rows: list[int]
    """Their positions in the batch, counted from 0, the strangest first."""
    ids: list[str]
    """Their ids, if the batch has ids."""
    source: Source
    """The cluster that most of them lie nearest to."""
    texts: list[str]
    """Those of the first five, if the batch has texts."""
    name: str | None
    """The most telling words of all their texts."""


@documented
@dataclass(frozen=True)
class DriftReport:
    """Whether a batch has changed as a whole, and how."""

    drifted: bool
    """Whether `p_value` is at most the false-alarm rate."""
    p_value: float
    """The share of normal batches of this size that would differ as much."""
    effect: float
    """From 0 to 1: about what share of the batch, at least, would have to change to be normal."""
    summary: str
    """The result and its causes, in a sentence or two."""
    n_rows: int
    """How many points were tested. Unreadable and stopped ones are left out."""
    anomalies: int
    """How many of them are anomalies by themselves."""
    clusters: list[ClusterChange] = field(default_factory=list)
    """If it has drifted: the clusters that grew or shrank, the plainest change first."""
    columns: list[ColumnChange] = field(default_factory=list)
    """If it has drifted: up to 10 columns that moved, the plainest change first."""
    groups: list[NovelGroup] = field(default_factory=list)
    """Groups of strange points, the largest first."""
    notes: list[str] = field(default_factory=list)
    """What you should know about this test."""
