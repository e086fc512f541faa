"""The kernels that find a point's neighbours, plainly and after whitening, in one pass.

Rows are kept along their principal axes, where whitening is a weight for each axis. Each point is
worked on alone and without BLAS, so it gets the same answer in any batch.
"""

from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.whitening import rotate

NEIGHBOURS = 20
# Above this many rows, only the nearest cells are searched, until they have held this many.
SEARCHED_ROWS = 4096


class Cloud(NamedTuple):
    """The normal rows, standardised and sorted into cells."""

    axes: Singles
    weights: Singles
    """1 / (variance + ridge) for each axis."""
    ridge: float
    """The variance granted to directions in which the rows do not vary."""
    bounds: Floats
    """How far a column may be out before a point is searched as if it were only this far."""
    rows: Singles
    numbers: Ints
    """Each row's number in the basemap."""
    cell_centres: Singles
    cell_starts: Ints


class Found(NamedTuple):
    """Arrays by point, space (plain, whitened) and neighbour, nearest first."""

    slots: Ints
    """Positions in the cloud."""
    distances: Floats


@vector_kernel
def _scan(along: Singles, rows: Singles, weights: Singles, out: Singles) -> None:
    for j in range(len(rows)):
        row, plain, whitened = rows[j], np.float32(0), np.float32(0)
        for k in range(len(along)):
            square = (row[k] - along[k]) * (row[k] - along[k])
            plain += square
            whitened += square * weights[k]
        out[0, j], out[1, j] = plain, whitened


@vector_kernel
def _keep_nearest(
    squares: Singles, start: int, groups: Ints, skipped: int, slots: Ints, kept: Floats
) -> None:
    bar = kept[-1]
    for j in range(len(squares)):
        if squares[j] < bar and (skipped < 0 or groups[start + j] != skipped):
            place = len(kept) - 1
            while place > 0 and kept[place - 1] > squares[j]:
                kept[place], slots[place] = kept[place - 1], slots[place - 1]
                place -= 1
            kept[place], slots[place] = squares[j], start + j
            bar = kept[-1]


@vector_kernel
def find(
    points: Floats, cloud: Cloud, groups: Ints, skipped: Ints, budget: int, found: Found
) -> None:
    """Search for each point, leaving out the cloud's rows whose group is the point's `skipped`."""
    found.slots[:], found.distances[:], starts = 0, np.inf, cloud.cell_starts
    to_cells = np.empty((2, len(cloud.cell_centres)), np.float32)
    squares = np.empty((2, (starts[1:] - starts[:-1]).max()), np.float32)
    for i, point in enumerate(points):
        # Clipped, one wild value can neither choose the neighbours nor drown the other columns.
        clipped = np.minimum(np.maximum(point, -cloud.bounds), cloud.bounds)
        beyond = np.sqrt((np.sum(point * point) + 1e-300) / (np.sum(clipped * clipped) + 1e-300))
        along, across = rotate(clipped.astype(np.float32), cloud.axes)
        _scan(along, cloud.cell_centres, cloud.weights, to_cells)
        slots, kept, searched = found.slots[i], found.distances[i], 0
        for turn in range(to_cells.shape[1]):
            if searched >= budget and kept[0, -1] < np.inf:
                break
            cell = to_cells[turn % 2].argmin()
            to_cells[:, cell] = np.inf
            start, size = starts[cell], starts[cell + 1] - starts[cell]
            _scan(along, cloud.rows[start : start + size], cloud.weights, squares)
            for space in range(2):
                _keep_nearest(
                    squares[space, :size], start, groups, skipped[i], slots[space], kept[space]
                )
            searched += size
        outside = np.float64(np.sum(across * across))
        for space, extra in enumerate((outside, outside / cloud.ridge)):
            for place in range(NEIGHBOURS):
                if place and kept[space, place] == np.inf:  # There are too few rows.
                    slots[space, place], kept[space, place] = (
                        slots[space, place - 1],
                        kept[space, place - 1],
                    )
                else:
                    kept[space, place] = beyond * np.sqrt(kept[space, place] + extra)
