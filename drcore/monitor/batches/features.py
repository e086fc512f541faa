"""What is measured in each row, so that a change in a batch becomes a change in some mean."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.clusters import cluster_means
from drcore.parallel import chunk_slices, parallel_map

# A z-score counts as at most this, so that one wild value is not a change of the whole batch.
LARGEST_Z = 4.0
# A conformal p-value below this is in the tail.
_TAIL = 0.05
# Added to the diagonal of the landmarks' kernel matrix, to outweigh its rounding errors.
_JITTER = 1e-3
_BLOCK_ROWS = 256
# New texts are always a little less like the normal ones than those are like each other, which had
# the same authors and days. So of vectors only this far tail is tested.
_FAR_TAIL = 0.015


def strangeness(p_values: Floats, *, of_vectors: bool) -> Floats:
    """How strange each row is, and how far into the tail."""
    tails = [_FAR_TAIL] if of_vectors else [1, _TAIL]
    return np.asarray(np.log(np.divide(tails, p_values[:, None])).clip(0))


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


def kernel_features(landmarks: Singles, narrowing: float, *sets: Singles) -> list[Singles]:
    """Nyström features of a Gaussian kernel, whose means lie as far apart as the sets' MMD.

    Its squared width is the median squared distance times `narrowing`.
    """
    among = _squares(landmarks, landmarks)
    width = np.float32(narrowing * (np.median(among[:_BLOCK_ROWS]) or among.max() or 1))
    kernel = np.exp(-among / width, dtype=np.float64) + _JITTER * np.eye(len(among))
    whitening = dtrtri(np.linalg.cholesky(kernel, upper=True))[0].astype(np.float32)

    def features(rows: Singles) -> Singles:
        return np.asarray(np.exp(_squares(rows, landmarks) / -width) @ whitening)

    blocks = ([rows[span] for span in chunk_slices(len(rows), _BLOCK_ROWS)] for rows in sets)
    return [np.concatenate(parallel_map(features, own)) for own in blocks]


def _squares(rows: Singles, others: Singles) -> Singles:
    """Squared distances. The rows are clipped z-scores, so a matrix product is exact enough."""
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.asarray(np.maximum(lengths - 2 * (rows @ others.T), 0))
