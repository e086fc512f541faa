"""From points to results."""

from collections.abc import Sequence

import numpy as np

from drcore.arrays import Floats
from drcore.monitor.blame import assign_blame, own_weights
from drcore.monitor.calibration import views_of
from drcore.monitor.cloud import points_per_task, search
from drcore.monitor.detector import Detector
from drcore.monitor.drift import Judgement
from drcore.monitor.placement import NEAREST, Chart, place
from drcore.monitor.results import AddplotResult, Contribution, Source
from drcore.parallel import spans, spread
from drcore.progress import Progress
from drcore.tables.vectors import Label

_TASKS_PER_REPORT = 32
_LARGEST_LOG = 700.0


class Judge:
    def __init__(
        self,
        detector: Detector,
        chart: Chart,
        columns: Sequence[str],
        labels: Sequence[Label] | None,
    ) -> None:
        self._detector, self._chart, self._diagonal = detector, chart, own_weights(detector.cloud)
        self._columns = np.array(columns, dtype=object)
        self._sources = [Source(n, labels[n] if labels else None) for n in range(len(chart.homes))]
        self._task_size = points_per_task(detector.cloud)

    def __call__(self, readings: Floats, rate: float, progress: Progress) -> Judgement:
        judgement = Judgement([], [], self._detector.calibration.drift_line(rate))
        tasks = spans(len(readings), self._task_size)
        for group in spans(len(tasks), _TASKS_PER_REPORT):
            for results, evidence in spread(lambda s: self._judge(readings[s], rate), tasks[group]):
                judgement.results.extend(results)
                judgement.evidence.extend(evidence)
            progress(group.stop / len(tasks))
        return judgement

    def _judge(self, readings: Floats, rate: float) -> tuple[list[AddplotResult], list[float]]:
        scaling, cloud, calibration = (
            self._detector.scaling,
            self._detector.cloud,
            self._detector.calibration,
        )
        points = scaling.apply(readings)
        found = search(cloud, points)
        strangeness, leading = calibration.strangeness(
            views_of(found, self._detector.gaps, self._detector.allowances)
        )
        scores = np.exp(np.minimum(strangeness - calibration.alarm_line(rate), _LARGEST_LOG))
        nearest = cloud.numbers[found.slots[:, 0]]
        places = place(nearest, found.distances[:, 0].copy(), scores, self._chart)
        blamed, shares, expected = assign_blame(points, found, leading, cloud, self._diagonal)
        parts = zip(
            self._columns[blamed].tolist(),
            shares.tolist(),
            readings[np.arange(len(readings))[:, None], blamed].tolist(),
            (scaling.centre[blamed] + expected * scaling.spread[blamed]).tolist(),
            strict=True,
        )
        results = [
            AddplotResult(
                x,
                y,
                score > 1,
                score,
                p_value,
                ratio,
                self._sources[source],
                rows,
                list(map(Contribution, *part)),
            )
            for (x, y), score, p_value, ratio, source, rows, part in zip(
                places.coordinates.tolist(),
                scores.tolist(),
                calibration.p_values(strangeness).tolist(),
                places.radius_ratios.tolist(),
                places.sources.tolist(),
                nearest[:, : min(NEAREST, len(cloud.rows))].tolist(),
                parts,
                strict=True,
            )
        ]
        return results, calibration.drift_evidence(strangeness).tolist()
