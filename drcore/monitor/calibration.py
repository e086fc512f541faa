"""From distances to a verdict that holds its false-alarm rate."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from drcore.monitor.drift import SMOOTHING, smoothed
from drcore.monitor.search import Found
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.kernels import kernel

PLAIN, RELATIVE, WHITENED = VIEWS = (0, 1, 2)
_CLOSEST = 3
# Above this lag-1 correlation the process wanders, which only the whitened view discounts.
_WANDERING = 0.3
_DRIFT_CLIP = 4.0
_DRIFT_MARGIN = 1.2
_INDEPENDENT_SPREAD = (SMOOTHING / (2 - SMOOTHING)) ** 0.5


def views_of(found: Found, gaps: Floats, allowances: Floats) -> Floats:
    """For each point: its distance to the closest rows, its distance to a wider circle relative
    to that circle's own `gaps`, and its distance to the closest rows after whitening."""
    views = np.empty((len(found.slots), len(VIEWS)))
    _fill_views(found, gaps, allowances, views)
    return views


@kernel
def _fill_views(found: Found, gaps: Floats, allowances: Floats, views: Floats) -> None:
    for i in range(len(views)):
        plain, whitened = found.distances[i]
        views[i, PLAIN], views[i, WHITENED] = plain[:_CLOSEST].mean(), whitened[:_CLOSEST].mean()
        views[i, RELATIVE] = plain.mean() / gaps[found.slots[i, 0]].mean()
        views[i] /= allowances[found.slots[i, 0, 0]]


@dataclass(frozen=True)
class Calibration:
    """Each view's logarithm is shifted and stretched so that all have the same upper tail."""

    floors: Floats
    middles: Floats
    stretches: Floats
    """0 for a view that is not trusted."""
    held_out: Floats
    """The strangeness of rows that were judged without their own stretch of time, in row order."""

    def __post_init__(self) -> None:
        check_shapes(np.float64, (len(VIEWS),), self.floors, self.middles, self.stretches)
        check_shapes(np.float64, (max(len(self.held_out), 1),), self.held_out)

    @classmethod
    def fit(cls, views: Floats, *, wide: bool) -> "Calibration":
        """With `wide` data, of more columns than rows, all rows are about equally far from a point.
        What tells is then the part of it outside their span, which only whitening brings out."""
        # The floor keeps exact copies, whose distance is 0, from stretching the scale.
        floors = 0.1 * np.quantile(views, 0.9, axis=0) + 1e-3
        logs = np.log(views + floors)
        middles, highs = np.quantile(logs, [0.5, 0.95], axis=0)
        tails = np.maximum(highs - middles, 0.01)
        stretches = tails[WHITENED] / tails
        if wide or _lag_correlation(logs[:, PLAIN]) > _WANDERING:
            stretches[[PLAIN, RELATIVE]] = 0
        return cls(floors, middles, stretches, _strongest(views, floors, middles, stretches)[0])

    def strangeness(self, views: Floats) -> tuple[Floats, Ints]:
        """The logarithm of how much farther out than usual each point is, and by which view."""
        return _strongest(views, self.floors, self.middles, self.stretches)

    def raise_to(self, strangeness: Floats, ratios: Floats) -> None:
        """Where a ratio is above 1, make the point that many times stranger than any row."""
        if ratios.max() > 1:
            least = self._sorted[-1] + np.log(np.maximum(ratios, 1.001))
            np.maximum(strangeness, least, out=strangeness, where=ratios > 1)

    def alarm_line(self, rate: float) -> float:
        """The count of rows above it is lowered by half its chance deviation, to err low."""
        expected = rate * (len(self._sorted) + 1)
        return float(self._sorted[-max(int(expected - expected**0.5 / 2), 1)]) + 1e-6

    def p_values(self, strangeness: Floats) -> Floats:
        as_high = len(self._sorted) - self._sorted.searchsorted(strangeness - 1e-6)
        return (as_high + 1) / (len(self._sorted) + 1)

    def drift_evidence(self, strangeness: Floats) -> Floats:
        """In deviations of the held-out rows. Clipped, so that one spike is not a drift."""
        mean, deviation = self._moments
        return np.minimum((strangeness - mean) / deviation, _DRIFT_CLIP)

    def drift_line(self, rate: float) -> float:
        """A smoothed level moves slowly, so the held-out rows show few independent ones. The line
        is therefore also kept above what a bell curve of their spread would give."""
        levels = self._drift_levels
        bell = -NormalDist().inv_cdf(rate) * self._drift_spread
        return max(float(levels[-max(int(rate * len(levels)), 1)]), _DRIFT_MARGIN * bell, 0.01)

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.held_out)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return float(self.held_out.mean()), max(float(self.held_out.std()), 0.005)

    @cached_property
    def _drift_spread(self) -> float:
        return float(max(self._drift_levels.std(), _INDEPENDENT_SPREAD))

    @cached_property
    def _drift_levels(self) -> Floats:
        return np.sort(smoothed(0.0, self.drift_evidence(self.held_out).tolist()))


def _strongest(
    views: Floats, floors: Floats, middles: Floats, stretches: Floats
) -> tuple[Floats, Ints]:
    strangeness, leading = np.empty(len(views)), np.zeros(len(views), np.int64)
    _fill_strongest(views, floors, middles, stretches, strangeness, leading)
    return strangeness, leading


@kernel
def _fill_strongest(
    views: Floats,
    floors: Floats,
    middles: Floats,
    stretches: Floats,
    strangeness: Floats,
    leading: Ints,
) -> None:
    strangeness[:] = -np.inf
    for i in range(len(views)):
        for view in range(len(floors)):
            value = (np.log(views[i, view] + floors[view]) - middles[view]) * stretches[view]
            if stretches[view] and value > strangeness[i]:
                strangeness[i], leading[i] = value, view


def _lag_correlation(series: Floats) -> float:
    centred = series - series.mean()
    return float(np.sum(centred[1:] * centred[:-1]) / (np.sum(centred**2) or 1.0))
