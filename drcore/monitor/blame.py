"""Which columns are at fault, and what they should have been."""

from typing import NamedTuple

import numpy as np

from drcore.monitor.calibration import WHITENED
from drcore.monitor.search import Cloud, Found
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.whitening import combine, precision_product

MOST_COLUMNS = 10
# Whitened neighbours are a noisy guess at a point, so more of them are averaged.
_PLAIN_NEIGHBOURS = 5
# An expected value is the point's own less its excess, of which only rounding would be left for a
# wild one. So it is taken as if the point were at most this many spreads out.
_FARTHEST = 1e4


class Blame(NamedTuple):
    """Arrays by point and place, the largest share first."""

    columns: Ints
    shares: Floats
    expected: Floats
    """In standardised units."""


def own_weights(cloud: Cloud) -> Floats:
    """The diagonal of the inverse covariance."""
    squares = cloud.axes.astype(np.float64) ** 2
    across = np.maximum(1 - squares.sum(axis=0), 0) if len(cloud.axes) < len(cloud.bounds) else 0
    return np.asarray(np.einsum("a,ak->k", cloud.weights, squares) + across / cloud.ridge)


def assign_blame(
    points: Floats, found: Found, leading: Ints, cloud: Cloud, diagonal: Floats
) -> Blame:
    """A point is compared with the mean of its neighbours, in the view that found it strangest.

    In the whitened view a column's blame is how much of the distance would go if that column alone
    were corrected, so a column is named even when only its relation to the others is broken.
    """
    shape = (len(points), min(MOST_COLUMNS, points.shape[1]))
    out = Blame(np.zeros(shape, np.int64), np.empty(shape), np.empty(shape))
    _fill_blame(points, found, leading, cloud, diagonal, out)
    return out


@vector_kernel
def _fill_blame(
    points: Floats, found: Found, leading: Ints, cloud: Cloud, diagonal: Floats, out: Blame
) -> None:
    for i, point in enumerate(points):
        whitened = leading[i] == WHITENED
        slots = found.slots[i, 1] if whitened else found.slots[i, 0, :_PLAIN_NEIGHBOURS]
        usual = np.zeros(len(cloud.axes), np.float32)
        for slot in slots:
            usual += cloud.rows[slot]
        neighbours = combine(usual, cloud.axes).astype(np.float64) / len(slots)
        excess = point - neighbours
        size = np.abs(excess).max() + 1e-30  # Scaled down, so that single precision holds it.
        excess /= size
        blame = excess * excess
        if whitened:
            excess = precision_product(excess, cloud.axes, cloud.weights, cloud.ridge) / diagonal
            blame = excess * excess * diagonal
        if size > _FARTHEST:
            point = np.minimum(np.maximum(point, -_FARTHEST), _FARTHEST)
            size = 1.0
            excess = point - neighbours
            if whitened:
                excess = (
                    precision_product(excess, cloud.axes, cloud.weights, cloud.ridge) / diagonal
                )
        total = blame.sum() + 1e-300
        for place in range(out.columns.shape[1]):
            column = blame.argmax()
            out.columns[i, place], out.shares[i, place] = column, blame[column] / total
            out.expected[i, place], blame[column] = point[column] - size * excess[column], -1.0
