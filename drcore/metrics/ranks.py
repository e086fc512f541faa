"""Exact ranks of many distances from one integer sort.

Each distance becomes a 64-bit fixed-point number whose lowest bits make way for its index, so
that sorting these keys also yields the argsort. The displaced bits are kept aside, and consulted
only where two neighbouring keys are too close for the other bits to order them.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from drcore.metrics.sorting import Keys, sort_by_counting, sort_keys
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import kernel, small_kernel
from drcore.parallel import chunk_slices, parallel_map

Ranks = NDArray[np.uint32]

# Once ranked, a key holds a rank in its high half and an index in its low half.
HALF = np.uint64(32)
LOW_HALF = np.uint64(0xFFFFFFFF)
# The values in one thread's task. It is fixed, so that sums do not depend on the number of threads.
PIECE = 1 << 17
# The largest value is scaled to this, which stays within a signed 64-bit integer after rounding.
_FIXED_POINT_TOP = 2.0**63 - 2.0**11
# Rounding can put two equal distances about this many machine epsilons apart.
_TIE_EPSILONS = 8
_EPSILON = 2.0**-52
# No two ordinary rows are this many times their largest coordinate apart, even in 100,000 columns.
_LONGEST_ORDINARY = 1024.0
# Stands in for a largest distance that is 0, or so small that dividing by it would overflow.
SMALLEST_DIVISOR = 1e-280


@dataclass(frozen=True)
class RankOrder:
    """The ranks of some values, and their sorted order.

    Ranks start at 0 and are doubled, so that the average rank of a tie is a whole number.
    """

    ranks: Ranks
    """The rank of each value."""
    order: Keys
    """The values' ranks (high half) and indices (low half), sorted."""

    def rank_at(self, position: int) -> int:
        return int(self.order[position] >> HALF)

    def index_at(self, position: int) -> int:
        return int(self.order[position] & LOW_HALF)

    def pieces(self) -> list[slice]:
        """Small pieces of the order, each of which holds whole ties or a part of one."""
        cuts = np.arange(0, len(self.order), PIECE)
        starts = np.searchsorted(self.order, self.order[cuts] & ~LOW_HALF)
        stops = np.searchsorted(self.order, self.order[cuts] | LOW_HALF, "right")
        parted = starts < cuts
        edges = {*cuts, *starts[parted], *stops[parted], len(self.order)}
        return [slice(start, stop) for start, stop in pairwise(sorted(edges))]


def tie_tolerance(largest_distance: float, largest_coordinate: float) -> float:
    """How far apart rounding alone can put two equal distances between ordinary rows."""
    ordinary = min(largest_distance, _longest_ordinary(largest_coordinate))
    return _TIE_EPSILONS * _EPSILON * (ordinary + largest_coordinate)


def rank_distances(
    distances: Floats, largest_coordinate: float, *, overwrite: bool = False
) -> RankOrder:
    """Rank distances, with ties wherever they differ only by rounding.

    Distances to wild rows are first replaced by their logarithm, which keeps their order and leaves
    the fixed-point digits to the ordinary ones. With `overwrite`, `distances` is used as storage.
    """
    largest = float(distances.max())
    longest = _longest_ordinary(largest_coordinate)
    tolerance = tie_tolerance(largest, largest_coordinate)
    if largest <= longest:
        return rank(distances, tolerance, overwrite=overwrite)
    distances = distances if overwrite else distances.copy()
    for piece in chunk_slices(len(distances), PIECE):
        part = distances[piece]
        beyond = part > longest
        part[beyond] = longest * (1 + np.log(part[beyond] / longest))
    return rank(distances, tolerance, overwrite=True)


def _longest_ordinary(largest_coordinate: float) -> float:
    return _LONGEST_ORDINARY * largest_coordinate or np.inf


def rank(values: Floats, tolerance: float, *, overwrite: bool = False) -> RankOrder:
    """Rank non-negative values. Sorted neighbours within `tolerance` tie."""
    order = values.view(np.uint64) if overwrite else np.empty(len(values), np.uint64)
    ranks = np.empty(len(values), np.uint32)
    scale = _FIXED_POINT_TOP / max(float(values.max()), SMALLEST_DIVISOR)
    gap = np.uint64(min(tolerance * scale, _FIXED_POINT_TOP))
    index_mask = np.uint64((1 << len(values).bit_length()) - 1)
    parallel_map(
        lambda s: _pack(values[s], order[s], ranks[s], s.start, scale, index_mask),
        chunk_slices(len(values), PIECE),
    )
    sort_keys(order)
    parallel_map(
        lambda s: _rank_keys(order[s], s.start, ranks, index_mask, gap),
        _unsplit_spans(order, index_mask, gap + index_mask),
    )
    parallel_map(lambda s: _scatter(order[s], ranks), chunk_slices(len(order), PIECE))
    return RankOrder(ranks, order)


def _unsplit_spans(order: Keys, index_mask: np.uint64, gap: np.uint64) -> list[slice]:
    """Pieces that never part two neighbours within `gap`, their indices aside."""
    edges = [0]
    while edges[-1] < len(order):
        edges.append(_next_break(order, min(edges[-1] + PIECE, len(order)), index_mask, gap))
    return [slice(start, stop) for start, stop in pairwise(edges)]


@kernel
def _pack(
    values: Floats, keys: Keys, displaced: Ranks, start: int, scale: float, index_mask: np.uint64
) -> None:
    for i in range(len(values)):
        fixed = np.uint64(np.int64(values[i] * scale))
        displaced[i] = fixed & index_mask
        keys[i] = (fixed & ~index_mask) | np.uint64(start + i)


@kernel
def _next_break(order: Keys, position: int, index_mask: np.uint64, gap: np.uint64) -> int:
    """The first position from here on whose value is more than `gap` above the one before."""
    while position < len(order):
        if (order[position] & ~index_mask) - (order[position - 1] & ~index_mask) > gap:
            break
        position += 1
    return position


@kernel
def _rank_keys(
    keys: Keys, start: int, displaced: Ranks, index_mask: np.uint64, gap: np.uint64
) -> None:
    """Replace the value in each sorted key by its rank."""
    first = 0
    while first < len(keys):
        first += _rank_distinct_run(keys[first:], start + first, index_mask, gap + index_mask)
        if first < len(keys):
            stop = _next_break(keys, first + 1, index_mask, gap + index_mask)
            _rank_close_run(keys[first:stop], start + first, displaced, index_mask, gap)
            first = stop


@kernel
def _rank_distinct_run(keys: Keys, start: int, index_mask: np.uint64, gap: np.uint64) -> int:
    """The common case: rank keys for as long as the next one is plainly larger."""
    for i in range(len(keys) - 1):
        if (keys[i + 1] & ~index_mask) - (keys[i] & ~index_mask) <= gap:
            return i
        keys[i] = (np.uint64(2 * (start + i)) << HALF) | (keys[i] & index_mask)
    return len(keys) - 1


@kernel
def _rank_close_run(
    keys: Keys, start: int, displaced: Ranks, index_mask: np.uint64, gap: np.uint64
) -> None:
    """Keys that the sort could not tell apart are ordered by their displaced bits."""
    first = 0
    tie = 0
    previous = np.uint64(0)
    while first < len(keys):
        stop = _next_break(keys, first + 1, index_mask, np.uint64(0))
        shared_bits = keys[first] & ~index_mask
        in_order = True
        for i in range(first, stop):
            index = keys[i] & index_mask
            keys[i] = (np.uint64(displaced[index]) << HALF) | index
            in_order &= i == first or keys[i - 1] < keys[i]
        if not in_order:
            sort_by_counting(keys[first:stop])
        for i in range(first, stop):
            value = shared_bits | (keys[i] >> HALF)
            if i and value - previous > gap:
                _rank_tie(keys, tie, i, start)
                tie = i
            previous = value
        first = stop
    _rank_tie(keys, tie, len(keys), start)


@small_kernel
def _rank_tie(keys: Keys, first: int, stop: int, start: int) -> None:
    """Give these tied keys their average rank."""
    shared = np.uint64(2 * start + first + stop - 1) << HALF
    for i in range(first, stop):
        keys[i] = shared | (keys[i] & LOW_HALF)


@kernel
def _scatter(order: Keys, ranks: Ranks) -> None:
    for i in range(len(order)):
        ranks[order[i] & LOW_HALF] = order[i] >> HALF
