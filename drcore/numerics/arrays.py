"""Array types, and the one way in which rows are sampled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Numbers = NDArray[Any]

# Squares of sums of squares stay finite below this.
LARGEST_VALUE = 1e60
# NumPy's legacy generator, which the other libraries use, takes no larger one.
LARGEST_SEED = 2**32 - 1


def sample_rows(n_rows: int, at_most: int, seed: int = 0) -> Ints:
    """Row numbers in rising order: all of them, or a seeded sample if there are too many."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, at_most, replace=False))


def check_shapes(
    dtype: type, shape: tuple[int, ...], *arrays: Numbers, finite: bool = True
) -> None:
    """Kernels do not check bounds, so arrays from a file must be exactly what they expect."""
    for array in arrays:
        if array.dtype != dtype or array.shape != shape or not array.flags.c_contiguous:
            raise ValueError(f"expected {np.dtype(dtype)} {shape}; got {array.dtype} {array.shape}")
        if finite and array.size and not np.isfinite([array.min(), array.max()]).all():
            raise ValueError("an array holds values that are not finite")


def check_indices(indices: Ints, count: int, stop: int) -> None:
    """There must be `count` indices and at least one, each in `range(stop)`."""
    check_shapes(np.int64, (count,), indices)
    if not count or indices.min() < 0 or indices.max() >= stop:
        raise ValueError("an index is out of range")


def bytes_of(array: Numbers) -> memoryview:
    """The array's memory, which is copied only if it is not contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
