"""Numbers that loggers write in place of a reading."""

import numpy as np

from drcore.numerics.arrays import Floats

_NINES = [10.0**digits - fraction for digits in range(3, 10) for fraction in (1, 0.1, 0.01)]
_SENTINELS = np.array([*_NINES, *np.negative(_NINES), -999.25, -32768, 32767, 65535, 1e30, -1e30])
# How many times the other values' range it must lie away from them.
_APART = 3


def find_sentinels(numbers: Floats) -> dict[int, float]:
    """By column, an extreme that is such a number, repeats, and lies far from all the rest."""
    found = {}
    for extremes in np.fmin.reduce(numbers), np.fmax.reduce(numbers):
        for column in np.flatnonzero(np.isin(extremes, _SENTINELS)).tolist():
            values, extreme = numbers[:, column], float(extremes[column])
            rest = values[(values != extreme) & ~np.isnan(values)]
            repeats = np.count_nonzero(values == extreme) > 1
            if repeats and len(rest) and 0 < _APART * np.ptp(rest) < np.abs(rest - extreme).min():
                found[column] = extreme
    return found
