"""Rows' nearest neighbours in each space, and how those rank in the other."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from drcore.metrics.ranks import SMALLEST_DIVISOR, Ranks
from drcore.metrics.spaces import Space
from drcore.numerics.arrays import Ints
from drcore.numerics.distances import select_smallest
from drcore.numerics.kernels import kernel
from drcore.parallel import chunk_slices, parallel_map

# A block of query rows holds a value for every row of the data. These two bound its memory.
_BLOCK_CELLS = 1 << 23
_BLOCK_ROWS = 64
# This many ranks stay in the fastest cache while each of a row's neighbours is compared with them.
_CACHED_RANKS = 4096
_LAST = np.iinfo(np.uint32).max


class DistanceOrder(Protocol):
    def rows(self, rows: Ints) -> Ranks:
        """For each of these rows, integers that sort all rows by their distance from it."""


class SinglePrecisionOrder:
    """A `DistanceOrder` that needs no sort: a non-negative float's bits sort as the float does."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def rows(self, rows: Ints) -> Ranks:
        distances = self._space.rows(rows)
        out = np.empty(distances.shape, np.float32)
        # Scaling keeps the ordinary distances within the range of single precision.
        scale = 1 / max(self._space.magnitude or distances.max(), SMALLEST_DIVISOR)
        with np.errstate(over="ignore"):  # Distances to a wild row may overflow, and sort last.
            np.multiply(distances, scale, out=out, casting="same_kind")
        return out.view(np.uint32)


class Neighbourhoods(NamedTuple):
    """Each field has a row for each query row, and a column for each neighbour, nearest first."""

    in_data: Ints
    in_map: Ints
    data_ranks: Ints
    """The rank in the data, from 1, of each of `in_map`."""
    map_ranks: Ints
    """The rank in the map of each of `in_data`."""

    def nearest(self, k: int) -> Neighbourhoods:
        return Neighbourhoods(*(field[:, :k] for field in self))


class DataNeighbours:
    """The query rows' `k` nearest in the data. The search is done once, for all embeddings."""

    def __init__(self, order: DistanceOrder, queries: Ints, n_rows: int, k: int) -> None:
        self._order = order
        self._queries = queries
        self._n_rows = n_rows
        self._k = min(k, n_rows - 1)
        self._found: Ints | None = None

    def beside(self, embedding_order: DistanceOrder) -> Neighbourhoods:
        found = self._found

        def measure(span: slice) -> Neighbourhoods:
            d = _without_self(self._order, self._queries[span])
            e = _without_self(embedding_order, self._queries[span])
            in_data = select_smallest(d, self._k) if found is None else found[span]
            in_map = select_smallest(e, self._k)
            data_ranks, map_ranks = ranks_among(in_map, in_data), ranks_among(in_data, in_map)
            _count_missing_ranks(d, in_map, data_ranks)
            _count_missing_ranks(e, in_data, map_ranks)
            return Neighbourhoods(in_data, in_map, data_ranks, map_ranks)

        blocks = map_query_blocks(measure, len(self._queries), self._n_rows)
        whole = Neighbourhoods(*map(np.concatenate, zip(*blocks, strict=True)))
        self._found = whole.in_data
        return whole


def nearest_others(order: DistanceOrder, rows: Ints, n_rows: int, k: int) -> Ints:
    """The `k` nearest other rows of each of these. The lower row wins a tie."""
    return np.concatenate(
        map_query_blocks(
            lambda s: select_smallest(_without_self(order, rows[s]), k), len(rows), n_rows
        )
    )


def ranks_among(rows: Ints, neighbours: Ints) -> Ints:
    """The place, from 1, of each of `rows` in the same line of `neighbours`; 0 if it is absent."""
    places = np.zeros(rows.shape, np.int64)
    _fill_places(np.ascontiguousarray(rows), np.ascontiguousarray(neighbours), places)
    return places


def map_query_blocks[Block](
    work: Callable[[slice], Block], n_queries: int, n_rows: int
) -> list[Block]:
    """Run `work` in parallel on blocks of the query rows, each small enough to unfold."""
    return parallel_map(work, chunk_slices(n_queries, min(_BLOCK_ROWS, _BLOCK_CELLS // n_rows)))


def _without_self(order: DistanceOrder, rows: Ints) -> Ranks:
    ranks = order.rows(rows)
    ranks[np.arange(len(rows)), rows] = _LAST
    return ranks


@kernel
def _fill_places(rows: Ints, neighbours: Ints, places: Ints) -> None:
    for line in range(len(rows)):
        for slot in range(rows.shape[1]):
            place = 0
            for other in range(neighbours.shape[1]):
                place += (other + 1) * (neighbours[line, other] == rows[line, slot])
            places[line, slot] = place


@kernel
def _count_missing_ranks(order: Ranks, columns: Ints, ranks: Ints) -> None:
    """Where `ranks` is 0, count the column's rank in its row. The lower column wins a tie."""
    before = np.empty(columns.shape[1], np.int64)
    for row in range(len(order)):
        before[:] = 0
        for start in range(0, order.shape[1], _CACHED_RANKS):
            part = order[row, start : start + _CACHED_RANKS]
            for slot, column in enumerate(columns[row]):
                if not ranks[row, slot]:
                    cut = max(column - start, 0)
                    before[slot] += _count_below(part[:cut], np.uint32(order[row, column] + 1))
                    before[slot] += _count_below(part[cut:], order[row, column])
        for slot in range(len(before)):
            if not ranks[row, slot]:
                ranks[row, slot] = before[slot] + 1


@kernel
def _count_below(ranks: Ranks, limit: np.uint32) -> np.int32:
    count = np.int32(0)
    for i in range(len(ranks)):
        # A vector instruction adds twice as many 32-bit counts as 64-bit ones.
        count = np.int32(count + (ranks[i] < limit))
    return count
