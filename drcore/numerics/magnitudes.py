"""Numbers of any size: units in which squares neither vanish nor overflow, and wild values.

Units change only by powers of two, which is exact, and only for data that needs it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drcore.numerics.arrays import LARGEST_VALUE, Flags, Floats, sample_rows
from drcore.numerics.kernels import kernel

# A value is wild if it lies this many times farther out than is typical. Single precision, in
# which most methods work, would keep only two digits of the ordinary values beside it.
WILD = 1e5
# Values that are more common than this are a mode of the data, however far out they lie.
_WILD_SHARE = 0.1
# A value that repeats, as a fill value does, may be wild in up to this share of the rows.
_FILLED_SHARE = 0.25
# Data within this power of two of 1 is left as it is: even the square of a value that is almost
# wild then fits single precision.
_ORDINARY_EXPONENT = 24
# A length below this may be wrong, because the squares that it was summed from underflowed.
FAINT = 1e-140
# Enough for a median that only has to lie among the ordinary values.
_SAMPLE_ROWS = 255


@dataclass(frozen=True)
class Rescaling:
    """A shift and a power of two that bring the rows that are not wild to a size near 1."""

    median: Floats
    """Each column's median."""
    limit: float
    """A row is wild if any of its values lies farther than this from the median."""
    origin: Floats
    """0, except in a column that is stuck at a value whose rounding would drown the others."""
    exponent: int
    """Values are multiplied by 2 to this power."""

    @classmethod
    def of(cls, rows: Floats) -> tuple[Rescaling, Flags]:
        """The rescaling, and which of the rows are wild."""
        median = _medians(rows)
        radii = _radii(rows, median)
        # Rows that are all alike have no scale but that of their values.
        typical = typical_size(radii) or float(np.abs(median).max()) or 1.0
        limit = WILD * typical
        wild = radii > limit
        origin = np.where(np.abs(median) > limit, median, 0.0)
        huge = np.flatnonzero(origin)
        origin[huge] *= (rows[:, huge] == median[huge])[~wild].all(axis=0)  # Only if constant.
        return cls(median, limit, origin, exponent_for(typical)), wild

    def radii(self, rows: Floats) -> Floats:
        """Each row's largest deviation from the median. No square is taken, so any size works."""
        return _radii(rows, self.median)

    def apply(self, rows: Floats) -> Floats:
        """The rows, shifted and scaled."""
        return rescaled(rows - self.origin if self.origin.any() else rows, self.exponent)


def typical_size(sizes: Floats) -> float:
    """The largest size that cannot be wild, or 0. Zeros do not count, as sparse data has many."""
    positive = np.sort(sizes[sizes > 0])
    if not len(positive):
        return 0.0

    def below(ordered: Floats, share: float) -> float:
        return float(ordered[int((1 - share) * (len(ordered) - 1))])

    common = min(below(positive, _WILD_SHARE), below(np.unique(positive), _WILD_SHARE))
    return max(common, below(positive, _FILLED_SHARE))


def exponent_for(size: float) -> int:
    """The power of two that brings this size close to 1, or 0 if it is ordinary as it is."""
    exponent = -math.frexp(size)[1]
    return exponent if abs(exponent) > _ORDINARY_EXPONENT else 0


def rescaled(values: Floats, exponent: int) -> Floats:
    """The values times 2 to this power. Any that would pass the limit on values stop at it."""
    if not exponent:
        return values
    with np.errstate(over="ignore"):
        scaled: Floats = np.ldexp(values, exponent)
    return scaled.clip(-LARGEST_VALUE, LARGEST_VALUE, out=scaled)


def unit_sized(rows: Floats) -> tuple[Floats, NDArray[np.intc]]:
    """Each row with its largest value brought close to 1, and the powers of two that undo that."""
    exponents = np.frexp(np.fmax.reduce(np.abs(rows), axis=1, initial=0))[1]
    return np.ldexp(rows, -exponents[:, None]), exponents


def deviations(rows: Floats) -> Floats:
    """The standard deviation within each row, at any size. NaNs do not count."""
    deviation = np.nanstd if np.isnan(rows).any() else np.std
    found: Floats = deviation(rows, axis=1)
    faint = found < FAINT
    scaled_up, exponents = unit_sized(rows[faint])
    found[faint] = np.ldexp(deviation(scaled_up, axis=1), exponents)
    return found


def wild_cells(rows: Floats) -> Flags:
    """The few values that lie `WILD` times farther from their column's median than the next does.

    A column that spans many powers of ten without a gap, as probabilities do, has none.
    """
    medians = _medians(rows)
    sample = np.sort(np.abs(rows[sample_rows(len(rows), _SAMPLE_ROWS)] - medians), axis=0)
    # A quantile of each column's nonzero distances from its median rules most columns out cheaply.
    zeros = (sample == 0).sum(axis=0)
    moved = (sample > 0).sum(axis=0)
    places = zeros + ((1 - _FILLED_SHARE) * (moved - 1)).astype(np.int64)
    typical = sample[places.clip(max=len(sample) - 1), np.arange(len(medians))]
    farthest = np.fmax(np.fmax.reduce(rows) - medians, medians - np.fmin.reduce(rows))
    wild = np.zeros(rows.shape, np.bool_)
    for column in np.flatnonzero((farthest > WILD * typical) & (typical > 0)):
        sizes = np.abs(rows[:, column] - medians[column])
        top = np.sort(sizes[sizes > 0])[-math.ceil(_WILD_SHARE * len(rows)) - 1 :]
        gaps = np.flatnonzero(top[1:] > WILD * top[:-1])
        if len(gaps):
            wild[:, column] = sizes > top[gaps[0]]
    return wild


def _medians(rows: Floats) -> Floats:
    """For each column, the middle one of a sample of its values. NaNs do not count."""
    sample = np.sort(rows[sample_rows(len(rows), _SAMPLE_ROWS)], axis=0)
    middles = np.isfinite(sample).sum(axis=0) // 2
    return np.asarray(sample[middles, np.arange(rows.shape[1])])


def _radii(rows: Floats, centre: Floats) -> Floats:
    radii = np.empty(len(rows))
    _fill_radii(rows, centre, radii)
    return radii


@kernel
def _fill_radii(rows: Floats, centre: Floats, radii: Floats) -> None:
    for i in range(len(rows)):
        radius = 0.0
        for k in range(len(centre)):
            radius = max(radius, abs(rows[i, k] - centre[k]))
        radii[i] = radius
