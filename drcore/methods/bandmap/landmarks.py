"""The rows that are laid out pair by pair, and against which all others are placed."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.distances import RowIndex
from drcore.numerics.duplicates import UniqueRows

_SAMPLE_CELLS = 2_000_000
_PIVOTS = 128
_CANDIDATES = 2000
_LONELY_SHARE = 0.05


@dataclass(frozen=True)
class Selection:
    """Numbers of distinct rows, and the share of all rows that each stands for."""

    chosen: Ints
    shares: Floats


def select(
    rows: Floats, distinct: UniqueRows, count: int, seed: int
) -> tuple[Selection, Selection]:
    """The landmarks, and a larger sample for the principal components.

    Rows are sorted along a random direction and taken at even steps. Unlike a random sample, that
    does not depend on their order. The loneliest rows are added, so that no rare kind is missed.
    """
    direction = np.random.default_rng(seed).normal(size=rows.shape[1])
    order = np.argsort((rows @ direction)[distinct.first], kind="stable")
    wide, stand_for = _even_steps(
        order, distinct.counts, max(count, _SAMPLE_CELLS // rows.shape[1])
    )
    sample = Selection(wide, stand_for / len(rows))
    if len(order) <= count:
        return sample, sample
    pivots, _ = _even_steps(order, distinct.counts, _PIVOTS)
    lonely = _loneliest(rows, distinct.first, distinct.first[pivots], int(_LONELY_SHARE * count))
    even, stand_for = _even_steps(
        order[~np.isin(order, lonely)], distinct.counts, count - len(lonely)
    )
    shares = np.r_[stand_for, distinct.counts[lonely]] / len(rows)
    return Selection(np.r_[even, lonely], shares), sample


def _even_steps(order: Ints, copies: Ints, count: int) -> tuple[Ints, Floats]:
    """Up to `count` of `order`, and how many rows each stands for."""
    if len(order) <= count:
        return order, copies[order].astype(np.float64)
    # A row with very many copies is taken once, and leaves its other steps to the rest.
    lengths = np.minimum(copies[order], max(1.0, len(order) / count))
    step = lengths.sum() / count
    taken = np.unique(np.searchsorted(np.cumsum(lengths), (np.arange(count) + 0.5) * step))
    return order[taken], copies[order[taken]] * np.maximum(step / lengths[taken], 1)


def _loneliest(rows: Floats, first: Ints, pivots: Ints, count: int) -> Ints:
    """Again and again, the row that is farthest from the pivots and from those taken before."""
    gaps = RowIndex(rows[pivots]).nearest(rows, 1)[1][first, 0]
    candidates = np.argsort(-gaps)[:_CANDIDATES]
    points, gaps, taken = rows[first[candidates]], gaps[candidates], []
    index = RowIndex(points)
    for _ in range(count):
        taken.append(farthest := int(gaps.argmax()))
        gaps = np.minimum(gaps, index.distances(points[farthest : farthest + 1])[0])
    return candidates[np.array(list(dict.fromkeys(taken)), np.int64)]
