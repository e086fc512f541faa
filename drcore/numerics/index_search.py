"""The inverted-file index's layout, and the kernels that search it.

No BLAS is used and no sum is reordered, so a point gets the same answer in any batch.
"""

from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Flags, Floats, Ints, Singles
from drcore.numerics.kernels import fused_kernel, kernel

# Distances are summed for `TILE` points, `TILE` columns and `PANEL` rows at a time, which fills
# the vector registers and reads each row once for several points.
TILE = 4
PANEL = 64


class InvertedFileIndex(NamedTuple):
    """Rows sorted into the cells of a k-means partition, so that a search can skip far cells.

    A cell fills whole panels, each of which holds its rows column by column. A row's position,
    counted through all panels, is called its slot.
    """

    panels: Singles
    """By panel, column and slot in the panel. Unused columns hold 0, unused slots infinity."""
    row_numbers: Ints
    """For each slot, the number of its row. An unused slot repeats another's."""
    cell_starts: Ints
    """Each cell's first panel, and then the number of panels."""
    cell_sizes: Ints
    centres: Singles
    """The cells' centres, as panels."""
    bounds: Floats
    """For each column, the size to which a point's value is clipped."""


class Neighbours(NamedTuple):
    """Arrays by point and neighbour, nearest first. If rows run out, the last one is repeated."""

    slots: Ints
    distances: Floats


@fused_kernel
def _sum_squares(points: Singles, chosen: Ints, panel: Singles, out: Singles) -> None:
    """The squared distances from the `TILE` chosen points to a panel's rows, point after point."""
    first, second = points[chosen[0]], points[chosen[1]]
    third, fourth = points[chosen[2]], points[chosen[3]]
    out[:] = 0
    if chosen[0] == chosen[-1]:  # A lone point's sums are the same, at a quarter of the work.
        for k in range(0, len(panel), TILE):
            values = (first[k], first[k + 1], first[k + 2], first[k + 3])
            for j in range(PANEL):
                total = out[j]
                for column in range(TILE):
                    difference = panel[k + column, j] - values[column]
                    total += difference * difference
                out[j] = total
        return
    for k in range(0, len(panel), TILE):
        # Tuples stay in registers, where array elements would be read again for each row.
        tile = (
            (first[k], first[k + 1], first[k + 2], first[k + 3]),
            (second[k], second[k + 1], second[k + 2], second[k + 3]),
            (third[k], third[k + 1], third[k + 2], third[k + 3]),
            (fourth[k], fourth[k + 1], fourth[k + 2], fourth[k + 3]),
        )
        for j in range(PANEL):
            row = (panel[k, j], panel[k + 1, j], panel[k + 2, j], panel[k + 3, j])
            for i in range(TILE):
                total = out[i * PANEL + j]
                for column in range(TILE):
                    difference = row[column] - tile[i][column]
                    total += difference * difference
                out[i * PANEL + j] = total


@fused_kernel
def _scan_cell(
    points: Singles,
    members: Ints,
    index: InvertedFileIndex,
    cell: int,
    allowed: Flags,
    ignored: Ints,
    out: Neighbours,
) -> None:
    """Merge a cell's rows into the sorted lists of the nearest so far, for the member points."""
    squares = np.empty(TILE * PANEL, np.float32)
    chosen = np.empty(TILE, np.int64)
    slots = out.slots
    best = out.distances
    last = best.shape[1] - 1
    for number in range(index.cell_starts[cell], index.cell_starts[cell + 1]):
        panel = index.panels[number]
        for start in range(0, len(members), TILE):
            for i in range(TILE):
                chosen[i] = members[min(start + i, len(members) - 1)]
            _sum_squares(points, chosen, panel, squares)
            for i in range(min(TILE, len(members) - start)):
                point = chosen[i]
                column = ignored[point]
                if column >= 0:
                    for j in range(PANEL):
                        squares[i * PANEL + j] -= (panel[column, j] - points[point, column]) ** 2
                worst = np.float32(best[point, last])
                # Most panels hold no nearer row, and this loop finds that out in vector registers.
                n_nearer = np.int32(0)
                for j in range(PANEL):
                    n_nearer += np.int32(squares[i * PANEL + j] < worst)
                for j in range(PANEL if n_nearer else 0):
                    square = squares[i * PANEL + j]
                    slot = number * PANEL + j
                    if square < worst and (not len(allowed) or allowed[slot]):
                        rank = last
                        while rank and best[point, rank - 1] > square:
                            best[point, rank] = best[point, rank - 1]
                            slots[point, rank] = slots[point, rank - 1]
                            rank -= 1
                        best[point, rank] = square
                        slots[point, rank] = slot
                        worst = np.float32(best[point, last])


@fused_kernel
def _choose_cells(points: Singles, centres: Singles, sizes: Ints, budget: int, out: Flags) -> None:
    """Mark each point's nearest cell in `out[0]`, and its next ones in `out[1]`."""
    squares = np.empty((len(centres), TILE * PANEL), np.float32)
    to_cells = np.empty(len(sizes), np.float32)
    for start in range(0, len(points), TILE):
        chosen = np.minimum(np.arange(start, start + TILE), len(points) - 1)
        for number in range(len(centres)):
            _sum_squares(points, chosen, centres[number], squares[number])
        for i in range(min(TILE, len(points) - start)):
            for cell in range(len(sizes)):
                to_cells[cell] = squares[cell // PANEL, i * PANEL + cell % PANEL]
            searched = 0
            for probe in range(len(sizes)):
                nearest = to_cells.argmin()
                to_cells[nearest] = np.inf
                out[min(probe, 1), nearest, start + i] = True
                searched += sizes[nearest]
                if searched >= budget:
                    break


@kernel
def search_block(
    points: Floats,
    index: InvertedFileIndex,
    sizes: Ints,
    allowed: Flags,
    ignored: Ints,
    budget: int,
    out: Neighbours,
) -> None:
    """Probe the cells nearest to each point, until their `sizes` add up to `budget`.

    `allowed` is empty if all slots are, and `ignored` is -1 for a point that ignores no column.
    """
    clipped = np.zeros((len(points), index.panels.shape[1]), np.float32)
    cut_off = np.zeros(len(points))
    for i in range(len(points)):
        for k, bound in enumerate(index.bounds):
            value = min(max(points[i, k], -bound), bound)
            clipped[i, k] = value
            cut_off[i] += (points[i, k] - value) ** 2
    # The nearest cell comes first, so that few rows of the others get into the lists.
    probes = np.zeros((2, len(sizes), len(points)), np.bool_)
    _choose_cells(clipped, index.centres, sizes, budget, probes)
    for turn in range(2):
        for cell in range(len(sizes)):
            if probes[turn, cell].any():
                members = np.flatnonzero(probes[turn, cell])
                _scan_cell(clipped, members, index, cell, allowed, ignored, out)
    slots = out.slots
    distances = out.distances
    for i in range(len(points)):
        for rank in range(slots.shape[1]):
            if rank and distances[i, rank] == np.inf:
                slots[i, rank] = slots[i, rank - 1]
                distances[i, rank] = distances[i, rank - 1]
            else:
                distances[i, rank] = np.sqrt(max(distances[i, rank], 0)) + np.sqrt(cut_off[i])
