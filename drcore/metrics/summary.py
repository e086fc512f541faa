"""The structure of the data that findings look for in a map: clusters, remote rows and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drcore.metrics.annotations import Annotations
from drcore.metrics.bridges import count_incomplete
from drcore.metrics.compression import SMALLEST_CLUSTER
from drcore.metrics.remoteness import mean_distances, remote_rows
from drcore.metrics.spaces import Space, distance_quantile, square_matrix
from drcore.metrics.survey import Cluster, found_cluster, labelled_clusters
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.clusters import dense_groups
from drcore.numerics.magnitudes import FAINT

# Findings look for errors by a factor of 3 or more, so small samples are enough for them.
# The rows among which the overall size is measured and clusters are sought.
_SAMPLE_ROWS = 400
# The rows among which a cluster's size is measured.
_CLUSTER_ROWS = 100
# With this share of all pairs within clusters, the median pair is close to being one of them.
_DOMINANT = 0.4
# If no cluster is found, the densest tenth of the sample stands in for one, given enough rows
# for it to differ from the rest.
_CORE_DIVISOR = 10
_FEWEST_ROWS_FOR_CORE = 5 * SMALLEST_CLUSTER


@dataclass(frozen=True)
class SizedCluster:
    """A cluster, with bounds on its median inner distance as a share of the overall size."""

    cluster: Cluster
    rows: Ints
    """A sample of its rows."""
    least_size: float
    """Its size if all of the distance between nearest neighbours is noise."""
    greatest_size: float
    """Its size if none of that is noise."""


@dataclass(frozen=True)
class DataSummary:
    sample: Ints
    overall_quantile: float
    """The quantile of the sample's distances that serves as the overall size of a space.

    That is the median, unless so many pairs lie within clusters that a cluster would be compared
    with itself. Then it is the median of the other, longer pairs.
    """
    overall_size: float
    clusters: list[SizedCluster]
    n_grouped: int
    """The rows among which the clusters are known: all if they are labelled, else the sample."""
    mean_distances: Floats
    """Each row's mean distance to the others."""
    remote_rows: Ints
    """Rows far from all the rest, the farthest first."""
    incomplete_bridges: int

    @classmethod
    def of(
        cls, data: Space, truth: Space | None, annotations: Annotations, ids: Sequence[str] | None
    ) -> DataSummary:
        labels = annotations.labels
        sample = sample_rows(len(data), _SAMPLE_ROWS)
        if labels is None:
            groups = _find_clusters(square_matrix(data, sample), sample, ids)
        else:
            groups = labelled_clusters(labels)
        space = data if truth is None else truth
        n_grouped = len(sample if labels is None else data)
        share_within = sum((len(group.rows) / n_grouped) ** 2 for group in groups)
        quantile = (1 + share_within) / 2 if _DOMINANT < share_within < 1 else 0.5
        overall = distance_quantile(space, sample, quantile)
        clusters = [
            measure_cluster(group, space, overall, noisy=truth is None)
            for group in groups
            if overall > FAINT
        ]
        incomplete = 0
        if labels is not None and annotations.position is not None:
            incomplete = count_incomplete(labels, annotations.position)
        means = mean_distances(data)
        remote = remote_rows(means)
        return cls(sample, quantile, overall, clusters, n_grouped, means, remote, incomplete)


def measure_cluster(cluster: Cluster, space: Space, overall: float, noisy: bool) -> SizedCluster:
    rows = cluster.rows[sample_rows(len(cluster.rows), _CLUSTER_ROWS)]
    distances = np.sort(square_matrix(space, rows), axis=1)
    size = float(np.median(distances[:, 1:]))
    noise = float(np.median(distances[:, 1])) if noisy else 0.0
    # Independent noise adds about the same amount to every squared distance.
    signal = (size**2 - noise**2) / (overall**2 - noise**2) if overall > noise else 0.0
    return SizedCluster(cluster, rows, *sorted([np.sqrt(signal), size / overall]))


def _find_clusters(distances: Floats, sample: Ints, ids: Sequence[str] | None) -> list[Cluster]:
    """Those that HDBSCAN finds in the sample. A community may be a mere part of a cluster."""
    found = dense_groups(distances)
    groups = [np.flatnonzero(found == number) for number in range(found.max() + 1)]
    groups = [members for members in groups if len(members) >= SMALLEST_CLUSTER]
    if not groups and len(sample) >= _FEWEST_ROWS_FOR_CORE:
        # HDBSCAN misses a single dense core, since there is no second cluster to split it from.
        size = max(SMALLEST_CLUSTER, len(sample) // _CORE_DIVISOR)
        densest = np.partition(distances, size, axis=1)[:, size].argmin()
        groups = [np.argsort(distances[densest], kind="stable")[:size]]
    return [found_cluster(sample[g], distances[np.ix_(g, g)], ids) for g in groups]
