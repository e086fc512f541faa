"""The rows among which findings are sought, and the clusters that they form in the data.

These are all the rows if scoring is exact, and else a sample, which is treated as the whole data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drcore.metrics.annotations import clusters_of
from drcore.metrics.compression import SMALLEST_CLUSTER
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbourhoods import DataNeighbours, SinglePrecisionOrder
from drcore.metrics.options import ROW_NEIGHBOURS
from drcore.metrics.row_fidelity import RowFidelity
from drcore.metrics.spaces import Space, square_matrix
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.clusters import cluster_means
from drcore.numerics.communities import find_communities
from drcore.numerics.distances import select_smallest
from drcore.tables.vectors import Groups

# Findings look at so many of the largest clusters.
_MOST_CLUSTERS = 100
_SAMPLE_ROWS = 4000
# The sample has at least so many rows of each label, however rare it is.
_ROWS_OF_EACH = 2 * SMALLEST_CLUSTER
# Distances between clusters are measured among so many rows of each, or fewer if there are many.
_PROBES_OF_EACH = 50
_MOST_PROBES = 2000
# A cluster borders on those to which its rows' nearest outsiders belong.
_OUTSIDERS = 3


class Cluster(NamedTuple):
    name: str
    """Its label, or else the row around which it lies."""
    phrase: str
    """What a sentence calls it."""
    rows: Ints
    """Those of the data's rows that are known to belong to it."""


def labelled_clusters(labels: Groups) -> list[Cluster]:
    """Those that are large enough to judge, the largest first."""
    found = clusters_of(labels, SMALLEST_CLUSTER).items()
    clusters = [Cluster(str(label), f"cluster {label!r}", rows) for label, rows in found]
    return sorted(clusters, key=lambda cluster: -len(cluster.rows))[:_MOST_CLUSTERS]


def found_cluster(rows: Ints, distances: Floats, ids: Sequence[str] | None) -> Cluster:
    """A cluster that is named after its medoid. `distances` are those among its rows."""
    medoid = int(rows[distances.sum(axis=1).argmin()])
    name = f"around row {medoid}" if ids is None else f"around {ids[medoid]}"
    return Cluster(name, f"the cluster {name}", rows)


@dataclass(frozen=True)
class Structure:
    """The clusters of the surveyed rows, and how they lie to each other in the data."""

    clusters: list[Cluster]
    is_labelled: bool
    numbers: Ints
    """Each surveyed row's cluster. One past the last stands for none."""
    distances: Floats
    """Between the clusters' centroids."""
    borders: Floats
    """For each cluster, the share of its rows' nearest outsiders that belong to each other one."""


@dataclass(frozen=True)
class View:
    """The surveyed rows as one embedding draws them."""

    rows: Ints
    coordinates: Floats
    fidelity: RowFidelity
    structure: Structure


class Survey:
    def __init__(
        self, data: Space, labels: Groups | None, ids: Sequence[str] | None, *, exact: bool
    ) -> None:
        self._labelled = [] if labels is None else labelled_clusters(labels)
        self._ids = ids
        self.rows = np.arange(len(data))
        self._space = data
        self._neighbours: DataNeighbours | None = None
        self._structure: Structure | None = None
        if not exact:
            some = (c.rows[sample_rows(len(c.rows), _ROWS_OF_EACH)] for c in self._labelled)
            self.rows = np.unique(np.concatenate([sample_rows(len(data), _SAMPLE_ROWS), *some]))
            self._space = data.subset(self.rows)
            order = SinglePrecisionOrder(self._space)
            queries = np.arange(len(self.rows))
            self._neighbours = DataNeighbours(order, queries, len(queries), ROW_NEIGHBOURS)

    def view(self, evaluation: Evaluation) -> View:
        drawn = evaluation.embedding.subset(self.rows)
        if self._neighbours is None:
            near = evaluation.neighbourhoods
        else:
            near = self._neighbours.beside(SinglePrecisionOrder(drawn))
        fidelity = RowFidelity.of(near, self._space)
        self._structure = self._structure or self._find_structure(fidelity.neighbourhoods.in_data)
        return View(self.rows, drawn.coordinates, fidelity, self._structure)

    def _find_structure(self, neighbours: Ints) -> Structure:
        members = [np.flatnonzero(np.isin(self.rows, c.rows)) for c in self._labelled]
        if not members:
            found = find_communities(neighbours)
            # Every graph has chance communities of a few dozen rows, which mean nothing.
            smallest = max(SMALLEST_CLUSTER, len(found) / _MOST_CLUSTERS)
            count = int(np.sum(np.bincount(found) >= smallest))
            members = [np.flatnonzero(found == number) for number in range(count)]
        numbers = np.full(len(self.rows), len(members))
        for number, own in enumerate(members):
            numbers[own] = number
        if not members:
            return Structure([], False, numbers, np.empty((0, 0)), np.empty((0, 0)))
        each = min(_PROBES_OF_EACH, _MOST_PROBES // len(members))
        probes = np.concatenate([own[sample_rows(len(own), each)] for own in members])
        distances = square_matrix(self._space, probes)
        of_probe = numbers[probes]

        def named(number: int) -> Cluster:
            own = of_probe == number
            cluster = found_cluster(self.rows[probes[own]], distances[np.ix_(own, own)], self._ids)
            return cluster._replace(rows=self.rows[members[number]])

        clusters = self._labelled or list(map(named, range(len(members))))
        apart = _centroid_distances(distances, of_probe)
        return Structure(
            clusters, bool(self._labelled), numbers, apart, _borders(distances, of_probe)
        )


def _centroid_distances(distances: Floats, numbers: Ints) -> Floats:
    """The mean squared distance between two clusters is the centroids', plus the two variances."""
    squares = cluster_means(cluster_means(distances**2, numbers).T, numbers)
    sizes = np.bincount(numbers)
    variances = squares.diagonal() * sizes / (sizes - 1) / 2
    return np.asarray(np.sqrt((squares - variances - variances[:, None]).clip(0)))


def _borders(distances: Floats, numbers: Ints) -> Floats:
    outside = np.where(numbers == numbers[:, None], np.inf, distances)
    return neighbour_shares(numbers, select_smallest(outside, _OUTSIDERS), int(numbers.max()) + 1)


def neighbour_shares(numbers: Ints, neighbours: Ints, count: int) -> Floats:
    """For each of the first `count` clusters, the share of its rows' neighbours in each other."""
    width = count + 1
    cells = numbers[:, None] * width + numbers[neighbours]
    counts = np.bincount(cells.ravel(), minlength=width**2).reshape(width, width)[:count]
    shares = counts[:, :count] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(shares, 0)
    return np.asarray(shares)
