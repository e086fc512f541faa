"""Whether each row keeps its k nearest neighbours.

Recall is the share of a row's k nearest in the data that are also its k nearest in the embedding.
Trustworthiness (Venna and Kaski, 2001) is 1 − 2 Σ max(0, r − k) / (nk(2n − 3k − 1)), summed over
each row's k nearest in the embedding, where r is their rank among its neighbours in the data.
Continuity is the same with the two spaces swapped.
"""

from collections.abc import Callable

import numpy as np

from drcore.metrics.evaluation import DistanceOrder, Evaluation
from drcore.metrics.ranks import Ranks
from drcore.metrics.values import MetricValue, NamedValues, Undefined, mean_over_rows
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


def neighbour_metrics(evaluation: Evaluation) -> NamedValues:
    n_rows = len(evaluation.embedding)
    sizes = evaluation.options.k
    in_data, in_embedding = _cross_ranks(evaluation, min(max(sizes, default=1), n_rows - 1))
    for k in sizes:
        yield f"recall_k{k}", _recall(in_data, k, n_rows)
        yield f"trustworthiness_k{k}", _trustworthiness(in_data, k, n_rows)
        yield f"continuity_k{k}", _trustworthiness(in_embedding, k, n_rows)


def _cross_ranks(evaluation: Evaluation, k: int) -> tuple[Ints, Ints]:
    """The ranks in the data of each query row's k nearest in the embedding, and the reverse."""
    queries = evaluation.queries
    cached = evaluation.data_neighbours.get(k)

    def measure(span: slice) -> tuple[Ints, Ints, Ints]:
        d = _without_self(evaluation.data_order, queries[span])
        e = _without_self(evaluation.embedding_order, queries[span])
        nearest = select_smallest(d, k) if cached is None else cached[span]
        return nearest, _neighbour_ranks(d, select_smallest(e, k)), _neighbour_ranks(e, nearest)

    blocks = map_query_blocks(measure, len(queries), len(evaluation.embedding))
    nearest, in_data, in_embedding = map(np.concatenate, zip(*blocks, strict=True))
    evaluation.data_neighbours[k] = nearest
    return in_data, in_embedding


def _recall(cross_ranks: Ints, k: int, n_rows: int) -> MetricValue:
    if k >= n_rows:
        return Undefined(f"k = {k} needs more than {k} rows, and there are {n_rows}")
    return mean_over_rows((cross_ranks[:, :k] <= k).mean(axis=1), n_rows)


def _trustworthiness(cross_ranks: Ints, k: int, n_rows: int) -> MetricValue:
    if 2 * k >= n_rows:
        return Undefined(f"k = {k} is not below half of the {n_rows} rows")
    excess = np.maximum(cross_ranks[:, :k] - k, 0).sum(axis=1)
    worst = k * (2 * n_rows - 3 * k - 1) / 2
    return mean_over_rows(1 - excess / worst, n_rows)


def nearest_others(order: DistanceOrder, rows: Ints, n_rows: int, k: int) -> Ints:
    """The `k` nearest other rows of each of these. The lower row wins a tie."""
    return np.concatenate(
        map_query_blocks(
            lambda s: select_smallest(_without_self(order, rows[s]), k), len(rows), n_rows
        )
    )


def map_query_blocks[Block](
    work: Callable[[slice], Block], n_queries: int, n_rows: int
) -> list[Block]:
    """Run `work` in parallel on blocks of the query rows, each small enough to unfold."""
    return parallel_map(work, chunk_slices(n_queries, min(_BLOCK_ROWS, _BLOCK_CELLS // n_rows)))


def _without_self(order: DistanceOrder, rows: Ints) -> Ranks:
    ranks = order.rows(rows)
    ranks[np.arange(len(rows)), rows] = _LAST
    return ranks


def _neighbour_ranks(ranks: Ranks, columns: Ints) -> Ints:
    """The rank of each given column within its row, from 1. The lower column wins a tie."""
    places = np.ones_like(columns)
    _add_those_before(ranks, columns, places)
    return places


@kernel
def _add_those_before(ranks: Ranks, columns: Ints, places: Ints) -> None:
    for row in range(len(ranks)):
        for start in range(0, ranks.shape[1], _CACHED_RANKS):
            part = ranks[row, start : start + _CACHED_RANKS]
            for slot, column in enumerate(columns[row]):
                rank = ranks[row, column]
                cut = max(column - start, 0)
                places[row, slot] += _count_below(part[:cut], np.uint32(rank + 1))
                places[row, slot] += _count_below(part[cut:], rank)


@kernel
def _count_below(ranks: Ranks, limit: np.uint32) -> np.int32:
    count = np.int32(0)
    for i in range(len(ranks)):
        # A vector instruction adds twice as many 32-bit counts as 64-bit ones.
        count = np.int32(count + (ranks[i] < limit))
    return count
