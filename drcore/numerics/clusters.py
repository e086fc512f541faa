"""Groups of rows: the user's labels, or clusters found in the data."""

import numpy as np

from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.distances import RowIndex, distance_matrix

_SAMPLE_ROWS = 1500
_SMALLEST_CLUSTER = 10
_CLUSTERED_SHARE = 0.5
# A row is within reach up to this multiple of the distance at which most have their 5th neighbour.
_COMPANY, _REACH = 5, 1.3
_BREAK = 1.1


def find_clusters(rows: Floats) -> Ints:
    """A cluster number for every row; 0 is the largest. Data without groups is one cluster."""
    sample = sample_rows(len(rows), _SAMPLE_ROWS)
    distances = distance_matrix(rows[sample])
    found = dense_groups(distances)
    company = np.sort(distances, axis=1)[:, min(_COMPANY, len(sample) - 1)]
    reach = _REACH * np.quantile(company, 0.95)
    members = np.flatnonzero((found >= min(found.max(), 0)) & (company <= reach))
    if len(sample) == len(rows):
        nearest = distances[:, members].argmin(axis=1)
        gaps = distances[sample, members[nearest]]
    else:
        nearest, gaps = (a[:, 0] for a in RowIndex(rows[sample[members]]).nearest(rows, 1))
    clusters = np.maximum(found, 0)[members[nearest]]
    for group in _rare_groups(rows, gaps, reach):
        clusters[group] = clusters.max() + 1
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    numbers: Ints = np.argsort(by_size)[clusters]
    return numbers


def _rare_groups(rows: Floats, gaps: Floats, reach: float) -> list[Ints]:
    """Groups too small to show in the sample: rows far from it, but close to each other."""
    from scipy.sparse.csgraph import connected_components

    strays = np.flatnonzero(gaps > reach)
    if len(strays) < _SMALLEST_CLUSTER:
        return []
    sample = rows[strays[sample_rows(len(strays), _SAMPLE_ROWS)]]
    distances = distance_matrix(sample)
    _, parts = connected_components((distances <= reach).astype(np.int8))
    spacing = np.sort(distances, axis=1)[:, _COMPANY]
    part_of = parts[RowIndex(sample).nearest(rows[strays], 1)[0][:, 0]]
    groups = []
    for part in np.flatnonzero(np.bincount(parts) >= _SMALLEST_CLUSTER):
        group = strays[part_of == part]
        # A thin tail is no group: it runs on into the rest without a break.
        if np.quantile(gaps[group], 0.05) > max(
            _REACH * np.median(spacing[parts == part]), _BREAK * reach
        ):
            groups.append(group)
    return groups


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
