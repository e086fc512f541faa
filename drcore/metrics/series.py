"""Whether trajectories keep their shape and their roughness. Row order is time order."""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.pairs import PairSet
from drcore.metrics.spaces import Space
from drcore.metrics.values import MetricValue, NamedValues, Undefined
from drcore.numerics.arrays import Ints
from drcore.numerics.magnitudes import FAINT
from drcore.tables.vectors import Groups

# The steps in a window, and the most between two rows of a near pair, as in the DR Fidelity
# Benchmark.
_STEPS = 20
# An excess tortuosity below this is rounding error, so the path is straight.
_STRAIGHT = 1e-9


def series_metrics(evaluation: Evaluation, series: Groups) -> NamedValues:
    numbers = series.numbers
    yield "within_series_shepard", evaluation.correlation(PairSet.within(numbers))
    yield "cross_series_shepard", evaluation.correlation(PairSet.across(numbers))
    yield "within_series_near_shepard", evaluation.correlation(PairSet.within(numbers, _STEPS))
    yield "saw_tooth", _saw_tooth(evaluation.lengths, evaluation.embedding, numbers)


def _saw_tooth(data: Space, embedding: Space, series: Ints) -> MetricValue:
    """The share of the roughness that is kept: (τ − 1) in the embedding over that in the data."""
    true = _excess_tortuosity(data, series)
    drawn = _excess_tortuosity(embedding, series)
    if true is None or drawn is None:
        return Undefined(f"no series has {_STEPS + 1} rows with two different ends")
    return drawn / true if true > _STRAIGHT else Undefined("the data's paths are straight")


def _excess_tortuosity(space: Space, series: Ints) -> float | None:
    """τ − 1, where τ is the median over all windows of path length over end-to-end distance."""
    order = np.argsort(series, kind="stable")
    starts = np.flatnonzero(series[order[:-_STEPS]] == series[order[_STEPS:]])
    if not len(starts):
        return None
    paths = np.convolve(space.pairs(order[:-1], order[1:]), np.ones(_STEPS), "valid")[starts]
    straight = space.pairs(order[starts], order[starts + _STEPS])
    moved = straight > FAINT
    return float(np.median(paths[moved] / straight[moved])) - 1 if moved.any() else None
