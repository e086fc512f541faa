"""What is measured in each row, so that a change in a batch becomes a change in some mean."""

import numpy as np

from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.clusters import cluster_means

# A z-score counts as at most this, so that one wild value is not a change of the whole batch.
LARGEST_Z = 4.0
# A conformal p-value below this is in the tail.
TAIL = 0.05
# Directions of the landmarks' kernel matrix that are weaker than this share hold rounding error.
_WEAKEST = 1e-5


def strangeness(p_values: Floats) -> Floats:
    """How strange each row is, and how far into the tail."""
    return np.column_stack([-np.log(p_values), np.log(TAIL / p_values).clip(0)])


def nearest_clusters(normal: Singles, clusters: Ints, batch: Singles) -> tuple[Ints, Ints]:
    """For each normal row and each point, the cluster whose centre is nearest.

    A normal row is left out of its own cluster's centre, so that both are placed by one rule.
    """
    sizes = np.bincount(clusters)
    centres = cluster_means(normal.astype(np.float64), clusters).astype(np.float32)
    own, others = (np.where(sizes > 0, _squares(rows, centres), np.inf) for rows in (normal, batch))
    rows, count = np.arange(len(normal)), sizes[clusters]
    without = own[rows, clusters] * (count / np.maximum(count - 1, 1)) ** 2
    own[rows, clusters] = np.where(count > 1, without, np.inf)
    return own.argmin(axis=1), others.argmin(axis=1)


def kernel_features(landmarks: Singles, *sets: Singles) -> list[Singles]:
    """Nyström features of a Gaussian kernel, whose means lie as far apart as the sets' MMD."""
    among = _squares(landmarks, landmarks)
    width = np.float32(np.median(among) or among.max() or 1)
    strengths, axes = np.linalg.eigh(np.exp(-among / width, dtype=np.float64))
    kept = strengths > _WEAKEST * strengths[-1]
    whitening = (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
    return [np.exp(-_squares(rows, landmarks) / width) @ whitening for rows in sets]


def _squares(rows: Singles, others: Singles) -> Singles:
    """Squared distances. The rows are clipped z-scores, so a matrix product is exact enough."""
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.asarray(np.maximum(lengths - 2 * (rows @ others.T), 0))
