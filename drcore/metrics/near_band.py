"""Where the near band ends: at the valley after the first mode of the histogram of distances.

In clustered data that mode holds the pairs within clusters.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drcore.numerics.arrays import Floats, Ints

# These five are part of the DR Fidelity Benchmark's definition of the near band.
N_BINS = 256
# Without a valley, the band is this share of the closest pairs.
FALLBACK_PERCENT = 5.0
# The bins over which the histogram is smoothed, and among which a mode is the highest.
_WINDOW = 9
# A mode reaches at least this share of the highest bin.
_LOWEST_MODE = 0.05
# A valley stays below this share of the first mode.
_HIGHEST_VALLEY = 0.95

# `Valley.clarity` is 1 for a valley and modes that clear those limits by this much, so that
# bandmap's loss can change gradually between data with a valley and data without one.
_CLEAR_VALLEY = 0.8
_CLEAR_MODE = 1.5 * _LOWEST_MODE


@dataclass(frozen=True)
class NearBand:
    """The histogram of the pair distances, and the near band that it gives."""

    edges: Floats
    counts: Ints
    radius: float
    """The distance at which the band ends."""
    percent: float
    """The band's share of all pairs."""
    fallback: bool
    """Whether there is no valley, so that the band ends at `FALLBACK_PERCENT`."""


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
    heights = _smooth(counts)
    reach = _WINDOW // 2
    windows = sliding_window_view(np.pad(heights, reach, mode="edge"), _WINDOW)
    around = np.maximum(windows[:, :reach].max(axis=1), windows[:, reach + 1 :].max(axis=1))
    modes = np.flatnonzero((heights > around) & (heights >= _LOWEST_MODE * heights.max()))
    if len(modes) < 2:
        return None
    lowest = int(modes[0] + heights[modes[0] : modes[1]].argmin())
    if heights[lowest] >= _HIGHEST_VALLEY * heights[modes[0]]:
        return None
    lower_mode = heights[modes[:2]].min()
    depth = np.interp(heights[lowest] / lower_mode, (_CLEAR_VALLEY, _HIGHEST_VALLEY), (1, 0))
    height = np.interp(lower_mode / heights.max(), (_LOWEST_MODE, _CLEAR_MODE), (0, 1))
    return Valley(lowest, float(depth * height))


def _smooth(counts: Ints) -> Floats:
    """Two passes of a centred moving average. Summing in integers keeps equal bins equal."""
    window = np.ones(_WINDOW, np.int64)
    return np.convolve(np.convolve(counts, window, "same"), window, "same") / _WINDOW**2
