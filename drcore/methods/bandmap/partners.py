"""The landmarks against which each row's distances are kept at each step.

With few rows that is all of them. With many, the landmarks are dealt into blocks, each of which is
a fair sample of the data, and a row takes another block at each step.
"""

from typing import NamedTuple

import numpy as np

from drcore.methods.bandmap.gradient import Coefficients, Layout, Scratch, row_gradient
from drcore.methods.bandmap.targets import LandmarkDistances
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.kernels import small_kernel
from drcore.parallel import chunk_slices, parallel_map

# A step takes about so many pairs, but at least so many for each row.
_STEP_PAIRS = 250_000
_LEAST_BLOCK = 64
# A row keeps its distances to as many blocks as fit in so many pairs for all rows, at 8 bytes each,
# and to at least so many blocks.
_STORED_PAIRS = 1 << 24
_FEWEST_TURNS = 2
_ROWS_PER_TASK = 128


class Partners(NamedTuple):
    """At its turn t, row i has the block (i + t) modulo the number of blocks."""

    landmarks: Ints
    """By block and place in the block."""
    shares: Singles
    """Theirs, scaled so that the average block stands for all rows."""
    distance: Singles
    rank: Singles
    """Both by turn, row, and place in the block."""
    remote: Singles
    nearest: Ints
    """For each row: how remote it is, and its nearest landmark."""


def deal_partners(rows: Floats, order: Ints, distances: LandmarkDistances) -> Partners:
    """For `rows[order]`."""
    n_rows, n_landmarks = len(order), len(distances.shares)
    n_blocks = max(1, n_landmarks // max(_LEAST_BLOCK, _STEP_PAIRS // n_rows))
    landmarks, shares = _blocks(distances.shares, n_blocks)
    size = landmarks.shape[1]
    n_turns = min(n_blocks, max(_FEWEST_TURNS, _STORED_PAIRS // (n_rows * size)))
    out = Partners(
        landmarks,
        shares,
        np.empty((n_turns, n_rows, size), np.float32),
        np.empty((n_turns, n_rows, size), np.float32),
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.int64),
    )

    def fill(span: slice) -> None:
        targets = distances.targets(rows[order[span]])
        out.remote[span] = targets.remote
        out.nearest[span] = targets.distance.argmin(axis=1)
        _keep_blocks(span.start, targets.distance, targets.rank, out)

    parallel_map(fill, chunk_slices(n_rows, _ROWS_PER_TASK))
    return out


def _blocks(shares: Singles, n_blocks: int) -> tuple[Ints, Singles]:
    """A landmark that stands for very many rows is split, so that every block gets a part of it."""
    parts = np.clip(np.rint(shares * len(shares)), 1, n_blocks).astype(np.int64)
    dealt = np.repeat(np.arange(len(shares)), parts)
    padding = (0, -len(dealt) % n_blocks)
    weights = np.pad((n_blocks * shares / parts)[dealt].astype(np.float32), padding)
    landmarks = np.pad(dealt, padding)
    return landmarks.reshape(-1, n_blocks).T.copy(), weights.reshape(-1, n_blocks).T.copy()


@small_kernel
def _keep_blocks(first_row: int, distance: Singles, rank: Singles, out: Partners) -> None:
    for i in range(len(distance)):
        for turn in range(len(out.distance)):
            block = out.landmarks[(first_row + i + turn) % len(out.landmarks)]
            for place, landmark in enumerate(block):
                out.distance[turn, first_row + i, place] = distance[i, landmark]
                out.rank[turn, first_row + i, place] = rank[i, landmark]


@small_kernel
def fill_distance_gradient(
    start: int,
    stop: int,
    step: int,
    partners: Partners,
    blocks: Layout,
    xy: Singles,
    coefficients: Coefficients,
    scratch: Scratch,
    out: Singles,
) -> None:
    """The gradient of the terms over pairs, for these rows. `blocks` has a row for each block."""
    turn = step % len(partners.distance)
    b = (start + turn) % len(blocks.x)
    for i in range(start, stop):
        out[i, 0], out[i, 1] = row_gradient(
            xy[i, 0],
            xy[i, 1],
            partners.distance[turn, i],
            partners.rank[turn, i],
            partners.remote[i],
            Layout(blocks.x[b], blocks.y[b], blocks.share[b], blocks.remote[b]),
            coefficients,
            scratch,
        )
        b = b + 1 if b + 1 < len(blocks.x) else 0
