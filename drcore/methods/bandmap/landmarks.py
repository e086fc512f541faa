"""The landmarks: the sample of rows to which every row keeps its distances."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.distances import RowIndex
from drcore.numerics.duplicates import UniqueRows

# The sample for the principal components has about so many values, which bounds their cost.
_PCA_SAMPLE_CELLS = 2_000_000
# This share of the landmarks goes to isolated rows, so that a rare kind of row is not missed.
_ISOLATED_SHARE = 0.05
# Isolated rows are sought among the candidates that lie farthest from any of a few pivot rows.
# Both numbers only bound the cost of that search.
_PIVOTS = 128
_CANDIDATES = 2000


@dataclass(frozen=True)
class WeightedSample:
    indices: Ints
    """Indices into the distinct rows."""
    shares: Floats
    """The share of all rows that each stands for."""


def projection_order(rows: Floats, distinct: UniqueRows, seed: int) -> Ints:
    """The distinct rows along a random projection, which does not depend on their given order."""
    direction = np.random.default_rng(seed).normal(size=rows.shape[1])
    return np.argsort((rows @ direction)[distinct.first], kind="stable")


def select_landmarks(
    rows: Floats, distinct: UniqueRows, order: Ints, count: int
) -> tuple[WeightedSample, WeightedSample]:
    """The landmarks, and a larger sample for the principal components.

    Both are systematic samples along `order`. The most isolated rows are added to the landmarks.
    """
    sample_size = max(count, _PCA_SAMPLE_CELLS // rows.shape[1])
    sampled, stand_for = _systematic_sample(order, distinct.counts, sample_size)
    sample = WeightedSample(sampled, stand_for / len(rows))
    if len(order) <= count:
        return sample, sample
    pivots, _ = _systematic_sample(order, distinct.counts, _PIVOTS)
    isolated = _farthest_points(
        rows, distinct.first, distinct.first[pivots], int(_ISOLATED_SHARE * count)
    )
    regular, stand_for = _systematic_sample(
        order[~np.isin(order, isolated)], distinct.counts, count - len(isolated)
    )
    shares = np.r_[stand_for, distinct.counts[isolated]] / len(rows)
    return WeightedSample(np.r_[regular, isolated], shares), sample


def _systematic_sample(order: Ints, copies: Ints, count: int) -> tuple[Ints, Floats]:
    """Up to `count` of `order`, taken at even steps, and how many rows each stands for."""
    if len(order) <= count:
        return order, copies[order].astype(np.float64)
    # A row with very many copies is taken once, and leaves its other steps to the rest.
    lengths = np.minimum(copies[order], max(1.0, len(order) / count))
    step = lengths.sum() / count
    taken = np.unique(np.searchsorted(np.cumsum(lengths), (np.arange(count) + 0.5) * step))
    return order[taken], copies[order[taken]] * np.maximum(step / lengths[taken], 1)


def _farthest_points(rows: Floats, first: Ints, pivots: Ints, count: int) -> Ints:
    """Farthest-point sampling: each row taken is the farthest from the pivots and those before."""
    gaps = RowIndex(rows[pivots]).nearest(rows, 1)[1][first, 0]
    candidates = np.argsort(-gaps)[:_CANDIDATES]
    points = rows[first[candidates]]
    gaps = gaps[candidates]
    index = RowIndex(points)
    taken = []
    for _ in range(count):
        farthest = int(gaps.argmax())
        taken.append(farthest)
        gaps = np.minimum(gaps, index.distances(points[farthest : farthest + 1])[0])
    return candidates[np.array(list(dict.fromkeys(taken)), np.int64)]
