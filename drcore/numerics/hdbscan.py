"""HDBSCAN (Campello, Moulavi and Sander, 2013) on a square matrix of distances.

It finds the clusters that scikit-learn's does, without the milliseconds that each call of that
costs: steadiness clusters 300 small matrices.
"""

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.distances import select_smallest
from drcore.numerics.kernels import kernel

# Duplicate rows count as this far apart, so that their density is finite.
_NEAREST = 1e-280


def hdbscan(distances: Floats, smallest: int, core_rank: int, *, single: bool = False) -> Ints:
    """Each row's cluster, numbered in the order of their first rows, or -1 for noise.

    Args:
        distances: A square matrix.
        smallest: The fewest rows in a cluster.
        core_rank: A row's core distance is that to its neighbour of this rank, itself being 0.
        single: Whether all the rows may be one cluster.
    """
    n_rows = len(distances)
    core = distances[
        np.arange(n_rows), select_smallest(distances, min(core_rank + 1, n_rows))[:, -1]
    ]
    order = np.zeros(n_rows, np.int64)
    gaps = np.empty(n_rows - 1)
    _walk_spanning_tree(distances, core, order, gaps)
    by_place = np.full(n_rows, -1)
    _select_clusters(gaps.argsort(), gaps, smallest, single, by_place)
    clusters = np.empty_like(by_place)
    clusters[order] = by_place
    _renumber(clusters)
    return clusters


@kernel
def _renumber(clusters: Ints) -> None:
    numbers = np.full(len(clusters), -1)
    count = 0
    for row, cluster in enumerate(clusters):
        if cluster >= 0:
            if numbers[cluster] < 0:
                numbers[cluster] = count
                count += 1
            clusters[row] = numbers[cluster]


@kernel
def _walk_spanning_tree(distances: Floats, core: Floats, order: Ints, gaps: Floats) -> None:
    """Prim's algorithm on mutual reachability. In its order, every cluster is one stretch."""
    to_tree = np.full(len(core), np.inf)
    floor = core.copy()
    for step in range(len(gaps)):
        row = order[step]
        to_tree[row] = floor[row] = np.inf
        for other in range(len(core)):
            reach = max(distances[row, other], floor[other], core[row])
            to_tree[other] = min(to_tree[other], reach)
        order[step + 1] = to_tree.argmin()
        gaps[step] = to_tree[order[step + 1]]


@kernel
def _select_clusters(rising: Ints, gaps: Floats, smallest: int, single: bool, found: Ints) -> None:
    """Join neighbouring stretches from the densest gap down, and keep the most stable clusters.

    A stretch's figures are held at its first place.
    """
    n_rows = len(found)
    other_end = np.arange(n_rows)
    # The sum of the densities at which its rows joined it, and the stability of its best parts.
    mass = np.zeros(n_rows)
    of_parts = np.zeros(n_rows)
    formed_at = np.zeros(n_rows)
    joined_at = np.zeros(n_rows)
    for gap in rising:
        density = 1 / max(gaps[gap], _NEAREST)
        first, last = other_end[gap], other_end[gap + 1]
        sides = ((first, gap + 1), (gap + 1, last + 1))
        is_fork = min(gap + 1 - first, last - gap) >= smallest
        own_mass = own_parts = 0.0
        formed = density
        for start, stop in sides:
            if is_fork:
                stability = mass[start] - (stop - start) * density
                if stability >= of_parts[start]:
                    found[start:stop] = start
                own_parts += max(stability, of_parts[start])
                own_mass += (stop - start) * density
            elif stop - start >= smallest:
                own_mass += mass[start]
                own_parts, formed = of_parts[start], formed_at[start]
            else:
                own_mass += (stop - start) * density
                joined_at[start:stop] = density
        mass[first], of_parts[first], formed_at[first] = own_mass, own_parts, formed
        other_end[first], other_end[last] = last, first
    if single and mass[0] >= of_parts[0]:
        for place in range(n_rows):
            found[place] = 0 if joined_at[place] >= formed_at[0] else -1
