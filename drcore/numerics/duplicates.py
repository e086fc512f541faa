"""Rows that occur more than once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import kernel

# No map can show a difference that is this small a share of the largest value.
_RESOLUTION = 2.0**-40


@dataclass(frozen=True)
class UniqueRows:
    """The distinct rows, in the order of their first occurrence."""

    first: Ints
    """Where each first occurs."""
    counts: Ints
    """How often each occurs."""
    of_row: Ints
    """For every row, the number of the distinct row that it equals."""

    @classmethod
    def among(cls, rows: Floats) -> UniqueRows:
        # Sorting 64-bit hashes is many times quicker than sorting rows; among a million rows the
        # chance that two differing ones collide is 3e-8.
        hashes = np.empty(len(rows), np.uint64)
        _fill_hashes(rows, rows.view(np.uint64), hashes)
        _, first, of_row, counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(first)
        return cls(first[order], counts[order], np.argsort(order)[of_row])

    @classmethod
    def on_a_map(cls, centred: Floats) -> UniqueRows:
        """Rows also count as copies if their differences vanish beside the size of the whole."""
        steps = centred / (max(centred.max(), -centred.min()) or 1.0)
        steps /= _RESOLUTION
        return cls.among(np.rint(steps, out=steps))


@kernel
def _fill_hashes(rows: Floats, bits: NDArray[np.uint64], hashes: NDArray[np.uint64]) -> None:
    """A xorshift-multiply hash of each row's bits."""
    multiplier = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which mixes well.
    shift = np.uint64(32)
    for i in range(len(rows)):
        state = multiplier
        for k in range(rows.shape[1]):
            state += bits[i, k] if rows[i, k] else np.uint64(0)  # -0.0 equals 0.0.
            for _ in range(2):
                state = (state ^ (state >> shift)) * multiplier
        hashes[i] = state
