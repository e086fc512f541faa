"""Euclidean distances, summed from differences.

A matrix product would lose the digits of near-duplicates, split true ties, and round one row
differently from a batch. Taking two rows and four columns at a time gets close to its speed.
"""

import numpy as np
from scipy.spatial.distance import squareform

from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.numerics.kernels import fused_kernel, kernel, small_kernel, vector_kernel
from drcore.parallel import chunk_slices, parallel_map

# A pass reads this many columns of a tile of this many rows: 128 KB, which stays in the cache.
_TILE = 256
_COLUMNS_PER_PASS = 64
# The sizes of the pieces of work that threads share.
_ROWS_PER_TASK = 64
_PAIRS_PER_TASK = 1 << 16
_DISTANCES_PER_TASK = 1 << 21


class RowIndex:
    """Rows laid out in column-major tiles that fit the cache, ready for distances to them."""

    def __init__(self, rows: Floats) -> None:
        self.n_rows, n_columns = rows.shape
        self.tiles = np.zeros((-(-self.n_rows // _TILE), n_columns, _TILE))
        for tile, span in zip(self.tiles, chunk_slices(self.n_rows, _TILE), strict=True):
            tile[:, : span.stop - span.start] = rows[span].T

    def distances(self, points: Floats) -> Floats:
        """The distance from each point to each row, on the calling thread."""
        out = np.empty((len(points), self.n_rows))
        _fill_rectangle(np.ascontiguousarray(points), self.tiles, out)
        return out

    def nearest(self, points: Floats, k: int) -> tuple[Ints, Floats]:
        """Each point's `k` nearest rows and their distances. The lower row wins a tie."""
        k = min(k, self.n_rows)
        rows = np.empty((len(points), k), np.int64)
        distances = np.empty((len(points), k))

        def search(span: slice) -> None:
            block = self.distances(points[span])
            rows[span] = select_smallest(block, k)
            distances[span] = np.take_along_axis(block, rows[span], axis=1)

        task_size = min(_ROWS_PER_TASK, max(4, _DISTANCES_PER_TASK // self.n_rows))
        parallel_map(search, chunk_slices(len(points), task_size))
        return rows, distances


@small_kernel
def pair_offset(n_rows: int, i: int) -> int:
    """Add j to this for the place of the pair i < j in the list of all pairs."""
    return i * (2 * n_rows - i - 3) // 2 - 1


def distance_matrix(rows: Floats) -> Floats:
    """The distances between all rows, as a square matrix."""
    return squareform(condensed_distances(rows))


def condensed_distances(rows: Floats) -> Floats:
    """The distances of all pairs i < j, in the order of `scipy.spatial.distance.pdist`."""
    n_rows = len(rows)
    tiles = RowIndex(rows).tiles
    out = np.empty(n_rows * (n_rows - 1) // 2)
    parallel_map(
        lambda span: _fill_triangle(rows, tiles, span.start, span.stop, out),
        chunk_slices(n_rows, _ROWS_PER_TASK),
    )
    return out


def pair_distances(rows: Floats, first: Ints, second: Ints) -> Floats:
    """The distance from each row that `first` names to the one that `second` names."""
    out = np.empty(len(first))
    parallel_map(
        lambda s: _fill_pairs(rows, first[s], second[s], out[s]),
        chunk_slices(len(out), _PAIRS_PER_TASK),
    )
    return out


@fused_kernel
def _square_distances(points: Floats, tile: Floats, out: Floats) -> None:
    """`out` needs one spare row, since points are taken in twos."""
    n_points, n_columns = points.shape
    out[: n_points + 1] = 0.0
    for first in range(0, n_columns, _COLUMNS_PER_PASS):
        stop = min(first + _COLUMNS_PER_PASS, n_columns)
        rest = stop - (stop - first) % 4
        for i in range(0, n_points, 2):
            p, q = points[i], points[min(i + 1, n_points - 1)]
            p_sums, q_sums = out[i], out[i + 1]
            for k in range(first, rest, 4):
                p0, p1, p2, p3 = p[k], p[k + 1], p[k + 2], p[k + 3]
                q0, q1, q2, q3 = q[k], q[k + 1], q[k + 2], q[k + 3]
                c0, c1, c2, c3 = tile[k], tile[k + 1], tile[k + 2], tile[k + 3]
                for j in range(_TILE):
                    a, b, c, d = c0[j], c1[j], c2[j], c3[j]
                    p_sums[j] += (a - p0) ** 2 + (b - p1) ** 2 + (c - p2) ** 2 + (d - p3) ** 2
                    q_sums[j] += (a - q0) ** 2 + (b - q1) ** 2 + (c - q2) ** 2 + (d - q3) ** 2
            for k in range(rest, stop):
                p0, q0, c0 = p[k], q[k], tile[k]
                for j in range(_TILE):
                    a = c0[j]
                    p_sums[j] += (a - p0) ** 2
                    q_sums[j] += (a - q0) ** 2


@kernel
def _square_roots(squares: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = np.sqrt(squares[j])


@kernel
def _fill_rectangle(points: Floats, tiles: Floats, out: Floats) -> None:
    squares = np.empty((len(points) + 1, _TILE))
    for t in range(len(tiles)):
        _square_distances(points, tiles[t], squares)
        for i in range(len(points)):
            _square_roots(squares[i], out[i, t * _TILE : (t + 1) * _TILE])


@kernel
def _fill_triangle(rows: Floats, tiles: Floats, start: int, stop: int, out: Floats) -> None:
    n = len(rows)
    squares = np.empty((stop - start + 1, _TILE))
    for t in range(start // _TILE, len(tiles)):
        _square_distances(rows[start:stop], tiles[t], squares)
        for i in range(start, stop):
            first, last = max(t * _TILE, i + 1), min((t + 1) * _TILE, n)
            offset = pair_offset(n, i)
            if first < last:
                _square_roots(
                    squares[i - start, first - t * _TILE :], out[offset + first : offset + last]
                )


@vector_kernel
def _fill_pairs(rows: Floats, first: Ints, second: Ints, out: Floats) -> None:
    for slot in range(len(out)):
        a = rows[first[slot]]
        b = rows[second[slot]]
        square = 0.0
        for k in range(len(a)):
            square += (a[k] - b[k]) ** 2
        out[slot] = np.sqrt(square)


def select_smallest(values: Numbers, k: int) -> Ints:
    """The columns of each row's `k` smallest values, in order. The lower column wins a tie."""
    columns = np.empty((len(values), k), np.int64)
    _fill_smallest(values, k, columns)
    return columns


@kernel
def _fill_smallest(values: Numbers, k: int, columns: Ints) -> None:
    kept = np.empty(k, values.dtype)
    for i in range(len(values)):
        row = values[i]
        chosen = columns[i]
        worst = row[0]
        for j in range(len(row)):
            value = row[j]
            if value < worst or j < k:
                slot = min(j, k - 1)
                while slot > 0 and kept[slot - 1] > value:
                    kept[slot] = kept[slot - 1]
                    chosen[slot] = chosen[slot - 1]
                    slot -= 1
                kept[slot] = value
                chosen[slot] = j
                worst = kept[k - 1]
