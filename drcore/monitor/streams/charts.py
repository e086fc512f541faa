"""Control charts: moving averages of how rows miss what was expected, and their lines.

They take two kinds of residual. A level is a column's z-score given the other columns, or given the
time; it shows a shift for as long as that lasts. An innovation is a forecast's error.

Levels are measured twice. The anchor is what a person has vouched for: at first the normal rows.
The reference is what the stream has learnt, so that it can see the next fault.

The constants were tuned together, on the runs that docs/streams.md names.
"""

from typing import Any, NamedTuple

import numpy as np

from drcore.monitor.streams.forecast import LARGEST_Z
from drcore.numerics.arrays import Floats, Numbers
from drcore.numerics.kernels import kernel

# The charts.
SPIKE = 0
"""The size of the row's innovations."""
UNREST = 1
"""An EWMA of that size's logarithm."""
VARIANCE = 2
"""The same for each column by itself."""
ROW = 3
"""The row's nonconformity."""
LASTING = 4
"""An EWMA of its logarithm."""
FAST_MEAN = 5
SLOW_MEAN = 6
"""These two are EWMAs of each column's level."""
N_CHARTS = 7
# Further statistics: the size of the row's levels, and three of the charts from the anchor.
LEVEL_SIZE = 7
ANCHORED_ROW = 8
ANCHORED_LASTING = 9
ANCHORED_MEAN = 10
N_STATISTICS = 11

# For each chart, the newest row's weight in it.
WEIGHTS = (1.0, 0.08, 0.025, 1.0, 0.2, 0.13, 0.04)
# A level counts for at most this in a mean. A mean then answers to how many rows lie on one side,
# and neither rises for one spike nor lingers after a large fault.
LEVEL_CLIP = 0.7
INNOVATION_CLIP = 4.0
# A column's variance rises slowly, but must not linger once the noise is gone. So it is held to
# twice a faster EWMA of this weight, plus a margin that chance does not reach.
_RELEASE_WEIGHT = 0.2
_RELEASE_MARGIN = 0.3
# In an EWMA of logarithms, a row counts for at most this many times the way to the line.
_LOG_CLIP = 3.0
# Added before a logarithm is taken, since a size may be 0.
LOG_OFFSET = 0.15
# The size of a vector is its largest coordinate plus this many times its root mean square.
RMS_WEIGHT = 3.0

LEVEL = np.dtype([
    ("fast", "f4"),
    ("slow", "f4"),
    ("anchored_slow", "f4"),
    ("reference", "f4"),
    ("reference_spread", "f4"),
    ("anchor", "f4"),
    ("anchor_spread", "f4"),
    ("recent", "f4"),
    ("recent_spread", "f4"),
    ("mean", "f4"),
    ("mean_square", "f4"),
])  # fmt: skip
"""By level, in its tail's units. The last two are over the rows of the open fault."""

INNOVATION = np.dtype([
    ("variance", "f4"),
    ("fast_variance", "f4"),
    ("reference", "f4"),
    ("reference_spread", "f4"),
    ("recent", "f4"),
    ("recent_spread", "f4"),
    ("mean_square", "f4"),
    ("mean_value", "f8"),
    ("recent_value", "f8"),
])  # fmt: skip
"""By column. The means are over the rows of the open fault, and values in the user's units."""


class Charts(NamedTuple):
    """What is usual for the charts."""

    tails: Floats
    """By level, the unit in which its tail is like a normal distribution's."""
    fast_deviations: Floats
    slow_deviations: Floats
    mean_sizes: Floats
    """By column, of the clipped innovations."""
    variance_deviations: Floats
    medians: Floats
    """By statistic."""
    spans: Floats
    """By statistic, the way from its median to its line."""
    nonconformity_slope: float
    """What nonconformity gains as `LEVEL_SIZE` grows."""


def new_levels(count: int) -> Numbers:
    levels = np.zeros(count, LEVEL)
    for spread in "reference_spread", "anchor_spread", "recent_spread":
        levels[spread] = 1
    return levels


def new_columns(count: int) -> Numbers:
    columns = np.zeros(count, INNOVATION)
    columns["reference_spread"] = columns["recent_spread"] = 1
    return columns


@kernel
def clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@kernel
def in_tail_units(charts: Charts, z_scores: Floats, k: int) -> float:
    return clip(z_scores[k] / charts.tails[k], LARGEST_Z)


@kernel
def measure(
    charts: Charts,
    z_scores: Floats,
    innovations: Floats,
    nonconformity: float,
    stream: Any,
    levels: Numbers,
    columns: Numbers,
    out: Floats,
) -> None:
    """Move the charts on by one row, and give each statistic."""
    sizes = np.zeros((2, N_STATISTICS))
    for k, column in enumerate(columns):
        innovation = (innovations[k] - column.reference) / column.reference_spread
        innovation *= innovations[k] != 0  # Without a forecast, it is exactly 0.
        excess = abs(clip(innovation, INNOVATION_CLIP)) - charts.mean_sizes[k]
        column.variance += WEIGHTS[VARIANCE] * (excess - column.variance)
        column.fast_variance += _RELEASE_WEIGHT * (excess - column.fast_variance)
        column.variance = min(column.variance, 2 * max(column.fast_variance, 0) + _RELEASE_MARGIN)
        _add(sizes, SPIKE, innovation)
        _add(sizes, VARIANCE, max(column.variance, 0) / charts.variance_deviations[k])
    unrest = np.sqrt(sizes[1, SPIKE] / len(columns))
    sizes[1] *= len(levels) / len(columns)
    for k, level in enumerate(levels):
        z_score = in_tail_units(charts, z_scores, k)
        relative = (z_score - level.reference) / level.reference_spread
        anchored = (z_score - level.anchor) / level.anchor_spread
        level.fast += WEIGHTS[FAST_MEAN] * (clip(relative, LEVEL_CLIP) - level.fast)
        level.slow += WEIGHTS[SLOW_MEAN] * (clip(relative, LEVEL_CLIP) - level.slow)
        level.anchored_slow += WEIGHTS[SLOW_MEAN] * (
            clip(anchored, LEVEL_CLIP) - level.anchored_slow
        )
        _add(sizes, LEVEL_SIZE, relative)
        _add(sizes, ANCHORED_ROW, anchored)
        _add(sizes, FAST_MEAN, level.fast / charts.fast_deviations[k])
        _add(sizes, SLOW_MEAN, level.slow / charts.slow_deviations[k])
        _add(sizes, ANCHORED_MEAN, level.anchored_slow / charts.slow_deviations[k])
    for statistic in range(N_STATISTICS):
        root_mean_square = np.sqrt(sizes[1, statistic] / len(levels))
        out[statistic] = sizes[0, statistic] + RMS_WEIGHT * root_mean_square

    # Away from the normal rows their neighbours say nothing, so the levels' size stands in.
    out[ROW] = _stand_in(charts, out[LEVEL_SIZE]) if stream.has_moved else nonconformity
    anchored_row = _stand_in(charts, out[ANCHORED_ROW])
    out[ANCHORED_ROW] = anchored_row if stream.was_accepted else nonconformity
    if len(levels) > len(columns):  # Nor do they know of rhythms.
        out[ROW] = max(out[ROW], _stand_in(charts, out[LEVEL_SIZE]))
    stream.unrest = _log_ewma(charts, UNREST, stream.unrest, unrest)
    stream.lasting = _log_ewma(charts, LASTING, stream.lasting, out[ROW])
    stream.anchored_lasting = _log_ewma(charts, LASTING, stream.anchored_lasting, out[ANCHORED_ROW])
    out[UNREST] = charts.medians[UNREST] + stream.unrest
    out[LASTING] = charts.medians[LASTING] + stream.lasting
    out[ANCHORED_LASTING] = charts.medians[LASTING] + stream.anchored_lasting


@kernel
def forget(stream: Any, levels: Numbers, columns: Numbers) -> None:
    """Put back the charts that raise the alarm."""
    stream.unrest = 0
    stream.lasting = 0
    for level in levels:
        level.fast = 0
        level.slow = 0
    for column in columns:
        column.variance = 0
        column.fast_variance = 0


@kernel
def _add(sizes: Floats, statistic: int, coordinate: float) -> None:
    """Keep the statistic's largest coordinate, and its sum of squares."""
    sizes[0, statistic] = max(sizes[0, statistic], abs(coordinate))
    sizes[1, statistic] += coordinate * coordinate


@kernel
def _stand_in(charts: Charts, size: float) -> float:
    excess = size - charts.medians[LEVEL_SIZE]
    return float(max(charts.medians[ROW] + excess * charts.nonconformity_slope, 0))


@kernel
def _log_ewma(charts: Charts, chart: int, level: float, size: float) -> float:
    """It is kept as its excess over the chart's median."""
    excess = np.log(size + LOG_OFFSET) - charts.medians[chart]
    return float(level + WEIGHTS[chart] * (min(excess, _LOG_CLIP * charts.spans[chart]) - level))
