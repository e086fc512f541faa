"""Kernels for a covariance matrix that is given in its eigenbasis.

`axes` are orthonormal rows, and `precisions` the inverse variances along them. Every direction that
they do not cover has the variance `ridge`. No BLAS is used, so a result never depends on its batch.
"""

import numpy as np

from drcore.numerics.arrays import Floats, Singles
from drcore.numerics.kernels import vector_kernel


@vector_kernel
def rotate(vector: Singles, axes: Singles) -> tuple[Singles, Singles]:
    """The vector's coordinates along the axes, and the residual that is orthogonal to them."""
    along = np.empty(len(axes), np.float32)
    residual = np.zeros_like(vector)
    for a in range(len(axes)):
        axis = axes[a]
        total = np.float32(0)
        for k in range(len(vector)):
            total += axis[k] * vector[k]
        along[a] = total
    if len(axes) < len(vector):
        residual = vector - combine(along, axes)
    return along, residual


@vector_kernel
def combine(along: Singles, axes: Singles) -> Singles:
    """The vector that has these coordinates along the axes: `along @ axes`."""
    out = np.zeros(axes.shape[1], np.float32)
    for a in range(len(axes)):
        axis = axes[a]
        amount = along[a]
        for k in range(len(out)):
            out[k] += amount * axis[k]
    return out


@vector_kernel
def precision_product(vector: Floats, axes: Singles, precisions: Singles, ridge: float) -> Floats:
    """The precision matrix, which is the inverse of the covariance, times the vector."""
    along, residual = rotate(vector.astype(np.float32), axes)
    return combine(along * precisions, axes) + residual.astype(np.float64) / ridge
