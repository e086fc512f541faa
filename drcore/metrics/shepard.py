"""The Shepard correlation ρ: Spearman's rank correlation of d and e, with average ranks for ties.

A band is a prefix of the data's order, so the data's ranks hold in every band. The embedding's
ranks in a band come from walking its order once and counting the band's members. A scatter is a
sum of squared deviations from the mean, and `joint` is the sum of the deviations' products.
"""

from collections.abc import Callable, Iterator

import numpy as np

from drcore.metrics.ranks import HALF, LOW_HALF, RankOrder, Ranks, rank_distances
from drcore.metrics.sorting import Keys
from drcore.metrics.values import NO_CORRELATION, MetricValue, MetricValues, number_of
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import kernel
from drcore.parallel import parallel_map

# Ranks are whole numbers, so a scatter below this is rounding error, and all ranks are equal.
_NO_SCATTER = 0.5


def spearman(d: Floats, e: Floats, d_magnitude: float = 0, e_magnitude: float = 0) -> float | None:
    """ρ of two lists of distances. The magnitudes are their spaces', and decide what is a tie."""
    if not len(d):
        return None
    d_order = rank_distances(d, d_magnitude)
    limits = {"full": d_order.rank_at(len(d) - 1)}
    rhos = band_correlations(d_order.ranks, limits, rank_distances(e, e_magnitude))
    return number_of(rhos["full"])


def band_correlations(d_ranks: Ranks, bands: dict[str, int], e_order: RankOrder) -> MetricValues:
    """ρ in each band, given the highest rank in each."""
    names = sorted(bands, key=bands.__getitem__, reverse=True)
    limits = np.array([bands[name] for name in names], np.uint64)
    pieces = e_order.pieces()
    sums = parallel_map(lambda piece: _rank_sums(e_order.order[piece], d_ranks, limits), pieces)
    ties = np.unique([e_order.rank_at(piece.start) for piece in pieces], return_inverse=True)[1]
    by_band = dict(zip(names, np.transpose(sums, (1, 2, 0)), strict=True))
    return {name: _pooled_correlation(ties, *by_band[name]) for name in bands}


def _pooled_correlation(
    ties: Ints, count: Floats, d_sum: Floats, d_scatter: Floats, e_scatter: Floats, joint: Floats
) -> MetricValue:
    """Pool the pieces' sums, each of which was taken around the piece's own means.

    Pieces with the same number in `ties` are parts of one tie, and share its mean rank.
    """
    mean = count.sum() - 1  # The mean of n doubled ranks that start at 0.
    tied = np.bincount(ties, count)
    d_offset = d_sum / np.maximum(count, 1) - mean
    e_offset = (2 * np.cumsum(tied) - tied - 1 - mean)[ties]
    d_total = float(d_scatter.sum() + count @ d_offset**2)
    e_total = float(e_scatter.sum() + count @ e_offset**2)
    return _pearson(float(joint.sum() + count @ (d_offset * e_offset)), d_total, e_total)


def subset_correlation(
    d_ranks: Ranks, e_ranks: Ranks, chunks: Callable[[], Iterator[Ints]]
) -> MetricValue:
    """ρ over the pairs whose indices `chunks` yields. They are ranked afresh by counting."""

    def ranks_within(ranks: Ranks) -> tuple[Ranks, int]:
        table = np.zeros(len(ranks), np.uint32)
        for indices in chunks():
            _tally(ranks, indices, table)
        return table, _counts_to_ranks(table)

    (d_table, count), (e_table, _) = parallel_map(ranks_within, [d_ranks, e_ranks])
    sums = np.zeros(3)
    for indices in chunks():
        sums += _products(d_ranks, d_table, e_ranks, e_table, indices, count - 1.0)
    return _pearson(*sums)


def _pearson(joint: float, d_scatter: float, e_scatter: float) -> MetricValue:
    if d_scatter < _NO_SCATTER or e_scatter < _NO_SCATTER:
        return NO_CORRELATION
    return min(max(float(joint / np.sqrt(d_scatter * e_scatter)), -1.0), 1.0)


@kernel
def _tally(ranks: Ranks, indices: Ints, table: Ranks) -> None:
    # Half of a doubled rank is a position within its tie, so it identifies that tie.
    for index in indices:
        table[ranks[index] >> 1] += 1


@kernel
def _counts_to_ranks(table: Ranks) -> int:
    before = 0
    for slot, count in enumerate(table):
        table[slot] = 2 * before + count - 1
        before += count
    return before


@kernel
def _products(
    d_ranks: Ranks, d_table: Ranks, e_ranks: Ranks, e_table: Ranks, indices: Ints, mean: float
) -> tuple[float, float, float]:
    joint = d_scatter = e_scatter = 0.0
    for index in indices:
        d = d_table[d_ranks[index] >> 1] - mean
        e = e_table[e_ranks[index] >> 1] - mean
        joint += d * e
        d_scatter += d * d
        e_scatter += e * e
    return joint, d_scatter, e_scatter


def _rank_sums(order: Keys, ranks: Ranks, limits: Keys) -> Floats:
    """For each band, largest first: the sums that `_pooled_correlation` needs of this piece."""
    sums = np.zeros((len(limits), 5))
    _fill_rank_sums(order, ranks, limits, sums)
    return sums


@kernel
def _fill_rank_sums(order: Keys, ranks: Ranks, limits: Keys, sums: Floats) -> None:
    # A member holds a pair's rank in the embedding (high half) and in the data (low half).
    members = np.empty_like(order)
    for i in range(len(order)):
        members[i] = (order[i] & ~LOW_HALF) | np.uint64(ranks[order[i] & LOW_HALF])
    for band in range(len(limits)):
        count = d_sum = np.uint64(0)
        limit = limits[band]
        # Each band lies within the one before, so its members are moved to the front, in order.
        for member in members:
            inside = np.uint64(member & LOW_HALF <= limit)
            members[count] = member
            count += inside
            d_sum += inside * (member & LOW_HALF)
        members = members[:count]
        if count:
            sums[band, 0] = count
            sums[band, 1] = d_sum
            sums[band, 2], sums[band, 3], sums[band, 4] = _scatter(members, d_sum / count)


@kernel
def _scatter(members: Keys, d_mean: float) -> tuple[float, float, float]:
    d_scatter = e_scatter = joint = tied_d = 0.0
    n = len(members)
    first = 0
    for i in range(n):
        d = np.int64(members[i] & LOW_HALF) - d_mean
        d_scatter += d * d
        tied_d += d
        if i + 1 == n or members[i + 1] >> HALF != members[i] >> HALF:
            e = float(first + i - (n - 1))
            e_scatter += (i + 1 - first) * e * e
            joint += tied_d * e
            first = i + 1
            tied_d = 0.0
    return d_scatter, e_scatter, joint
