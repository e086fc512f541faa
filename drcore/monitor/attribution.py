"""Which columns are at fault, and what they should have been.

A point is compared with the mean of its neighbours, under the metric that decided its score. Under
the Mahalanobis distance this is reconstruction-based contribution: a column's share is how much of
the distance would go if that column alone were corrected. So a column is named even when only its
relation to the others is broken.
"""

from typing import NamedTuple

import numpy as np

from drcore.monitor.search import EUCLIDEAN, MAHALANOBIS, InvertedFileIndex, Neighbours
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.whitening import combine, precision_product

MOST_CONTRIBUTIONS = 10
# So many Euclidean neighbours are averaged. Mahalanobis ones are a noisier guess, so all are.
_EUCLIDEAN_NEIGHBOURS = 5
# An expected value is the point's own less its excess, of which only rounding would be left for a
# wild one. So it is computed as if the point's z-scores were at most this.
_LARGEST_Z = 1e4


class Attribution(NamedTuple):
    """Arrays by point and rank, the largest share first."""

    features: Ints
    shares: Floats
    expected: Floats
    """As z-scores."""


def precision_diagonal(index: InvertedFileIndex) -> Floats:
    """The diagonal of the precision matrix, which is the inverse of the covariance."""
    squares = index.axes.astype(np.float64) ** 2
    rank, n_columns = squares.shape
    uncovered = np.maximum(1 - squares.sum(axis=0), 0) if rank < n_columns else 0
    return np.asarray(np.einsum("a,ak->k", index.precisions, squares) + uncovered / index.ridge)


def attribute(
    points: Floats, found: Neighbours, metrics: Ints, index: InvertedFileIndex, diagonal: Floats
) -> Attribution:
    """Explain standardised points, each under its entry in `metrics`."""
    shape = (len(points), min(MOST_CONTRIBUTIONS, points.shape[1]))
    out = Attribution(np.zeros(shape, np.int64), np.empty(shape), np.empty(shape))
    _fill_attribution(points, found, metrics, index, diagonal, out)
    return out


@vector_kernel
def _fill_attribution(
    points: Floats,
    found: Neighbours,
    metrics: Ints,
    index: InvertedFileIndex,
    diagonal: Floats,
    out: Attribution,
) -> None:
    for i, point in enumerate(points):
        mahalanobis = metrics[i] == MAHALANOBIS
        if mahalanobis:
            slots = found.slots[i, MAHALANOBIS]
        else:
            slots = found.slots[i, EUCLIDEAN, :_EUCLIDEAN_NEIGHBOURS]
        along = np.zeros(len(index.axes), np.float32)
        for slot in slots:
            along += index.rows[slot]
        reference = combine(along, index.axes).astype(np.float64) / len(slots)
        excess = point - reference
        size = np.abs(excess).max() + 1e-30
        excess /= size  # Scaled down, so that single precision holds it.
        parts = excess * excess
        if mahalanobis:
            excess = precision_product(excess, index.axes, index.precisions, index.ridge) / diagonal
            parts = excess * excess * diagonal
        if size > _LARGEST_Z:
            point = np.minimum(np.maximum(point, -_LARGEST_Z), _LARGEST_Z)
            size = 1.0
            excess = point - reference
            if mahalanobis:
                product = precision_product(excess, index.axes, index.precisions, index.ridge)
                excess = product / diagonal
        total = parts.sum() + 1e-300
        for rank in range(out.features.shape[1]):
            feature = parts.argmax()
            out.features[i, rank] = feature
            out.shares[i, rank] = parts[feature] / total
            out.expected[i, rank] = point[feature] - size * excess[feature]
            parts[feature] = -1.0
