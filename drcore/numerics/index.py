"""Nearest neighbours by Euclidean distance: building and querying an inverted-file index."""

from itertools import pairwise

import numpy as np

from drcore.numerics.arrays import (
    Flags,
    Floats,
    Ints,
    Singles,
    check_indices,
    check_shapes,
    sample_rows,
)
from drcore.numerics.index_search import PANEL, TILE, InvertedFileIndex, Neighbours, search_block
from drcore.parallel import chunk_slices, parallel_map

# A search stops after this many rows, which bounds a point's cost. A smaller index is one cell,
# and its search is exact.
SEARCHED_ROWS = 4096
# Wide rows cost more, and are so evenly far apart that a missed neighbour barely changes the
# distances. So their search stops sooner: after this many values, but not before this many rows.
_SEARCHED_VALUES = 1 << 19
_FEWEST_SEARCHED = 1024
# The mean size of a cell, so that a search probes 4 to 16 of them.
_CELL_ROWS = 256
# Every search measures the distance to every cell, so there must be fewer than rows searched.
_MOST_CELLS = 2048
# The partition only has to be rough: k-means gets this many rows for each cell, and few rounds.
_SAMPLE_ROWS_PER_CELL = 30
_KMEANS_ROUNDS = 3
# A value is clipped this far beyond its column's extreme, so that it neither chooses the
# neighbours nor drowns the other columns. What was cut off is added to the distances.
_CLIP_MARGIN = 6.0

# The points of a block share each panel while it is in the cache.
_BLOCK_POINTS = 256
_BLOCK_VALUES = 1 << 21


def build_index(rows: Floats, row_numbers: Ints, scales: Floats | float = 1.0) -> InvertedFileIndex:
    """The index of `rows[row_numbers] * scales`, whose columns should have a spread near 1."""
    singles = np.empty((len(row_numbers), rows.shape[1]), np.float32)
    for block in chunk_slices(len(singles), _BLOCK_VALUES // rows.shape[1]):
        singles[block] = rows[row_numbers[block]] * scales
    return index_of(singles, row_numbers)


def index_of(singles: Singles, row_numbers: Ints) -> InvertedFileIndex:
    """As `build_index`, for rows that are chosen and scaled already."""
    cells, centres = _partition(singles)
    sizes = np.bincount(cells, minlength=len(centres))
    order = np.argsort(cells, kind="stable")
    members = np.split(order, np.cumsum(sizes[sizes > 0])[:-1])
    padded = [np.resize(cell, _round_up(len(cell), PANEL)) for cell in members]
    starts = np.cumsum([0, *map(len, padded)]) // PANEL
    panels = np.empty((starts[-1], _round_up(singles.shape[1], TILE), PANEL), np.float32)
    for cell, (start, stop) in zip(members, pairwise(starts), strict=True):
        panels[start:stop] = _panels(singles[cell])
    return InvertedFileIndex(
        panels=panels,
        row_numbers=row_numbers[np.concatenate(padded)],
        cell_starts=starts,
        cell_sizes=sizes[sizes > 0],
        centres=_panels(centres[sizes > 0]),
        bounds=np.maximum(singles.max(axis=0), -singles.min(axis=0)) + np.float64(_CLIP_MARGIN),
    )


def check_index(index: InvertedFileIndex, n_rows: int, n_columns: int) -> None:
    """The kernels trust these shapes, so a damaged file must not get past here."""
    n_panels = len(index.panels)
    n_cells = len(index.cell_sizes)
    panel = (_round_up(n_columns, TILE), PANEL)
    for panels, count in (index.panels, n_panels), (index.centres, -(-n_cells // PANEL)):
        check_shapes(np.float32, (count, *panel), panels, finite=False)
    check_shapes(np.float64, (n_columns,), index.bounds)
    check_indices(index.row_numbers, n_panels * PANEL, n_rows)
    check_indices(index.cell_starts, n_cells + 1, n_panels + 1)
    check_indices(index.cell_sizes, n_cells, n_rows + 1)


def find_neighbours(
    index: InvertedFileIndex,
    points: Floats,
    count: int,
    allowed: Flags | None = None,
    ignored_columns: Ints | None = None,
) -> Neighbours:
    """Each point's `count` nearest rows.

    Args:
        index: The rows to search.
        points: Scaled as the rows were.
        count: The number of neighbours.
        allowed: For each slot, whether its row may be a neighbour. By default all may.
        ignored_columns: For each point, a column that is left out of its distances.
    """
    sizes = index.cell_sizes
    if allowed is None:
        allowed = np.empty(0, np.bool_)
    else:
        usable = allowed & np.isfinite(index.panels[:, 0]).ravel()
        sizes = np.add.reduceat(usable, index.cell_starts[:-1] * PANEL, dtype=np.int64)
    ignored = np.full(len(points), -1) if ignored_columns is None else ignored_columns
    shape = (len(points), count)
    found = Neighbours(np.zeros(shape, np.int64), np.full(shape, np.inf))

    def search(block: slice) -> None:
        out = Neighbours(found.slots[block], found.distances[block])
        search_block(points[block], index, sizes, allowed, ignored[block], _budget(index), out)

    parallel_map(search, chunk_slices(len(points), _BLOCK_POINTS))
    return found


def find_other_rows(
    index: InvertedFileIndex, points: Floats, row_numbers: Ints, count: int
) -> Neighbours:
    """The neighbours of points that are in the index as these rows, apart from themselves."""
    found = find_neighbours(index, points, count + 1)
    is_itself = index.row_numbers[found.slots] == row_numbers[:, None]
    others = np.argsort(is_itself, axis=1, kind="stable")[:, :count]
    chosen = (np.arange(len(points))[:, None], others)
    return Neighbours(found.slots[chosen], found.distances[chosen])


def rows_at(index: InvertedFileIndex, slots: Ints) -> Singles:
    """The rows in these slots, with the columns as a further axis."""
    panels, places = np.divmod(slots, PANEL)
    return index.panels[panels, : len(index.bounds), places]


def rows_numbered(index: InvertedFileIndex, numbers: Ints) -> Singles:
    """The rows with these numbers, all of which are in the index."""
    known, slots = np.unique(index.row_numbers, return_index=True)
    return rows_at(index, slots[np.searchsorted(known, numbers).clip(max=len(known) - 1)])


def search_cost(index: InvertedFileIndex) -> int:
    """About how many multiplications the search for one point takes."""
    searched = min(len(index.row_numbers), SEARCHED_ROWS) + len(index.cell_sizes)
    return searched * (len(index.bounds) + TILE)


def _budget(index: InvertedFileIndex) -> int:
    return min(max(_SEARCHED_VALUES // len(index.bounds), _FEWEST_SEARCHED), SEARCHED_ROWS)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _panels(rows: Singles) -> Singles:
    n_rows, n_columns = rows.shape
    padded = np.zeros((_round_up(n_rows, PANEL), _round_up(n_columns, TILE)), np.float32)
    padded[:n_rows, :n_columns] = rows
    padded[n_rows:, 0] = np.inf
    return np.ascontiguousarray(padded.reshape(-1, PANEL, padded.shape[1]).transpose(0, 2, 1))


def _partition(rows: Singles) -> tuple[Ints, Singles]:
    """Each row's cell and the cells' centres, by Lloyd's k-means on a sample."""
    # scikit-learn's KMeans rounds differently on each number of threads, and its MiniBatchKMeans is
    # slower on many rows.
    if len(rows) <= SEARCHED_ROWS:
        return np.zeros(len(rows), np.int64), rows[:1]
    n_cells = min(len(rows) // _CELL_ROWS, _MOST_CELLS)
    sample = rows[sample_rows(len(rows), _SAMPLE_ROWS_PER_CELL * n_cells)]
    centres = _local_means(sample, rows[sample_rows(len(rows), n_cells, seed=1)])
    for _ in range(_KMEANS_ROUNDS):
        cells = _nearest_centres(sample, centres)
        sums = centres.copy()  # The old centre counts as a member, so that no cell is empty.
        np.add.at(sums, cells, sample)
        centres = sums / (np.bincount(cells, minlength=n_cells) + 1).astype(np.float32)[:, None]
    return _nearest_centres(rows, centres), centres


def _local_means(rows: Singles, seeds: Singles) -> Singles:
    """The mean of the rows around each seed.

    If k-means started from the seeds, then in many dimensions the shortest would draw all rows.
    """

    def means(block: slice) -> Singles:
        squares = row_squares - 2 * seeds[block] @ rows.T
        nearest = np.argpartition(squares, _SAMPLE_ROWS_PER_CELL)[:, :_SAMPLE_ROWS_PER_CELL]
        return np.asarray(rows[nearest].mean(axis=1))

    row_squares = np.sum(rows**2, axis=1)
    return np.concatenate(parallel_map(means, chunk_slices(len(seeds), _BLOCK_VALUES // len(rows))))


def _nearest_centres(rows: Singles, centres: Singles) -> Ints:
    half_squares = np.sum(centres**2, axis=1) / 2
    blocks = chunk_slices(len(rows), _BLOCK_POINTS)
    return np.concatenate(
        parallel_map(lambda block: (half_squares - rows[block] @ centres.T).argmin(axis=1), blocks)
    )
