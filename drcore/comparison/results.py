"""What a comparison returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from drcore.metrics.report import Metrics, ScoreReport
from drcore.support.documents import documented

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    """From 1, by `fidelity`; null if no run succeeded."""
    fidelity: float | None = None
    """From 0 to 1: the geometric mean of the mean ρ and the mean recall in `ranked_by`."""
    composite: int = 0
    """The sum of `points`, by which the DR Fidelity Benchmark ranks."""
    points: dict[str, int] = field(default_factory=dict)
    """For each ρ in `ranked_by`: 5 for the best median, down to 1 for the fifth."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    """Each metric's median over the seeds."""
    intervals: dict[str, list[float]] = field(default_factory=dict)
    """The 95% bootstrap interval of each median, if there are several seeds."""
    flags: list[str] = field(default_factory=list)
    """`negative_near`, `negative_outlier`, `negative_minority`, `crushed`, and faults' codes."""
    stability: Stability | None = None
    """Null for a single run."""
    seed: int | None = None
    """The seed with the median overall ρ, to which `report` and `coordinates` belong."""
    report: ScoreReport | None = None
    """That run's whole report."""
    coordinates: list[list[float]] | None = field(default=None, repr=False)
    """That run's map."""
    error: str | None = None
    """Why a run failed, if any did."""
    params: dict[str, Any] | None = None
    """The parameters that the method was given; null for an embedding of your own."""


@documented
@dataclass(frozen=True)
class CompareReport:
    """Which method draws the data most faithfully."""

    ranking: list[Standing]
    """Best first. Methods that failed come last."""
    recommendation: str
    """What to use, in a sentence."""
    ranked_by: list[str]
    """The metrics that the ranking goes by."""
    groups: list[int]
    """A number for each row, to colour the maps by; -1 for none."""
    group_names: list[str]
    """What each number stands for: a label or series, else a cluster found in the data."""
    notes: list[str]
    """What you should know about this comparison."""
    url: str | None = None
    """From the service: where the same is shown as a page, for as long as the job is kept."""

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Draw each map, the best first, coloured by its rows' fidelity and with its findings.

        Args:
            axes: Matplotlib axes, one for each of the best maps. By default a new pyplot figure is
                made for all of them.

        Returns:
            The axes that were drawn on.
        """
        from drcore.reports.comparison import plot_comparison

        return plot_comparison(self, axes)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Save the report as one page that needs nothing else.

        Args:
            path: The file to write.
        """
        from drcore.reports.comparison import comparison_page

        comparison_page(self).save(path)

    def _repr_html_(self) -> str:
        from drcore.reports.comparison import comparison_page

        return comparison_page(self).fragment()
