"""The fitted anomaly detector: nearest-neighbour distances with a conformal threshold."""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.calibration import Calibration
from drcore.monitor.distance_statistics import N_STATISTICS, distance_statistics
from drcore.monitor.search import InvertedFileIndex, Neighbours
from drcore.monitor.standardiser import Standardiser
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.kernels import kernel


@dataclass(frozen=True)
class Detector:
    """All that a verdict depends on. `drcore.monitor.training` fits it."""

    standardiser: Standardiser
    index: InvertedFileIndex
    local_scales: Floats
    """For each slot of the index, the row's mean distance to its own neighbours."""
    mode_factors: Floats
    """For each slot, what each statistic is divided by for a point whose nearest row it is.
    They are above 1 only in a rare mode, whose rows lie farther apart because they are few."""
    calibration: Calibration
    column_limits: Floats
    """The z-score at which a column is an anomaly by itself. Among thousands of columns, one alone
    barely moves a distance."""

    def __post_init__(self) -> None:
        check_shapes(np.float64, self.standardiser.mean.shape, self.column_limits)
        check_shapes(np.float64, (len(self.index.rows),), self.local_scales)
        check_shapes(np.float64, (len(self.index.rows), N_STATISTICS), self.mode_factors)

    def nonconformity(self, found: Neighbours) -> tuple[Floats, Ints]:
        """The nonconformity of points with these neighbours, and the statistic that decided it."""
        statistics = distance_statistics(found, self.local_scales, self.mode_factors)
        return self.calibration.nonconformity(statistics)

    def limit_ratios(self, points: Floats) -> Floats:
        """For each standardised point, the largest ratio of a column to its limit."""
        ratios = np.zeros(len(points))
        _fill_limit_ratios(points, self.column_limits, ratios)
        return ratios


@kernel
def _fill_limit_ratios(points: Floats, limits: Floats, ratios: Floats) -> None:
    for i in range(len(points)):
        for k in range(len(limits)):
            ratios[i] = max(ratios[i], abs(points[i, k]) / limits[k])
