"""Kernels for a covariance that is given by its axes, their weights, and a ridge across them."""

import numpy as np

from drcore.numerics.arrays import Floats, Singles
from drcore.numerics.kernels import vector_kernel


@vector_kernel
def rotate(vector: Singles, axes: Singles) -> tuple[Singles, Singles]:
    """The vector's coordinates along the axes, and what is left of it across them."""
    along, across = np.empty(len(axes), np.float32), np.zeros_like(vector)
    for a in range(len(axes)):
        axis, total = axes[a], np.float32(0)
        for k in range(len(vector)):
            total += axis[k] * vector[k]
        along[a] = total
    if len(axes) < len(vector):
        across = vector - combine(along, axes)
    return along, across


@vector_kernel
def combine(along: Singles, axes: Singles) -> Singles:
    out = np.zeros(axes.shape[1], np.float32)
    for a in range(len(axes)):
        axis, amount = axes[a], along[a]
        for k in range(len(out)):
            out[k] += amount * axis[k]
    return out


@vector_kernel
def precision_product(vector: Floats, axes: Singles, weights: Singles, ridge: float) -> Floats:
    """The inverse covariance times the vector."""
    along, across = rotate(vector.astype(np.float32), axes)
    return combine(along * weights, axes) + across.astype(np.float64) / ridge
