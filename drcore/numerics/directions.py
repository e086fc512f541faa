"""Vectors as directions, which is how the cosine compares them."""

import numpy as np

from drcore.numerics.arrays import Floats, Singles


def unit_rows(rows: Singles | Floats) -> Floats:
    """Each row scaled to length 1. One that has no direction, as a row of NaN, becomes zeros."""
    finite = np.nan_to_num(rows.astype(np.float64), copy=False, posinf=0, neginf=0)
    lengths = np.sqrt(np.square(finite).sum(axis=1, keepdims=True))
    return np.asarray(np.divide(finite, lengths, out=finite, where=lengths > 0))
