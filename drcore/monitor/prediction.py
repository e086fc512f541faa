"""From points' features to their results: each is scored, placed and explained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.monitor.derived import DerivedPart
from drcore.monitor.detector.attribution import Attribution, Explainer
from drcore.monitor.detector.model import N_NEIGHBOURS, Assessment
from drcore.monitor.drift import Judgement
from drcore.monitor.placement import N_NEAREST, CentredMap, Places, departure_angles, place
from drcore.monitor.results import AddplotResult, Contribution, RowError, Source
from drcore.monitor.special_cells import SpecialCells
from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.numerics.index import find_neighbours
from drcore.parallel import chunk_slices, parallel_map
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.schema import Features
from drcore.support.garbage import collection_paused
from drcore.support.progress import Progress
from drcore.tables.table import Table

_TASKS_PER_REPORT = 64


@dataclass(frozen=True)
class Predictor:
    """A basemap's parts, put to work on points."""

    derived: DerivedPart
    centred_map: CentredMap
    sources: list[Source]
    """One for each cluster."""
    geometry: Geometry
    table: Table

    def judge(self, features: Features, rate: float, progress: Progress) -> Judgement:
        """Judge the readable points on all threads. Each of the others gets a `RowError`."""
        detector = self.derived.detector
        values = self.geometry.normalise(features)
        lengths = self.geometry.lengths(features)
        readable = np.arange(len(values))
        if features.faults:
            readable = np.delete(readable, list(features.faults))
        cells = SpecialCells(features, self.geometry, self.table, self.derived.empty_shares, rate)

        def judge_task(positions: Ints) -> tuple[list[AddplotResult], list[float]]:
            written = self.geometry.select_monitored(features.values[positions])
            half_widths = detector.resolution.half_widths(written)
            if self.geometry.kind == "cosine":
                with np.errstate(over="ignore"):
                    half_widths /= lengths[positions, None]
            return self._judge_task(values[positions], half_widths, positions, cells, rate)

        results: list[AddplotResult | RowError] = []
        z_scores: list[float] = []
        tasks = [readable[block] for block in chunk_slices(len(readable), detector.points_per_task)]
        for group in chunk_slices(len(tasks), _TASKS_PER_REPORT):
            with collection_paused():
                judged = parallel_map(judge_task, tasks[group])
            for more_results, more_z_scores in judged:
                results += more_results
                z_scores += more_z_scores
            progress(group.stop / len(tasks))
        for position, fault in sorted(features.faults.items()):
            results.insert(position, RowError(fault))
            z_scores.insert(position, 0.0)
        return Judgement(results, z_scores, detector.calibration.control_limit(rate), features)

    def _judge_task(
        self, values: Floats, half_widths: Floats, positions: Ints, cells: SpecialCells, rate: float
    ) -> tuple[list[AddplotResult], list[float]]:
        """The results and z-scores of the points at these positions in the batch."""
        detector = self.derived.detector
        calibration = detector.calibration
        monitored = self.geometry.select_monitored(values)
        assessed = detector.assess(monitored, half_widths)
        if cells.features.has_gaps:
            filled = detector.standardiser.restore(assessed.points)
            np.copyto(monitored, filled, where=np.isnan(monitored))
            values[:, self.geometry.monitored] = monitored

        nonconformity = assessed.nonconformity
        scores = scores_of_numbers = calibration.scores(nonconformity, rate)
        if cells.alarms:
            alarmed = np.array([position in cells.alarms for position in positions.tolist()])
            nonconformity = np.maximum(nonconformity, alarmed * calibration.beyond_all)
            scores = calibration.scores(nonconformity, rate)

        peers = detector.index.row_numbers[assessed.neighbours.slots[:, 0]]
        attribution = self._explainer.explain(assessed, scores_of_numbers, rate)
        nearest, places = self._place(values, assessed, attribution, scores)
        contributions = self._contributions(attribution, monitored)
        p_values = calibration.p_values(nonconformity)
        results = self._results(scores, p_values, places, nearest, contributions)
        if cells.present:
            for i, result in enumerate(results):
                score = float(scores_of_numbers[i])
                cells.annotate(result, int(positions[i]), values[i], int(peers[i]), score)
        return results, calibration.z_scores(nonconformity).tolist()

    def _place(
        self, values: Floats, assessed: Assessment, attribution: Attribution, scores: Floats
    ) -> tuple[Ints, Places]:
        """The numbers of the nearest rows to report, and the points' places."""
        index = self.derived.map_index or self.derived.detector.index
        found = assessed.neighbours
        if self.derived.map_index:
            found = find_neighbours(index, self._for_placing(values, assessed.points), N_NEIGHBOURS)
        nearest = index.row_numbers[found.slots[:, :N_NEAREST]]
        # A faulty column would choose the neighbours, so an anomaly's source is found without it.
        if len(anomalies := np.flatnonzero(scores > 1)):
            features = attribution.features[anomalies, 0]
            expected = attribution.expected[anomalies, 0]
            rows = np.arange(len(anomalies))
            points = assessed.points[anomalies]
            points[rows, features] = expected
            mended = values[anomalies]
            restored = self.derived.detector.standardiser.restore(expected, features)
            mended[rows, np.flatnonzero(self.geometry.monitored)[features]] = restored
            found.slots[anomalies], found.distances[anomalies] = find_neighbours(
                index, self._for_placing(mended, points), N_NEIGHBOURS
            )
        angles = departure_angles(assessed.residuals.z_scores, scores)
        voters = index.row_numbers[found.slots]
        return nearest, place(voters, found.distances, scores, angles, self.centred_map)

    def _for_placing(self, values: Floats, standardised: Floats) -> Floats:
        """Points, given in both forms, as the index that places them holds its rows."""
        if not self.derived.map_index:
            return standardised * self.derived.detector.index_scales
        return self.geometry.transform(values) if self.geometry.weighting else standardised

    def _contributions(
        self, attribution: Attribution, monitored: Floats
    ) -> list[list[Contribution]]:
        standardiser = self.derived.detector.standardiser
        features = attribution.features
        expected = standardiser.restore(attribution.expected, features)
        margins = attribution.margins * standardiser.deviation[features]
        fields = (
            self._column_names[features],
            attribution.shares,
            monitored[np.arange(len(monitored))[:, None], features],
            expected,
            expected - margins,
            expected + margins,
        )
        parts = list(map(Contribution, *(field.ravel().tolist() for field in fields), strict=False))
        return [parts[block] for block in chunk_slices(len(parts), features.shape[1])]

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
    def _explainer(self) -> Explainer:
        return Explainer(self.derived.detector)

    @cached_property
    def _column_names(self) -> Numbers:
        """For each monitored feature, the name of the column that it comes from."""
        return np.array(self.geometry.schema.columns, object)[self.geometry.monitored_columns]
