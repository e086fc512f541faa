"""Score embeddings against their data."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Unpack

from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import Annotations
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.exact import BYTES_PER_PAIR, ExactData
from drcore.metrics.findings import find_faults
from drcore.metrics.groups import measure_groups
from drcore.metrics.options import Inputs, Options, ScoreKeywords
from drcore.metrics.plots import plot_data
from drcore.metrics.report import Finding, ScoreReport
from drcore.metrics.sampled import SampledData
from drcore.metrics.spaces import CoordinateSpace, space_of
from drcore.metrics.summary import DataSummary
from drcore.metrics.values import Estimate, MetricValues, Undefined, number_of
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.signatures import with_options
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.table import check_same_rows
from drcore.tables.vectors import Vector

# Up to this many rows there are fewer pairs in all than a sample would hold.
_ALWAYS_EXACT_ROWS = 2000
# An upper bound on the memory that the sampled pairs and their distances take.
_SAMPLE_BYTES = 100_000_000


@with_options(Inputs, Options)
def score(
    data: Matrix,
    embedding: Matrix,
    *,
    plots: bool = False,
    progress: Progress = no_progress,
    **options: Unpack[ScoreKeywords[Matrix, Vector]],
) -> ScoreReport:
    """Say how faithfully an embedding keeps the distances between the rows of its data.

    The inputs from `truth` to `position` have one entry for each row, and switch on the metrics
    that need them. All but `truth` may be the name of a column of `data`. docs/metrics.md defines
    every metric. To score several embeddings of the same data, a `Scorer` is faster.

    Args:
        data: The original rows: an array, a data frame, rows, records or a table.
        embedding: The same rows as the embedding drew them, in any number of columns.
        plots: Whether to add the numbers that plots need.
        progress: Called with the share of the work done. An exception from it stops the work.

    Returns:
        The metrics, and findings that say in plain words what the map hides.

    Raises:
        InputError: An option is invalid, or the inputs differ in their number of rows.

    Example:
        >>> score([[0, 0, 0], [1, 0, 0], [0, 0, 3]], [[0], [2], [-5]]).metrics["shepard_full"]
        1.0
    """
    return Scorer(data, **options).score(embedding, plots=plots, progress=progress)


@with_options(Inputs, Options)
class Scorer:
    """Scores any number of embeddings of one data set, and measures the data only once.

    The inputs from `truth` to `position` have one entry for each row, and switch on the metrics
    that need them. All but `truth` may be the name of a column of `data`. The arrays are not
    copied, so they must not change while the scorer is in use.

    Args:
        data: The original rows: an array, a data frame, rows, records or a table.

    Raises:
        InputError: An option is invalid, or the inputs differ in their number of rows.
    """

    exact: bool
    """Whether every pair is measured. If not, the metrics are estimated from samples."""
    nbytes: int
    """At most about this much memory is held between calls."""

    def __init__(self, data: Matrix, **options: Unpack[ScoreKeywords[Matrix, Vector]]) -> None:
        given: dict[str, Any] = dict(options)
        vectors = {name: given.pop(name, None) for name in Inputs.model_fields}
        truth = vectors.pop("truth")
        self._options = chosen = _checked_options(given)
        self.preprocessed = PreprocessedData.fit(
            as_table(data, "data"),
            "cosine" if chosen.distance == "cosine" else chosen.preprocess,
            chosen.roles,
            chosen.weights,
            "ignored",
            **vectors,
        )
        self.rows = self.preprocessed.transformed()
        self._truth = None if truth is None else self._aligned_space(truth, "truth")
        self.annotations = Annotations.of(self.preprocessed.vectors)
        check_same_rows(self.rows, **vars(self.annotations))
        self._data = space_of(self.rows, chosen.distance)
        # Exact scoring holds all pairs of the data, of one embedding and of any truth.
        n_spaces = 2 if truth is None else 3
        needed = BYTES_PER_PAIR * math.comb(len(self.rows), 2) * n_spaces
        self.exact = len(self.rows) <= _ALWAYS_EXACT_ROWS or needed <= chosen.memory_gb * 1e9
        # The embedding's pairs, which are at least a third of them, are freed after each call.
        self.nbytes = 2 * self.rows.nbytes + (needed * 2 // 3 if self.exact else _SAMPLE_BYTES)

    def score(
        self, embedding: Matrix, *, plots: bool = False, progress: Progress = no_progress
    ) -> ScoreReport:
        """Say how faithfully an embedding keeps the distances of the scorer's data.

        Args:
            embedding: The data's rows as the embedding drew them, in any number of columns.
            plots: Whether to add the numbers that plots need.
            progress: Called with the share of the work done. An exception from it stops the work.

        Returns:
            The metrics, and findings that say in plain words what the map hides.
        """
        space = self._aligned_space(embedding, "embedding")
        data = self._measured_data
        progress(0.35)
        evaluation = data.evaluate(space, subprogress(progress, 0.35, 0.8))
        measured: MetricValues = {}
        reported: MetricValues = {}
        for group, name, value in measure_groups(evaluation, self.annotations):
            progress(0.9)
            measured[name] = value
            if group is None or group in self._options.groups:
                reported[name] = value
        report = ScoreReport(
            n_rows=len(space),
            exact=self.exact,
            metrics={name: number_of(value) for name, value in reported.items()},
            intervals={n: [v.low, v.high] for n, v in reported.items() if isinstance(v, Estimate)},
            findings=self._findings(evaluation, measured),
            notes=self.preprocessed.notes + _reasons_for_nulls(reported),
            plots=plot_data(evaluation) if plots else None,
        )
        progress(1.0)
        return report

    def _aligned_space(self, matrix: Matrix, field: str) -> CoordinateSpace:
        return CoordinateSpace.of(self.preprocessed.align(matrix, field))

    def _findings(self, evaluation: Evaluation, measured: MetricValues) -> list[Finding]:
        if "findings" not in self._options.groups:
            return []
        return find_faults(evaluation, self._summary, self.annotations, measured)

    @cached_property
    def _measured_data(self) -> ExactData | SampledData:
        return (ExactData if self.exact else SampledData)(self._data, self._truth, self._options)

    @cached_property
    def _summary(self) -> DataSummary:
        data = self._measured_data
        return DataSummary.of(data.lengths, data.truth, self.annotations)


def _checked_options(given: dict[str, Any]) -> Options:
    with as_input_errors():
        options = Options.model_validate(given)
    if options.distance != "euclidean" and options.preprocess != "none":
        raise InputError(f"preprocess: expected none with the {options.distance} distance")
    return options


def _reasons_for_nulls(values: MetricValues) -> list[str]:
    return [f"{name} is null: {v.reason}" for name, v in values.items() if isinstance(v, Undefined)]
