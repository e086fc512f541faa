"""Unsupervised feature relevance: which features show more structure than pure noise would.

There are four kinds of evidence: several modes, a Spearman correlation with another column, a
loading on a principal component above the noise, and being one of a table's few flags. Each is
measured against the most that noise would give among this many features. All use ranks or ratios
of spacings, so neither a feature's unit nor a few outliers change them.

The thresholds were tuned on the synthetic set `noise_dims`, and on noise of other distributions.
In this module, a matrix called `columns` or `ranks` has one row for each feature.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from drcore.numerics.arrays import Flags, Floats, Ints, Singles, sample_rows
from drcore.numerics.linalg import leading_spectrum
from drcore.parallel import chunk_slices, parallel_map

# Fewer rows cannot tell structure from noise, so every feature is then relevant.
_MIN_ROWS = 30
# The rows are sampled so that correlating all pairs of features takes about this many products.
_PAIR_PRODUCTS = 1e10
_MIN_SAMPLE_ROWS = 1000
_MAX_SAMPLE_ROWS = 10_000
_BLOCK_FEATURES = 1024
# The chance that any noise feature passes a threshold is at most about this.
_SIGNIFICANCE = 0.02
# Evidence rises from 0 at the threshold to 1 at this share beyond it, so that it has no jump.
_RAMP_WIDTH = 0.25

# Modes. The density is estimated over windows of a fifth, a tenth and a thirtieth of the rows.
_WINDOW_DIVISORS = (5, 10, 30)
_MIN_WINDOW_ROWS = 4
# Among many rows any dip is significant. It must also be this deep, as the log of a density ratio.
_MIN_DIP = 0.4

# Correlations. Among many rows any correlation is significant, but one below this is no structure.
_MIN_CORRELATION = 0.08
# The threshold corrects for a tenth of the pairs. Correcting for all misses more real relations.
_PAIRS_PER_TRIAL = 10
# To bound the time, each feature is compared with only this many, the most multimodal first.
_MAX_PARTNERS = 20_000
# The search for relations that are not monotonic costs four times as much, so it stops here.
_MAX_NON_MONOTONIC_WIDTH = 4000

# Principal components.
_N_COMPONENTS = 8
_POWER_ITERATIONS = 6
# The largest eigenvalue of noise strays past the Marchenko-Pastur edge, by a share of the order of
# n^(-2/3) for n rows (Tracy-Widom). A component must pass the edge by this many times that.
_EDGE_MARGIN = 5
# Among many rows the edge is close to 1, and so these two floors apply.
_MIN_EIGENVALUE = 1.5
_MIN_LOADING = 2 * _MIN_CORRELATION
# The correction for overfitting grows without bound, so its share is capped.
_MAX_OVERFIT_SHARE = 0.8

# Flags: columns with two or three values. They are evidence only if the table has few of them.
_MAX_FLAG_VALUES = 3
_MAX_FLAGS = 5
_COLUMNS_PER_FLAG = 20
# A flag that is almost never set has a standardised rank beyond this, and does not count.
_MAX_FLAG_DEVIATIONS = 3


class Relevance(NamedTuple):
    """One value for each feature."""

    strengths: Floats
    """From 0 for noise to 1. A category's one-hot features all get that of the strongest."""
    multimodal: Flags
    """Whether it has several modes and also correlates with another column: the surest sign."""


def measure_relevance(features: Floats, feature_columns: Ints, n_numbers: int) -> Relevance:
    """The relevance of features of which the first `n_numbers` are numeric and the rest one-hot."""
    n_rows, width = features.shape
    if n_rows < _MIN_ROWS:
        return Relevance(np.ones(width), np.zeros(width, np.bool_))
    sample_size = int(np.clip(_PAIR_PRODUCTS / width**2, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS))
    columns = np.ascontiguousarray(features[sample_rows(n_rows, sample_size)].T)
    blocks = chunk_slices(width, _BLOCK_FEATURES)
    ranks = np.concatenate(parallel_map(lambda block: _unit_ranks(columns[block]), blocks))
    modes = np.concatenate(parallel_map(lambda b: _mode_evidence(columns[b], width), blocks))
    correlation = _correlation_evidence(ranks, feature_columns, modes)
    evidence = np.maximum(modes, correlation)
    if width <= _MAX_NON_MONOTONIC_WIDTH:
        non_monotonic = _non_monotonic_evidence(ranks, np.isnan(columns), feature_columns, modes)
        evidence = np.maximum(evidence, non_monotonic)
    numeric = ranks[:n_numbers]
    evidence[:n_numbers] = np.max(
        [evidence[:n_numbers], _component_evidence(numeric), _flag_evidence(numeric)], axis=0
    )
    by_column = np.zeros(feature_columns.max() + 1)
    np.maximum.at(by_column, feature_columns, evidence / (evidence.max() or 1))
    return Relevance(by_column[feature_columns].round(2), np.minimum(modes, correlation) == 1)


def _ramp(ratio: Floats) -> Floats:
    """Evidence from 0 to 1, from the ratio of a statistic to its threshold."""
    return np.clip((ratio - 1) / _RAMP_WIDTH, 0, 1)


def _critical_z(n_trials: float) -> float:
    """A bound on the largest of this many standard normal values (Bonferroni, Gaussian tail)."""
    return float(np.sqrt(2 * np.log(max(n_trials, 1) / _SIGNIFICANCE)))


def _unit_ranks(columns: Floats) -> Singles:
    """Centred ranks of length 1, so that the dot product of two is their Spearman correlation.

    A missing value gets the middle rank, which adds to no correlation.
    """
    ranks = columns.argsort(axis=1).argsort(axis=1) + 1.0
    ordered = np.sort(columns, axis=1)
    for tied in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):
        ranks[tied] = rankdata(np.nan_to_num(columns[tied], nan=np.inf))
    missing = np.isnan(columns)
    ranks -= (columns.shape[1] + 1 - missing.sum(axis=1, keepdims=True)) / 2
    ranks[missing] = 0
    lengths = np.linalg.norm(ranks, axis=1, keepdims=True)
    return np.asarray(ranks / np.maximum(lengths, 1e-9), np.float32)


def _mode_evidence(columns: Floats, n_features: int) -> Floats:
    """Evidence of several modes: a dip in the density, which is estimated from m-spacings.

    A dip is a window of sorted values that is wider than some window on each side of it.
    """
    n_rows = columns.shape[1]
    ordered = np.sort(columns, axis=1)
    counts = np.isfinite(ordered).sum(axis=1)
    for values, count in zip(ordered, counts, strict=True):
        if count < n_rows or not np.diff(values).all():
            values[:] = _dequantise(values[:count], n_rows)
    best = np.zeros(len(columns))
    for window in {max(n_rows // divisor, _MIN_WINDOW_ROWS) for divisor in _WINDOW_DIVISORS}:
        spacings = ordered[:, window:] - ordered[:, :-window] + 1e-12
        left = np.minimum.accumulate(spacings, axis=1)[:, : -2 * window]
        right = np.minimum.accumulate(spacings[:, ::-1], axis=1)[:, ::-1][:, 2 * window :]
        depth = np.log((spacings[:, window:-window] / np.maximum(left, right)).max(axis=1))
        standard_error = np.sqrt(2 / window * n_rows / np.maximum(counts, 1))
        threshold = standard_error * (1 + _critical_z(n_features))
        best = np.maximum(best, depth / np.maximum(threshold, _MIN_DIP))
    return _ramp(best)


def _dequantise(ordered: Floats, length: int) -> Floats:
    """Sorted values with their ties spread evenly over one step, resampled to `length`.

    Otherwise a flag or a coarse scale would have a dip between each two of its values.
    """
    distinct, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(length)
    within_tie = (np.arange(len(ordered)) - first.repeat(counts)) / counts.repeat(counts)
    step = np.quantile(np.diff(distinct), 0.5, method="lower")
    spread_out = np.sort(ordered + (within_tie - 0.5) * step)
    return np.interp(np.linspace(1, len(ordered), length), np.arange(len(ordered)) + 1, spread_out)


def _flag_evidence(ranks: Singles) -> Flags:
    """A flag among many other flags may be noise, but among continuous columns it marks a mode."""
    n_features, n_rows = ranks.shape
    n_values = np.count_nonzero(np.diff(np.sort(ranks, axis=1)), axis=1) + 1
    balanced = np.abs(ranks).max(axis=1) < _MAX_FLAG_DEVIATIONS / n_rows**0.5
    flags = (n_values > 1) & (n_values <= _MAX_FLAG_VALUES) & balanced
    return np.asarray(flags & (flags.sum() <= min(_MAX_FLAGS, n_features / _COLUMNS_PER_FLAG)))


def _component_evidence(ranks: Singles) -> Floats:
    """Evidence from a loading on a principal component above the Marchenko-Pastur edge.

    This finds a factor that many features share, each too weakly to show in any one pair.
    """
    width, n_rows = ranks.shape
    if width < 3 or not ranks.any():
        return np.zeros(width)
    eigenvalues, axes = leading_spectrum(
        ranks.T.astype(np.float64), _N_COMPONENTS, _POWER_ITERATIONS
    )
    edge = (1 + np.sqrt(width / n_rows)) ** 2 * (1 + _EDGE_MARGIN / n_rows ** (2 / 3))
    above_noise = eigenvalues > max(edge, _MIN_EIGENVALUE)
    squared_loadings = (eigenvalues[:, None] * axes**2)[above_noise].max(axis=0, initial=0)
    if not squared_loadings.any():
        return np.zeros(width)
    # The components overfit the noise that they were found in, which inflates its loadings.
    overfit_share = min(width / n_rows / eigenvalues[above_noise].min(), _MAX_OVERFIT_SHARE)
    threshold = 1 / (1 - overfit_share) * _critical_z(width) / n_rows**0.5
    return _ramp(np.sqrt(squared_loadings) / max(threshold, _MIN_LOADING))


def _non_monotonic_evidence(
    ranks: Singles, missing: Flags, feature_columns: Ints, priority: Floats
) -> Floats:
    """Evidence of a relation that turns, such as a ring or an arch.

    Such a relation is monotonic in each value's distance from the middle rank, so the ranks of
    that distance join the features.
    """
    distances = _unit_ranks(np.where(missing, np.nan, np.abs(ranks)))
    both = np.r_[ranks, distances]
    evidence = _correlation_evidence(both, np.tile(feature_columns, 2), np.tile(priority, 2))
    return np.asarray(evidence.reshape(2, -1).max(axis=0))


def _correlation_evidence(ranks: Singles, feature_columns: Ints, priority: Floats) -> Floats:
    """Evidence from each feature's strongest correlation with a feature of another column."""
    width, n_rows = ranks.shape
    order = np.argsort(-priority, kind="stable") if width > _MAX_PARTNERS else np.arange(width)
    ranks = ranks[order]
    best, partners = _strongest_correlations(ranks, feature_columns[order])
    # The standard error comes from the pair's own products, so that two rare flags that happen
    # to coincide once are no relation.
    standard_errors = np.sqrt(np.square(ranks * ranks[partners]).sum(axis=1, dtype=np.float64))
    n_trials = width * (width - 1) / (2 * _PAIRS_PER_TRIAL)
    thresholds = np.maximum(standard_errors, n_rows**-0.5) * _critical_z(n_trials)
    return _ramp(best / np.maximum(thresholds, _MIN_CORRELATION))[np.argsort(order)]


def _strongest_correlations(ranks: Singles, columns: Ints) -> tuple[Singles, Ints]:
    """Each feature's largest absolute correlation outside its own column, and with which one."""
    blocks = chunk_slices(len(ranks), _BLOCK_FEATURES)
    pairs = [(a, b) for a in blocks for b in blocks if b.start <= min(a.start, _MAX_PARTNERS)]

    def correlate(pair: tuple[slice, slice]) -> list[tuple[slice, Singles, Ints]]:
        a, b = pair
        sizes = np.abs(ranks[a] @ ranks[b].T)
        if columns[a].min() <= columns[b].max() and columns[b].min() <= columns[a].max():
            sizes[np.equal.outer(columns[a], columns[b])] = 0
        best_of_b = sizes.max(axis=0)
        return [
            (a, sizes.max(axis=1), b.start + sizes.argmax(axis=1)),
            (b, best_of_b, a.start + (sizes == best_of_b).argmax(axis=0)),
        ]

    best = np.zeros(len(ranks), np.float32)
    partners = np.arange(len(ranks))
    for found in parallel_map(correlate, pairs):
        for block, sizes, others in found:
            partners[block] = np.where(sizes > best[block], others, partners[block])
            best[block] = np.maximum(sizes, best[block])
    return best, partners
