"""Conformal calibration: from a point's nonconformity to a verdict that holds its false-alarm rate.

The point is ranked among the nonconformities that normal rows had in cross-validation.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from statistics import NormalDist

import numpy as np

from drcore.errors import InputError
from drcore.monitor.drift import EWMA_WEIGHT, ewma
from drcore.numerics.arrays import Floats, check_shapes

# Nonconformities this close are a tie, since distances are summed in single precision.
_TIE = 1e-5

# The EWMA control chart. Tuned.
# Added before a logarithm is taken, since a point at a mode's very centre has a nonconformity of 0.
_LOG_OFFSET = 0.1
# Z-scores are capped, so that one spike is not a drift.
_LARGEST_Z = 4.0
# The control limit is at least this factor above that of a normal distribution.
_LIMIT_MARGIN = 1.2
# The standard deviation of an EWMA of independent z-scores.
_INDEPENDENT_DEVIATION = (EWMA_WEIGHT / (2 - EWMA_WEIGHT)) ** 0.5
# These keep the chart finite if all held-out rows are alike.
_LEAST_DEVIATION = 0.005
_LEAST_LIMIT = 0.01


def check_rate(rate: float) -> None:
    if not isinstance(rate, Real) or not 0 < float(rate) <= 0.5:
        raise InputError(f"false_alarm_rate: expected above 0 and at most 0.5; got {rate!r}")


@dataclass(frozen=True)
class Calibration:
    held_out: Floats
    """The nonconformity of normal rows that were judged without their fold, in row order."""
    least_threshold: float
    """Where every column wanders, held-out rows say too little of how far the future will lie."""
    unit: float
    """What a far point's nonconformity gains when it moves out by the radius of the normal rows."""

    def __post_init__(self) -> None:
        check_shapes(np.float64, (max(len(self.held_out), 1),), self.held_out)
        if not (self.least_threshold > 0 and self.unit > 0):
            raise ValueError("a scale is not positive")

    def threshold(self, rate: float) -> float:
        """The nonconformity above which a point is an anomaly.

        To err toward fewer alarms, the number of held-out rows that reach it is the expected one
        less half its Poisson standard deviation.
        """
        expected = rate * (len(self._sorted) + 1)
        reached = float(self._sorted[-max(int(expected - expected**0.5 / 2), 1)])
        return max(reached, self.least_threshold) + _TIE

    def scores(self, nonconformity: Floats, rate: float) -> Floats:
        """How many times farther from normal than the alarm line each point is.

        The distance to the nearest rows only starts at their edge, so beyond the line nonconformity
        grows faster than the distance from normal does. `unit` undoes that.
        """
        threshold = self.threshold(rate)
        beyond = 1 + (nonconformity - threshold) / max(self.unit, threshold)
        return np.where(nonconformity > threshold, beyond, nonconformity / threshold)

    @cached_property
    def beyond_all(self) -> float:
        """A nonconformity that is plainly an anomaly at any rate, and still drawn near the map."""
        highest = self.threshold(0)
        return highest + max(self.unit, highest)

    def p_values(self, nonconformity: Floats) -> Floats:
        """Conformal p-values: the share of held-out rows, and the point, that are as high."""
        as_high = len(self._sorted) - self._sorted.searchsorted(nonconformity - _TIE)
        return (as_high + 1) / (len(self._sorted) + 1)

    def z_scores(self, nonconformity: Floats) -> Floats:
        """What the EWMA averages: log nonconformity, in standard deviations of held-out rows'."""
        mean, deviation = self._moments
        return np.minimum((np.log(nonconformity + _LOG_OFFSET) - mean) / deviation, _LARGEST_Z)

    def control_limit(self, rate: float) -> float:
        """The EWMA above which a stream has drifted: its quantile over the held-out rows.

        An EWMA moves slowly, so those rows show few independent values of it. The limit is
        therefore also kept above the quantile of a normal distribution of the same spread.
        """
        levels = self._ewma_levels
        empirical = float(levels[-max(int(rate * len(levels)), 1)])
        normal = -NormalDist().inv_cdf(rate) * self._ewma_deviation
        return max(empirical, _LIMIT_MARGIN * normal, _LEAST_LIMIT)

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.held_out)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        logs = np.log(self.held_out + _LOG_OFFSET)
        return float(logs.mean()), max(float(logs.std()), _LEAST_DEVIATION)

    @cached_property
    def _ewma_deviation(self) -> float:
        return float(max(self._ewma_levels.std(), _INDEPENDENT_DEVIATION))

    @cached_property
    def _ewma_levels(self) -> Floats:
        return np.sort(ewma(self.z_scores(self.held_out).tolist()))
