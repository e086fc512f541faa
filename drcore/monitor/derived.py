"""The part of a basemap that can be derived again from its rows, preprocessing and map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from drcore.monitor.detector.model import N_NEIGHBOURS, Detector
from drcore.monitor.detector.normal_rows import FEWEST_ROWS, run_starts
from drcore.monitor.detector.rounding import Written
from drcore.monitor.detector.training import Training, train_detector
from drcore.monitor.labels import LabelColumn
from drcore.monitor.placement import centre_map, fit_expansions
from drcore.monitor.recordings import LEAST_DEVIATION
from drcore.monitor.streams.model import StreamModel
from drcore.monitor.vectors.model import Measures, VectorModel
from drcore.monitor.vectors.topics import find_topics
from drcore.numerics.arrays import Floats, Ints, check_shapes, sample_rows
from drcore.numerics.clusters import find_clusters
from drcore.numerics.index import build_index, check_index, find_other_rows
from drcore.numerics.index_search import InvertedFileIndex
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.imputation import fill_gaps
from drcore.preprocessing.schema import Features
from drcore.tables.table import Table
from drcore.tables.timeline import moments_of, time_order
from drcore.tables.times import as_seconds, parse_times

# Placement is tried out on a sample of this many rows.
_PLACED_ROWS = 5000


@dataclass(frozen=True)
class DerivedPart:
    """What judges and places points. A change to it raises `DERIVED_VERSION` in `archive`."""

    detector: Detector
    map_index: InvertedFileIndex | None
    """Where the detector weighs columns otherwise than the map does, its neighbours may lie
    anywhere on the map. This index of the map's own rows then decides place and source."""
    left_out: Ints
    """The numbers of the rows that were taken for anomalies."""
    episodes: Ints
    """The first and last row of each stretch that is unlike the rest and did not recur."""
    empty_shares: Floats
    """For each number from 0, the share of rows that have at least so many empty numeric cells."""
    expansions: Floats
    """As in `CentredMap`."""
    streams: StreamModel
    misplaced_rates: Floats
    """For each label column, the share of rows whose label none of their nearest rows has."""
    vectors: tuple[VectorModel, ...]
    """For each column of vectors."""

    @property
    def indexes(self) -> list[InvertedFileIndex]:
        own = self.detector.index, self.map_index, *(model.index for model in self.vectors)
        return [index for index in own if index]

    def check_fits(self, geometry: Geometry, n_rows: int, n_clusters: int) -> None:
        """Raise a ValueError unless the kernels can safely use this with such a basemap."""
        n_monitored = int(geometry.monitored.sum())
        check_shapes(np.float64, (n_monitored,), self.detector.standardiser.mean)
        check_index(self.detector.index, n_rows, n_monitored)
        self.streams.check_fits(
            n_monitored, len(geometry.schema.numeric_columns), len(self.detector.mode_factors)
        )
        if len(self.streams.lessons) != len(self.detector.lessons):
            raise ValueError("a lesson is not whole")
        for model, length in zip(self.vectors, geometry.schema.lengths.values(), strict=True):
            model.check_fits(n_rows, length)
        if self.map_index:
            n_drawn = n_monitored
            if geometry.weighting or self.vectors:
                components = [np.zeros((1, model.n_components)) for model in self.vectors]
                n_drawn = geometry.transform(
                    np.zeros((1, len(geometry.monitored))), components
                ).size
            check_index(self.map_index, n_rows, n_drawn)
        check_shapes(np.int64, (len(self.left_out),), self.left_out)
        check_shapes(np.int64, (len(self.episodes), 2), self.episodes)
        check_shapes(np.float64, (len(geometry.schema.numeric_columns) + 1,), self.empty_shares)
        check_shapes(np.float64, (n_clusters,), self.expansions)
        check_shapes(
            np.float64, (len(geometry.schema.columns_with("label")),), self.misplaced_rates
        )


@dataclass(frozen=True)
class RowModel:
    """What is learnt from the rows alone, and so can be fitted while the map is being drawn."""

    derived: DerivedPart
    """Still without expansions."""
    clusters: Ints
    sample: Ints
    """The numbers of the rows on which placement is tried out."""
    nearest: Ints
    """The numbers of their nearest rows, by the distances that the map keeps."""
    distances: Floats
    usual: Floats
    """As in `Training`."""

    @classmethod
    def fit(
        cls,
        geometry: Geometry,
        features: Features,
        imputed: Floats,
        transformed: Floats,
        vectors: Sequence[tuple[VectorModel, Measures]] = (),
    ) -> RowModel:
        """Fit on the rows' features: as written, as imputed, and after `geometry.transform`."""
        schema = geometry.schema
        moments = moments_of(features.table, schema.columns_with("time"))
        order = time_order(moments)
        if vectors:
            imputed = imputed.copy()
            for feature, (model, measures) in zip(schema.vector_features, vectors, strict=True):
                features.values[:, feature] = measures.strangeness
                imputed[:, feature] = model.rows[: len(imputed)]
            if moments is None:  # Such tables are sorted by topic far more often than by time.
                order = np.random.default_rng(0).permutation(len(imputed))
        in_time = slice(None) if order is None else order
        all_rows = np.arange(len(imputed))[in_time]
        firsts = run_starts(imputed[in_time])
        stops = np.r_[firsts[1:], len(imputed)]
        starts = all_rows[firsts]
        run_of_row = np.empty(len(imputed), np.int64)
        run_of_row[in_time] = np.repeat(np.arange(len(starts)), stops - firsts)
        kept = starts if len(starts) < len(imputed) else in_time
        length = float(np.median(geometry.lengths(features)))
        least = LEAST_DEVIATION * bool(features.table.origin.options.window)
        written = Written(geometry.select_monitored(features.values[kept]), length, least)
        monitored = geometry.select_monitored(imputed[kept])
        training = train_detector(monitored, written, schema.vector_features.tolist())
        detector = training.detector
        normal = training.normal

        clusters = normal.clusters
        sample = normal.sample
        neighbours = training.neighbours
        map_index = None
        if vectors or _needs_map_index(geometry, training):
            rows = transformed[kept] if geometry.weighting or vectors else normal.rows
            map_index = build_index(rows, normal.numbers)
            sample = normal.numbers[sample_rows(len(normal.numbers), _PLACED_ROWS)]
            neighbours = find_other_rows(map_index, rows[sample], sample, N_NEIGHBOURS)
            if geometry.weighting and not vectors:
                clusters = find_clusters(rows)

        def renumbered(index: InvertedFileIndex) -> InvertedFileIndex:
            return index._replace(row_numbers=starts[index.row_numbers])

        first_runs, last_runs = normal.episodes().T
        numbers = features.values[in_time, : len(schema.numeric_columns)]
        times = schema.times_in(features, starts[normal.sample]) or len(normal.sample) * [None]
        instants = as_seconds(parse_times(times, schema.day_first))
        peers = starts[detector.index.row_numbers[training.neighbours.slots]]
        if vectors:
            peers = vectors[0][1].nearest[starts[normal.sample]].clip(max=len(imputed) - 1)
        labels = [LabelColumn.of(features.table, k) for k in schema.columns_with("label")]
        misplaced = [one.are_misplaced(one.codes[starts[normal.sample]], peers) for one in labels]
        derived = DerivedPart(
            detector=replace(detector, index=renumbered(detector.index)),
            map_index=map_index and renumbered(map_index),
            left_out=np.flatnonzero(~np.isin(run_of_row, normal.numbers)),
            episodes=np.sort(np.c_[starts[first_runs], all_rows[stops[last_runs] - 1]]),
            empty_shares=empty_shares(numbers),
            expansions=np.empty(0),
            streams=StreamModel.fit(training, np.ascontiguousarray(numbers), instants),
            misplaced_rates=np.array([flags.mean() for flags in misplaced], np.float64),
            vectors=tuple(model for model, _ in vectors),
        )
        nearest = starts[(map_index or detector.index).row_numbers[neighbours.slots]]
        return cls(
            derived,
            find_topics(vectors[0][1].components) if vectors else clusters[run_of_row],
            starts[sample],
            nearest,
            neighbours.distances,
            training.usual,
        )

    def with_map(self, coordinates: Floats, clusters: Ints) -> DerivedPart:
        """Finish the fit, now that the map and the clusters to show on it are known."""
        ones = np.ones(clusters.max() + 1)
        unexpanded = centre_map(coordinates, clusters, ones, self.derived.left_out)
        expansions = fit_expansions(
            unexpanded, coordinates[self.sample], self.nearest, self.distances
        )
        return replace(self.derived, expansions=expansions)


def fit_vectors(features: Features) -> list[tuple[VectorModel, Measures]]:
    return list(map(VectorModel.fit, features.vectors))


def fit_rows(
    table: Table, geometry: Geometry, vectors: Sequence[tuple[VectorModel, Measures]]
) -> RowModel:
    """Fit again on a basemap's rows, which may come from a damaged file."""
    features = geometry.schema.encode(table)
    values = geometry.normalise(features)
    if features.faults or len(table) < FEWEST_ROWS:
        raise ValueError("no basemap can have been fitted on its rows")
    if features.has_gaps and geometry.weighting:
        values = fill_gaps(values, geometry.weighting)
    elif vectors:
        values = np.nan_to_num(values)
    transformed = geometry.transform(values, [measures.components for _, measures in vectors])
    for finite in values, transformed:
        check_shapes(np.float64, finite.shape, finite)
    return RowModel.fit(geometry, features, values, transformed, vectors)


def _needs_map_index(geometry: Geometry, training: Training) -> bool:
    """Whether the map's distances differ from the detector's by more than the columns' units."""
    if np.ptp(training.detector.index_scales) > 0:
        return True
    if geometry.weighting is None:
        return False
    varies = training.detector.standardiser.deviation > 0
    weights = geometry.weighting.weights[geometry.monitored][varies]
    return not geometry.monitored.all() or len(np.unique(weights)) > 1


def empty_shares(numbers: Floats) -> Floats:
    counts = np.bincount(np.isnan(numbers).sum(axis=1), minlength=numbers.shape[1] + 1)
    return np.asarray(np.cumsum(counts[::-1])[::-1] / len(numbers))
