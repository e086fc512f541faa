"""All that a basemap learns from its rows, apart from the map."""

from dataclasses import dataclass, replace

import numpy as np

from drcore.monitor.cloud import Shape, build_cloud, search
from drcore.monitor.detector import FEWEST_ROWS, Detector, Training, train
from drcore.monitor.search import Cloud
from drcore.monitor.span import Span
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.clusters import find_clusters
from drcore.preprocessing.geometry import Geometry


@dataclass(frozen=True)
class Learnt:
    detector: Detector
    guide: Cloud | None
    """The verdict counts every column alike. Where the map does not, the verdict's neighbours may
    lie anywhere on it, so this second cloud decides a point's place and source."""
    clusters: Ints
    left_out: Ints
    asked: Ints
    nearest: Ints
    """The asked rows' neighbours in the map's geometry."""
    distances: Floats


def learn(geometry: Geometry, readings: Floats, positions: Floats) -> Learnt:
    """A row that only repeats the one before, as when a historian holds its values, counts once.
    Otherwise each row would be judged by its own copy, and every new point would be strange."""
    changed = np.r_[True, (readings[1:] != readings[:-1]).any(axis=1)]
    if changed.sum() < FEWEST_ROWS:
        changed[:] = True
    fresh, run_of = np.flatnonzero(changed), np.cumsum(changed) - 1
    if not changed.all():
        readings, positions = readings[fresh], positions[fresh]
    training, guide = train(geometry.select_monitored(readings)), None
    if _is_uneven(geometry, training.detector):
        training, guide = _guided(training, positions)
    cloud, found = training.detector.cloud, training.found
    return Learnt(
        replace(training.detector, cloud=cloud._replace(numbers=fresh[cloud.numbers])),
        guide and guide._replace(numbers=fresh[guide.numbers]),
        training.modes[run_of],
        np.flatnonzero(~np.isin(run_of, cloud.numbers)),
        fresh[training.asked],
        fresh[(guide or cloud).numbers[found.slots[:, 0]]],
        found.distances[:, 0].copy(),
    )


def _is_uneven(geometry: Geometry, detector: Detector) -> bool:
    if geometry.weighting is None:
        return False
    weights = geometry.weighting.weights[geometry.watched][detector.scaling.spread > 0]
    return not geometry.watched.all() or len(np.unique(weights)) > 1


def _guided(training: Training, positions: Floats) -> tuple[Training, Cloud]:
    """The training with the map's own clusters and neighbours, and the cloud to search for them."""
    span, kept = Span.of(positions), np.sort(training.detector.cloud.numbers)
    shape = Shape.fit(span.rows, kept, np.zeros(len(positions), np.int64))
    cloud = build_cloud(span.rows, kept, shape, ridge=1.0)
    found = search(cloud, span.rows[training.asked], cloud.numbers, training.asked)
    return replace(training, modes=find_clusters(span.rows), found=found), span.lifted(cloud, kept)
