"""Recall, trustworthiness and continuity (Venna and Kaski, 2001)."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from drcore.metrics.comparison import Comparison, Order
from drcore.metrics.ranking import Ranks
from drcore.metrics.readings import Readings, Undefined, mean_over_rows
from drcore.numerics.arrays import Ints
from drcore.numerics.distances import select_smallest
from drcore.numerics.kernels import kernel
from drcore.parallel import chunk_slices, parallel_map

Block = TypeVar("Block")

_BLOCK_CELLS = 1 << 23
_CACHED_RANKS = 4096
_LAST = np.iinfo(np.uint32).max


def neighbour_metrics(comparison: Comparison, sizes: Sequence[int]) -> Readings:
    n_rows, asked = len(comparison.embedding), comparison.asked
    largest = min(max(sizes, default=1), n_rows - 1)
    known = comparison.data_neighbours.get(largest)

    def cross_ranks(span: slice) -> tuple[Ints, Ints, Ints]:
        d = _without_self(comparison.data_order, asked[span])
        e = _without_self(comparison.embedding_order, asked[span])
        nearest = select_smallest(d, largest) if known is None else known[span]
        return nearest, _places(d, select_smallest(e, largest)), _places(e, nearest)

    blocks = zip(*in_blocks(cross_ranks, len(asked), n_rows), strict=True)
    comparison.data_neighbours[largest], in_data, in_embedding = map(np.concatenate, blocks)
    readings: Readings = {}
    for k in sizes:
        too_large = Undefined(f"k = {k} needs more than {k} rows, and there are {n_rows}")
        kept = (in_data[:, :k] <= k).mean(axis=1)
        readings[f"recall_k{k}"] = mean_over_rows(kept, n_rows) if k < n_rows else too_large
        for name, places in [("trustworthiness", in_data), ("continuity", in_embedding)]:
            if 2 * k < n_rows:
                excess = np.maximum(places[:, :k] - k, 0).sum(axis=1)
                worst = k * (2 * n_rows - 3 * k - 1) / 2
                readings[f"{name}_k{k}"] = mean_over_rows(1 - excess / worst, n_rows)
            else:
                reason = f"k = {k} is not below half of the {n_rows} rows"
                readings[f"{name}_k{k}"] = Undefined(reason)
    return readings


def nearest_others(order: Order, rows: Ints, n_rows: int, k: int) -> Ints:
    """The `k` nearest other rows of each of these. The lower row wins a tie."""
    return np.concatenate(
        in_blocks(lambda s: select_smallest(_without_self(order, rows[s]), k), len(rows), n_rows)
    )


def in_blocks(work: Callable[[slice], Block], n_asked: int, n_rows: int) -> list[Block]:
    """Spread work that holds a value for every row, for each asked row."""
    return parallel_map(work, chunk_slices(n_asked, min(64, _BLOCK_CELLS // n_rows)))


def _without_self(order: Order, rows: Ints) -> Ranks:
    ranks = order.rows(rows)
    ranks[np.arange(len(rows)), rows] = _LAST
    return ranks


def _places(ranks: Ranks, columns: Ints) -> Ints:
    """The place of each given column in its row's order, from 1. The lower column wins a tie."""
    places = np.ones_like(columns)
    _add_those_before(ranks, columns, places)
    return places


@kernel
def _add_those_before(ranks: Ranks, columns: Ints, places: Ints) -> None:
    for row in range(len(ranks)):
        for start in range(0, ranks.shape[1], _CACHED_RANKS):
            part = ranks[row, start : start + _CACHED_RANKS]
            for slot, column in enumerate(columns[row]):
                rank, cut = ranks[row, column], max(column - start, 0)
                places[row, slot] += _count_below(part[:cut], np.uint32(rank + 1))
                places[row, slot] += _count_below(part[cut:], rank)


@kernel
def _count_below(ranks: Ranks, limit: np.uint32) -> np.int32:
    count = np.int32(0)
    for i in range(len(ranks)):
        count = np.int32(count + (ranks[i] < limit))  # 32 bits fit twice the lanes.
    return count
