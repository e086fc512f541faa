"""Clustering at any size: HDBSCAN on a sample, whose clusters the other rows then join.

The constants were tuned on synthetic data.
"""

import numpy as np

from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.distances import RowIndex, distance_matrix
from drcore.numerics.hdbscan import hdbscan

# HDBSCAN gets a full distance matrix, whose cost grows with the square of this.
_SAMPLE_ROWS = 1500
# A cluster has at least this many rows, and at least one in so many of those given to HDBSCAN.
_SMALLEST_CLUSTER = 10
_SMALLEST_ONE_IN = 100
# In data without groups HDBSCAN picks out chance lumps, and leaves most rows in none. So its
# clusters count only if they hold this share of the rows.
_CLUSTERED_SHARE = 0.5
# A row's core distance is that to its neighbour of this rank.
_CORE_RANK = 5
# The reach, within which rows belong together, is this multiple of this quantile of core distances.
_REACH_FACTOR = 1.3
_REACH_QUANTILE = 0.95
# A rare cluster must be apart: all but this share of its rows lie this many reaches from the rest.
_NEAR_SHARE = 0.05
_SEPARATION = 1.1


def find_clusters(rows: Floats) -> Ints:
    """A cluster number for every row; 0 is the largest. Data without groups is one cluster."""
    sample = sample_rows(len(rows), _SAMPLE_ROWS)
    distances = distance_matrix(rows[sample])
    found = dense_groups(distances)
    core_distances = np.sort(distances, axis=1)[:, min(_CORE_RANK, len(sample) - 1)]
    reach = _REACH_FACTOR * np.quantile(core_distances, _REACH_QUANTILE)
    # The core rows are dense and in a cluster. If none was found, being dense is enough.
    core = np.flatnonzero((found >= min(int(found.max()), 0)) & (core_distances <= reach))
    if len(sample) == len(rows):
        nearest = distances[:, core].argmin(axis=1)
        to_core = distances[sample, core[nearest]]
    else:
        positions, lengths = RowIndex(rows[sample[core]]).nearest(rows, 1)
        nearest = positions[:, 0]
        to_core = lengths[:, 0]
    clusters = np.maximum(found, 0)[core[nearest]]
    for group in _rare_clusters(rows, to_core, reach):
        clusters[group] = clusters.max() + 1
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    numbers: Ints = np.argsort(by_size)[clusters]
    return numbers


def cluster_means(rows: Floats, clusters: Ints, n_clusters: int = 0) -> Floats:
    """The mean of each cluster's rows, for at least `n_clusters`. An empty one's is 0."""
    from scipy.sparse import csr_array

    sizes = np.bincount(clusters, minlength=n_clusters)
    positions = (clusters, np.arange(len(rows)))
    averaging = csr_array((1 / sizes[clusters], positions), shape=(len(sizes), len(rows)))
    return np.asarray(averaging @ rows)


def _rare_clusters(rows: Floats, to_core: Floats, reach: float) -> list[Ints]:
    """Clusters too small to show in the sample: single linkage among the rows far from its core."""
    from scipy.sparse.csgraph import connected_components

    strays = np.flatnonzero(to_core > reach)
    if len(strays) < _SMALLEST_CLUSTER:
        return []
    sample = rows[strays[sample_rows(len(strays), _SAMPLE_ROWS)]]
    distances = distance_matrix(sample)
    _, components = connected_components((distances <= reach).astype(np.int8))
    core_distances = np.sort(distances, axis=1)[:, _CORE_RANK]
    component_of = components[RowIndex(sample).nearest(rows[strays], 1)[0][:, 0]]
    groups = []
    for component in np.flatnonzero(np.bincount(components) >= _SMALLEST_CLUSTER):
        group = strays[component_of == component]
        own_reach = _REACH_FACTOR * np.median(core_distances[components == component])
        # A thin tail is no cluster: it runs on into the rest without a break.
        if np.quantile(to_core[group], _NEAR_SHARE) > max(own_reach, _SEPARATION * reach):
            groups.append(group)
    return groups


def dense_groups(distances: Floats) -> Ints:
    """HDBSCAN's clusters from a square distance matrix, with -1 for rows that are in none."""
    nothing = np.full(len(distances), -1)
    smallest = max(_SMALLEST_CLUSTER, len(distances) // _SMALLEST_ONE_IN)
    if len(distances) < 2 * smallest:
        return nothing
    groups = hdbscan(distances, smallest, _CORE_RANK - 1)
    return groups if np.mean(groups >= 0) >= _CLUSTERED_SHARE else nothing
