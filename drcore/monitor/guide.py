"""Which rows a point is like in the map's geometry.

The verdict counts every column alike. Where the map does not, the verdict's neighbours may lie
anywhere on it, so a second search decides a point's place and source.
"""

from dataclasses import replace

import numpy as np

from drcore.arrays import Floats
from drcore.clusters import find_clusters
from drcore.monitor.cloud import Shape, build_cloud, search
from drcore.monitor.detector import Training
from drcore.monitor.search import Cloud
from drcore.monitor.span import Span
from drcore.tables.geometry import Geometry


def guided(
    training: Training, geometry: Geometry, positions: Floats
) -> tuple[Training, Cloud | None]:
    """The training with the map's own clusters and neighbours, and the cloud to search for them."""
    if geometry.weighting is None:
        return training, None
    weights, moving = (
        geometry.weighting.weights[geometry.watched],
        training.detector.scaling.spread > 0,
    )
    if geometry.watched.all() and len(np.unique(weights[moving])) <= 1:
        return training, None
    span, kept = Span.of(positions), np.sort(training.detector.cloud.numbers)
    shape = Shape.fit(span.rows, kept, np.zeros(len(positions), np.int64))
    cloud = build_cloud(span.rows, kept, shape, ridge=1.0)
    found = search(cloud, span.rows[training.asked], cloud.numbers, training.asked)
    nearby = replace(training, modes=find_clusters(span.rows), found=found)
    return nearby, span.lifted(cloud, kept)
