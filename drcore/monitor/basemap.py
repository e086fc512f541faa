"""The basemap: a map of normal rows that judges new points."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import IO, Any

import numpy as np

from drcore.errors import InputError, prefix_errors
from drcore.methods.embedding import draw
from drcore.methods.registry import DEFAULT_METHOD, configure
from drcore.metrics.plots import row_fidelity
from drcore.metrics.report import Metrics
from drcore.metrics.scoring import score
from drcore.metrics.spaces import CoordinateSpace
from drcore.monitor.archive import read_archive, write_archive
from drcore.monitor.cloud import check_cloud, cost_per_point
from drcore.monitor.detector import Detector
from drcore.monitor.drift import Judgement, Stream
from drcore.monitor.judge import Judge
from drcore.monitor.placement import Chart, chart_of, fit_stretches
from drcore.monitor.results import AddplotResult, RowError, Source
from drcore.monitor.search import Cloud
from drcore.monitor.training import learn
from drcore.numerics.arrays import Floats, Ints, check_indices, check_shapes, sample_rows
from drcore.numerics.blas import single_threaded_blas
from drcore.parallel import run_concurrently
from drcore.preprocessing.geometry import Geometry, GeometryKind, Preprocess
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.preprocessing.roles import Role
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.saving import atomic_write
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.spellings import ambiguity_message
from drcore.tables.table import Provenance, Table, check_same_rows
from drcore.tables.vectors import Label, Vector, as_groups

_FIDELITY_ROWS, _ANCHORS = 2000, 64
File = str | os.PathLike[str] | IO[bytes]


@dataclass(frozen=True, eq=False, repr=False)
class Basemap:
    """Made by `fit` or `load`, and never changed. Any number of threads may use it at once."""

    method: str
    params: dict[str, Any]
    seed: int
    table: Table
    """The normal rows, as they were given."""
    coordinates: Floats
    clusters: Ints
    labels: tuple[Label, ...] | None
    """The user's label for each cluster number."""
    fidelity: Metrics
    row_fidelity: Floats
    """For each row, the correlation of its distances to others in the data and in the map."""
    given_weights: dict[str, float]
    false_alarm_rate: float
    geometry: Geometry
    detector: Detector
    guide: Cloud | None
    left_out: Ints
    """The rows that were taken for anomalies in the training data."""
    stretches: Floats

    def __post_init__(self) -> None:
        n_rows, n_clusters, weighting = (
            len(self.table),
            len(self.stretches),
            self.geometry.weighting,
        )
        n_watched = int(self.geometry.watched.sum())
        self.table.check_consistent(self.columns)
        check_shapes(np.float64, (n_rows, 2), self.coordinates)
        check_shapes(np.float64, (n_watched,), self.detector.scaling.centre)
        check_shapes(np.float64, (len(self.labels) if self.labels else n_clusters,), self.stretches)
        check_shapes(np.float64, (n_rows,), self.row_fidelity)
        check_indices(self.clusters, n_rows, n_clusters)
        check_cloud(self.detector.cloud, n_rows, n_watched)
        check_shapes(np.int64, (len(self.left_out),), self.left_out)
        if self.guide:
            check_cloud(self.guide, n_rows, int(weighting.drawn.sum()) if weighting else -1)
        _check_rate(self.false_alarm_rate)
        for public in self.table.values, self.coordinates, self.clusters:
            public.flags.writeable = False

    def __repr__(self) -> str:
        size = f"{len(self.table)} rows and {len(self.columns)} columns"
        return f"<Basemap of {size}, by {self.method}>"

    @classmethod
    def fit(
        cls,
        data: Matrix,
        *,
        method: str = DEFAULT_METHOD,
        params: Mapping[str, object] | None = None,
        seed: int = 0,
        preprocess: Preprocess = "auto",
        columns: Sequence[str] | None = None,
        roles: Mapping[str, Role] | None = None,
        weights: Mapping[str, float] | None = None,
        labels: Vector | None = None,
        false_alarm_rate: float = 0.01,
        embedding: Matrix | None = None,
        progress: Progress = no_progress,
    ) -> "Basemap":
        """Fit on rows that are known to be normal, in time order if they have one.

        `roles` and `weights` replace the inferred ones of the columns that they name. `labels` give
        each row's cluster, or name the column that does. `embedding` is a map of your own to use in
        place of a method's. Weights, labels and the map change no verdict.
        """
        configured = configure(method, params)
        _check_rate(false_alarm_rate)
        table = as_table(data, "data", columns)
        table = replace(table, values=np.array(table.values, np.float64, order="C"))
        prepared = PreprocessedData.fit(table, preprocess, roles, weights, labels=labels)
        geometry, positions, labels = (
            prepared.geometry,
            prepared.transformed(),
            prepared.vectors["labels"],
        )
        groups = None if labels is None else as_groups(labels, "labels")
        check_same_rows(table, labels=groups)
        drawn = None if embedding is None else prepared.align(embedding, "embedding").copy()
        if drawn is not None and drawn.shape[1] != 2:
            raise InputError(f"embedding: expected 2 columns, but got {drawn.shape[1]}")

        def picture() -> tuple[Floats, Metrics, Floats]:
            xy, sample = drawn, sample_rows(len(table), _FIDELITY_ROWS)
            if xy is None:
                xy = draw(configured, positions, seed, subprogress(progress, 0, 0.9)).coordinates
            report = score(positions[sample], xy[sample], groups=["shepard", "stress"], bands=[])
            return (
                xy,
                report.metrics,
                row_fidelity(CoordinateSpace.of(positions), CoordinateSpace.of(xy), _ANCHORS),
            )

        import_module("sklearn.cluster")  # Two threads must not both be the first to import it.
        with single_threaded_blas():
            pictured, learnt = run_concurrently(
                picture, lambda: learn(geometry, prepared.imputed, positions)
            )
        coordinates, fidelity, of_rows = pictured
        clusters = learnt.clusters if groups is None else groups.numbers
        basemap = cls(
            method=method if embedding is None else "embedding",
            params=configured.model_dump() if embedding is None else {},
            seed=int(seed),
            stretches=fit_stretches(
                coordinates,
                clusters,
                learnt.left_out,
                learnt.asked,
                learnt.nearest,
                learnt.distances,
            ),
            table=replace(table, origin=Provenance(table.origin.notes, table.origin.decimal)),
            coordinates=coordinates,
            clusters=clusters,
            labels=None if groups is None else groups.labels,
            fidelity=fidelity,
            row_fidelity=np.nan_to_num(of_rows, nan=0).round(3),
            given_weights={str(name): float(weight) for name, weight in (weights or {}).items()},
            false_alarm_rate=float(false_alarm_rate),
            geometry=geometry,
            detector=learnt.detector,
            guide=learnt.guide,
            left_out=learnt.left_out,
        )
        progress(1.0)
        return basemap

    def addplot(
        self,
        points: Matrix,
        *,
        columns: Sequence[str] | None = None,
        false_alarm_rate: float | None = None,
        stream: Stream | None = None,
        progress: Progress = no_progress,
    ) -> list[AddplotResult | RowError]:
        """Place, judge and explain each point. In a `stream` the results also carry the drift.

        A row that cannot be read gets a `RowError` in its place. If none can be, that is raised.
        """
        judgement = self.judge(points, columns, false_alarm_rate, progress)
        if stream is None:
            return judgement.results
        return [
            result if isinstance(result, RowError) else stream.follow(result, judgement, position)
            for position, result in enumerate(judgement.results)
        ]

    def judge(
        self, points: Matrix, columns: Sequence[str] | None, rate: float | None, progress: Progress
    ) -> Judgement:
        """The part of `addplot` that needs no stream, for callers that keep theirs elsewhere."""
        rate = self.false_alarm_rate if rate is None else rate
        _check_rate(rate)
        table = as_table(points, "points", columns)
        with prefix_errors("points"):
            if (doubtful := table.origin.doubtful) and self.table.origin.decimal == ",":
                raise InputError(
                    f"the normal rows had decimal commas, so {ambiguity_message(doubtful)}"
                )
            features = self.geometry.schema.encode_new(table)
            judgement = self._judge(features, rate, progress)
            if len(features.faults) == len(table) > 0:
                raise InputError(features.faults[0])
        return judgement

    def rate_notes(self, false_alarm_rate: float | None = None) -> list[str]:
        """Says so if there are too few rows to hold this rate."""
        rate, count = (
            false_alarm_rate or self.false_alarm_rate,
            len(self.detector.calibration.held_out),
        )
        if rate * (count + 1) >= 1:
            return []
        expected = f"expect about {1 / (count + 1):.2g}"
        return [f"{count} held-out rows are too few for a false-alarm rate of {rate:g}; {expected}"]

    @property
    def notes(self) -> list[str]:
        notes = [*self.table.origin.notes, *self.geometry.notes, *self.rate_notes()]
        if len(left_out := self.left_out):
            shown = ", ".join(map(str, left_out[:10])) + (", ..." if len(left_out) > 10 else "")
            notes.append(f"rows far from all others are drawn, but do not count as normal: {shown}")
        if len(self.table) > _FIDELITY_ROWS:
            notes.append(f"fidelity was measured on a sample of {_FIDELITY_ROWS:,} rows")
        return notes

    @property
    def columns(self) -> tuple[str, ...]:
        return self.geometry.schema.columns

    @property
    def roles(self) -> dict[str, Role]:
        return self.geometry.roles

    @property
    def weights(self) -> dict[str, float] | None:
        return self.geometry.weights

    @property
    def preprocess(self) -> GeometryKind:
        return self.geometry.kind

    @property
    def nbytes(self) -> int:
        """About the memory that it takes."""
        per_row, per_column, per_word = 96, 250, 70
        words = sum(per_word + len(word) for words in self.table.words.values() for word in words)
        arrays = self.table.values.nbytes + sum(c.rows.nbytes + c.axes.nbytes for c in self._clouds)
        return arrays + words + per_row * len(self.table) + per_column * len(self.columns) + 200_000

    @cached_property
    def cost_per_point(self) -> int:
        return sum(map(cost_per_point, self._clouds))

    def save(self, target: File) -> None:
        """Write the basemap as one file. A failed save leaves an older file at the path intact."""
        with (
            atomic_write(target)
            if isinstance(target, str | os.PathLike)
            else nullcontext(target) as file
        ):
            write_archive(self, file)

    @classmethod
    def load(cls, source: File) -> "Basemap":
        if not isinstance(source, str | os.PathLike):
            return read_archive(cls, source)
        with Path(source).open("rb") as file:
            return read_archive(cls, file)

    @cached_property
    def chart(self) -> Chart:
        return chart_of(self.coordinates, self.clusters.copy(), self.stretches, self.left_out)

    @cached_property
    def _judge(self) -> Judge:
        labels = self.labels or len(self.stretches) * (None,)
        sources = [Source(number, label) for number, label in enumerate(labels)]
        return Judge(self.detector, self.guide, self.chart, sources, self.geometry, self.table)

    @property
    def _clouds(self) -> list[Cloud]:
        return [cloud for cloud in (self.detector.cloud, self.guide) if cloud]


def _check_rate(rate: float) -> None:
    if not isinstance(rate, Real) or not 0 < float(rate) <= 0.5:
        raise InputError(f"false_alarm_rate: expected above 0 and at most 0.5; got {rate!r}")
