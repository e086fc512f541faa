"""How strange a point is, in the original space and whatever the columns' units.

Two views are taken: the distance to the nearest rows, and the Mahalanobis distance, which sees a
broken relation between columns. Both are calibrated on rows that they were not fitted on.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.arrays import Floats, Ints, sample_rows
from drcore.distances import RowIndex
from drcore.kernels import vector_kernel
from drcore.linalg import principal_axes

_NEIGHBOURS = 3
_FOLDS = 5
_HELD_OUT_ROWS = 5000
_RIDGES = np.logspace(-6, 0, 13)
# A constant column has no spread to measure by, so any real move counts as this many.
_STUCK = 1e3


@dataclass(frozen=True)
class Evidence:
    strangeness: Floats
    blame: Floats
    expected: Floats


@dataclass(frozen=True)
class Detector:
    centre: Floats
    spread: Floats
    rows: Floats
    variances: Floats
    axes: Floats
    ridge: float
    usual: Floats
    held_out: Floats

    @classmethod
    def fit(cls, readings: Floats, clusters: Ints) -> "Detector":
        centre = readings[0] + (readings - readings[0]).mean(axis=0)
        spread = (readings - centre).std(axis=0)
        rows = _standardise(readings, centre, spread)
        folds, asked = _folds(clusters), sample_rows(len(rows), _HELD_OUT_ROWS)
        near, squares, volume = [], [], np.zeros(len(_RIDGES))
        for fold in np.unique(folds[asked]):
            known, unseen = rows[folds != fold], rows[asked[folds[asked] == fold]]
            near.append(RowIndex(known).nearest(unseen, _NEIGHBOURS)[1].mean(axis=1))
            variances, axes = principal_axes(known)
            along = (unseen @ axes.T) ** 2
            across = np.maximum((unseen**2).sum(axis=1) - along.sum(axis=1), 0)
            widths = variances[:, None] + _RIDGES
            squares.append(along @ (1 / widths) + across[:, None] / _RIDGES)
            flat = rows.shape[1] - len(axes)
            volume += len(unseen) * (np.log(widths).sum(axis=0) + flat * np.log(_RIDGES))
        best = (np.concatenate(squares).sum(axis=0) + volume).argmin()
        views = np.stack([np.concatenate(near), np.sqrt(np.concatenate(squares)[:, best])], axis=1)
        usual = np.maximum(np.quantile(views, 0.95, axis=0), 0.05)
        held_out = np.sort((views / usual).max(axis=1))
        return cls(centre, spread, rows, *principal_axes(rows), _RIDGES[best], usual, held_out)

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.rows)

    def examine(self, readings: Floats) -> Evidence:
        points = _standardise(readings, self.centre, self.spread)
        nearest, distances = self._index.nearest(points, _NEIGHBOURS)
        kept = self.variances / (self.variances + self.ridge)
        pulls = _unexplained(points, self.axes, kept)
        mahalanobis = np.sqrt(np.maximum((pulls * points).sum(axis=1), 0) / self.ridge)
        views = np.stack([distances.mean(axis=1), mahalanobis], axis=1) / self.usual
        by_neighbours = views[:, :1] >= views[:, 1:]
        residuals = np.where(
            by_neighbours, points - self.rows[nearest].mean(axis=1), pulls / self._own_weight
        )
        blame = residuals**2 * np.where(by_neighbours, 1.0, self._own_weight)
        return Evidence(views.max(axis=1), blame, self.centre + (points - residuals) * self.spread)

    @cached_property
    def _own_weight(self) -> Floats:
        return 1 - (self.variances / (self.variances + self.ridge)) @ self.axes**2

    def alarm_line(self, rate: float) -> float:
        above = max(int(rate * (len(self.held_out) + 1)), 1)
        return max(float(self.held_out[-above]), 1e-3)

    def p_values(self, strangeness: Floats) -> Floats:
        as_high = len(self.held_out) - np.searchsorted(self.held_out, strangeness)
        return (as_high + 1) / (len(self.held_out) + 1)


def _standardise(readings: Floats, centre: Floats, spread: Floats) -> Floats:
    offsets = readings - centre
    moved = np.abs(offsets) > 2.0**-22 * np.abs(centre)
    stuck = moved * (np.sign(offsets) * _STUCK + offsets / np.maximum(np.abs(centre), 1))
    return np.divide(offsets, spread, out=stuck, where=spread > 0)


def _folds(clusters: Ints) -> Ints:
    """Consecutive blocks of each cluster: rows close in time stay together, and no mode leaves."""
    folds = np.empty_like(clusters)
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        folds[members] = (np.arange(len(members)) * _FOLDS // len(members) + cluster) % _FOLDS
    return folds


@vector_kernel
def _unexplained(points: Floats, axes: Floats, kept: Floats) -> Floats:
    out = points.copy()
    for i in range(len(points)):
        for a in range(len(axes)):
            along = 0.0
            for k in range(points.shape[1]):
                along += points[i, k] * axes[a, k]
            for k in range(points.shape[1]):
                out[i, k] -= kept[a] * along * axes[a, k]
    return out
