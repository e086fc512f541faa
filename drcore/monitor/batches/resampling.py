"""Permutation tests of whether a batch's features have the same means as the normal rows'.

The two are pooled, and stand-ins for the batch are drawn from the pool. Rows that were recorded in
time resemble their neighbours, so there the batch must also stand out among stretches of
consecutive rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from drcore.numerics.arrays import Flags, Floats, Numbers
from drcore.parallel import chunk_slices, parallel_map

# The mean of so many rows is close to normally distributed, so a larger batch's stand-ins are
# drawn at this size and rescaled.
_LARGEST_DRAW = 100
_DRAWS_PER_TASK = 250
# A feature that varies less than this is constant. Features are of a size near 1.
_CONSTANT = 1e-6
# A stand-in within this share of the batch's statistic ties, as sums are in single precision.
_TIE = 1e-4
# A record that holds only a few stretches shows too little of how far they range. Their variance is
# raised by this, over their number. Tuned.
_FEW_STRETCHES = 5.0


@dataclass(frozen=True)
class Resampled:
    """Each feature's mean less the pool's, scaled to the variance that a single row would have."""

    batch: Floats
    stand_ins: list[Floats]
    """Those of random rows, and of any stretches, by draw and feature."""
    spreads: Floats
    """Each feature's standard deviation among stand-ins that hold no change."""

    @classmethod
    def of(
        cls,
        normal: Numbers,
        batch: Numbers,
        n_draws: int,
        stride: int | None,
        *,
        scaled: bool = True,
    ) -> Resampled:
        """For rows in time, `normal` is every `stride`-th of them. Otherwise `stride` is None.

        If they are `scaled`, all features count alike, whatever their variance.
        """
        pool = np.concatenate([normal, batch[:: stride or 1]], dtype=np.float32)
        size = len(pool) - len(normal)
        mean = pool.mean(axis=0, dtype=np.float64)
        pool -= mean.astype(np.float32)
        deviations = np.sqrt(np.einsum("ij,ij->j", pool, pool) / len(pool), dtype=np.float64)
        units = np.where(deviations > _CONSTANT, deviations if scaled else 1, np.inf)
        own = (batch.mean(axis=0, dtype=np.float64) - mean) * _scale(size, len(pool))
        stand_ins = [_random_rows(pool, size, n_draws)]
        if stride is not None:
            stretches, is_normal = _stretches(pool, size, n_draws)
            if is_normal.any():
                deviations = np.maximum(deviations, stretches[is_normal].std(axis=0))
                stretches[is_normal] *= np.sqrt(1 + _FEW_STRETCHES * size / len(normal))
            stand_ins.append(stretches)
        return cls(own / units, [draws / units for draws in stand_ins], deviations / units)

    def p_of_length(self) -> float:
        """Sees a small change in many features."""
        return self._p_value(lambda means: np.sum(means**2, axis=-1))

    def p_of_largest(self, *, either_way: bool = True) -> float:
        """Sees a change in a few."""
        return self._p_value(lambda means: (np.abs(means) if either_way else means).max(axis=-1))

    def z_scores(self) -> Floats:
        return np.asarray(self.batch / np.where(self.spreads > 0, self.spreads, np.inf))

    def _p_value(self, statistic: Callable[[Floats], Floats]) -> float:
        own = float(statistic(self.batch))
        least = own - _TIE * abs(own) - _CONSTANT
        return max(
            (1 + int(np.sum(statistic(draws) >= least))) / (1 + len(draws))
            for draws in self.stand_ins
        )


def _scale(size: int, n_rows: int) -> float:
    """The inverse of the standard error of a mean of `size` rows that are drawn from `n_rows`."""
    return float(np.sqrt(size * (n_rows - 1) / (n_rows - size)))


def _random_rows(pool: Numbers, size: int, n_draws: int) -> Floats:
    n_rows = len(pool)
    # To draw most of the pool is to leave out the rest, whose mean lies the other way.
    sign = 1 if 2 * size <= n_rows else -1
    size = min(size, n_rows - size, _LARGEST_DRAW)
    each = n_rows // size
    rng = np.random.default_rng(0)
    shuffles = (rng.permutation(n_rows)[: each * size] for _ in range(-(-n_draws // each)))
    members = np.concatenate(list(shuffles))[: n_draws * size]
    weights = np.full(len(members), sign * _scale(size, n_rows) / size, np.float32)
    means = csr_array((weights, members, np.arange(n_draws + 1) * size), shape=(n_draws, n_rows))
    parts = parallel_map(lambda span: means[span] @ pool, chunk_slices(n_draws, _DRAWS_PER_TASK))
    return np.concatenate(parts, dtype=np.float64)


def _stretches(pool: Numbers, size: int, n_draws: int) -> tuple[Floats, Flags]:
    """The pool is closed to a ring, on which the batch is one stretch among others.

    Also says which stretches hold none of the batch.
    """
    n_rows = len(pool)
    sums = np.cumsum(np.concatenate([pool, pool]), axis=0, dtype=np.float64)
    shifts = np.unique(np.linspace(1, n_rows - 1, min(n_draws, n_rows - 1)).astype(np.int64))
    before = (n_rows - size - 1 + shifts) % n_rows
    means = (sums[before + size] - sums[before]) * (_scale(size, n_rows) / size)
    return means, (size <= shifts) & (shifts <= n_rows - size)
