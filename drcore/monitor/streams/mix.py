"""The chart of the mix: whether a stream's latest points fall into the clusters as the rows did.

It is Pearson's chi-square of an exponentially weighted histogram.
"""

from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import kernel

# The histogram's memory is worth about 100 points.
_WEIGHT = 0.02
_VARIANCE = _WEIGHT / (2 - _WEIGHT)
# A smaller cluster has too few points in that memory for the chi-square, so such share a bin.
_LEAST_SHARE = 0.01
# The mix gets this share of the false-alarm rate.
_RATE_SHARE = 0.1
_LAST_ROWS = 20_000


class Mix(NamedTuple):
    bins: Ints
    """For each cluster."""
    shares: Floats
    """Of the normal rows, by bin."""
    unit: float
    """The chi-square that each degree of freedom adds in a normal stream."""

    @classmethod
    def fit(cls, clusters: Ints, *, in_time: bool) -> Mix:
        """`clusters` are the normal rows'. If those are `in_time`, their own swings are normal."""
        sizes = np.bincount(clusters)
        is_large = sizes >= _LEAST_SHARE * len(clusters)
        bins = np.unique(np.where(is_large, np.arange(len(sizes)), -1), return_inverse=True)[1]
        shares = np.maximum(np.bincount(bins, sizes) / len(clusters), _LEAST_SHARE)
        unit = _VARIANCE + 1 / len(clusters)
        if in_time:
            swings = np.empty(min(len(clusters), _LAST_ROWS))
            _follow(bins[clusters[-_LAST_ROWS:]], shares, shares.copy(), swings)
            unit = max(unit, float(swings.mean()) / max(len(shares) - 1, 1))
        return cls(bins, shares, unit)

    def scores(self, clusters: Ints, recent: Floats, rate: float) -> Floats:
        """Take points into the `recent` shares. A score is 0 for a usual mix, and 1 at the line."""
        from scipy.special import chdtri

        squares = np.empty(len(clusters))
        _follow(self.bins[clusters], self.shares, recent, squares)
        freedom = len(self.shares) - 1
        line = chdtri(freedom, _RATE_SHARE * rate)
        return np.asarray((squares / self.unit - freedom) / (line - freedom))


@kernel
def _follow(bins: Ints, shares: Floats, recent: Floats, out: Floats) -> None:
    for i, own in enumerate(bins):
        total = 0.0
        for k, share in enumerate(shares):
            recent[k] += _WEIGHT * ((k == own) - recent[k])
            total += (recent[k] - share) ** 2 / share
        out[i] = total
