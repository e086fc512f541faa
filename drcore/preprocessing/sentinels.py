"""Sentinel values: numbers such as -9999 that loggers write in place of a measurement."""

import numpy as np

from drcore.numerics.arrays import Floats

# 999, 999.9, 999.99, 9999 and so on, up to nine digits.
_NINES = [10.0**digits - fraction for digits in range(3, 10) for fraction in (1, 0.1, 0.01)]
# The others are the null of well logs, the ends of 16-bit integers, and a common fill value.
_SENTINELS = np.array([*_NINES, *np.negative(_NINES), -999.25, -32768, 32767, 65535, 1e30, -1e30])
# A real measurement can be 999 too. A sentinel lies this many times their range from the others.
_MIN_SEPARATION = 3


def find_sentinels(numbers: Floats) -> dict[int, float]:
    """By column, its minimum or maximum if that is a usual sentinel, repeats, and stands apart."""
    found = {}
    for extremes in np.fmin.reduce(numbers), np.fmax.reduce(numbers):
        for column in np.flatnonzero(np.isin(extremes, _SENTINELS)).tolist():
            extreme = float(extremes[column])
            if _repeats_and_stands_apart(extreme, numbers[:, column]):
                found[column] = extreme
    return found


def _repeats_and_stands_apart(extreme: float, values: Floats) -> bool:
    rest = values[(values != extreme) & ~np.isnan(values)]
    if not len(rest) or np.count_nonzero(values == extreme) < 2:
        return False
    return bool(0 < _MIN_SEPARATION * np.ptp(rest) < np.abs(rest - extreme).min())
