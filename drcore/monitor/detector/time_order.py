"""What the order of the normal rows says about the future.

A column that crept during training goes on creeping, so the model is widened where the rows' own
variance is slow. A table that was merely sorted has slow variance too, and must be told apart.
"""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.detector.covariance import Covariance
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.clusters import cluster_means

# Slow variance is that along this many cosines: cycles longer than two fifths of the rows.
_N_COSINES = 5
# As the slow share of a variance rises between these two, that variance is multiplied by up to this
# factor, in even steps of its logarithm. Tuned. A random walk's slow share is about 0.85, and over
# a few times its training period it strays by about ten of that period's standard deviations.
_SLOW_SHARES = (0.15, 0.7)
MOST_WIDENING = 100.0
# How fast trust in neighbours falls, with the slow share and the correlation time. Tuned.
_DISTRUST = 4000.0
# A variance of this share of a column's noise is rounding error.
_LEAST_VARIANCE = 1e-3
# What counts as more than chance, in standard errors.
_SIGNIFICANT = 5.0
# A counter rises along a line, whose correlation with the row number is above this.
_STRAIGHT = 0.99
# Whether a table was sorted is judged from a sample of this many columns.
_SAMPLE_COLUMNS = 64
_FEWEST_ROWS = 50
_LAG = 6


@dataclass(frozen=True)
class Wandering:
    """How much wider than the normal rows the model must be."""

    factors: Floats
    """For each column, the factor on its variance."""
    alone: Floats
    """The factor on its variance given the other columns. It is smaller where the column only
    wanders together with others, so that their relation stays tight."""
    directions: Floats
    """Directions in which columns wander together, each as long as the deviation that it adds."""
    trust: float
    """From 0 to 1, how much the distance to the nearest rows counts. Rows that wander lie along a
    thin path, which the future leaves."""
    ordered: bool
    """Whether rows that are close in the table resemble each other."""

    @classmethod
    def fit(cls, rows: Floats, covariance: Covariance) -> Wandering:
        """From the rows that the covariance was fitted on, which are in time order."""
        offsets = covariance.offsets
        n_rows, rank = offsets.shape
        slow = _cosines(n_rows) @ offsets / n_rows**0.5

        slow_columns = slow @ covariance.axes
        variances = covariance.variances @ covariance.axes**2
        shares = np.sum(slow_columns**2, axis=0) / (variances + _LEAST_VARIANCE)

        # The canonical correlations between the rows and the cosines.
        direction_shares, mixes = np.linalg.eigh(slow * covariance.precisions @ slow.T)
        added = _widening(direction_shares, n_rows, max(rank, 1)) - 1
        lengths = np.sqrt(added / np.maximum(direction_shares, _SLOW_SHARES[0]))
        directions = lengths[:, None] * (mixes.T @ slow_columns) / covariance.scales

        white = offsets * np.sqrt(covariance.precisions)
        total = float(np.vdot(white, white)) or 1.0
        correlation = max(float(np.vdot(white[1:], white[:-1])) / total, 0.0)
        slow_share = max(direction_shares.sum() * n_rows / total - _N_COSINES / n_rows, 0.0)
        has_memory = _has_memory(_split_monotonic(rows)[1])
        memory = has_memory * correlation / (1 - correlation)
        trust = 1 / (1 + _DISTRUST * slow_share * memory)
        factors = _widening(shares, n_rows, 1)
        alone = _widening(np.minimum(shares, _autocorrelations(covariance.z_scores)), n_rows, 1)
        ordered = has_memory or correlation * (n_rows * rank) ** 0.5 > _SIGNIFICANT
        return cls(factors, alone, directions[added > 0], trust, ordered)


def _autocorrelations(columns: Floats) -> Floats:
    """At lag 1."""
    squares = np.einsum("ij,ij->j", columns, columns)
    return np.asarray(np.einsum("ij,ij->j", columns[1:], columns[:-1]) / np.maximum(squares, 1))


def _cosines(n_rows: int) -> Floats:
    """The slowest of the discrete cosine transform's orthonormal waves, without the constant."""
    angles = np.pi * np.outer(np.arange(1, _N_COSINES + 1), np.arange(n_rows) + 0.5) / n_rows
    return np.asarray(np.cos(angles) * np.sqrt(2 / n_rows))


def _widening(shares: Floats, n_rows: int, rank: int) -> Floats:
    """The factors for slow shares that are the largest among `rank` dimensions."""
    chance = (_N_COSINES**0.5 + rank**0.5) ** 2 / n_rows
    if 2 * chance >= 1:  # So few rows cannot show whether anything wanders.
        return np.ones(len(shares))
    low, high = _SLOW_SHARES
    return np.asarray(
        MOST_WIDENING ** np.clip(((shares - chance) / (1 - chance) - low) / (high - low), 0, 1)
    )


def is_sorted(rows: Floats) -> bool:
    """Whether standardised rows were sorted by a column or into groups, rather than recorded.

    Such rows do not depend on the ones just before them, and their slow variance comes from one
    column that never falls, or from a few sudden jumps.
    """
    monotonic, others = _split_monotonic(rows)
    if len(rows) < _FEWEST_ROWS or not others.size or _has_memory(others):
        return False
    if monotonic.size:
        with_row_number = np.corrcoef(np.arange(len(rows)), monotonic.T)[0, 1:]
        return bool((np.abs(with_row_number) < _STRAIGHT).all())
    pieces = _pieces_between_jumps(others)
    levelled = others - cluster_means(others, pieces)[pieces]
    slow = np.sum((_cosines(len(rows)) @ levelled) ** 2, axis=0)
    return bool(pieces.any() and (slow <= _SLOW_SHARES[0] * np.sum(levelled**2, axis=0)).all())


def _split_monotonic(rows: Floats) -> tuple[Floats, Floats]:
    """Of a sample of the columns that vary: those that move one way only, and the others."""
    rows = rows[:, sample_rows(rows.shape[1], _SAMPLE_COLUMNS)]
    changes = np.diff(rows, axis=0)
    rises = (changes > 0).any(axis=0)
    falls = (changes < 0).any(axis=0)
    # The others are compressed, since spikes would decide each test that is made of them.
    return rows[:, rises ^ falls], np.tanh(rows[:, rises & falls] / 2)


def _has_memory(rows: Floats) -> bool:
    """Whether any column changes more, or less, over `_LAG` rows than over one."""
    if len(rows) < _FEWEST_ROWS:
        return False
    excess = (rows[_LAG:] - rows[:-_LAG]) ** 2 - (rows[1 : 1 - _LAG] - rows[:-_LAG]) ** 2
    errors = excess.std(axis=0) / len(excess) ** 0.5
    return bool((np.abs(excess.mean(axis=0)) > _SIGNIFICANT * errors).any())


def _pieces_between_jumps(rows: Floats) -> Ints:
    """Number the rows by piece. A piece ends where the moving average jumps."""
    from scipy.signal import find_peaks

    window = int(len(rows) ** 0.5)
    sums = np.cumsum(rows, axis=0)
    jumps = sums[2 * window :] - 2 * sums[window:-window] + sums[: -2 * window]
    # What a jump would be by chance; for a normal distribution, 1.5 times the median size.
    errors = np.maximum(1.5 * np.median(np.abs(jumps), axis=0), 1)
    cuts, _ = find_peaks(np.abs(jumps / errors).max(axis=1), _SIGNIFICANT, distance=window)
    return np.searchsorted(cuts + window, np.arange(len(rows)))
