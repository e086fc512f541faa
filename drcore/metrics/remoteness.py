"""Remote rows: those that lie far from all the rest.

A row is judged by its mean distance to the other rows. The threshold is `_THRESHOLD` robust
standard deviations (from the median absolute deviation, MAD) above the median of those means.
It is read in two ways: `remote_rows` says yes or no, for findings, and `RemoteThreshold.ramp`
gives a degree, for bandmap's loss.
"""

from dataclasses import dataclass

import numpy as np

from drcore.metrics.spaces import Space
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.parallel import chunk_slices, parallel_map

# Mean distances are skewed to the right, so the usual 3 deviations would catch a cluster's rim.
_THRESHOLD = 6.0
# The ramp spans this many deviations on either side of the threshold, so that a map does not jump
# when one row crosses it.
_RAMP_HALF_WIDTH = 1.0
# A flagged row's mean distance is also this many times that of every row under the threshold, so
# that the end of a long, unbroken tail is not flagged.
_GAP_FACTOR = 1.25
# The standard deviation of a normal distribution over its MAD.
_MAD_TO_DEVIATION = 1.4826
# Distances to so many rows estimate the mean well enough, at a cost that is linear in the rows.
_PIVOTS = 32
_PIVOTS_PER_TASK = 8


@dataclass(frozen=True)
class RemoteThreshold:
    """The median and the robust standard deviation of the rows' mean distances."""

    median: float
    deviation: float

    @classmethod
    def of(
        cls, means: Floats, weights: Floats | None = None, *, least_spread: float = 0.0
    ) -> RemoteThreshold:
        """Estimate the threshold.

        Args:
            means: Each row's mean distance to the others.
            weights: How much of the data each row stands for, if the rows are a sample.
            least_spread: The least deviation, as a share of the median.
        """
        median = _median(means, weights)
        deviation = _MAD_TO_DEVIATION * _median(np.abs(means - median), weights)
        return cls(median, max(deviation, least_spread * median))

    def value(self, offset: float = 0.0) -> float:
        """The mean distance at the threshold, or `offset` deviations above it."""
        return self.median + (_THRESHOLD + offset) * self.deviation

    def ramp(self, means: Floats) -> Floats:
        """How remote each row is: 0 well under the threshold, 0.5 at it, and 1 well over it."""
        ends = (self.value(-_RAMP_HALF_WIDTH), self.value(_RAMP_HALF_WIDTH))
        return np.asarray(np.interp(means, ends, (0, 1)))


def remote_rows(means: Floats) -> Ints:
    """The rows over the threshold that a clear gap parts from the rest, the farthest first."""
    ordinary = means <= RemoteThreshold.of(means).value()
    rows = np.flatnonzero(means > _GAP_FACTOR * means[ordinary].max())
    return rows[np.argsort(-means[rows], kind="stable")]


def mean_distances(space: Space) -> Floats:
    """Each row's mean distance to the others, estimated from a fixed sample of them."""
    pivots = sample_rows(len(space), _PIVOTS)
    sums = parallel_map(
        lambda span: space.rows(pivots[span]).sum(axis=0),
        chunk_slices(len(pivots), _PIVOTS_PER_TASK),
    )
    counts = np.full(len(space), len(pivots))
    counts[pivots] -= 1
    return np.asarray(sum(sums) / counts)


def _median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
