"""From points' features to their results: each is scored, placed and explained."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from drcore.monitor.derived import DerivedPart
from drcore.monitor.detector.attribution import Attribution, Explainer
from drcore.monitor.detector.model import N_NEIGHBOURS, Assessment
from drcore.monitor.labels import LabelColumn
from drcore.monitor.placement import N_NEAREST, CentredMap, Places, departure_angles, place
from drcore.monitor.quotations import add_quotations
from drcore.monitor.results import AddplotResult, Contribution, RowError, Source
from drcore.monitor.special_cells import BUDGET, SpecialCells
from drcore.monitor.streams.evidence import Evidence, Judgement, Sequel
from drcore.monitor.streams.mix import Mix
from drcore.monitor.streams.sensors import LIVE, STOPPED, UNREADABLE
from drcore.monitor.streams.state import StateSpace
from drcore.monitor.vectors.model import Measures, VectorModel
from drcore.numerics.arrays import Flags, Floats, Ints, Numbers
from drcore.numerics.index import find_neighbours
from drcore.parallel import chunk_slices, parallel_map
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.schema import Features
from drcore.support.garbage import collection_paused
from drcore.support.progress import Progress
from drcore.tables.table import Table
from drcore.tables.timeline import moments_of, time_order

_TASKS_PER_REPORT = 64


class _Batch(NamedTuple):
    """The points of one call. Arrays are by point."""

    values: Floats
    """The features, normalised."""
    lengths: Floats
    cells: SpecialCells
    stopped: Flags | None
    rate: float
    labels: list[Ints]
    """The codes in each label column."""
    vectors: list[Measures]


@dataclass(frozen=True)
class Predictor:
    """A basemap's parts, put to work on points."""

    derived: DerivedPart
    centred_map: CentredMap
    sources: list[Source]
    """One for each cluster."""
    geometry: Geometry
    table: Table
    n_fitted: int
    """The table's rows from this one on were taught."""

    def judge(
        self,
        features: Features,
        rate: float,
        progress: Progress,
        times: Floats | None,
        stopped: Flags | None,
    ) -> Judgement:
        """Judge the readable points on all threads. Each of the others gets a `RowError`.

        `times`, as `as_seconds` gives them, say that the points are judged for a stream.
        """
        vectors = self._measure_vectors(features) if features.vectors else []
        values = self.geometry.normalise(features)
        readable = np.arange(len(values))
        if features.faults:
            readable = np.delete(readable, list(features.faults))
        cells = SpecialCells(features, self.geometry, self.table, self.derived.empty_shares, rate)
        labels = [column.codes_in(features) for column in self._label_columns]
        lengths = self.geometry.lengths(features)
        batch = _Batch(values, lengths, cells, stopped, rate, labels, vectors)
        sequel = None if times is None else self._sequel(batch, times)

        results: list[AddplotResult | RowError] = []
        size = self.derived.detector.points_per_task
        tasks = [readable[block] for block in chunk_slices(len(readable), size)]
        for group in chunk_slices(len(tasks), _TASKS_PER_REPORT):
            with collection_paused():
                judged = parallel_map(partial(self._judge_task, batch, sequel), tasks[group])
            for more_results in judged:
                results += more_results
            progress(group.stop / len(tasks))
        for position, fault in sorted(features.faults.items()):
            results.insert(position, RowError(fault))
        if ids := self.geometry.schema.ids_in(features):
            for result, own_id in zip(results, ids, strict=True):
                if isinstance(result, AddplotResult):
                    result.id = own_id
        if vectors or self.geometry.schema.text_column is not None:
            add_quotations(results, features, self.geometry.schema, self.table)
        return Judgement(results, features, sequel, vectors=vectors)

    def _measure_vectors(self, features: Features) -> list[Measures]:
        """Each vector's strangeness becomes its feature."""
        found = list(map(VectorModel.measure, self.derived.vectors, features.vectors, strict=True))
        strangeness = np.transpose([measures.strangeness for measures in found])
        features.values[:, self.geometry.schema.vector_features] = strangeness
        return found

    def _sequel(self, batch: _Batch, times: Floats) -> Sequel:
        """Its evidence is still to be filled in."""
        features = batch.cells.features
        written = self.geometry.select_monitored(features.values)
        roles = np.full(len(written), LIVE)
        if batch.stopped is not None:
            roles[batch.stopped] = STOPPED
        if features.faults:
            roles[list(features.faults)] = UNREADABLE
        values, points, z_scores = np.zeros((3, *written.shape))
        evidence = Evidence(values, points, z_scores, np.zeros((len(written), 6)))

        def without(positions: Ints, masked: Flags) -> Evidence:
            found = Evidence(*(array[positions] for array in evidence))
            readable = np.flatnonzero(roles[positions] != UNREADABLE)
            for block in chunk_slices(len(readable), self.derived.detector.points_per_task):
                chosen = positions[readable[block]]
                monitored = self.geometry.select_monitored(batch.values[chosen])
                assessed = self._assess(batch, chosen, np.where(masked, np.nan, monitored))
                self._record(batch, chosen, assessed, found, readable[block])
            return found

        return Sequel(self._state_space, batch.rate, evidence, written, roles, times, without)

    def _assess(self, batch: _Batch, positions: Ints, monitored: Floats) -> Assessment:
        detector = self.derived.detector
        written = self.geometry.select_monitored(batch.cells.features.values[positions])
        half_widths = detector.resolution.half_widths(written)
        if self.geometry.kind == "cosine":
            with np.errstate(over="ignore"):
                half_widths /= batch.lengths[positions, None]
        return detector.assess(monitored, half_widths)

    def _record(
        self, batch: _Batch, positions: Ints, assessed: Assessment, out: Evidence, rows: Ints
    ) -> None:
        """Fill in what a stream judges by. Empty cells are left to its watch on the sensors."""
        calibration = self.derived.detector.calibration
        nonconformity = assessed.nonconformity
        if batch.cells.alarms:
            alarmed = [position in batch.cells.new_levels for position in positions.tolist()]
            nonconformity = np.maximum(nonconformity, np.array(alarmed) * calibration.beyond_all)
        out.points[rows] = assessed.points
        out.z_scores[rows] = assessed.residuals.z_scores
        out.verdicts[rows, 0] = nonconformity
        out.verdicts[rows, 1] = calibration.scores(nonconformity, batch.rate)
        out.verdicts[rows, 4] = assessed.residuals.modes
        out.verdicts[rows, 5] = assessed.stages

    def _judge_task(
        self, batch: _Batch, sequel: Sequel | None, positions: Ints
    ) -> list[AddplotResult]:
        """The results of the points at these positions in the batch."""
        detector = self.derived.detector
        calibration = detector.calibration
        cells = batch.cells
        values = batch.values[positions]
        monitored = self.geometry.select_monitored(values)
        assessed = self._assess(batch, positions, monitored)
        if batch.labels and self._raise_guards(batch, positions, assessed, monitored):
            assessed = self._assess(batch, positions, monitored)
        if cells.features.has_gaps:
            filled = detector.standardiser.restore(assessed.points)
            np.copyto(monitored, filled, where=np.isnan(monitored))
            values[:, self.geometry.monitored] = monitored

        runs = 1 if batch.stopped is None else ~batch.stopped[positions]
        nonconformity = assessed.nonconformity * runs
        scores = scores_of_numbers = calibration.scores(nonconformity, batch.rate)
        if cells.alarms:
            alarmed = np.array([position in cells.alarms for position in positions.tolist()])
            nonconformity = np.maximum(nonconformity, alarmed * runs * calibration.beyond_all)
            scores = calibration.scores(nonconformity, batch.rate)

        peers = self._peers(batch, positions, assessed)
        attribution = self._explainer.explain(assessed, scores_of_numbers, batch.rate)
        components = [measures.components[positions] for measures in batch.vectors]
        nearest, places = self._place(values, components, assessed, attribution, scores)
        if batch.vectors:
            is_filled = ~np.isnan(batch.vectors[0].strangeness[positions])
            nearest[is_filled] = peers[is_filled, :N_NEAREST]
        contributions = self._contributions(attribution, monitored, batch.rate)
        p_values = calibration.p_values(nonconformity)
        results = self._results(scores, p_values, places, nearest, contributions)
        if cells.present:
            for i, result in enumerate(results):
                score = float(scores_of_numbers[i])
                cells.annotate(result, int(positions[i]), values[i], int(peers[i, 0]), score)
        if batch.stopped is not None:
            for i in np.flatnonzero(batch.stopped[positions]).tolist():
                results[i].stopped = True
        if sequel:
            self._record(batch, positions, assessed, sequel.evidence, positions)
            sequel.evidence.values[positions] = monitored
            sequel.evidence.verdicts[positions, 2] = calibration.z_scores(nonconformity)
            sequel.evidence.verdicts[positions, 3] = places.sources
        return results

    def _peers(self, batch: _Batch, positions: Ints, assessed: Assessment) -> Ints:
        """The numbers of the rows that are most like each point."""
        if batch.vectors:
            return batch.vectors[0].nearest[positions]
        return self.derived.detector.index.row_numbers[assessed.neighbours.slots]

    def _raise_guards(
        self, batch: _Batch, positions: Ints, assessed: Assessment, monitored: Floats
    ) -> bool:
        """Set the guard of each label that does not go with its point. Says whether any was."""
        nearest = self._peers(batch, positions, assessed)
        is_raised = False
        parts = self._label_columns, batch.labels, self.derived.misplaced_rates
        for labels, codes, misplaced_rate in zip(*parts, strict=True):
            odd = labels.are_odd(codes[positions], nearest, misplaced_rate, BUDGET * batch.rate)
            monitored[odd, self.geometry.schema.numeric_columns.index(labels.column)] = 1
            is_raised |= bool(odd.any())
        return is_raised

    def _place(
        self,
        values: Floats,
        components: list[Floats],
        assessed: Assessment,
        attribution: Attribution,
        scores: Floats,
    ) -> tuple[Ints, Places]:
        """The numbers of the nearest rows to report, and the points' places."""
        index = self.derived.map_index or self.derived.detector.index
        found = assessed.neighbours
        if self.derived.map_index:
            placed = self._for_placing(values, components, assessed.points)
            found = find_neighbours(index, placed, N_NEIGHBOURS)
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
                index,
                self._for_placing(mended, [own[anomalies] for own in components], points),
                N_NEIGHBOURS,
            )
        angles = departure_angles(assessed.residuals.z_scores, scores)
        voters = index.row_numbers[found.slots]
        if self.derived.map_index and not components and assessed.stages.any():
            # The map's index has no taught rows, since its weights may hide what sets them apart.
            own = self.derived.detector.index.row_numbers[assessed.neighbours.slots]
            taught = (assessed.stages > 0) & (own[:, 0] >= self.n_fitted)
            nearest[taught] = own[taught, :N_NEAREST]
            voters[taught] = own[taught]
            found.distances[taught] = assessed.neighbours.distances[taught]
        return nearest, place(voters, found.distances, scores, angles, self.centred_map)

    def _for_placing(
        self, values: Floats, components: list[Floats], standardised: Floats
    ) -> Floats:
        """Points, given in both forms, as the index that places them holds its rows."""
        if not self.derived.map_index:
            return standardised * self.derived.detector.index_scales
        if self.geometry.weighting or components:
            return self.geometry.transform(values, components)
        return standardised

    def _contributions(
        self, attribution: Attribution, monitored: Floats, rate: float
    ) -> list[list[Contribution]]:
        standardiser = self.derived.detector.standardiser
        features = attribution.features
        expected = standardiser.restore(attribution.expected, features)
        margins = attribution.margins * standardiser.deviation[features]
        low, high = expected - margins, expected + margins
        if self.derived.vectors:
            detector = self.derived.detector
            weights = detector.strangeness_weights[features]
            is_vector = weights > 0
            expected[is_vector], low[is_vector] = 1, 0
            high[is_vector] = detector.calibration.threshold(rate) / weights[is_vector]
        fields = (
            self._column_names[features],
            attribution.shares,
            monitored[np.arange(len(monitored))[:, None], features],
            expected,
            low,
            high,
        )
        parts = list(map(Contribution, *(field.ravel().tolist() for field in fields), strict=True))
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
    def _state_space(self) -> StateSpace:
        names = self._column_names.tolist()
        is_number = self.geometry.schema.is_number[self.geometry.monitored]
        derived = self.derived
        mix = self._mix()
        return StateSpace(derived.streams, derived.detector, names, is_number, self.sources, mix)

    def _mix(self) -> Mix | None:
        """A machine stays in one mode for long, so its mix says nothing."""
        if self.derived.streams.is_ordered and not self.derived.vectors:
            return None
        moments = moments_of(self.table, self.geometry.schema.columns_with("time"))
        order = time_order(moments)
        clusters = self.centred_map.clusters
        mix = Mix.fit(clusters if order is None else clusters[order], in_time=moments is not None)
        return mix if len(mix.shares) > 1 else None

    @cached_property
    def _label_columns(self) -> list[LabelColumn]:
        columns = self.geometry.schema.columns_with("label")
        return [LabelColumn.of(self.table, column, self.n_fitted) for column in columns]

    @cached_property
    def _column_names(self) -> Numbers:
        """For each monitored feature, the name of the column that it comes from."""
        return np.array(self.geometry.schema.columns, object)[self.geometry.monitored_columns]
