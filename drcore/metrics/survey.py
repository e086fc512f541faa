"""What the data shows by itself: clusters, remote rows and gaps. Findings rest on these."""

from dataclasses import dataclass

import numpy as np

from drcore.metrics.annotations import Annotations, clusters_of
from drcore.metrics.bridges import count_incomplete
from drcore.metrics.remoteness import mean_distances, remote_rows
from drcore.metrics.spaces import Space, distance_above, square_matrix
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.clusters import dense_groups
from drcore.numerics.magnitudes import FAINT

_SAMPLE_ROWS = 400
_CLUSTER_ROWS, _SMALLEST_CLUSTER, _MOST_CLUSTERS = 100, 20, 50
# With this share of all pairs within clusters, the median pair is close to being one of them.
_DOMINANT = 0.4


@dataclass(frozen=True)
class Cluster:
    name: str
    rows: Ints
    """A sample of its rows."""
    smallest: float
    """Its size relative to the whole, if all distance between nearest neighbours is noise."""
    largest: float
    """Its size relative to the whole, if none is."""


@dataclass(frozen=True)
class Survey:
    sample: Ints
    whole_share: float
    """The size of the whole is the distance above this share of the sample's pairs: the median.
    A dominant cluster would be its own yardstick, so then it is that of the other pairs."""
    whole: float
    clusters: list[Cluster]
    remoteness: Floats
    remote: Ints
    """Rows far from all the rest, the farthest first."""
    incomplete_bridges: int

    @classmethod
    def of(cls, data: Space, truth: Space | None, known: Annotations) -> "Survey":
        sample = sample_rows(len(data), _SAMPLE_ROWS)
        if known.labels is None:
            groups = _found_groups(square_matrix(data, sample), sample)
        else:
            labelled = clusters_of(known.labels, _SMALLEST_CLUSTER)
            groups = {f"cluster {label!r}": rows for label, rows in labelled.items()}
        space = data if truth is None else truth
        counted = len(sample if known.labels is None else data)
        within = sum((len(members) / counted) ** 2 for members in groups.values())
        whole_share = (1 + within) / 2 if _DOMINANT < within < 1 else 0.5
        whole = distance_above(space, sample, whole_share)
        largest = sorted(groups.items(), key=lambda group: -len(group[1]))[:_MOST_CLUSTERS]
        clusters = [
            _cluster(name, members, space, whole, noisy=truth is None)
            for name, members in largest
            if whole > FAINT
        ]
        remoteness, incomplete = mean_distances(data), 0
        if known.labels is not None and known.position is not None:
            incomplete = count_incomplete(known.labels, known.position)
        remote = remote_rows(remoteness)
        return cls(sample, whole_share, whole, clusters, remoteness, remote, incomplete)


def _cluster(name: str, members: Ints, space: Space, whole: float, noisy: bool) -> Cluster:
    rows = members[sample_rows(len(members), _CLUSTER_ROWS)]
    distances = np.sort(square_matrix(space, rows), axis=1)
    size = float(np.median(distances[:, 1:]))
    noise = float(np.median(distances[:, 1])) if noisy else 0.0
    signal = (size**2 - noise**2) / (whole**2 - noise**2) if whole > noise else 0.0
    return Cluster(name, rows, *sorted([np.sqrt(signal), size / whole]))


def _found_groups(distances: Floats, sample: Ints) -> dict[str, Ints]:
    found = dense_groups(distances)
    groups = [np.flatnonzero(found == number) for number in range(found.max() + 1)]
    groups = [members for members in groups if len(members) >= _SMALLEST_CLUSTER]
    if not groups and len(sample) >= 5 * _SMALLEST_CLUSTER:
        # A single dense core has no second cluster to be told apart from.
        size = max(_SMALLEST_CLUSTER, len(sample) // 10)
        densest = np.partition(distances, size, axis=1)[:, size].argmin()
        groups = [np.argsort(distances[densest], kind="stable")[:size]]
    return {f"the cluster around row {_centre(distances, sample, g)}": sample[g] for g in groups}


def _centre(distances: Floats, sample: Ints, members: Ints) -> int:
    return int(sample[members[distances[np.ix_(members, members)].sum(axis=1).argmin()]])
