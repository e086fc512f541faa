"""From points to results."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.monitor.blame import assign_blame, own_weights
from drcore.monitor.calibration import WHITENED, views_of
from drcore.monitor.cloud import points_per_task, search
from drcore.monitor.detector import Detector, overshoot
from drcore.monitor.drift import Judgement
from drcore.monitor.placement import NEAREST, Chart, place
from drcore.monitor.reasons import Reasons
from drcore.monitor.results import AddplotResult, Contribution, RowError, Source
from drcore.monitor.search import Cloud
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.parallel import chunk_slices, parallel_map
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.imputation import impute_rows
from drcore.preprocessing.schema import Features
from drcore.support.progress import Progress
from drcore.tables.table import Table

_TASKS_PER_REPORT = 32
_LARGEST_LOG = 700.0
# A dead sensor or a new level is this many times stranger than any normal row.
_UNHEARD_OF = 2.0


@dataclass(frozen=True)
class Judge:
    detector: Detector
    guide: Cloud | None
    chart: Chart
    sources: list[Source]
    geometry: Geometry
    table: Table

    def __call__(self, features: Features, rate: float, progress: Progress) -> Judgement:
        readings, rows = self.geometry.normalise(features), np.arange(len(features.values))
        if features.faults:
            rows = np.delete(rows, list(features.faults))
        reasons = Reasons(features, self.geometry, self.table, rate)
        results: list[AddplotResult | RowError] = []
        evidence: list[float] = []
        tasks = [rows[span] for span in chunk_slices(len(rows), self._task_size)]
        for group in chunk_slices(len(tasks), _TASKS_PER_REPORT):
            for part in parallel_map(
                lambda r: self._judge(readings[r], r, reasons, rate), tasks[group]
            ):
                results += part[0]
                evidence += part[1]
            progress(group.stop / len(tasks))
        for row, fault in sorted(features.faults.items()):
            results.insert(row, RowError(fault))
            evidence.insert(row, 0.0)
        return Judgement(results, evidence, self.detector.calibration.drift_line(rate), features)

    def _judge(
        self, readings: Floats, rows: Ints, reasons: Reasons, rate: float
    ) -> tuple[list[AddplotResult], list[float]]:
        detector, watched = self.detector, self.geometry.select_monitored(readings)
        scaling, cloud, calibration = detector.scaling, detector.cloud, detector.calibration
        points = scaling.apply(watched)
        if reasons.features.has_gaps:
            self._fill(points, watched, readings)
        found = search(cloud, points)
        strangeness, leading = calibration.strangeness(
            views_of(found, detector.gaps, detector.allowances)
        )
        beyond = overshoot(points, detector.limits)
        if reasons.alarms:
            alarmed: Flags = np.array([row in reasons.alarms for row in rows.tolist()])
            beyond = np.maximum(beyond, _UNHEARD_OF * alarmed)
        calibration.raise_to(strangeness, beyond)
        scores = np.exp(np.minimum(strangeness - calibration.alarm_line(rate), _LARGEST_LOG))
        guide = self.guide or cloud
        near = search(guide, self.geometry.transform(readings)) if self.guide else found
        nearest = guide.numbers[near.slots[:, 0]]
        places = place(nearest, near.distances[:, 0].copy(), scores, self.chart)
        blamed, shares, expected = assign_blame(points, found, leading, cloud, self._diagonal)
        parts = zip(
            self._names[blamed].tolist(),
            shares.tolist(),
            watched[np.arange(len(rows))[:, None], blamed].tolist(),
            (scaling.centre[blamed] + expected * scaling.spread[blamed]).tolist(),
            strict=True,
        )
        results = [
            AddplotResult(
                x, y, score > 1, score, p, ratio, self.sources[source], alike,
                list(map(Contribution, *part)),
            )
            for (x, y), score, p, ratio, source, alike, part in zip(
                places.coordinates.tolist(),
                scores.tolist(),
                calibration.p_values(strangeness).tolist(),
                places.radius_ratios.tolist(),
                places.sources.tolist(),
                nearest[:, : min(NEAREST, len(cloud.rows))].tolist(),
                parts,
                strict=True,
            )
        ]  # fmt: skip
        if reasons.needed:
            spaces = (leading == WHITENED).astype(np.int64)
            peers = cloud.numbers[found.slots[np.arange(len(rows)), spaces, 0]]
            for result, row, reading, peer in zip(results, rows, readings, peers, strict=True):
                reasons.reword(result, int(row), reading, int(peer))
        return results, calibration.drift_evidence(strangeness).tolist()

    def _fill(self, points: Floats, watched: Floats, readings: Floats) -> None:
        """An empty cell gets its most likely value, in all three forms of the points."""
        scaling, cloud, gaps = self.detector.scaling, self.detector.cloud, np.isnan(watched)
        points[gaps] = np.nan
        impute_rows(points, cloud.axes, cloud.weights, cloud.ridge)
        points[gaps] = points.clip(-cloud.bounds, cloud.bounds)[gaps]
        watched[gaps] = (scaling.centre + points * scaling.spread)[gaps]
        readings[:, self.geometry.watched] = watched

    @cached_property
    def _diagonal(self) -> Floats:
        return own_weights(self.detector.cloud)

    @cached_property
    def _names(self) -> np.ndarray:
        schema = self.geometry.schema
        return np.array(schema.columns, object)[schema.feature_columns[self.geometry.watched]]

    @cached_property
    def _task_size(self) -> int:
        return points_per_task(self.detector.cloud)
