"""Where a point is drawn. This needs only the map's coordinates, so it serves every method."""

import numpy as np

from drcore.arrays import Floats, Ints

_MARGIN = 1.15


class Placer:
    def __init__(self, coordinates: Floats, clusters: Ints) -> None:
        self._clusters = clusters
        self._centroid = coordinates.mean(axis=0)
        self._offsets = coordinates - self._centroid
        radii = np.hypot(*self._offsets.T)
        self._edge = float(radii.max()) or 1.0
        self._unit = float(np.median(radii)) or self._edge
        sizes = np.bincount(clusters)[:, None]
        self._homes = np.stack([np.bincount(clusters, c) for c in self._offsets.T], 1) / sizes

    def place(self, nearest: Ints, distances: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Coordinates and radius ratios. An anomaly goes beyond every row, toward its source."""
        source = self._clusters[nearest[:, 0]]
        closeness = ((distances[:, :1] + 1e-150) / (distances + 1e-150)) ** 2
        weights = (closeness * (self._clusters[nearest] == source[:, None]))[:, :, None]
        offsets = (weights * self._offsets[nearest]).sum(axis=1) / weights.sum(axis=1)
        heading = self._homes[source] if len(self._homes) > 1 else offsets
        angle = np.arctan2(heading[:, 1], heading[:, 0])
        radius = _MARGIN * self._edge + 2 * self._unit * np.log2(np.maximum(scores, 1))
        outside = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
        offsets = np.where(scores[:, None] > 1, outside, offsets)
        return self._centroid + offsets, np.hypot(*offsets.T) / self._unit
