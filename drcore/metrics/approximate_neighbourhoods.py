"""The neighbourhoods of all rows, when there are too many to measure every pair.

Neighbours come from an index. A rank is estimated from the share of some landmarks that lie nearer.
"""

import numpy as np

from drcore.metrics.neighbourhoods import (
    Neighbourhoods,
    SinglePrecisionOrder,
    nearest_others,
    ranks_among,
)
from drcore.metrics.principal import principal_coordinates
from drcore.metrics.spaces import CondensedMatrix, CoordinateSpace, Space
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.index import build_index, find_other_rows
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.magnitudes import WILD, typical_size
from drcore.parallel import chunk_slices, parallel_map, thread_count

_LANDMARKS = 128
# With fewer landmarks than this nearer, their count is too coarse, and the rank is interpolated.
_FEW_LANDMARKS = 4
_BLOCK_ROWS = 2048
_SEARCHED_AT_ONCE = 1 << 16
# Up to so many columns, a k-d tree is quicker than the index.
_TREE_COLUMNS = 6
# Sparse rows are searched among so many principal components, as single-cell tools do.
_SPARSE_COMPONENTS = 50
_SAMPLE_ROWS = 1000


def approximate_neighbours(space: Space, k: int) -> Ints:
    """Each row's `k` nearest others, or rows that are nearly as near."""
    rows = np.arange(len(space))
    if isinstance(space, CondensedMatrix):
        return nearest_others(SinglePrecisionOrder(space), rows, len(space), k)
    is_dense = isinstance(space, CoordinateSpace)
    points = space.coordinates if is_dense else principal_coordinates(space, _SPARSE_COMPONENTS)
    if points.shape[1] <= _TREE_COLUMNS:
        return _by_tree(points, k)
    # The index works in single precision, which needs values near 0 of a size near 1.
    sample = points[sample_rows(len(points), _SAMPLE_ROWS)]
    centre = np.median(sample, axis=0)
    points = points - centre
    points /= typical_size(np.abs(sample - centre).ravel()) or 1.0
    index = build_index(points.clip(-WILD, WILD, out=points), rows)
    # In the index's order, one row's search finds the cells of the last in the cache.
    in_order = index.row_numbers[np.sort(np.unique(index.row_numbers, return_index=True)[1])]
    found = np.empty((len(rows), k), np.int64)
    for span in chunk_slices(len(rows), _SEARCHED_AT_ONCE):
        part = in_order[span]
        found[part] = index.row_numbers[find_other_rows(index, points[part], part, k).slots]
    return found


def approximate_neighbourhoods(data: Space, embedding: Space, in_data: Ints) -> Neighbourhoods:
    """`in_data` is what `approximate_neighbours` found in the data."""
    in_map = approximate_neighbours(embedding, in_data.shape[1])
    return Neighbourhoods(
        in_data, in_map, _ranks(data, in_map, in_data), _ranks(embedding, in_data, in_map)
    )


def _by_tree(points: Floats, k: int) -> Ints:
    from scipy.spatial import KDTree

    # A tree cannot split duplicates, and would take quadratic time. A tiny jitter parts them.
    jitter = np.random.default_rng(0).random(points.shape) * (np.abs(points) * 1e-13 + 1e-100)
    tree = KDTree(points + jitter, balanced_tree=False)
    found = np.empty((len(points), k), np.int64)
    _, nearest = tree.query(tree.data[tree.indices], k + 1, workers=thread_count())
    found[tree.indices] = np.asarray(nearest)[:, 1:]
    return found


def _ranks(space: Space, others: Ints, nearest: Ints) -> Ints:
    """The rank of each of `others`, seen from its row, whose `nearest` in the space are known."""
    n_rows, k = others.shape
    landmarks = sample_rows(n_rows, _LANDMARKS)
    slots = np.arange(len(landmarks))
    ranks = ranks_among(others, nearest)

    def estimate(span: slice) -> None:
        rows = np.arange(span.start, span.stop)
        # A subset must not hold a row twice, so a landmark that is in the block is found there.
        members, places = np.unique(np.r_[landmarks, rows], return_inverse=True)
        to_landmarks = space.subset(members).rows(places[slots]).T[places[len(slots) :]]
        lengths = space.pairs(rows.repeat(k), others[span].ravel()).reshape(-1, k)
        radii = space.pairs(rows, nearest[span, -1].copy())
        _estimate_ranks(np.ascontiguousarray(to_landmarks), lengths, radii, n_rows, ranks[span])

    parallel_map(estimate, chunk_slices(n_rows, _BLOCK_ROWS))
    return ranks


@vector_kernel
def _estimate_ranks(
    to_landmarks: Floats, lengths: Floats, radii: Floats, n_rows: int, ranks: Ints
) -> None:
    """Fill in the ranks that are 0. Near a row, the rank grows as a power of the distance."""
    k = ranks.shape[1]
    per_landmark = (n_rows - 1) / to_landmarks.shape[1]
    for row in range(len(ranks)):
        distances = to_landmarks[row]
        outer = -1.0
        for _ in range(_FEW_LANDMARKS):
            following = np.inf
            for distance in distances:
                following = min(following, distance if distance > outer else np.inf)
            outer = following
        for slot in range(k):
            if ranks[row, slot]:
                continue
            length = lengths[row, slot]
            nearer = 0
            for place in range(len(distances)):
                nearer += distances[place] < length
            rank = nearer * per_landmark
            if 0 < radii[row] < length < outer < np.inf:
                along = np.log(length / radii[row]) / np.log(outer / radii[row])
                rank = k * (_FEW_LANDMARKS * per_landmark / k) ** along
            ranks[row, slot] = max(int(rank + 0.5), k + 1)
