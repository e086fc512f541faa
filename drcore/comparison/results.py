"""What a comparison returns."""

from dataclasses import dataclass, field

from drcore.metrics.report import Metrics, ScoreReport
from drcore.support.documents import documented


@dataclass(frozen=True)
class ScoredRun:
    """One run's map and its score, or why it failed."""

    name: str
    seed: int | None = None
    seconds: float | None = None
    coordinates: list[list[float]] | None = None
    report: ScoreReport | None = None
    error: str | None = None


@documented
@dataclass(frozen=True)
class Run:
    """One seed of one method."""

    seed: int | None
    """Null for an embedding of your own."""
    seconds: float | None
    """How long the map took to draw. A method's first run includes loading its library."""
    metrics: Metrics
    """Its metrics; empty if it failed."""
    error: str | None
    """Why it failed."""


@documented
@dataclass(frozen=True)
class Stability:
    """How much the seeds' maps differ once they are aligned. 0 is not at all."""

    dispersion: float
    """The mean distance by which a row wanders, with each map scaled to norm 1."""
    disparity: float
    """The mean Procrustes disparity between two maps, from 0 to 1."""


@documented
@dataclass
class Standing:
    """One method's row in the ranking."""

    method: str
    """The method, or the name of your embedding."""
    runs: list[Run]
    """Each seed's outcome."""
    rank: int | None = None
    """From 1, by `composite`; null if no run succeeded."""
    composite: int = 0
    """The sum of `points`."""
    points: dict[str, int] = field(default_factory=dict)
    """For each metric in `ranked_by`: 5 for the best median, down to 1 for the fifth."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    """Each metric's median over the seeds."""
    intervals: dict[str, list[float]] = field(default_factory=dict)
    """The 95% bootstrap interval of each median, if there are several seeds."""
    flags: list[str] = field(default_factory=list)
    """Outright failures: `negative_near`, `negative_outlier`, `negative_minority`, `crushed`."""
    stability: Stability | None = None
    """Null for a single run."""
    seed: int | None = None
    """The seed with the median overall ρ, to which `report` and `coordinates` belong."""
    report: ScoreReport | None = None
    """That run's whole report."""
    coordinates: list[list[float]] | None = None
    """That run's map."""
    error: str | None = None
    """Why a run failed, if any did."""


@documented
@dataclass(frozen=True)
class CompareReport:
    """Which method draws the data most faithfully."""

    ranking: list[Standing]
    """Best first. Methods that failed come last."""
    recommendation: str
    """What to use, in a sentence."""
    ranked_by: list[str]
    """The metrics that give points."""
    groups: list[int]
    """A number for each row, to colour the maps by; -1 for none."""
    group_names: list[str]
    """What each number stands for: a label or series, else a cluster found in the data."""
    notes: list[str]
    """What you should know about this comparison."""
    url: str | None = None
    """From the service: where the same is shown as a page, for as long as the job is kept."""
