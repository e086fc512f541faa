"""Score embeddings against their data."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Unpack

from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import Annotations
from drcore.metrics.diagnosis import Diagnoser
from drcore.metrics.exact import BYTES_PER_PAIR, CLASSIC_BYTES_PER_PAIR, ExactData
from drcore.metrics.groups import measure_groups
from drcore.metrics.options import Inputs, Options, ScoreKeywords
from drcore.metrics.plots import plot_data
from drcore.metrics.report import ScoreReport
from drcore.metrics.sampled import SampledData
from drcore.metrics.scored_data import ScoredData, labels_beside
from drcore.metrics.spaces import CoordinateSpace
from drcore.metrics.values import Estimate, MetricValues, Undefined, number_of
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.signatures import with_options
from drcore.tables.matrices import Matrix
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
    matrix: str | None = None,
    per_row: bool = False,
    plots: bool = False,
    progress: Progress = no_progress,
    **options: Unpack[ScoreKeywords[Matrix, Vector]],
) -> ScoreReport:
    """Say how faithfully an embedding keeps the distances between the rows of its data.

    The inputs from `truth` to `position` have one entry for each row, and switch on the metrics
    that need them. All but `truth` may be the name of a column of `data`, and `labels` that of a
    column of `embedding`. docs/metrics.md defines every metric. To score several embeddings of the
    same data, a `Scorer` is faster.

    Args:
        data: The original rows: an array, a sparse matrix, a data frame, rows, records, a table, or
            an AnnData, whose `obs` and `obsm` the other inputs may then name by key.
        embedding: The same rows as the embedding drew them, in any number of columns.
        matrix: For an AnnData, the key in `obsm` or `layers` to take in place of `X`.
        per_row: Whether to add each row's own score, as `rows`.
        plots: Whether to add the numbers that plots need.
        progress: Called with the share of the work done. An exception from it stops the work.

    Returns:
        A verdict in words, findings that say where the map lies, and the metrics.

    Raises:
        InputError: An option is invalid, or the inputs differ in their number of rows.

    Example:
        >>> score([[0, 0, 0], [1, 0, 0], [0, 0, 3]], [[0], [2], [-5]]).metrics["shepard_full"]
        1.0
    """
    if (labels := labels_beside(embedding, data, options.get("labels"))) is not None:
        options["labels"] = labels
    scorer = Scorer(data, matrix=matrix, **options)
    return scorer.score(embedding, per_row=per_row, plots=plots, progress=progress)


@with_options(Inputs, Options)
class Scorer:
    """Scores any number of embeddings of one data set, and measures the data only once.

    The inputs from `truth` to `position` have one entry for each row, and switch on the metrics
    that need them. All but `truth` may be the name of a column of `data`. The arrays are not
    copied, so they must not change while the scorer is in use.

    Args:
        data: The original rows: an array, a sparse matrix, a data frame, rows, records, a table, or
            an AnnData, whose `obs` and `obsm` the other inputs may then name by key.
        matrix: For an AnnData, the key in `obsm` or `layers` to take in place of `X`.

    Raises:
        InputError: An option is invalid, or the inputs differ in their number of rows.
    """

    exact: bool
    """Whether every pair is measured. If not, the metrics are estimated from samples."""
    nbytes: int
    """At most about this much memory is held between calls."""

    def __init__(
        self,
        data: Matrix,
        *,
        matrix: str | None = None,
        **options: Unpack[ScoreKeywords[Matrix, Vector]],
    ) -> None:
        given: dict[str, Any] = dict(options)
        inputs = {name: given.pop(name, None) for name in Inputs.model_fields}
        self._options = chosen = _checked_options(given)
        self.settings = chosen.model_dump(mode="json", exclude_none=True)
        self.settings["inputs"] = [name for name, value in inputs.items() if value is not None]
        truth = inputs.pop("truth")
        self.data = ScoredData.of(data, matrix, chosen, inputs)
        if key := self.data.annotated and self.data.annotated.key:
            self.settings["matrix"] = key
        self._truth = None if truth is None else CoordinateSpace.of(self.data.truth(truth))
        self.annotations = Annotations.of(self.data.vectors)
        check_same_rows(self.data.space, **vars(self.annotations))
        n_rows = len(self.data.space)
        # Exact scoring holds all pairs of the data, of one embedding and of any truth.
        per_pair = BYTES_PER_PAIR * (2 if truth is None else 3)
        per_pair += CLASSIC_BYTES_PER_PAIR * ("classic" in chosen.groups)
        needed = per_pair * math.comb(n_rows, 2)
        self.exact = n_rows <= _ALWAYS_EXACT_ROWS or needed <= chosen.memory_gb * 1e9
        # The embedding's pairs, which are at least a third of them, are freed after each call.
        self.nbytes = 2 * self.data.nbytes + (needed * 2 // 3 if self.exact else _SAMPLE_BYTES)

    def score(
        self,
        embedding: Matrix,
        *,
        per_row: bool = False,
        plots: bool = False,
        progress: Progress = no_progress,
    ) -> ScoreReport:
        """Say how faithfully an embedding keeps the distances of the scorer's data.

        Args:
            embedding: The data's rows as the embedding drew them, in any number of columns.
            per_row: Whether to add each row's own score, as `rows`.
            plots: Whether to add the numbers that plots need.
            progress: Called with the share of the work done. An exception from it stops the work.

        Returns:
            A verdict in words, findings that say where the map lies, and the metrics.
        """
        coordinates, notes = self.data.embedding(embedding, "embedding")
        space = CoordinateSpace.of(coordinates)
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
        rows = self._diagnoser.rows(evaluation) if per_row else None
        diagnosis: dict[str, Any] = {"findings": []}
        dots = None
        if "findings" in self._options.groups:
            diagnosis, dots = self._diagnoser.diagnose(evaluation, measured, rows)
        report = ScoreReport(
            n_rows=len(space),
            exact=self.exact,
            metrics={name: number_of(value) for name, value in reported.items()},
            intervals={n: [v.low, v.high] for n, v in reported.items() if isinstance(v, Estimate)},
            notes=self.data.notes + notes + _reasons_for_nulls(reported),
            plots=plot_data(evaluation) if plots else None,
            rows=rows,
            n_columns=self.data.rows.shape[1],
            settings=dict(self.settings),
            **diagnosis,
        )
        object.__setattr__(report, "_dots", dots)
        progress(1.0)
        return report

    @cached_property
    def _measured_data(self) -> ExactData | SampledData:
        measure = ExactData if self.exact else SampledData
        return measure(self.data.space, self._truth, self._options)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        ids = self.data.alignment.ids
        return Diagnoser(self.data.space, self._measured_data, self.annotations, ids)


def _checked_options(given: dict[str, Any]) -> Options:
    with as_input_errors():
        options = Options.model_validate(given)
    if options.distance != "euclidean" and options.preprocess != "none":
        raise InputError(f"preprocess: expected none with the {options.distance} distance")
    return options


def _reasons_for_nulls(values: MetricValues) -> list[str]:
    return [f"{name} is null: {v.reason}" for name, v in values.items() if isinstance(v, Undefined)]
