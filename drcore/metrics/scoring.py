"""Score embeddings against their data."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Unpack

from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import Annotations
from drcore.metrics.bridges import bridge_metrics
from drcore.metrics.comparison import Comparison
from drcore.metrics.exact import BYTES_PER_PAIR, ExactData
from drcore.metrics.findings import find_faults
from drcore.metrics.labels import label_metrics
from drcore.metrics.neighbours import neighbour_metrics
from drcore.metrics.options import Choices, Group, Options
from drcore.metrics.plots import plot_data
from drcore.metrics.rare_rows import outlier_metrics, population_metrics
from drcore.metrics.readings import Estimate, Readings, Undefined, value_of
from drcore.metrics.report import ScoreReport
from drcore.metrics.sampled import SampledData
from drcore.metrics.series import series_metrics
from drcore.metrics.spaces import CoordinateSpace, Space, space_of
from drcore.metrics.survey import Survey
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.table import check_same_rows
from drcore.tables.vectors import Vector

# Up to here all pairs are fewer than the sample of them would be.
_ALWAYS_EXACT_ROWS = 2000
_SAMPLE_BYTES = 100_000_000


class Inputs(Choices, total=False):
    truth: Matrix | None
    labels: Vector | None
    outlier_kind: Vector | None
    population: Vector | None
    series: Vector | None
    position: Vector | None


def score(
    data: Matrix,
    embedding: Matrix,
    *,
    plots: bool = False,
    progress: Progress = no_progress,
    **inputs: Unpack[Inputs],
) -> ScoreReport:
    """How faithfully `embedding` keeps the distances between the rows of `data`.

    `inputs` are those of `Scorer`. docs/metrics.md defines every metric.

    >>> score([[0, 0, 0], [1, 0, 0], [0, 0, 3]], [[0], [2], [-5]]).metrics["shepard_full"]
    1.0
    """
    return Scorer(data, **inputs).score(embedding, plots=plots, progress=progress)


class Scorer:
    """Scores any number of embeddings of one data set, and does the data's share of work once.

    Each optional input has one entry for each row, and switches on its metrics. All but `truth`
    may be the name of a column of `data`.

    - `truth`: the rows without noise, in any number of columns
    - `labels`: clusters, as numbers or text; -1 for none
    - `outlier_kind`: -1 for the bulk; outliers of one kind share a number from 0 up
    - `population`: 1 for a minority, else 0
    - `series`: the trajectory that a row belongs to, with rows in time order
    - `position`: from 0 to 1 around a ring of labelled states

    The arrays are not copied, so they must not change while the scorer is in use.
    """

    def __init__(
        self,
        data: Matrix,
        *,
        truth: Matrix | None = None,
        labels: Vector | None = None,
        outlier_kind: Vector | None = None,
        population: Vector | None = None,
        series: Vector | None = None,
        position: Vector | None = None,
        **choices: Unpack[Choices],
    ) -> None:
        with as_input_errors():
            self._options = options = Options.model_validate(choices)
        if options.distance != "euclidean" and options.preprocess != "none":
            raise InputError(f"preprocess: expected none with the {options.distance} distance")
        self.prepared = prepared = PreprocessedData.fit(
            as_table(data, "data"),
            "cosine" if options.distance == "cosine" else options.preprocess,
            options.roles,
            options.weights,
            labels=labels,
            outlier_kind=outlier_kind,
            population=population,
            series=series,
            position=position,
        )
        self.rows = rows = prepared.transformed()
        self._truth = None if truth is None else CoordinateSpace.of(prepared.align(truth, "truth"))
        self.known = known = Annotations.check(**prepared.vectors)
        check_same_rows(
            rows,
            labels=known.labels,
            outlier_kind=known.outlier_kind,
            population=known.minority,
            series=known.series,
            position=known.position,
        )
        self._data = space_of(rows, options.distance)
        needed = BYTES_PER_PAIR * math.comb(len(rows), 2) * (2 if truth is None else 3)
        self.exact = len(rows) <= _ALWAYS_EXACT_ROWS or needed <= options.memory_gb * 1e9
        self.nbytes = 2 * rows.nbytes + (needed * 2 // 3 if self.exact else _SAMPLE_BYTES)
        """At most about this much memory is held between calls."""

    def score(
        self, embedding: Matrix, *, plots: bool = False, progress: Progress = no_progress
    ) -> ScoreReport:
        points = CoordinateSpace.of(self.prepared.align(embedding, "embedding"))
        shared = self._shared
        progress(0.35)
        comparison = shared.compare(points, subprogress(progress, 0.35, 0.8))
        readings: Readings = {}
        measured: Readings = {}
        for group, own in self._measure(comparison):
            progress(0.9)
            measured |= own
            if group is None or group in self._options.groups:
                readings |= own
        wants_findings = "findings" in self._options.groups
        report = ScoreReport(
            n_rows=len(points),
            exact=self.exact,
            metrics={name: value_of(reading) for name, reading in readings.items()},
            intervals={n: [r.low, r.high] for n, r in readings.items() if isinstance(r, Estimate)},
            findings=find_faults(comparison, self._survey, self.known, measured)
            if wants_findings
            else [],
            notes=self.prepared.notes
            + [f"{n} is null: {r.reason}" for n, r in readings.items() if isinstance(r, Undefined)],
            plots=plot_data(comparison) if plots else None,
        )
        progress(1.0)
        return report

    @cached_property
    def _shared(self) -> ExactData | SampledData:
        return (ExactData if self.exact else SampledData)(self._data, self._truth, self._options)

    @cached_property
    def _lengths(self) -> Space:
        """1 − cos is half a squared length, so sizes and paths are measured by the chord."""
        return (
            CoordinateSpace.of(self.rows)
            if self._options.distance == "cosine"
            else self._shared.data
        )

    @cached_property
    def _survey(self) -> Survey:
        return Survey.of(self._lengths, self._shared.truth, self.known)

    def _measure(self, comparison: Comparison) -> Iterator[tuple[Group | None, Readings]]:
        """Readings, and their group if they have one."""
        known, groups = self.known, self._options.measured
        for name, reading in sorted(comparison.bands.items(), key=lambda item: _block(item[0])):
            yield "shepard" if "shepard" in name else None, {name: reading}
        if "neighbours" in groups:
            yield "neighbours", neighbour_metrics(comparison, self._options.k)
        if "labels" in groups and known.labels is not None:
            yield "labels", label_metrics(comparison, known.labels)
        if "outliers" in groups and known.outlier_kind is not None:
            yield "outliers", outlier_metrics(comparison, known.outlier_kind)
        if "populations" in groups and known.minority is not None:
            yield "populations", population_metrics(comparison, known.minority)
        if "series" in groups and known.series is not None:
            yield "series", series_metrics(comparison, self._lengths, known.series.numbers)
        if "bridges" in groups and known.labels is not None and known.position is not None:
            coordinates = comparison.embedding.coordinates
            yield "bridges", bridge_metrics(coordinates, known.labels, known.position, self.exact)
        for percent in self._options.bands if "per_point" in groups else ():
            rho = comparison.per_point_correlation(percent)
            yield "per_point", {f"per_point_shepard_p{percent:g}": rho}


def _block(name: str) -> tuple[bool, bool, bool]:
    """Puts the headline first: ρ, then the near band, then stress; the truth's after the data's."""
    return name.startswith("truth_"), "stress" in name, "near_band" in name
