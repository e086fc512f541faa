"""What scoring returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.support.documents import FlagArray, FloatArray, PointArray, documented

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Metrics = dict[str, bool | int | float | None]
Severity = Literal["fault", "caution", "note"]


@documented
@dataclass(frozen=True)
class Finding:
    """Something that a reader of the map should be warned of."""

    code: str
    """A stable name, such as `cluster_crushed`."""
    message: str
    """What is wrong, and what not to conclude from the map."""
    rows: list[int] = field(default_factory=list, repr=False)
    """The rows concerned, counted from 0. Of more than 10,000, that many are sampled."""
    ids: list[str] = field(default_factory=list, repr=False)
    """The ids of those rows, if the data has ids."""
    clusters: list[str] = field(default_factory=list)
    """The name of every cluster concerned, the worst first."""
    pairs: list[list[str]] = field(default_factory=list)
    """For a finding about pairs of clusters, the two names of each."""
    severity: Severity = "fault"
    """A `fault` misleads. A `caution` limits what may be read. A `note` is about the data."""


@documented
@dataclass(frozen=True)
class ClusterScore:
    """How one cluster fares on the map."""

    name: str
    """Its label, or else the row around which it lies."""
    share: float
    """Its share of the rows."""
    fidelity: float
    """The mean fidelity of its rows."""
    dubious: float
    """The share of its rows that are dubious."""
    centre: list[float]
    """The place on the map of its most central row."""
    findings: list[str]
    """The codes of the findings that name it."""


@documented
@dataclass(frozen=True, eq=False)
class RowScores:
    """Each row's own score, in the order of the data's rows."""

    fidelity: FloatArray
    """1 if the row has the same neighbours as in the data, and 0 if it is placed as if by lot."""
    dubious: FlagArray
    """Whether its neighbours could be those of chance, at the level `chance`."""
    chance: float
    """Of rows whose neighbours were drawn by lot, this share would not be called dubious."""
    false_neighbours: list[list[int]]
    """Of its 15 nearest on the map, those that are not among the nearest tenth in the data."""
    lost_neighbours: list[list[int]]
    """Of its 15 nearest in the data, those that are not among the nearest tenth on the map."""
    coordinates: PointArray
    """Its place in the embedding's first two columns."""
    ids: list[str] | None
    """Its id, if the data has ids."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RowScores):
            return NotImplemented
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return all(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in pairs)

    def __repr__(self) -> str:
        return f"<RowScores of {len(self.fidelity):,} rows, {self.dubious.sum():,} dubious>"

    def to_frame(self) -> pd.DataFrame:
        """Give the scores as a pandas data frame.

        Returns:
            A row for each of the data's, indexed by its id, in which neighbours are named so too.
        """
        import pandas as pd

        names: Sequence[Any] = self.ids or range(len(self.fidelity))
        columns = {
            "x": self.coordinates[:, 0],
            "y": self.coordinates[:, 1],
            "fidelity": self.fidelity,
            "dubious": self.dubious,
            "false_neighbours": [[names[row] for row in own] for own in self.false_neighbours],
            "lost_neighbours": [[names[row] for row in own] for own in self.lost_neighbours],
        }
        return pd.DataFrame(columns, pd.Index(names, name="id" if self.ids else "row"))


class Dots(NamedTuple):
    """The rows that a report's picture shows: all of them, or a sample."""

    rows: Ints
    coordinates: Floats
    fidelity: Floats
    dubious: Flags

    @classmethod
    def of(cls, rows: RowScores) -> Dots:
        return cls(np.arange(len(rows.fidelity)), rows.coordinates, rows.fidelity, rows.dubious)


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
    verdict: str = ""
    """What may and may not be read from the map, with a line for each kind of reading."""
    pca: Metrics = field(default_factory=dict)
    """What PCA reaches on the same data for the headline metrics, to about 0.03."""
    compression: float | None = None
    """How many times too small the worst cluster is drawn. Above 5 it is `cluster_crushed`."""
    clusters: list[ClusterScore] = field(default_factory=list)
    """The labelled clusters, or else those found in the data, the largest first."""
    rows: RowScores | None = None
    """Each row's own score, with `per_row`."""
    n_columns: int = 0
    """The number of the data's columns that were measured."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The options that it was scored with, and the `inputs` that were given."""

    # Scoring sets this on an instance. It is no field, so that it stays out of the report's JSON.
    _dots: ClassVar[Dots | None] = None

    @property
    def faults(self) -> list[Finding]:
        """The findings by which the map misleads, as opposed to cautions and notes."""
        return [finding for finding in self.findings if finding.severity == "fault"]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the map, coloured by each row's fidelity, with the findings marked.

        Args:
            ax: The Matplotlib axes to draw on. By default a new pyplot figure is made.

        Returns:
            The axes. `.figure.savefig(path)` saves the picture.

        Raises:
            InputError: The report came from a service, and was made without `per_row`.
        """
        from drcore.reports.score import plot_score

        return plot_score(self, ax)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Save the report as one page that needs nothing else.

        Args:
            path: The file to write.
        """
        from drcore.reports.score import score_page

        score_page(self).save(path)

    def _repr_html_(self) -> str:
        from drcore.reports.score import score_page

        return score_page(self).fragment()
