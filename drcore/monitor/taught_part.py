"""Deriving a basemap that has taught rows: as if it had none, and then adding its lessons."""

from dataclasses import replace

import numpy as np

from drcore.monitor.derived import DerivedPart, empty_shares, fit_rows, fit_vectors
from drcore.monitor.detector.lesson_fitting import fit_lesson
from drcore.monitor.detector.lessons import LARGEST
from drcore.monitor.detector.model import N_NEIGHBOURS, Detector
from drcore.monitor.detector.normal_rows import run_starts
from drcore.monitor.labels import LabelColumn
from drcore.monitor.streams.lessons import SequenceLesson
from drcore.monitor.streams.sensors import SensorLimits, fit_limits
from drcore.monitor.taught_rows import TaughtRows
from drcore.monitor.vectors.model import Measures
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.blas import single_threaded_blas
from drcore.numerics.index import build_index, find_other_rows, index_of, rows_at
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.schema import Features
from drcore.tables.limits import check_cells
from drcore.tables.table import Table

# A column that was constant has no unit. Its largest taught move becomes this many deviations.
_MOVED_CONSTANT = 100.0


def derive(
    table: Table, geometry: Geometry, coordinates: Floats, clusters: Ints, taught: TaughtRows
) -> DerivedPart:
    """Derive the part from a basemap's kept part alone."""
    check_cells(len(table), len(geometry.schema.feature_columns))
    n_fitted = len(table) - len(taught)
    with single_threaded_blas():
        # Vectors need no lesson: a taught one vouches for its neighbours as any row does.
        vectors = fit_vectors(geometry.schema.encode(table)) if geometry.schema.lengths else []
        of_fitted = [(own, measures.take(slice(n_fitted))) for own, measures in vectors]
        model = fit_rows(table.take(np.arange(n_fitted)) if taught else table, geometry, of_fitted)
        derived = model.with_map(coordinates[:n_fitted], clusters[:n_fitted])
        if not taught:
            return derived
        of_taught = [measures.take(slice(n_fitted, None)) for _, measures in vectors]
        rows = table.take(np.arange(n_fitted, len(table)))
        written, values = _features(rows, geometry, of_taught)
        detector = _with_units(derived.detector, values)
        points = detector.standardise(values, np.zeros_like(values)).clip(-LARGEST, LARGEST)
        members = [span.start + run_starts(points[span]) for span in taught.spans]
        every = np.concatenate(members)
        detector, nearest = _with_rows(detector, points[every], n_fitted + every)
        lessons = [
            fit_lesson(detector, points[own], n_fitted + own, model.usual) for own in members
        ]
        detector = replace(detector, lessons=tuple(lessons))
        sequences = [
            SequenceLesson.fit(derived.streams, detector, points[own], taught.times[own, 1])
            for own in members
        ]
    numbers = np.ascontiguousarray(written[:, : len(geometry.schema.numeric_columns)])
    limits = derived.streams.limits
    for span in taught.spans:
        limits = _widened(limits, numbers[span])
    if vectors:
        nearest = of_taught[0].nearest[every]
        derived = _with_places(derived, geometry, geometry.schema.encode(rows), of_taught, n_fitted)
    labels = [LabelColumn.of(table, k, n_fitted) for k in geometry.schema.columns_with("label")]
    misplaced = [one.are_misplaced(one.codes[n_fitted + every], nearest).mean() for one in labels]
    n_taught_clusters = clusters.max() + 1 - len(derived.expansions)
    return replace(
        derived,
        detector=detector,
        empty_shares=np.maximum(derived.empty_shares, empty_shares(numbers) > 0),
        expansions=np.r_[derived.expansions, np.ones(n_taught_clusters)],
        misplaced_rates=np.maximum(derived.misplaced_rates, misplaced),
        streams=replace(derived.streams, limits=limits, lessons=tuple(sequences)),
    )


def _features(table: Table, geometry: Geometry, vectors: list[Measures]) -> tuple[Floats, Floats]:
    """The monitored features of taught rows: as written, and normalised."""
    schema = geometry.schema
    features = schema.encode(table)
    # A guard says nothing of a taught row, but for an empty cell in a column that has had some.
    is_gap = np.isnan(features.values) & (geometry.empty_counts[schema.feature_columns] > 0)
    features.values = np.where(schema.is_guard & ~is_gap, 0, features.values)
    for feature, measures in zip(schema.vector_features, vectors, strict=True):
        features.values[:, feature] = measures.strangeness
    values = geometry.normalise(features)
    if features.faults:
        raise ValueError("a taught row cannot be read")
    return geometry.select_monitored(features.values), geometry.select_monitored(values)


def _with_places(
    derived: DerivedPart, geometry: Geometry, taught: Features, vectors: list[Measures], first: int
) -> DerivedPart:
    """With the taught rows, numbered from `first`, in the index that places points."""
    assert derived.map_index
    centre = geometry.weighting.centre if geometry.weighting else 0
    values = np.where(np.isnan(taught.values), centre, taught.values)
    places = geometry.transform(values, [measures.components for measures in vectors])
    numbers, slots = np.unique(derived.map_index.row_numbers, return_index=True)
    rows = np.vstack([rows_at(derived.map_index, slots), places], dtype=np.float32)
    numbers = np.r_[numbers, first + np.arange(len(places))]
    return replace(derived, map_index=index_of(rows, numbers))


def _with_units(detector: Detector, values: Floats) -> Detector:
    """With a deviation for each constant that has moved. Any move would else look like that one."""
    standardiser = detector.standardiser
    has_moved = (standardiser.deviation == 0) & (np.abs(standardiser.transform(values)) > 0)
    moves = np.where(has_moved, np.abs(values - standardiser.mean), 0).max(axis=0)
    deviation = standardiser.deviation + moves / _MOVED_CONSTANT
    return replace(detector, standardiser=replace(standardiser, deviation=deviation))


def _with_rows(detector: Detector, points: Floats, numbers: Ints) -> tuple[Detector, Ints]:
    """With these standardised rows in its index too. Also gives their nearest other rows."""
    old_numbers, slots = np.unique(detector.index.row_numbers, return_index=True)
    scaled = points * detector.index_scales
    rows = np.vstack([rows_at(detector.index, slots), scaled])
    index = build_index(rows, np.arange(len(rows)))
    neighbours = find_other_rows(index, scaled, np.arange(len(slots), len(rows)), N_NEIGHBOURS)
    own_spacings = np.maximum(neighbours.distances.mean(axis=1), detector.spacings.min())
    spacings = np.r_[detector.spacings[slots], own_spacings][index.row_numbers]
    index = index._replace(row_numbers=np.r_[old_numbers, numbers][index.row_numbers])
    return replace(detector, index=index, spacings=spacings), index.row_numbers[neighbours.slots]


def _widened(limits: SensorLimits, numbers: Floats) -> SensorLimits:
    """A sensor may be as still, and as empty, as it was in a lesson's rows."""
    taught = fit_limits(numbers)
    resting = limits.resting_values
    was_read = np.isfinite(numbers).sum(axis=0) > 1
    return limits._replace(
        most_still=np.maximum(limits.most_still, taught.most_still * was_read),
        resting_values=np.where(np.isnan(resting), taught.resting_values, resting),
        most_empty=np.maximum(limits.most_empty, taught.most_empty),
    )
