"""Where the near band ends: at the valley after the first mode of the distance profile."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drcore.numerics.arrays import Floats, Ints

N_BINS = 256
FALLBACK_PERCENT = 5.0
_WINDOW = 9
_LOWEST_MODE = 0.05
_HIGHEST_VALLEY = 0.95


@dataclass(frozen=True)
class Profile:
    """The histogram of the pair distances, and the near band that it gives."""

    edges: Floats
    counts: Ints
    near_radius: float
    near_percent: float
    fallback: bool


@dataclass(frozen=True)
class Valley:
    bin: int
    clarity: float
    """Falls from 1 to 0 as the valley, or either mode, comes close to not counting."""


def valley_radius(edges: Floats, counts: Ints, median: float) -> float | None:
    """The centre of the first valley, if there is one below the median."""
    if (valley := first_valley(counts)) is None:
        return None
    centre = float(edges[valley.bin : valley.bin + 2].mean())
    return centre if centre < median else None


def first_valley(counts: Ints) -> Valley | None:
    """The lowest bin between the first two modes, if there are two and it is a real dip."""
    heights, reach = _smooth(counts), _WINDOW // 2
    windows = sliding_window_view(np.pad(heights, reach, mode="edge"), _WINDOW)
    around = np.maximum(windows[:, :reach].max(axis=1), windows[:, reach + 1 :].max(axis=1))
    modes = np.flatnonzero((heights > around) & (heights >= _LOWEST_MODE * heights.max()))
    if len(modes) < 2:
        return None
    lowest = int(modes[0] + heights[modes[0] : modes[1]].argmin())
    if heights[lowest] >= _HIGHEST_VALLEY * heights[modes[0]]:
        return None
    lower_mode = heights[modes[:2]].min()
    depth = np.interp(heights[lowest] / lower_mode, (0.8, _HIGHEST_VALLEY), (1, 0))
    height = np.interp(lower_mode / heights.max(), (_LOWEST_MODE, 1.5 * _LOWEST_MODE), (0, 1))
    return Valley(lowest, float(depth * height))


def _smooth(counts: Ints) -> Floats:
    """Two passes of a centred mean. Summing in integers keeps equal bins equal."""
    window = np.ones(_WINDOW, np.int64)
    return np.convolve(np.convolve(counts, window, "same"), window, "same") / _WINDOW**2
