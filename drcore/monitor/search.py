"""Nearest neighbours in an inverted-file index, by Euclidean and Mahalanobis distance at once.

The index holds rows in the coordinates of their principal axes, where the Mahalanobis distance is
a Euclidean one with a weight for each axis. Each point is worked on alone and without BLAS, so it
gets the same answer in any batch.
"""

from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.whitening import rotate

# The usual neighbourhood of the local outlier factor, which the relative distance resembles.
N_NEIGHBOURS = 20
EUCLIDEAN = 0
MAHALANOBIS = 1


class InvertedFileIndex(NamedTuple):
    """Rows sorted into the cells of a k-means partition, so that a search can skip far cells.

    A row's position in `rows` is called its slot.
    """

    axes: Singles
    """The principal axes, one to a row."""
    precisions: Singles
    """1 / (variance + ridge) for each axis."""
    ridge: float
    """Added to every variance. It is all the variance of directions that no axis covers."""
    bounds: Floats
    """For each column, the size to which a point's value is clipped for the search."""
    rows: Singles
    """The rows' coordinates along the axes, cell after cell."""
    row_numbers: Ints
    """For each slot, the row's number in the basemap."""
    cell_centres: Singles
    cell_starts: Ints
    """Each cell's first slot, and then the number of slots."""


class Neighbours(NamedTuple):
    """Arrays by point, metric (`EUCLIDEAN`, `MAHALANOBIS`) and neighbour, nearest first.

    If there are fewer than `N_NEIGHBOURS` rows to choose from, the last one is repeated.
    """

    slots: Ints
    distances: Floats


@vector_kernel
def _squared_distances(along: Singles, rows: Singles, precisions: Singles, out: Singles) -> None:
    for j in range(len(rows)):
        row = rows[j]
        euclidean = np.float32(0)
        mahalanobis = np.float32(0)
        for k in range(len(along)):
            square = (row[k] - along[k]) * (row[k] - along[k])
            euclidean += square
            mahalanobis += square * precisions[k]
        out[EUCLIDEAN, j] = euclidean
        out[MAHALANOBIS, j] = mahalanobis


@vector_kernel
def _keep_nearest(
    squares: Singles, start: int, groups: Ints, excluded: int, slots: Ints, best: Floats
) -> None:
    """Insert a cell's rows into the sorted list of the nearest so far."""
    worst = best[-1]
    for j in range(len(squares)):
        if squares[j] < worst and (excluded < 0 or groups[start + j] != excluded):
            rank = len(best) - 1
            while rank > 0 and best[rank - 1] > squares[j]:
                best[rank] = best[rank - 1]
                slots[rank] = slots[rank - 1]
                rank -= 1
            best[rank] = squares[j]
            slots[rank] = start + j
            worst = best[-1]


@vector_kernel
def fill_neighbours(
    points: Floats,
    index: InvertedFileIndex,
    groups: Ints,
    excluded: Ints,
    budget: int,
    out: Neighbours,
) -> None:
    """Probe the cells nearest to each point, until they have held `budget` rows.

    A slot is passed over if its entry in `groups` is the point's entry in `excluded`.
    """
    out.slots[:] = 0
    out.distances[:] = np.inf
    starts = index.cell_starts
    to_cells = np.empty((2, len(index.cell_centres)), np.float32)
    squares = np.empty((2, (starts[1:] - starts[:-1]).max()), np.float32)
    for i, point in enumerate(points):
        # Clipping keeps one wild value from choosing the neighbours or drowning the other columns.
        # The distances are then multiplied by as much as the clipping shortened the point.
        clipped = np.minimum(np.maximum(point, -index.bounds), index.bounds)
        factor = np.sqrt((np.sum(point * point) + 1e-300) / (np.sum(clipped * clipped) + 1e-300))
        along, residual = rotate(clipped.astype(np.float32), index.axes)
        _squared_distances(along, index.cell_centres, index.precisions, to_cells)
        slots = out.slots[i]
        best = out.distances[i]
        searched = 0
        for probe in range(to_cells.shape[1]):
            if searched >= budget and best[EUCLIDEAN, -1] < np.inf:
                break
            cell = to_cells[probe % 2].argmin()  # The two metrics take turns to choose a cell.
            to_cells[:, cell] = np.inf
            start = starts[cell]
            size = starts[cell + 1] - start
            _squared_distances(along, index.rows[start : start + size], index.precisions, squares)
            for metric in range(2):
                _keep_nearest(
                    squares[metric, :size], start, groups, excluded[i], slots[metric], best[metric]
                )
            searched += size
        # The part of the point that no axis covers is equally far from every row.
        outside = np.float64(np.sum(residual * residual))
        for metric, extra in enumerate((outside, outside / index.ridge)):
            for rank in range(N_NEIGHBOURS):
                if rank and best[metric, rank] == np.inf:
                    slots[metric, rank] = slots[metric, rank - 1]
                    best[metric, rank] = best[metric, rank - 1]
                else:
                    best[metric, rank] = factor * np.sqrt(best[metric, rank] + extra)
