"""Shepard's ρ: Spearman's correlation of data and embedding distances, within bands.

A band is a prefix of the data's order, so the data's ranks hold in every band. The embedding's
ranks in a band come from walking its order once and counting the band's members.
"""

from collections.abc import Callable, Iterator

import numpy as np

from drcore.metrics.ranking import HALF, LOW_HALF, Ranking, Ranks
from drcore.metrics.readings import NO_ORDER, Reading, Readings
from drcore.metrics.sorting import Keys
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import kernel
from drcore.parallel import parallel_map


def band_correlations(ranks: Ranks, bands: dict[str, int], embedded: Ranking) -> Readings:
    """ρ in each band, given the highest rank in each."""
    names = sorted(bands, key=bands.__getitem__, reverse=True)
    limits = np.array([bands[name] for name in names], np.uint64)
    pieces = embedded.pieces()
    sums = parallel_map(lambda piece: _rank_sums(embedded.order[piece], ranks, limits), pieces)
    ties = np.unique([embedded.rank_at(piece.start) for piece in pieces], return_inverse=True)[1]
    by_band = dict(zip(names, np.transpose(sums, (1, 2, 0)), strict=True))
    return {name: _correlation(ties, *by_band[name]) for name in bands}


def _correlation(
    ties: Ints, count: Floats, d_sum: Floats, d_scatter: Floats, e_scatter: Floats, joint: Floats
) -> Reading:
    """Pool the pieces' sums, each of which was taken around the piece's own means.

    Pieces with the same number in `ties` are parts of one tie, and share its mean rank.
    """
    mean, tied = count.sum() - 1, np.bincount(ties, count)
    d_offset = d_sum / np.maximum(count, 1) - mean
    e_offset = (2 * np.cumsum(tied) - tied - 1 - mean)[ties]
    d_total = d_scatter.sum() + count @ d_offset**2
    e_total = e_scatter.sum() + count @ e_offset**2
    return _normalised(joint.sum() + count @ (d_offset * e_offset), d_total, e_total)


def subset_correlation(
    d_ranks: Ranks, e_ranks: Ranks, chunks: Callable[[], Iterator[Ints]]
) -> Reading:
    """ρ over the pairs whose indices `chunks` yields. Counting ranks afresh needs no sort."""

    def ranks_within(ranks: Ranks) -> tuple[Ranks, int]:
        table = np.zeros(len(ranks), np.uint32)
        for indices in chunks():
            _tally(ranks, indices, table)
        return table, _counts_to_ranks(table)

    (d_table, count), (e_table, _) = parallel_map(ranks_within, [d_ranks, e_ranks])
    sums = np.zeros(3)
    for indices in chunks():
        sums += _products(d_ranks, d_table, e_ranks, e_table, indices, count - 1.0)
    return _normalised(*sums)


def _normalised(joint: float, d_scatter: float, e_scatter: float) -> Reading:
    if d_scatter < 0.5 or e_scatter < 0.5:
        return NO_ORDER
    return min(max(float(joint / np.sqrt(d_scatter * e_scatter)), -1.0), 1.0)


@kernel
def _tally(ranks: Ranks, indices: Ints, table: Ranks) -> None:
    # Half a doubled rank is a position within its tie, so it stands for the tie alone.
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
        d, e = d_table[d_ranks[index] >> 1] - mean, e_table[e_ranks[index] >> 1] - mean
        joint, d_scatter, e_scatter = joint + d * e, d_scatter + d * d, e_scatter + e * e
    return joint, d_scatter, e_scatter


def _rank_sums(order: Keys, ranks: Ranks, limits: Keys) -> Floats:
    """For each band, largest first: the sums that `_correlation` needs of this piece."""
    sums = np.zeros((len(limits), 5))
    _fill_rank_sums(order, ranks, limits, sums)
    return sums


@kernel
def _fill_rank_sums(order: Keys, ranks: Ranks, limits: Keys, sums: Floats) -> None:
    members = np.empty_like(order)
    for i in range(len(order)):
        members[i] = (order[i] & ~LOW_HALF) | np.uint64(ranks[order[i] & LOW_HALF])
    for band in range(len(limits)):
        count, d_sum, limit = np.uint64(0), np.uint64(0), limits[band]
        for member in members:
            inside = np.uint64(member & LOW_HALF <= limit)
            members[count] = member
            count += inside
            d_sum += inside * (member & LOW_HALF)
        members = members[:count]
        if count:
            sums[band, 0], sums[band, 1] = count, d_sum
            sums[band, 2], sums[band, 3], sums[band, 4] = _scatter(members, d_sum / count)


@kernel
def _scatter(members: Keys, d_mean: float) -> tuple[float, float, float]:
    d_scatter = e_scatter = joint = tied_d = 0.0
    n, first = len(members), 0
    for i in range(n):
        d = np.int64(members[i] & LOW_HALF) - d_mean
        d_scatter += d * d
        tied_d += d
        if i + 1 == n or members[i + 1] >> HALF != members[i] >> HALF:
            e = float(first + i - (n - 1))
            e_scatter += (i + 1 - first) * e * e
            joint += tied_d * e
            first, tied_d = i + 1, 0.0
    return d_scatter, e_scatter, joint
