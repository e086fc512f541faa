"""The three distance statistics by which a point is compared with the normal rows.

- `KNN`: the mean Euclidean distance to the nearest few rows.
- `RELATIVE_KNN`: the mean Euclidean distance to all neighbours found, over the same mean for those
  neighbours themselves. This is a simplified local outlier factor.
- `MAHALANOBIS_KNN`: the mean Mahalanobis distance to the nearest few rows, which sees a broken
  relation between columns.
"""

import numpy as np

from drcore.monitor.search import EUCLIDEAN, MAHALANOBIS, Neighbours
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import kernel

KNN = 0
RELATIVE_KNN = 1
MAHALANOBIS_KNN = 2
N_STATISTICS = 3
# The nearest few: more than one, so that a single stray row does not make its surroundings normal.
_K = 3


def distance_statistics(found: Neighbours, local_scales: Floats, mode_factors: Floats) -> Floats:
    """The statistics of each point. The other arguments are by slot, as in `Detector`."""
    out = np.empty((len(found.slots), N_STATISTICS))
    _fill_statistics(found, local_scales, mode_factors, out)
    return out


@kernel
def _fill_statistics(
    found: Neighbours, local_scales: Floats, mode_factors: Floats, out: Floats
) -> None:
    for i in range(len(out)):
        slots = found.slots[i, EUCLIDEAN]
        euclidean = found.distances[i, EUCLIDEAN]
        out[i, KNN] = euclidean[:_K].mean()
        out[i, RELATIVE_KNN] = euclidean.mean() / local_scales[slots].mean()
        out[i, MAHALANOBIS_KNN] = found.distances[i, MAHALANOBIS, :_K].mean()
        out[i] /= mode_factors[slots[0]]
