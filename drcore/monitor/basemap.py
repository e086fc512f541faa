"""The basemap: a map of normal rows that judges new points."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from drcore.arrays import Floats, Ints, sample_rows
from drcore.clusters import find_clusters
from drcore.distances import RowIndex
from drcore.errors import InputError
from drcore.methods.embedding import draw
from drcore.methods.registry import DEFAULT_METHOD, configure
from drcore.metrics.report import Metrics
from drcore.metrics.scoring import score
from drcore.monitor.archive import read_archive, write_archive
from drcore.monitor.detector import Detector
from drcore.monitor.placement import Placer
from drcore.monitor.results import AddplotResult, Contribution, Source
from drcore.parallel import spans
from drcore.progress import Progress, silent, stage
from drcore.tables.geometry import Geometry, Preprocess
from drcore.tables.table import Matrix, as_table, check_enough_rows, check_same_rows
from drcore.tables.vectors import Label, Vector, as_groups


@dataclass(frozen=True, eq=False, repr=False)
class Basemap:
    method: str
    params: dict[str, Any]
    seed: int
    columns: tuple[str, ...]
    rows: Floats
    coordinates: Floats
    clusters: Ints
    labels: tuple[Label, ...] | None
    fidelity: Metrics
    false_alarm_rate: float
    geometry: Geometry
    detector: Detector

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
        configured = configure(method, params)
        table = as_table(data, "data", columns)
        groups = None if labels is None else as_groups(labels, "labels")
        own = None if embedding is None else as_table(embedding, "embedding").floats().copy()
        check_enough_rows(table, 3)
        check_same_rows(table, labels=groups, embedding=own)
        _check_rate(false_alarm_rate)
        if own is not None and own.shape[1] != 2:
            raise InputError(f"embedding: expected 2 columns, but got {own.shape[1]}")
        rows = np.array(table.values, np.float64, order="C")
        geometry = Geometry.fit(rows, preprocess)
        readings = geometry.readings(rows, "data")
        positions = geometry.positions(readings)
        if own is None:
            own = draw(configured, positions, seed, stage(progress, 0, 0.7)).coordinates
        clusters = find_clusters(positions) if groups is None else groups.numbers
        sample = sample_rows(len(rows), 2000)
        return cls(
            method if embedding is None else "embedding",
            configured.model_dump() if embedding is None else {},
            int(seed),
            table.columns,
            rows,
            own,
            clusters,
            None if groups is None else groups.labels,
            score(positions[sample], own[sample], groups=["shepard", "stress"], bands=[]).metrics,
            false_alarm_rate,
            geometry,
            Detector.fit(readings, clusters),
        )

    @property
    def preprocess(self) -> str:
        return self.geometry.kind

    @property
    def nbytes(self) -> int:
        return 4 * self.rows.nbytes + self.detector.axes.nbytes

    @property
    def cost_per_point(self) -> int:
        return 2 * self.rows.size + 2 * self.detector.axes.size

    def notes(self, false_alarm_rate: float | None = None) -> list[str]:
        rate, n_rows = false_alarm_rate or self.false_alarm_rate, len(self.detector.held_out)
        if rate * (n_rows + 1) >= 1:
            return []
        return [
            f"{n_rows} held-out rows are too few for a false-alarm rate of {rate:g}; "
            f"expect about {1 / (n_rows + 1):.2g}"
        ]

    def addplot(
        self,
        points: Matrix,
        *,
        columns: Sequence[str] | None = None,
        false_alarm_rate: float | None = None,
        progress: Progress = silent,
    ) -> list[AddplotResult]:
        rate = self.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        _check_rate(rate)
        values = as_table(points, "points", columns).in_order(self.columns, "points").floats()
        readings = self.geometry.readings(values, "points")
        results = []
        for span in spans(len(values), 512):
            results += self._judge(values[span], readings[span], rate)
            progress(span.stop / len(values))
        return results

    def _judge(self, values: Floats, readings: Floats, rate: float) -> list[AddplotResult]:
        evidence = self.detector.examine(readings)
        scores = evidence.strangeness / self.detector.alarm_line(rate)
        p_values = self.detector.p_values(evidence.strangeness)
        nearest, distances = self._index.nearest(self.geometry.positions(readings), 3)
        places, ratios = self._placer.place(nearest, distances, scores)
        shares = evidence.blame / (evidence.blame.sum(axis=1, keepdims=True) + 1e-300)
        worst = np.argsort(-shares, axis=1, kind="stable")[:, :10]
        expected = evidence.expected
        return [
            AddplotResult(
                float(places[i, 0]),
                float(places[i, 1]),
                bool(scores[i] > 1),
                float(scores[i]),
                float(p_values[i]),
                float(ratios[i]),
                Source(cluster, self.labels[cluster] if self.labels else None),
                nearest[i].tolist(),
                [
                    Contribution(
                        self.columns[j],
                        float(shares[i, j]),
                        float(readings[i, j]),
                        float(expected[i, j]),
                    )
                    for j in worst[i]
                ],
            )
            for i, cluster in enumerate(self.clusters[nearest[:, 0]].tolist())
        ]

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.geometry.positions(self.geometry.readings(self.rows, "data")))

    @cached_property
    def _placer(self) -> Placer:
        return Placer(self.coordinates, self.clusters)

    def save(self, target: str | os.PathLike[str] | IO[bytes]) -> None:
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
    def load(cls, source: str | os.PathLike[str] | IO[bytes]) -> "Basemap":
        if not isinstance(source, str | os.PathLike):
            return read_archive(cls, source)
        with Path(source).open("rb") as file:
            return read_archive(cls, file)


def _check_rate(rate: float) -> None:
    if not 0 < rate <= 0.5:
        raise InputError(f"false_alarm_rate: expected above 0 and at most 0.5; got {rate!r}")
