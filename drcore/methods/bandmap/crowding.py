"""Whether a map that keeps distances alone would mix rows that do not belong together.

Nearly all real data is crowded in this sense: a plane has too little room for it. There are two
exceptions, in which t-SNE's forces would cost distances and show nothing in return.
"""

import numpy as np
from scipy.spatial import KDTree

from drcore.methods.bandmap.denoising import Denoised
from drcore.methods.bandmap.targets import LandmarkDistances
from drcore.numerics.arrays import Singles

# Each pair is the two ends of a ramp, so that the map does not jump. All are tuned.
# The share of landmarks that are drawn next to one that is not among their neighbours.
_STRANGERS = (0.05, 0.15)
# The share of noise in the squared distance between nearest neighbours.
_NOISE_SHARE = (0.3, 0.6)
# The number of columns. In fewer, such as the usual 50 principal components of single cells, even
# noisy neighbours are much nearer than other rows.
_NOISE_COLUMNS = (60, 100)
# The number of principal components above the noise, which is about that of the clusters.
_FEW_COMPONENTS = (12, 16)


def crowding(
    xy: Singles, distances: LandmarkDistances, denoised: Denoised, n_columns: int
) -> float:
    """From 0 to 1, given the landmarks' layout by distances alone.

    It is 0 if that layout already has next to no false neighbours, as for a path. It is also 0 for
    a few clusters in which noise decides who is whose neighbour: distances part those.
    """
    beside = KDTree(xy).query(xy, k=[2])[1]
    strangers = 1 - np.mean((beside == distances.neighbours).any(axis=1))
    few_clusters = np.interp(denoised.n_signal, _FEW_COMPONENTS, (1, 0))
    noisy = np.interp(denoised.noise_share, _NOISE_SHARE, (0, 1))
    noisy *= np.interp(n_columns, _NOISE_COLUMNS, (0, 1))
    return float(np.interp(strangers, _STRANGERS, (0, 1)) * (1 - noisy * few_clusters))
