"""Groups of rows: the user's labels, or clusters found in the data."""

import numpy as np

from drcore.arrays import Floats, Ints, sample_rows
from drcore.distances import RowIndex, distance_matrix

_SAMPLE_ROWS = 2000
_SMALLEST_CLUSTER = 10
_CLUSTERED_SHARE = 0.5


def find_clusters(rows: Floats) -> Ints:
    """A cluster number for every row; 0 is the largest. Data without groups is one cluster."""
    sample = rows[sample_rows(len(rows), _SAMPLE_ROWS)]
    found = dense_groups(distance_matrix(sample))
    members = found >= 0
    if not members.any():
        return np.zeros(len(rows), np.int64)
    nearest, _ = RowIndex(sample[members]).nearest(rows, 1)
    clusters = found[members][nearest[:, 0]]
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    return np.argsort(by_size)[clusters]


def dense_groups(distances: Floats) -> Ints:
    """HDBSCAN's clusters from a square distance matrix, with -1 for rows that are in none."""
    from sklearn.cluster import HDBSCAN

    nothing = np.full(len(distances), -1)
    smallest = max(_SMALLEST_CLUSTER, len(distances) // 100)
    if len(distances) < 2 * smallest:
        return nothing
    finder = HDBSCAN(min_cluster_size=smallest, min_samples=5, metric="precomputed", copy=True)
    groups: Ints = finder.fit_predict(distances)
    # In a single cloud HDBSCAN picks out chance lumps, and leaves most rows in none.
    return groups if np.mean(groups >= 0) >= _CLUSTERED_SHARE else nothing
