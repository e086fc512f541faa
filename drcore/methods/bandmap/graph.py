"""The graph that joins every row to its approximate nearest neighbours, and its forces."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from drcore.methods.bandmap.gradient import ONE, TINY, ZERO, Coefficients, single
from drcore.methods.bandmap.targets import N_NEIGHBOURS
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.index import build_index, find_neighbours, find_other_rows
from drcore.numerics.index_search import InvertedFileIndex
from drcore.numerics.kernels import small_kernel
from drcore.parallel import chunk_slices
from drcore.support.progress import Progress

# In place of t-SNE's Gaussian affinities, the k-th neighbour counts in proportion to 1 / (k + 4).
_AFFINITY_OFFSET = 4
# Between these shares of their distance in the data, neighbours feel no spring. Tuned.
_SHORTEST_SPRING = single(0.3)
_LONGEST_SPRING = single(0.8)
# Relative stress divides by a squared distance. This is added to it, so that two rows that are
# nearly the same do not outweigh all other pairs.
_SPRING_SOFTENING = single(1e-3)
_ROWS_PER_REPORT = 16_384


class Graph(NamedTuple):
    """The edges of some rows, in compressed sparse row form."""

    starts: Ints
    ends: NDArray[np.uint32]
    """The fitted row at the other end of each edge."""
    affinities: Singles
    """Those of a row add up to 2, on average."""
    lengths: Singles
    """The distances in the data, in the map's units."""


@dataclass(frozen=True)
class NeighbourSearch:
    """An index of the fitted rows. It puts them in an order in which neighbours lie close in
    memory, and a row's place in that order is its number in the graph and in the layout."""

    index: InvertedFileIndex
    scales: Floats
    """For each column, the factor from the data's units to those of the index."""
    order: Ints
    places: Ints
    """For each slot of the index, the place of its row in `order`."""

    @classmethod
    def of(cls, rows: Floats, chosen: Ints, scales: Floats) -> NeighbourSearch:
        index = build_index(rows, chosen, scales)
        _, first_slots, of_slot = np.unique(
            index.row_numbers, return_index=True, return_inverse=True
        )
        by_slot = np.argsort(first_slots)
        places = np.argsort(by_slot)[of_slot]
        return cls(index, scales, index.row_numbers[first_slots[by_slot]], places)

    def own_graph(self, rows: Floats, progress: Progress) -> Graph:
        """Among the fitted rows. An edge acts on both of its ends, as in t-SNE."""
        n_rows = len(self.order)
        ends = np.empty((n_rows, self._count), np.int32)
        lengths = np.empty(ends.shape, single)
        for part in chunk_slices(n_rows, _ROWS_PER_REPORT):
            numbers = self.order[part]
            found = find_other_rows(self.index, rows[numbers] * self.scales, numbers, self._count)
            # A sparse matrix would drop a length of 0.
            ends[part], lengths[part] = self.places[found.slots], found.distances + TINY
            progress(part.stop / n_rows)
        starts = np.arange(n_rows + 1, dtype=np.int32) * self._count
        by_affinity, by_length = (
            csr_array((values.ravel(), ends.ravel(), starts), (n_rows, n_rows)).sorted_indices()
            for values in (_affinities(lengths), lengths)
        )
        both_ways = by_affinity + by_affinity.T
        return Graph(
            both_ways.indptr.astype(np.int64),
            both_ways.indices.astype(np.uint32),
            both_ways.data.astype(single, copy=False),
            by_length.maximum(by_length.T).data.astype(single, copy=False),
        )

    def graph_of(self, points: Floats) -> Graph:
        """From new rows to the fitted ones, the nearest first.

        An edge counts twice, since a fitted row is also drawn by those whose neighbour it is.
        """
        found = find_neighbours(self.index, points * self.scales, self._count)
        lengths = found.distances.astype(single)
        return Graph(
            np.arange(len(points) + 1) * self._count,
            self.places[found.slots].astype(np.uint32).ravel(),
            2 * _affinities(lengths).ravel(),
            lengths.ravel(),
        )

    @property
    def _count(self) -> int:
        return min(N_NEIGHBOURS, len(self.order) - 1)


def _affinities(lengths: Singles) -> Singles:
    """By row and neighbour."""
    by_rank = 1 / (np.arange(1, lengths.shape[1] + 1, dtype=single) + _AFFINITY_OFFSET)
    return np.tile(by_rank / by_rank.sum(), (len(lengths), 1))


@small_kernel
def edge_gradient(
    i: int, x: np.float32, y: np.float32, graph: Graph, xy: Singles, coefficients: Coefficients
) -> tuple[np.float32, np.float32]:
    """The gradient of t-SNE's attraction and of the springs, for row i at (x, y)."""
    starts, ends, affinities, lengths = graph
    sum_x = sum_y = ZERO
    for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
        dx, dy = x - xy[ends[edge], 0], y - xy[ends[edge], 1]
        square = dx * dx + dy * dy + TINY
        d = lengths[edge]
        least = min(coefficients.min_square, d * d)
        cauchy = ONE + coefficients.sharpness * square
        factor = coefficients.attraction * (square - least) / ((square + least) * cauchy)
        if coefficients.spring:
            e = np.sqrt(square)
            denoised = np.sqrt(max(d * d - coefficients.noise, ZERO))
            rest = min(max(e, _SHORTEST_SPRING * denoised), _LONGEST_SPRING * d)
            factor += coefficients.spring * (e - rest) / (e * (d * d + _SPRING_SOFTENING))
        sum_x += affinities[edge] * factor * dx
        sum_y += affinities[edge] * factor * dy
    return sum_x, sum_y


@small_kernel
def fill_edge_gradient(
    start: int, stop: int, graph: Graph, xy: Singles, coefficients: Coefficients, out: Singles
) -> None:
    for i in range(start, stop):
        out[i, 0], out[i, 1] = edge_gradient(i, xy[i, 0], xy[i, 1], graph, xy, coefficients)
