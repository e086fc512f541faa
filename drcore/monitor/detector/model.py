"""The fitted detector, and how it scores points.

A point has four statistics. Two are local, and see a point that lies between the normal rows: its
distance to the nearest ones, and that distance relative to their own spacing, which is a simplified
local outlier factor. Two are global: its Mahalanobis distance from the nearest mode, and its worst
column's conditional z-score, since one column among thousands barely moves a distance. The point's
nonconformity is their weighted root sum of squares.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drcore.monitor.detector.calibration import Calibration
from drcore.monitor.detector.gaussian import (
    Gaussian,
    Residuals,
    check_gaussian,
    impute,
    residuals,
    undo_rounding,
)
from drcore.monitor.detector.rounding import Resolution
from drcore.monitor.detector.standardiser import Standardiser
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.index import find_neighbours, search_cost
from drcore.numerics.index_search import InvertedFileIndex, Neighbours
from drcore.numerics.kernels import kernel

NEIGHBOUR = 0
RELATIVE = 1
MAHALANOBIS = 2
WORST_COLUMN = 3
N_STATISTICS = 4
LOCAL = [NEIGHBOUR, RELATIVE]

# The relative distance is a mean over this many rows, which is the local outlier factor's least.
N_NEIGHBOURS = 10
# The plain distance is a mean over a few, so that one stray row does not make its place normal.
N_CLOSEST = 3
# A task takes about this many multiplications. It has enough points to share the search's reads,
# and so few that their arrays stay in the cache.
_TASK_COST = 500_000_000
_TASK_POINTS = (8, 1024)


class Assessment(NamedTuple):
    """Arrays by point."""

    points: Floats
    """Standardised, with empty cells filled in and rounding undone."""
    residuals: Residuals
    neighbours: Neighbours
    nonconformity: Floats


@dataclass(frozen=True)
class Detector:
    """All that a verdict depends on."""

    standardiser: Standardiser
    resolution: Resolution
    gaussian: Gaussian
    index: InvertedFileIndex
    widenings: Floats
    """For each column, the factor on its variance; above 1 if it wanders."""
    mode_variance: float
    """The standardised columns' mean variance within modes, which is the search's unit."""
    spacings: Floats
    """For each slot of the index, the row's mean distance to its own neighbours."""
    weights: Floats
    """What each statistic is multiplied by."""
    column_weight: float
    """Nonconformity is at least the worst column's z-score times this."""
    mode_factors: Floats
    """What nonconformity is divided by near each mode. It is above 1 only for a rare one."""
    calibration: Calibration

    def __post_init__(self) -> None:
        shape = self.standardiser.mean.shape
        check_shapes(np.float64, shape, self.widenings, self.resolution.steps)
        check_shapes(np.float64, (len(self.index.row_numbers),), self.spacings)
        check_shapes(np.float64, (N_STATISTICS,), self.weights)
        check_shapes(np.float64, (max(len(self.mode_factors), 1),), self.mode_factors)
        check_gaussian(self.gaussian, len(self.widenings), len(self.mode_factors))

    def assess(self, values: Floats, half_widths: Floats) -> Assessment:
        """Measure points, which may have NaNs. `half_widths` are from `Resolution`."""
        points = self.standardiser.transform(values, half_widths)
        if (missing := np.isnan(points)).any():
            impute(self.gaussian, points)
            bounds = self.index.bounds / self.index_scales
            points[missing] = points.clip(-bounds, bounds)[missing]
        if half_widths.any():
            undo_rounding(self.gaussian, points, self.standardiser.sizes(half_widths))
        found = residuals(self.gaussian, points)
        neighbours = find_neighbours(self.index, points * self.index_scales, N_NEIGHBOURS)
        measured = statistics(found, neighbours, self.spacings)
        combined = np.sqrt(((measured * self.weights) ** 2).sum(axis=1))
        nonconformity = np.maximum(combined, measured[:, WORST_COLUMN] * self.column_weight)
        return Assessment(points, found, neighbours, nonconformity / self.mode_factors[found.modes])

    @property
    def wandering(self) -> Ints:
        """The columns whose variance was at least doubled because they wander."""
        return np.flatnonzero(self.widenings >= 2)

    @cached_property
    def conditional_deviations(self) -> Floats:
        """Of each standardised column, given the others."""
        return self.gaussian.conditional_deviations / self.gaussian.scales

    @cached_property
    def index_scales(self) -> Floats:
        """What standardised columns are multiplied by for the search."""
        return index_scales(self.widenings, self.mode_variance)

    @property
    def cost_per_point(self) -> int:
        """About how many multiplications assessing one point takes."""
        return 3 * self.gaussian.axes.size + search_cost(self.index)

    @cached_property
    def points_per_task(self) -> int:
        """How many points are worth handing to a thread."""
        return int(np.clip(_TASK_COST // self.cost_per_point, *_TASK_POINTS))


def index_scales(widenings: Floats, mode_variance: float) -> Floats:
    return np.asarray((widenings * mode_variance) ** -0.5)


def statistics(found: Residuals, neighbours: Neighbours, spacings: Floats) -> Floats:
    """By point and statistic. `spacings` are by slot, as in `Detector`."""
    out = np.empty((len(found.modes), N_STATISTICS))
    _fill_statistics(found, neighbours.slots, neighbours.distances, spacings, out)
    return out


@kernel
def _fill_statistics(
    found: Residuals, slots: Ints, distances: Floats, spacings: Floats, out: Floats
) -> None:
    for i in range(len(out)):
        # A normal row that is sent as a point does not vouch for itself.
        first = int(distances[i, 0] == 0)
        out[i, NEIGHBOUR] = distances[i, first : first + N_CLOSEST].mean()
        spacing = 0.0
        for slot in slots[i, first:]:
            spacing += spacings[slot]
        out[i, RELATIVE] = distances[i].sum() / spacing
        out[i, MAHALANOBIS] = found.distances[i]
        worst = 0.0
        for z_score in found.z_scores[i]:
            worst = max(worst, abs(z_score))
        out[i, WORST_COLUMN] = worst
