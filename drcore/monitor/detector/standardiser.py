"""Columns as z-scores, so that no verdict depends on the user's units."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.kernels import kernel
from drcore.numerics.magnitudes import FAINT, deviations

# A constant column has no deviation to measure by, so any real move gets at least this z-score.
_MOVED_CONSTANT = 1e3
# A move this small, relative to the value, is a round trip through single precision.
_SINGLE_EPSILON = 2.0**-23
# Z-scores are clipped to this, so that sums of squares stay finite.
_LARGEST_Z = 1e100


@dataclass(frozen=True)
class Standardiser:
    """Each column's mean and standard deviation."""

    mean: Floats
    deviation: Floats

    def __post_init__(self) -> None:
        check_shapes(np.float64, (len(self.mean),), self.mean, self.deviation)

    @classmethod
    def fit(cls, rows: Floats) -> Standardiser:
        offsets = rows - rows[0]  # A constant column then has a deviation of exactly 0.
        mean = offsets.mean(axis=0)
        offsets -= mean
        deviation = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(offsets))
        underflowed = deviation < FAINT
        deviation[underflowed] = deviations(offsets[:, underflowed].T)
        return cls(rows[0] + mean, deviation)

    def transform(self, rows: Floats, half_widths: Floats | None = None) -> Floats:
        """The z-scores. A constant column has not moved if it is within its cell's half-width."""
        out = np.empty_like(rows)
        widths = np.zeros((1, rows.shape[1])) if half_widths is None else half_widths
        _standardise(rows, self.mean, self.deviation, widths, out)
        return out

    def restore(self, z_scores: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """The values that have these z-scores in these columns."""
        return self.mean[columns] + z_scores * self.deviation[columns]

    def sizes(self, lengths: Floats) -> Floats:
        """Lengths along each column in its standard deviations, or 0 for a constant column."""
        deviation = np.where(self.deviation > 0, self.deviation, np.inf)
        # A clipped length must not reach from a clipped z-score back to the mean.
        return np.asarray(np.minimum(lengths, _LARGEST_Z / 2 * deviation) / deviation)


@kernel
def _standardise(
    rows: Floats, mean: Floats, deviation: Floats, half_widths: Floats, out: Floats
) -> None:
    for i in range(len(rows)):
        widths = half_widths[i % len(half_widths)]
        for k in range(len(mean)):
            offset = rows[i, k] - mean[k]
            if deviation[k] > 0:
                out[i, k] = min(max(offset / deviation[k], -_LARGEST_Z), _LARGEST_Z)
            elif np.isnan(offset):
                out[i, k] = np.nan
            elif abs(offset) > max(_SINGLE_EPSILON * abs(mean[k]), widths[k]):
                out[i, k] = np.sign(offset) * _MOVED_CONSTANT + offset / max(abs(mean[k]), 1.0)
            else:
                out[i, k] = 0.0
