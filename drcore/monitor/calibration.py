"""Conformal calibration: from distance statistics to a verdict that holds its false-alarm rate.

A point's nonconformity is the largest of its statistics, once their logarithms have been brought to
one scale. It is ranked among the nonconformities that normal rows had in cross-validation.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from drcore.monitor.distance_statistics import KNN, MAHALANOBIS_KNN, N_STATISTICS, RELATIVE_KNN
from drcore.monitor.drift import EWMA_WEIGHT, ewma
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.kernels import kernel

# The scale of the statistics. The values were tuned on the data sets in docs/monitoring.md.
# Before its logarithm is taken, a statistic gets an offset: a share of this quantile, and a little
# more. Otherwise exact copies, whose distance is 0, would stretch the scale without end.
_OFFSET_QUANTILE = 0.9
_OFFSET_SHARE = 0.1
_LEAST_OFFSET = 1e-3
# The logarithms are scaled to the same distance from their median to this quantile.
_TAIL_QUANTILE = 0.95
_SHORTEST_TAIL = 0.01
# Above this lag-1 autocorrelation the process wanders, and only the Mahalanobis distance is used:
# it discounts the directions of the wandering.
_WANDERING = 0.3
# Nonconformities this close are a tie, since distances are summed in single precision.
_TIE = 1e-6
# A point that must be an anomaly is put at least this factor beyond every held-out row.
_LEAST_EXCESS = 1.001

# The EWMA control chart, tuned on the same data.
# Z-scores are capped, so that one spike is not a drift.
_LARGEST_Z = 4.0
# The control limit is at least this factor above that of a normal distribution.
_LIMIT_MARGIN = 1.2
# The standard deviation of an EWMA of independent z-scores.
_INDEPENDENT_DEVIATION = (EWMA_WEIGHT / (2 - EWMA_WEIGHT)) ** 0.5
# These keep the chart finite if all held-out rows are alike.
_LEAST_DEVIATION = 0.005
_LEAST_LIMIT = 0.01


@dataclass(frozen=True)
class Calibration:
    """Each statistic counts as `(log(statistic + offset) - median) * scale`."""

    offsets: Floats
    medians: Floats
    scales: Floats
    """0 for a statistic that is not used."""
    held_out: Floats
    """The nonconformity of normal rows that were judged without their fold, in row order."""

    def __post_init__(self) -> None:
        check_shapes(np.float64, (N_STATISTICS,), self.offsets, self.medians, self.scales)
        check_shapes(np.float64, (max(len(self.held_out), 1),), self.held_out)

    @classmethod
    def fit(cls, statistics: Floats, *, wide: bool) -> "Calibration":
        """Calibrate on the statistics of held-out rows, in row order.

        In `wide` data, of more columns than rows, all rows are about equally far from a point.
        What tells is the part of it outside their span, so only the Mahalanobis distance is used.
        """
        offsets = _OFFSET_SHARE * np.quantile(statistics, _OFFSET_QUANTILE, axis=0) + _LEAST_OFFSET
        logs = np.log(statistics + offsets)
        medians, highs = np.quantile(logs, [0.5, _TAIL_QUANTILE], axis=0)
        tails = np.maximum(highs - medians, _SHORTEST_TAIL)
        scales = tails[MAHALANOBIS_KNN] / tails
        if wide or _autocorrelation(logs[:, KNN]) > _WANDERING:
            scales[[KNN, RELATIVE_KNN]] = 0
        held_out, _ = _largest(statistics, offsets, medians, scales)
        return cls(offsets, medians, scales, held_out)

    def nonconformity(self, statistics: Floats) -> tuple[Floats, Ints]:
        """The log of how much farther out than usual each point is, and by which statistic."""
        return _largest(statistics, self.offsets, self.medians, self.scales)

    def force_anomalies(self, nonconformity: Floats, ratios: Floats) -> None:
        """Where a ratio is above 1, put the point at least that factor past all held-out rows."""
        if ratios.max() > 1:
            least = self._sorted[-1] + np.log(np.maximum(ratios, _LEAST_EXCESS))
            np.maximum(nonconformity, least, out=nonconformity, where=ratios > 1)

    def threshold(self, rate: float) -> float:
        """The nonconformity above which a point is an anomaly.

        To err toward fewer alarms, the number of held-out rows that reach it is the expected one
        less half its Poisson standard deviation.
        """
        expected = rate * (len(self._sorted) + 1)
        return float(self._sorted[-max(int(expected - expected**0.5 / 2), 1)]) + _TIE

    def p_values(self, nonconformity: Floats) -> Floats:
        """Conformal p-values: the share of held-out rows, and the point, that are as high."""
        as_high = len(self._sorted) - self._sorted.searchsorted(nonconformity - _TIE)
        return (as_high + 1) / (len(self._sorted) + 1)

    def z_scores(self, nonconformity: Floats) -> Floats:
        """What the EWMA averages: nonconformity in standard deviations of the held-out rows."""
        mean, deviation = self._moments
        return np.minimum((nonconformity - mean) / deviation, _LARGEST_Z)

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
        return float(self.held_out.mean()), max(float(self.held_out.std()), _LEAST_DEVIATION)

    @cached_property
    def _ewma_deviation(self) -> float:
        return float(max(self._ewma_levels.std(), _INDEPENDENT_DEVIATION))

    @cached_property
    def _ewma_levels(self) -> Floats:
        return np.sort(ewma(self.z_scores(self.held_out).tolist()))


def _largest(
    statistics: Floats, offsets: Floats, medians: Floats, scales: Floats
) -> tuple[Floats, Ints]:
    largest = np.empty(len(statistics))
    which = np.zeros(len(statistics), np.int64)
    _fill_largest(statistics, offsets, medians, scales, largest, which)
    return largest, which


@kernel
def _fill_largest(
    statistics: Floats,
    offsets: Floats,
    medians: Floats,
    scales: Floats,
    largest: Floats,
    which: Ints,
) -> None:
    largest[:] = -np.inf
    for i in range(len(statistics)):
        for k in range(len(offsets)):
            value = (np.log(statistics[i, k] + offsets[k]) - medians[k]) * scales[k]
            if scales[k] and value > largest[i]:
                largest[i] = value
                which[i] = k


def _autocorrelation(series: Floats) -> float:
    """At lag 1."""
    centred = series - series.mean()
    return float(np.sum(centred[1:] * centred[:-1]) / (np.sum(centred**2) or 1.0))
