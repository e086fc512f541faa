"""Which features show more structure than pure noise would.

Each kind of evidence is measured against the most that noise gives among this many features,
and none is changed by a feature's unit or by a few wild values.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from drcore.numerics.arrays import Flags, Floats, Ints, Singles, sample_rows
from drcore.numerics.linalg import leading_spectrum
from drcore.parallel import chunk_slices, parallel_map

_FEWEST_ROWS = 30
_LEAST_SAMPLE, _LARGEST_SAMPLE, _PAIR_WORK = 1000, 10_000, 1e10
_MOST_PARTNERS, _MOST_FOLDED = 20_000, 4000
_FEW_SWITCHES = 5
_BLOCK = 1024
_CHANCE = 0.02
_COMPONENTS = 8
# Among many rows, any faint correlation is significant; below this it is still no structure.
_FAINT = 0.08


class Relevance(NamedTuple):
    """By feature. Those of one category all get their best one's."""

    strengths: Floats
    """From 0 for noise to 1."""
    modes: Flags
    """Whether it has several modes and also goes with another column: the surest structure."""


def relevance_of(features: Floats, owners: Ints, n_numbers: int) -> Relevance:
    n_rows, width = features.shape
    if n_rows < _FEWEST_ROWS:
        return Relevance(np.ones(width), np.zeros(width, np.bool_))
    size = int(np.clip(_PAIR_WORK / width**2, _LEAST_SAMPLE, _LARGEST_SAMPLE))
    columns = np.ascontiguousarray(features[sample_rows(n_rows, size)].T)
    blocks = chunk_slices(width, _BLOCK)
    ranks = np.concatenate(parallel_map(lambda block: _unit_ranks(columns[block]), blocks))
    shape = np.concatenate(parallel_map(lambda block: _valleys(columns[block], width), blocks))
    relation = _best_partner(ranks, owners, shape)
    modes = np.minimum(shape, relation) == 1
    if width <= _MOST_FOLDED:
        # Ranks folded at the middle show a relation that turns, such as a ring or an arch.
        folded = _unit_ranks(np.where(np.isnan(columns), np.nan, np.abs(ranks)))
        turning = _best_partner(np.r_[ranks, folded], np.r_[owners, owners], np.r_[shape, shape])
        relation = np.maximum(relation, turning.reshape(2, -1).max(axis=0))
    evidence = np.maximum(shape, relation)
    evidence[:n_numbers] = np.max(
        [
            evidence[:n_numbers],
            _shared_factors(ranks[:n_numbers]),
            _lone_switches(ranks[:n_numbers]),
        ],
        axis=0,
    )
    by_column = np.zeros(owners.max() + 1)
    np.maximum.at(by_column, owners, evidence / (evidence.max() or 1))
    return Relevance(by_column[owners].round(2), modes)


def _ramp(excess: Floats) -> Floats:
    """0 up to what noise reaches, and 1 from a quarter beyond that."""
    return np.clip(4 * (excess - 1), 0, 1)


def _noise_reach(trials: float) -> float:
    """About the largest of this many standard normal values, or more."""
    return float(np.sqrt(2 * np.log(max(trials, 1) / _CHANCE)))


def _unit_ranks(columns: Floats) -> Singles:
    """An empty cell gets the middle rank, which adds to no correlation."""
    ranks = columns.argsort(axis=1).argsort(axis=1) + 1.0
    ordered = np.sort(columns, axis=1)
    for tied in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):
        ranks[tied] = rankdata(np.nan_to_num(columns[tied], nan=np.inf))
    empty = np.isnan(columns)
    ranks -= (columns.shape[1] + 1 - empty.sum(axis=1, keepdims=True)) / 2
    ranks[empty] = 0
    lengths = np.linalg.norm(ranks, axis=1, keepdims=True)
    return np.asarray(ranks / np.maximum(lengths, 1e-9), np.float32)


def _valleys(columns: Floats, width: int) -> Floats:
    """Evidence of several modes: a run of sorted values that is sparser than one on either side.

    Equal values are first spread over their step, so that a flag or a coarse scale has no valley.
    """
    ordered, n_rows = np.sort(columns, axis=1), columns.shape[1]
    counts = np.isfinite(ordered).sum(axis=1)
    for values, count in zip(ordered, counts, strict=True):
        if count < n_rows or not np.diff(values).all():
            values[:] = _evened(values[:count], n_rows)
    best = np.zeros(len(columns))
    for run in {max(n_rows // parts, 4) for parts in (5, 10, 30)}:
        widths = ordered[:, run:] - ordered[:, :-run] + 1e-12
        left = np.minimum.accumulate(widths, axis=1)[:, : -2 * run]
        right = np.minimum.accumulate(widths[:, ::-1], axis=1)[:, ::-1][:, 2 * run :]
        depth = np.log((widths[:, run:-run] / np.maximum(left, right)).max(axis=1))
        chance = np.sqrt(2 / run * n_rows / np.maximum(counts, 1)) * (1 + _noise_reach(width))
        best = np.maximum(best, depth / np.maximum(chance, 0.4))
    return _ramp(best)


def _evened(ordered: Floats, length: int) -> Floats:
    distinct, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(length)
    within = (np.arange(len(ordered)) - first.repeat(counts)) / counts.repeat(counts)
    spaced = ordered + (within - 0.5) * np.quantile(np.diff(distinct), 0.5, method="lower")
    return np.interp(
        np.linspace(1, len(spaced), length), np.arange(len(spaced)) + 1, np.sort(spaced)
    )


def _lone_switches(ranks: Singles) -> Flags:
    """A column of two or three values is noise among its like, and stands out among others."""
    steps = np.count_nonzero(np.diff(np.sort(ranks, axis=1)), axis=1)
    switches = (steps > 0) & (steps < 3) & (np.abs(ranks).max(axis=1) < 3 / ranks.shape[1] ** 0.5)
    return np.asarray(switches & (switches.sum() <= min(_FEW_SWITCHES, len(ranks) / 20)))


def _shared_factors(ranks: Singles) -> Floats:
    """Evidence too thin in any one pair: a loading on a component that noise would not have."""
    width, n_rows = ranks.shape
    if width < 3 or not ranks.any():
        return np.zeros(width)
    squares, axes = leading_spectrum(ranks.T.astype(np.float64), _COMPONENTS, passes=6)
    edge = max((1 + np.sqrt(width / n_rows)) ** 2 * (1 + 5 / n_rows ** (2 / 3)), 1.5)
    loadings = (squares[:, None] * axes**2)[squares > edge].max(axis=0, initial=0)
    if not loadings.any():
        return np.zeros(width)
    # The components lean toward the noise that they were found in, by this factor.
    lean = 1 / (1 - min(width / n_rows / squares[squares > edge].min(), 0.8))
    return _ramp(np.sqrt(loadings) / max(lean * _noise_reach(width) / n_rows**0.5, 2 * _FAINT))


def _best_partner(ranks: Singles, owners: Ints, evidence: Floats) -> Floats:
    """Evidence from each feature's strongest correlation with a feature of another column."""
    width, n_rows = ranks.shape
    order = np.argsort(-evidence, kind="stable") if width > _MOST_PARTNERS else np.arange(width)
    ranks, owners, blocks = ranks[order], owners[order], chunk_slices(width, _BLOCK)
    pairs = [(a, b) for a in blocks for b in blocks if b.start <= min(a.start, _MOST_PARTNERS)]

    def compare(pair: tuple[slice, slice]) -> list[tuple[slice, Singles, Ints]]:
        a, b = pair
        sizes = np.abs(ranks[a] @ ranks[b].T)
        if owners[a].min() <= owners[b].max() and owners[b].min() <= owners[a].max():
            sizes[np.equal.outer(owners[a], owners[b])] = 0
        across = (a, sizes.max(axis=1), b.start + sizes.argmax(axis=1))
        top = sizes.max(axis=0)
        return [across, (b, top, a.start + (sizes == top).argmax(axis=0))]

    best, partners = np.zeros(width, np.float32), np.arange(width)
    for found in parallel_map(compare, pairs):
        for block, sizes, others in found:
            partners[block] = np.where(sizes > best[block], others, partners[block])
            best[block] = np.maximum(sizes, best[block])
    # Measured by its own terms, two rare flags that once coincide are no relation.
    deviations = np.sqrt(np.square(ranks * ranks[partners]).sum(axis=1, dtype=np.float64))
    chance = np.maximum(deviations, n_rows**-0.5) * _noise_reach(width * (width - 1) / 20)
    return _ramp(best / np.maximum(chance, _FAINT))[np.argsort(order)]
