"""Array types, and the one way in which rows are sampled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Numbers = NDArray[Any]


def sample_rows(n_rows: int, at_most: int, seed: int = 0) -> Ints:
    """Row numbers in rising order: all of them, or a seeded sample if there are too many."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, at_most, replace=False))
