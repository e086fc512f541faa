"""Building, checking and querying the inverted-file index of the normal rows."""

import numpy as np

from drcore.monitor.covariance import Covariance
from drcore.monitor.search import N_NEIGHBOURS, InvertedFileIndex, Neighbours, fill_neighbours
from drcore.numerics.arrays import Floats, Ints, Singles, check_indices, check_shapes, sample_rows
from drcore.parallel import chunk_slices, parallel_map

# A search stops after this many rows, which bounds a point's cost. A smaller index is one cell,
# and its search is exact.
SEARCHED_ROWS = 4096
# The mean size of a cell, so that a search probes about 16 of them.
_CELL_ROWS = 256
# Every search measures the distance to every cell, so there must be fewer than rows searched.
_MOST_CELLS = 2048
# The partition only has to be rough: k-means gets this many rows for each cell, and few rounds.
_SAMPLE_ROWS_PER_CELL = 30
_KMEANS_ROUNDS = 3
# Points are clipped this many standard deviations beyond a column's extreme, where any value is
# plainly an anomaly.
_CLIP_MARGIN = 6.0

# The sizes of the pieces of work that threads share.
_BLOCK_VALUES = 1 << 21
_BLOCK_ROWS = 512
_TASK_COST = 20_000_000
# In multiplications, what it costs to rank a row, and to make one point's result.
_ROW_OVERHEAD = 30
_POINT_OVERHEAD = 20_000


def build_index(
    rows: Floats, row_numbers: Ints, covariance: Covariance, ridge: float
) -> InvertedFileIndex:
    """The index of `rows[row_numbers]`."""
    blocks = chunk_slices(len(row_numbers), _BLOCK_VALUES // rows.shape[1])
    axes = covariance.axes.astype(np.float32, order="C")
    rotated = np.concatenate(
        parallel_map(lambda block: rows[row_numbers[block]].astype(np.float32) @ axes.T, blocks)
    )
    cells, centres = _partition(rotated)
    order = np.argsort(cells, kind="stable")
    sizes = np.bincount(cells, minlength=len(centres))
    return InvertedFileIndex(
        axes=axes,
        precisions=(1 / (covariance.variances + ridge)).astype(np.float32),
        ridge=ridge,
        bounds=clipping_bounds(rows, row_numbers),
        rows=rotated[order],
        row_numbers=row_numbers[order],
        cell_centres=centres[sizes > 0],
        cell_starts=np.r_[0, np.cumsum(sizes[sizes > 0])],
    )


def clipping_bounds(rows: Floats, row_numbers: Ints) -> Floats:
    """The `bounds` of an index of `rows[row_numbers]`."""
    blocks = chunk_slices(len(row_numbers), _BLOCK_VALUES // rows.shape[1])
    extremes = parallel_map(lambda block: np.abs(rows[row_numbers[block]]).max(axis=0), blocks)
    return np.asarray(np.max(extremes, axis=0) + _CLIP_MARGIN)


def check_index(index: InvertedFileIndex, n_rows: int, n_columns: int) -> None:
    """The kernels trust these shapes, so a damaged file must not get past here."""
    rank = len(index.axes)
    n_slots = len(index.rows)
    starts = index.cell_starts
    check_shapes(np.float32, (rank, n_columns), index.axes)
    check_shapes(np.float32, (rank,), index.precisions)
    check_shapes(np.float64, (n_columns,), index.bounds)
    check_shapes(np.float32, (n_slots, rank), index.rows)
    check_shapes(np.float32, (len(starts) - 1, rank), index.cell_centres)
    check_indices(index.row_numbers, n_slots, n_rows)
    check_indices(starts, len(starts), n_slots + 1)
    if len(starts) < 2 or (np.diff(starts) <= 0).any() or not index.ridge > 0:
        raise ValueError("the cells do not fit the rows")


def find_neighbours(
    index: InvertedFileIndex,
    points: Floats,
    groups: Ints | None = None,
    excluded: Ints | None = None,
) -> Neighbours:
    """Each point's nearest rows, by both metrics.

    Args:
        index: The rows to search.
        points: Standardised, as the rows were.
        groups: For each slot, its group, such as its cross-validation fold.
        excluded: For each point, the group whose rows it may not have as neighbours.
    """
    if groups is None or excluded is None:
        groups = index.row_numbers
        excluded = np.full(len(points), -1)
    shape = (len(points), 2, N_NEIGHBOURS)
    found = Neighbours(np.empty(shape, np.int64), np.empty(shape))

    def fill(block: slice) -> None:
        out = Neighbours(found.slots[block], found.distances[block])
        fill_neighbours(points[block], index, groups, excluded[block], SEARCHED_ROWS, out)

    parallel_map(fill, chunk_slices(len(points), points_per_task(index)))
    return found


def find_other_rows(index: InvertedFileIndex, rows: Floats, row_numbers: Ints) -> Neighbours:
    """The neighbours of `rows[row_numbers]`, which are in the index, apart from themselves."""
    return find_neighbours(index, rows[row_numbers], index.row_numbers, row_numbers)


def cost_per_point(index: InvertedFileIndex) -> int:
    """Roughly the multiplications that judging one point takes."""
    searched = min(len(index.rows), SEARCHED_ROWS) + len(index.cell_centres)
    return 3 * index.axes.size + searched * (len(index.axes) + _ROW_OVERHEAD) + _POINT_OVERHEAD


def points_per_task(index: InvertedFileIndex) -> int:
    """How many points are worth handing to a thread."""
    return max(1, _TASK_COST // cost_per_point(index))


def _partition(rows: Singles) -> tuple[Ints, Singles]:
    """Each row's cell and the cells' centres, by Lloyd's k-means on a sample."""
    # scikit-learn's KMeans rounds differently on each number of threads, and its MiniBatchKMeans is
    # slower on many rows.
    if len(rows) <= SEARCHED_ROWS:
        return np.zeros(len(rows), np.int64), rows[:1]
    n_cells = min(len(rows) // _CELL_ROWS, _MOST_CELLS)
    sample = rows[sample_rows(len(rows), _SAMPLE_ROWS_PER_CELL * n_cells)]
    centres = rows[sample_rows(len(rows), n_cells, seed=1)]
    for _ in range(_KMEANS_ROUNDS):
        cells = _nearest_centres(sample, centres)
        sums = centres.copy()  # The old centre counts as a member, so that no cell is empty.
        np.add.at(sums, cells, sample)
        centres = sums / (np.bincount(cells, minlength=n_cells) + 1).astype(np.float32)[:, None]
    return _nearest_centres(rows, centres), centres


def _nearest_centres(rows: Singles, centres: Singles) -> Ints:
    half_squares = np.sum(centres**2, axis=1) / 2
    blocks = chunk_slices(len(rows), _BLOCK_ROWS)
    return np.concatenate(
        parallel_map(lambda block: (half_squares - rows[block] @ centres.T).argmin(axis=1), blocks)
    )
