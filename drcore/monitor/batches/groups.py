"""Groups of strange points that resemble each other."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.distances import distance_matrix

SMALLEST_GROUP = 5
# A point's distance from the normal rows is that to its nearest of this rank.
NORMAL_RANK = 3
# A point is a core of a group if more others lie within that distance than chance would put there,
# by this many standard deviations.
_BEYOND_CHANCE = 3.0
# Chance makes a few mildly odd points neighbours, so at least this share must be strange.
_STRANGE_SHARE = 0.5
# A member lies nearer to a core than this share of its distance from the normal rows.
_MARGIN = 0.9


def find_groups(points: Floats, to_normal: Floats, is_strange: Flags, density: float) -> list[Ints]:
    """DBSCAN, in which a point reaches as far as it is from the normal rows. The largest first.

    `density` is the number of the batch's points for each normal row.
    """
    # In a normal batch, the number of others within reach has a negative binomial distribution.
    usual = NORMAL_RANK * density
    fewest = max(usual + _BEYOND_CHANCE * np.sqrt(usual * (1 + density)), NORMAL_RANK)
    distances = distance_matrix(points)
    links = distances < np.minimum.outer(to_normal, to_normal)
    cores = np.flatnonzero(links.sum(axis=1) - 1 >= fewest)
    if not len(cores):
        return []
    of_core = connected_components(links[np.ix_(cores, cores)], directed=False)[1]
    nearest = distances[:, cores].argmin(axis=1)
    is_member = distances[np.arange(len(points)), cores[nearest]] < _MARGIN * to_normal
    groups = [np.flatnonzero(is_member & (of_core[nearest] == n)) for n in np.unique(of_core)]
    plain = (
        g
        for g in groups
        if len(g) >= max(SMALLEST_GROUP, 2 * fewest) and is_strange[g].mean() >= _STRANGE_SHARE
    )
    return sorted(plain, key=len, reverse=True)
