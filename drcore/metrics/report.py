"""What scoring returns."""

from dataclasses import dataclass, field

from drcore.support.documents import documented

Metrics = dict[str, bool | int | float | None]


@documented
@dataclass(frozen=True)
class Finding:
    """Something that a reader of the map should be warned of."""

    code: str
    """A stable name, such as `cluster_crushed`."""
    message: str
    """What is wrong, and what not to conclude from the map."""
    rows: list[int] = field(default_factory=list)
    """Up to 20 of the rows concerned, counted from 0."""


@documented
@dataclass(frozen=True)
class ShepardDiagram:
    """Pairs counted by their distance in the data and in the embedding."""

    data_edges: list[float]
    """The edges of the bins of distance in the data."""
    embedding_edges: list[float]
    """The edges of the bins of distance in the embedding."""
    counts: list[list[int]]
    """The pairs in each cell, by data bin and then by embedding bin."""


@documented
@dataclass(frozen=True)
class DistanceProfile:
    """The histogram of the data's distances."""

    edges: list[float]
    """The edges of the bins."""
    counts: list[int]
    """The pairs in each bin."""
    near_radius: float
    """Where the near band ends."""


@documented
@dataclass(frozen=True)
class Plots:
    """The numbers that plots of a score need."""

    shepard_diagram: ShepardDiagram
    """Distance in the embedding against distance in the data."""
    distance_profile: DistanceProfile
    """The data's distances, with the near band."""
    row_fidelity: list[float | None]
    """For each row, how well its distances to other rows are kept, from -1 to 1."""
    coordinates: list[list[float]] = field(default_factory=list)
    """The embedding's first two columns, in the order of the data's rows."""


@documented
@dataclass(frozen=True)
class ScoreReport:
    """How faithfully an embedding keeps the distances of its data."""

    n_rows: int
    """The number of rows scored."""
    exact: bool
    """Whether every pair was measured. If not, `intervals` says how good the estimates are."""
    metrics: Metrics
    """Each metric by name; null where it is undefined for this input."""
    intervals: dict[str, list[float]]
    """The two ends of a 95% interval, for each metric that is an estimate."""
    findings: list[Finding]
    """Failures that a high overall ρ can hide, in plain words."""
    notes: list[str]
    """How the data was read, and why a metric is null."""
    plots: Plots | None
    """The numbers for plots, if they were asked for."""

    @property
    def faults(self) -> list[Finding]:
        """The findings that are the map's fault, and not just a fact about the data."""
        return [finding for finding in self.findings if finding.code != "near_band_fallback"]
