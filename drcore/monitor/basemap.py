"""The basemap: a map of normal rows that judges new points."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from drcore.arrays import Floats, Ints, check_indices, check_shapes, sample_rows
from drcore.blas import single_threaded_blas
from drcore.errors import InputError
from drcore.methods.embedding import draw
from drcore.methods.registry import DEFAULT_METHOD, configure
from drcore.metrics.report import Metrics
from drcore.metrics.scoring import score
from drcore.monitor.archive import read_archive, write_archive
from drcore.monitor.cloud import check_cloud, cost_per_point
from drcore.monitor.detector import Detector, train
from drcore.monitor.drift import Judgement, Stream
from drcore.monitor.judge import Judge
from drcore.monitor.placement import chart_of, fit_stretches
from drcore.monitor.results import AddplotResult
from drcore.parallel import both
from drcore.progress import Progress, silent, stage
from drcore.tables.geometry import Applied, Geometry, Preprocess
from drcore.tables.table import Matrix, as_table, check_enough_rows, check_same_rows
from drcore.tables.vectors import Label, Vector, as_groups

_FIDELITY_ROWS = 2000
File = str | os.PathLike[str] | IO[bytes]


@dataclass(frozen=True, eq=False, repr=False)
class Basemap:
    """Made by `fit` or `load`, and never changed. Any number of threads may use it at once."""

    method: str
    params: dict[str, Any]
    seed: int
    columns: tuple[str, ...]
    rows: Floats
    coordinates: Floats
    clusters: Ints
    labels: tuple[Label, ...] | None
    """The user's label for each cluster number."""
    fidelity: Metrics
    false_alarm_rate: float
    geometry: Geometry
    detector: Detector
    stretches: Floats

    def __post_init__(self) -> None:
        n_rows, n_columns, n_clusters = len(self.rows), len(self.columns), len(self.stretches)
        check_shapes(np.float64, (n_rows, n_columns), self.rows)
        check_shapes(np.float64, (n_rows, 2), self.coordinates)
        check_shapes(np.float64, (n_columns,), self.geometry.scale, self.detector.scaling.centre)
        check_shapes(np.float64, (len(self.labels) if self.labels else n_clusters,), self.stretches)
        check_indices(self.clusters, n_rows, n_clusters)
        check_cloud(self.detector.cloud, n_rows, n_columns)
        _check_rate(self.false_alarm_rate)
        for public in self.rows, self.coordinates, self.clusters:
            public.flags.writeable = False

    def __repr__(self) -> str:
        return (
            f"<Basemap of {len(self.rows)} rows and {len(self.columns)} columns, by {self.method}>"
        )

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
        labels: Vector | None = None,
        false_alarm_rate: float = 0.01,
        embedding: Matrix | None = None,
        progress: Progress = silent,
    ) -> "Basemap":
        """Fit on rows that are known to be normal, in time order if they have one.

        `labels` name each row's cluster, and `embedding` is a map of your own to use in place of
        a method's. Neither changes any verdict.
        """
        configured = configure(method, params)
        table = as_table(data, "data", columns)
        groups = None if labels is None else as_groups(labels, "labels")
        drawn = None if embedding is None else as_table(embedding, "embedding").floats().copy()
        check_enough_rows(table, 3)
        check_same_rows(table, labels=groups, embedding=drawn)
        _check_rate(false_alarm_rate)
        if drawn is not None and drawn.shape[1] != 2:
            raise InputError(f"embedding: expected 2 columns, but got {drawn.shape[1]}")
        rows = np.array(table.values, np.float64, order="C")
        geometry = Geometry.fit(rows, preprocess)
        readings = geometry.readings(rows, "data")

        def picture() -> tuple[Floats, Metrics]:
            positions, sample = geometry.positions(readings), sample_rows(len(rows), _FIDELITY_ROWS)
            xy = drawn
            if xy is None:
                xy = draw(configured, positions, seed, stage(progress, 0, 0.9)).coordinates
            report = score(positions[sample], xy[sample], groups=["shepard", "stress"], bands=[])
            return xy, report.metrics

        import_module("sklearn.cluster")  # Two threads must not both be the first to import it.
        with single_threaded_blas():
            pictured, training = both(picture, lambda: train(readings))
        coordinates, fidelity = pictured
        clusters = training.modes if groups is None else groups.numbers
        nearest = training.detector.cloud.numbers[training.found.slots[:, 0]]
        distances = training.found.distances[:, 0].copy()
        basemap = cls(
            method=method if embedding is None else "embedding",
            params=configured.model_dump() if embedding is None else {},
            seed=int(seed),
            columns=table.columns,
            stretches=fit_stretches(coordinates, clusters, training.asked, nearest, distances),
            rows=rows,
            coordinates=coordinates,
            clusters=clusters,
            labels=None if groups is None else groups.labels,
            fidelity=fidelity,
            false_alarm_rate=float(false_alarm_rate),
            geometry=geometry,
            detector=training.detector,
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
        progress: Progress = silent,
    ) -> list[AddplotResult]:
        """Place, judge and explain each point. In a `stream` the results also carry the drift."""
        judgement = self.judge(points, columns, false_alarm_rate, progress)
        if stream is None:
            return judgement.results
        return [stream.follow(judgement, position) for position in range(len(judgement.results))]

    def judge(
        self, points: Matrix, columns: Sequence[str] | None, rate: float | None, progress: Progress
    ) -> Judgement:
        """The part of `addplot` that needs no stream, for callers that keep theirs elsewhere."""
        rate = self.false_alarm_rate if rate is None else rate
        _check_rate(rate)
        values = as_table(points, "points", columns).in_order(self.columns, "points").floats()
        return self._judge(self.geometry.readings(values, "points"), rate, progress)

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
        notes = self.rate_notes()
        if len(left_out := self.left_out):
            shown = ", ".join(map(str, left_out[:10])) + (", ..." if len(left_out) > 10 else "")
            notes.append(f"rows far from all others are drawn, but do not count as normal: {shown}")
        if len(self.rows) > _FIDELITY_ROWS:
            notes.append(f"fidelity was measured on a sample of {_FIDELITY_ROWS:,} rows")
        return notes

    @property
    def left_out(self) -> Ints:
        """The rows that were taken for anomalies in the training data."""
        return np.delete(np.arange(len(self.rows)), self.detector.cloud.numbers)

    @property
    def preprocess(self) -> Applied:
        return self.geometry.kind

    @property
    def nbytes(self) -> int:
        """About the memory that it takes."""
        cloud, per_row, per_column = self.detector.cloud, 96, 150
        arrays = self.rows.nbytes + cloud.rows.nbytes + cloud.axes.nbytes
        return arrays + per_row * len(self.rows) + per_column * len(self.columns) + 200_000

    @property
    def cost_per_point(self) -> int:
        return cost_per_point(self.detector.cloud)

    def save(self, target: File) -> None:
        """Write the basemap as one file. A failed save leaves an older file at the path intact."""
        if not isinstance(target, str | os.PathLike):
            write_archive(self, target)
            return
        with TemporaryDirectory(dir=Path(target).parent) as folder:
            draft = Path(folder, "basemap")
            with draft.open("wb") as file:
                write_archive(self, file)
            draft.replace(target)

    @classmethod
    def load(cls, source: File) -> "Basemap":
        if not isinstance(source, str | os.PathLike):
            return read_archive(cls, source)
        with Path(source).open("rb") as file:
            return read_archive(cls, file)

    @cached_property
    def _judge(self) -> Judge:
        chart = chart_of(self.coordinates, self.clusters.copy(), self.stretches)
        return Judge(self.detector, chart, self.columns, self.labels)


def _check_rate(rate: float) -> None:
    if not 0 < rate <= 0.5:
        raise InputError(f"false_alarm_rate: expected above 0 and at most 0.5; got {rate!r}")
