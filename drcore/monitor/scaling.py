"""Columns in units of their own spread, so that no verdict depends on the user's units."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, check_shapes
from drcore.numerics.kernels import kernel
from drcore.numerics.magnitudes import FAINT, deviations

# A constant column has no spread to measure by, so any real move counts as this many.
_STUCK = 1e3
# A move this small, relative to the value, is a round trip through single precision.
_ROUNDING = 2.0**-23
# No value counts as more spreads than this, so that sums of squares stay finite.
_FARTHEST = 1e100


@dataclass(frozen=True)
class Scaling:
    centre: Floats
    spread: Floats

    def __post_init__(self) -> None:
        check_shapes(np.float64, (len(self.centre),), self.centre, self.spread)

    @classmethod
    def fit(cls, readings: Floats) -> "Scaling":
        offsets = readings - readings[0]  # A constant column then has a spread of exactly 0.
        mean = offsets.mean(axis=0)
        offsets -= mean
        spread = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(offsets))
        faint = spread < FAINT
        spread[faint] = deviations(offsets[:, faint].T)
        return cls(readings[0] + mean, spread)

    def apply(self, readings: Floats) -> Floats:
        out = np.empty_like(readings)
        _standardise(readings, self.centre, self.spread, out)
        return out


@kernel
def _standardise(readings: Floats, centre: Floats, spread: Floats, out: Floats) -> None:
    for i in range(len(readings)):
        for k in range(len(centre)):
            offset = readings[i, k] - centre[k]
            if spread[k] > 0:
                out[i, k] = min(max(offset / spread[k], -_FARTHEST), _FARTHEST)
            elif abs(offset) > _ROUNDING * abs(centre[k]):
                out[i, k] = np.sign(offset) * _STUCK + offset / max(abs(centre[k]), 1.0)
            else:
                out[i, k] = 0.0
