"""What happens to trajectories. Row order is time order."""

import numpy as np

from drcore.metrics.comparison import Comparison
from drcore.metrics.pairs import PairSet
from drcore.metrics.readings import Reading, Readings, Undefined
from drcore.metrics.spaces import Space
from drcore.numerics.arrays import Ints
from drcore.numerics.magnitudes import FAINT

_STEPS = 20
# Below this, a path's excess length is rounding.
_STRAIGHT = 1e-9


def series_metrics(comparison: Comparison, lengths: Space, series: Ints) -> Readings:
    return {
        "within_series_shepard": comparison.correlation(PairSet.within(series)),
        "cross_series_shepard": comparison.correlation(PairSet.across(series)),
        "within_series_near_shepard": comparison.correlation(PairSet.within(series, _STEPS)),
        "saw_tooth": _saw_tooth(lengths, comparison.embedding, series),
    }


def _saw_tooth(data: Space, embedding: Space, series: Ints) -> Reading:
    true, drawn = _detour(data, series), _detour(embedding, series)
    if true is None or drawn is None:
        return Undefined(f"no series has {_STEPS + 1} rows with two different ends")
    return drawn / true if true > _STRAIGHT else Undefined("the data's paths are straight")


def _detour(space: Space, series: Ints) -> float | None:
    """By what share the path through a window is longer than the straight way: the median."""
    order = np.argsort(series, kind="stable")
    starts = np.flatnonzero(series[order[:-_STEPS]] == series[order[_STEPS:]])
    if not len(starts):
        return None
    paths = np.convolve(space.pairs(order[:-1], order[1:]), np.ones(_STEPS), "valid")[starts]
    straight = space.pairs(order[starts], order[starts + _STEPS])
    moved = straight > FAINT
    return float(np.median(paths[moved] / straight[moved])) - 1 if moved.any() else None
