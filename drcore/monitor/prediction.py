"""From points' features to their results: each is scored, placed and explained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.monitor.attribution import Attribution, attribute, precision_diagonal
from drcore.monitor.detector import Detector
from drcore.monitor.distance_statistics import MAHALANOBIS_KNN
from drcore.monitor.drift import Judgement
from drcore.monitor.index import find_neighbours, points_per_task
from drcore.monitor.placement import N_NEAREST, CentredMap, Places, place
from drcore.monitor.results import AddplotResult, Contribution, RowError, Source
from drcore.monitor.search import EUCLIDEAN, MAHALANOBIS, InvertedFileIndex, Neighbours
from drcore.monitor.special_cells import SpecialCells
from drcore.numerics.arrays import Flags, Floats, Ints, Numbers
from drcore.parallel import chunk_slices, parallel_map
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.imputation import impute_rows
from drcore.preprocessing.schema import Features
from drcore.support.progress import Progress
from drcore.tables.table import Table

_TASKS_PER_REPORT = 32
# The exponential of this is still finite.
_LARGEST_LOG = 700.0
# A cell that is an anomaly by itself, such as a dead sensor's, puts its point this factor beyond
# every held-out row: plainly over the threshold, and still near the map.
_ALARMING_CELL_RATIO = 2.0


@dataclass(frozen=True)
class Predictor:
    """A basemap's parts, put to work on points."""

    detector: Detector
    map_index: InvertedFileIndex | None
    centred_map: CentredMap
    sources: list[Source]
    """One for each cluster."""
    geometry: Geometry
    table: Table

    def judge(self, features: Features, rate: float, progress: Progress) -> Judgement:
        """Judge the readable points on all threads. Each of the others gets a `RowError`."""
        values = self.geometry.normalise(features)
        readable = np.arange(len(values))
        if features.faults:
            readable = np.delete(readable, list(features.faults))
        cells = SpecialCells(features, self.geometry, self.table, rate)
        results: list[AddplotResult | RowError] = []
        z_scores: list[float] = []
        tasks = [readable[block] for block in chunk_slices(len(readable), self._task_size)]
        for group in chunk_slices(len(tasks), _TASKS_PER_REPORT):
            for more_results, more_z_scores in parallel_map(
                lambda task: self._judge_task(values[task], task, cells, rate), tasks[group]
            ):
                results += more_results
                z_scores += more_z_scores
            progress(group.stop / len(tasks))
        for position, fault in sorted(features.faults.items()):
            results.insert(position, RowError(fault))
            z_scores.insert(position, 0.0)
        return Judgement(results, z_scores, self.detector.calibration.control_limit(rate), features)

    def _judge_task(
        self, values: Floats, positions: Ints, cells: SpecialCells, rate: float
    ) -> tuple[list[AddplotResult], list[float]]:
        """The results and z-scores of the points at these positions in the batch."""
        index = self.detector.index
        calibration = self.detector.calibration
        monitored = self.geometry.select_monitored(values)
        points = self.detector.standardiser.transform(monitored)
        if cells.features.has_gaps:
            self._impute(points, monitored, values)

        found = find_neighbours(index, points)
        nonconformity, deciding = self.detector.nonconformity(found)
        calibration.force_anomalies(nonconformity, self._alarm_ratios(points, positions, cells))
        scores = np.exp(np.minimum(nonconformity - calibration.threshold(rate), _LARGEST_LOG))

        nearest, places = self._place(values, found, scores)
        metrics = np.where(deciding == MAHALANOBIS_KNN, MAHALANOBIS, EUCLIDEAN)
        attribution = attribute(points, found, metrics, index, self._precision_diagonal)
        contributions = self._contributions(attribution, monitored)
        p_values = calibration.p_values(nonconformity)
        results = self._results(scores, p_values, places, nearest, contributions)
        if cells.present:
            peers = index.row_numbers[found.slots[np.arange(len(points)), metrics, 0]]
            for result, position, row, peer in zip(results, positions, values, peers, strict=True):
                cells.annotate(result, int(position), row, int(peer))
        return results, calibration.z_scores(nonconformity).tolist()

    def _impute(self, points: Floats, monitored: Floats, values: Floats) -> None:
        """Give each empty cell its most likely value, in all three forms of the points."""
        standardiser = self.detector.standardiser
        index = self.detector.index
        empty = np.isnan(monitored)
        points[empty] = np.nan
        impute_rows(points, index.axes, index.precisions, index.ridge)
        points[empty] = points.clip(-index.bounds, index.bounds)[empty]
        monitored[empty] = (standardiser.mean + points * standardiser.deviation)[empty]
        values[:, self.geometry.monitored] = monitored

    def _alarm_ratios(self, points: Floats, positions: Ints, cells: SpecialCells) -> Floats:
        """Above 1 for each point that one cell makes an anomaly, whatever its distances."""
        ratios = self.detector.limit_ratios(points)
        if cells.alarms:
            alarmed: Flags = np.array([position in cells.alarms for position in positions.tolist()])
            ratios = np.maximum(ratios, _ALARMING_CELL_RATIO * alarmed)
        return ratios

    def _place(self, values: Floats, found: Neighbours, scores: Floats) -> tuple[Ints, Places]:
        """The numbers of the nearest rows to report, and the points' places."""
        index = self.map_index or self.detector.index
        if self.map_index:
            found = find_neighbours(index, self.geometry.transform(values))
        nearest = index.row_numbers[found.slots[:, EUCLIDEAN]]
        places = place(nearest, found.distances[:, EUCLIDEAN].copy(), scores, self.centred_map)
        return nearest[:, : min(N_NEAREST, len(index.rows))], places

    def _contributions(
        self, attribution: Attribution, monitored: Floats
    ) -> list[list[Contribution]]:
        standardiser = self.detector.standardiser
        features, shares, z_scores = attribution
        values = monitored[np.arange(len(monitored))[:, None], features]
        expected = standardiser.mean[features] + z_scores * standardiser.deviation[features]
        names = self._column_names[features]
        by_point = zip(
            names.tolist(), shares.tolist(), values.tolist(), expected.tolist(), strict=True
        )
        return [list(map(Contribution, *fields)) for fields in by_point]

    def _results(
        self,
        scores: Floats,
        p_values: Floats,
        places: Places,
        nearest: Ints,
        contributions: list[list[Contribution]],
    ) -> list[AddplotResult]:
        return [
            AddplotResult(x, y, score > 1, score, p_value, ratio, self.sources[source], rows, parts)
            for (x, y), score, p_value, ratio, source, rows, parts in zip(
                places.coordinates.tolist(),
                scores.tolist(),
                p_values.tolist(),
                places.radius_ratios.tolist(),
                places.sources.tolist(),
                nearest.tolist(),
                contributions,
                strict=True,
            )
        ]

    @cached_property
    def _precision_diagonal(self) -> Floats:
        return precision_diagonal(self.detector.index)

    @cached_property
    def _column_names(self) -> Numbers:
        """For each monitored feature, the name of the column that it comes from."""
        schema = self.geometry.schema
        return np.array(schema.columns, object)[schema.feature_columns[self.geometry.monitored]]

    @cached_property
    def _task_size(self) -> int:
        return points_per_task(self.detector.index)
