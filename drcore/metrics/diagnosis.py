"""Where a map lies: the part of a report that speaks of rows, clusters and readings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from drcore.metrics.annotations import Annotations
from drcore.metrics.approximate_neighbourhoods import (
    approximate_neighbourhoods,
    approximate_neighbours,
)
from drcore.metrics.baseline import RECALL, pca_figures
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.exact import ExactData
from drcore.metrics.findings import ClusterSizes, find_faults, misplaced_rows
from drcore.metrics.neighbours import recall
from drcore.metrics.options import ROW_NEIGHBOURS
from drcore.metrics.relations import Relations
from drcore.metrics.report import ClusterScore, Dots, Finding, Metrics, RowScores
from drcore.metrics.row_fidelity import CHANCE, RowFidelity
from drcore.metrics.sampled import SampledData
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.metrics.summary import DataSummary
from drcore.metrics.survey import Survey, View
from drcore.metrics.values import MetricValues, number_of
from drcore.metrics.verdict import verdict
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.blas import single_threaded_blas
from drcore.parallel import run_concurrently
from drcore.support.garbage import collection_paused

_GRAVEST_FIRST = "fault", "caution", "note"


class Diagnoser:
    """Keeps what depends on the data alone, for all embeddings."""

    def __init__(
        self,
        data: Space,
        measured: ExactData | SampledData,
        annotations: Annotations,
        ids: list[str] | None,
    ) -> None:
        self._data = data
        self._measured = measured
        self._annotations = annotations
        self._ids = ids
        self._pca: Metrics | None = None

    def rows(self, evaluation: Evaluation) -> RowScores:
        near = (
            evaluation.neighbourhoods
            if evaluation.exact
            else approximate_neighbourhoods(self._data, evaluation.embedding, self._neighbours)
        )
        fidelity = RowFidelity.of(near, evaluation.data)
        with collection_paused():
            false, lost = fidelity.false_neighbours(), fidelity.lost_neighbours()
        xy = _as_drawn(evaluation.embedding.coordinates, evaluation.embedding)
        return RowScores(fidelity.values, fidelity.dubious, CHANCE, false, lost, xy, self._ids)

    def diagnose(
        self, evaluation: Evaluation, metrics: MetricValues, rows: RowScores | None
    ) -> tuple[dict[str, Any], Dots]:
        """Fields of the report, and the rows that were looked at."""
        headlines = metrics | {RECALL: recall(evaluation, ROW_NEIGHBOURS)}
        (view, relations), (pca, summary) = run_concurrently(
            lambda: self._relate(evaluation), lambda: (self._baseline(evaluation), self._summary)
        )
        if rows is None:
            xy = _as_drawn(view.coordinates, evaluation.embedding)
            dots = Dots(view.rows, xy, view.fidelity.values, view.fidelity.dubious)
        else:
            dots = Dots.of(rows)
        sizes = ClusterSizes(evaluation, summary, view)
        findings = [
            *relations,
            *misplaced_rows(dots, len(self._data)),
            *sizes.findings(),
            *find_faults(evaluation, summary, self._annotations, metrics),
        ]
        findings.sort(key=lambda finding: _GRAVEST_FIRST.index(finding.severity))
        figures = {name: number_of(headlines[name]) for name in pca}
        fields = {
            "findings": list(map(self._with_ids, findings)),
            "verdict": verdict(figures, pca, findings, dots.dubious, len(self._data)),
            "pca": dict(pca),
            "compression": sizes.worst_compression,
            "clusters": self._cluster_scores(view, dots, findings),
        }
        return fields, dots

    def _relate(self, evaluation: Evaluation) -> tuple[View, list[Finding]]:
        view = self._survey.view(evaluation)
        return view, list(Relations(view).findings())

    def _baseline(self, evaluation: Evaluation) -> Metrics:
        if self._pca is None:
            # BLAS rounds differently on each number of threads, and its own would fight ours.
            with single_threaded_blas():
                self._pca = pca_figures(self._data, evaluation)
        return self._pca

    def _cluster_scores(
        self, view: View, dots: Dots, findings: Sequence[Finding]
    ) -> list[ClusterScore]:
        # Labels are known for all rows, and found clusters only for the surveyed ones.
        n_known = len(self._data if view.structure.is_labelled else view.rows)
        scores = []
        for name, _, rows in view.structure.clusters:
            own = np.isin(dots.rows, rows)
            xy = dots.coordinates[own]
            # The median of a cluster in pieces is empty space, so the row nearest to it is taken.
            centre = xy[np.abs(xy - np.median(xy, axis=0)).sum(axis=1).argmin()].tolist()
            fidelity, dubious = float(dots.fidelity[own].mean()), float(dots.dubious[own].mean())
            codes = [finding.code for finding in findings if name in finding.clusters]
            scores.append(ClusterScore(name, len(rows) / n_known, fidelity, dubious, centre, codes))
        return scores

    def _with_ids(self, finding: Finding) -> Finding:
        if self._ids is None:
            return finding
        return replace(finding, ids=[self._ids[row] for row in finding.rows])

    @cached_property
    def _survey(self) -> Survey:
        exact = isinstance(self._measured, ExactData)
        return Survey(self._measured.lengths, self._annotations.labels, self._ids, exact=exact)

    @cached_property
    def _summary(self) -> DataSummary:
        measured = self._measured
        return DataSummary.of(measured.lengths, measured.truth, self._annotations, self._ids)

    @cached_property
    def _neighbours(self) -> Ints:
        return approximate_neighbours(self._data, min(ROW_NEIGHBOURS, len(self._data) - 1))


def _as_drawn(coordinates: Floats, embedding: CoordinateSpace) -> Floats:
    """The first two columns in the user's units. If there is only one, the second is zero."""
    xy = np.zeros((len(coordinates), 2))
    xy[:, : coordinates.shape[1]] = np.ldexp(coordinates[:, :2], -embedding.exponent)
    return xy
