"""The holding rule: how readings that come at their own times make rows.

A row has each tag's last reading up to the end of its step, unless that reading is too old.
"""

import numpy as np

from drcore.numerics.arrays import Floats, Ints

# A reading holds for this many of its tag's usual intervals, and at least for so many steps. A
# silence of all tags that is this many times as long as usual is a pause, and gives no rows.
PATIENCE = 10
# A tag that reports only when it changes has uneven intervals, so a long one counts as usual.
_USUAL_QUANTILE = 0.9
# A tag with a single reading is a setting, which holds for good.
_FOR_GOOD = 1e12
# Seconds since 1970 are exact to less than this.
ROUNDING = 1e-6


def step_starts(seconds: Floats, every: float | None, offset: float = 0) -> Floats:
    """The start of each time's step, on a clock that is `offset` seconds ahead."""
    if every is None:
        return seconds
    return np.floor((seconds + (offset + ROUNDING)) / every) * every - offset


def usual_age(seconds: Floats, every: float | None) -> float:
    """How long the readings of a tag hold, given their times in rising order."""
    gaps = np.diff(seconds)
    if not len(gaps := gaps[gaps > 0]):
        return _FOR_GOOD
    return PATIENCE * max(float(np.quantile(gaps, _USUAL_QUANTILE)), every or 0)


def rows_after(starts: Floats, every: float) -> Ints:
    """For each step that has a reading, the number of rows until the next, or 1 before a pause."""
    gaps = np.rint(np.diff(starts) / every).astype(np.int64)
    longest = PATIENCE * np.quantile(gaps, _USUAL_QUANTILE, method="lower") if len(gaps) else 0
    return np.append(np.where(gaps > longest, 1, gaps), 1)


def held_readings(starts: Floats, rows: Floats, age: float) -> Ints:
    """For each row's time, which of a tag's readings holds then, or -1. `starts` are theirs."""
    if np.array_equal(starts, rows):
        return np.arange(len(rows))
    last = np.searchsorted(starts, rows + ROUNDING, "right") - 1
    return np.where(rows - starts[last] <= age + ROUNDING, last, -1)
