"""Rounding: how finely the normal rows were written, and how far a point's cells may be off.

A point that was exported with fewer decimals than the normal rows, or stored in fewer bits, breaks
their tightest relations by rounding alone. Its cells are therefore taken for intervals.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, check_shapes, sample_rows
from drcore.numerics.kernels import kernel

# Beyond this many decimals, any value would seem to be on the grid.
_MOST_DECIMALS = 9
# For half and single precision: the bits of the significand, and the smallest positive value.
_FORMATS = ((11, 2.0**-24), (24, 2.0**-149))
# A row counts as rounded if normal rows would be that round by chance less often than this.
_CHANCE = 1e-3
# One round cell in a row may be chance, so it is off by at most this many standard deviations.
_LONE_CELL_WIDTH = 0.05
# Gaps between values that differ by less than this share are the same, but for rounding.
_SAME_GAP = 0.1
_SAMPLE_ROWS = 2000


class Written(NamedTuple):
    """The normal rows as the user wrote them: with their gaps, and before any was normalised."""

    rows: Floats
    length: float = 1.0
    """The typical length of a row, if the detector gets each row divided by its own."""
    least_deviation: float = 0.0
    """No column counts as steadier than this, however little it varied."""


@dataclass(frozen=True)
class Resolution:
    """How the normal rows were written, by column and in the user's units."""

    steps: Floats
    """The finest decimal place or binary step that the values use; 0 at full precision."""
    quanta: Floats
    """The least change that the sensor shows, such as half a degree; 0 if none is seen."""
    deviations: Floats

    def __post_init__(self) -> None:
        check_shapes(np.float64, (len(self.steps),), self.steps, self.quanta, self.deviations)

    @classmethod
    def fit(cls, rows: Floats, deviations: Floats) -> Resolution:
        """`rows` may have NaNs. `deviations` are their columns' standard deviations."""
        # A nearly constant column may move in only a few rows, which a sample would miss.
        extremes = np.fmin.reduce(rows), np.fmax.reduce(rows)
        sample = np.vstack([rows[sample_rows(len(rows), _SAMPLE_ROWS)], *extremes])
        steps = np.zeros(rows.shape[1])
        quanta = np.zeros(rows.shape[1])
        _fill_steps(np.sort(np.ascontiguousarray(sample.T)), steps, quanta)
        # A constant says little of its own resolution, so it gets the finest of the table's.
        constant = deviations == 0
        finest = steps[~constant].min() if not constant.all() else 0.0
        steps[constant] = np.minimum(steps[constant], finest)
        quanta[constant] = steps[constant] / 2  # It never flickered, so only rounding is excused.
        return cls(steps, quanta, deviations)

    def half_widths(self, points: Floats) -> Floats:
        """For each cell, how far rounding may have moved it, beyond what normal rows show."""
        widths = np.zeros_like(points)
        _fill_half_widths(points, self.steps, self.quanta, self.deviations, widths)
        return widths


@kernel
def _decimal_step(values: Floats) -> float:
    """The last decimal place that any of the values uses: at most 1, and 0 if there is none."""
    decimals = 0
    factor = 1.0
    for value in values:
        single = np.float32(value)
        while np.isfinite(value):
            rounded = np.rint(value * factor) / factor
            if rounded == value or (single == value and np.float32(rounded) == single):
                break
            decimals += 1
            factor *= 10
            if decimals > _MOST_DECIMALS:
                return 0.0
    return 1 / factor


@kernel
def _may_be_round(value: float) -> bool:
    """A quick test that clears most values of full precision."""
    scaled = value * 10.0**_MOST_DECIMALS
    return bool(np.float32(value) == value or abs(scaled - np.rint(scaled)) <= 1e-15 * abs(scaled))


@kernel
def _binary_step(value: float, format_number: int) -> float:
    """The distance between the format's values beside this one."""
    bits, smallest = _FORMATS[format_number]
    return float(max(2.0 ** (np.floor(np.log2(abs(value))) + 1 - bits), smallest))


@kernel
def _binary_format(values: Floats) -> int:
    """The number of the smallest of `_FORMATS` that holds all of the values, or -1."""
    for value in values:
        if np.isfinite(value) and np.float32(value) != value:
            return -1
    for value in values:
        if np.isfinite(value) and value % _binary_step(value, 0):
            return 1
    return 0


@kernel
def _fill_steps(sorted_columns: Floats, steps: Floats, quanta: Floats) -> None:
    for k, column in enumerate(sorted_columns):
        steps[k] = _decimal_step(column)
        if steps[k] < _FORMATS[0][1] and _binary_format(column) == 0:
            steps[k] = _FORMATS[0][1]
        least = second_least = np.inf
        for i in range(1, len(column)):
            gap = column[i] - column[i - 1]
            if gap > 0:
                second_least = min(second_least, max(least, gap))
                least = min(least, gap)
        # The least gap is the sensor's own if the next is the same or its double, as on a grid, or
        # if no smaller one could be written.
        ratio = second_least / least
        on_a_grid = min(abs(ratio - 1), abs(ratio - 2), abs(least / steps[k] - 1)) < _SAME_GAP
        is_flag = column[0] == 0 and np.nanmax(column) == least == 1
        if on_a_grid and not is_flag:
            quanta[k] = least


@kernel
def _fill_half_widths(
    points: Floats, steps: Floats, quanta: Floats, deviations: Floats, out: Floats
) -> None:
    for i, point in enumerate(points):
        row_step = _decimal_step(point)
        chance = 1.0
        for k, value in enumerate(point):
            if steps[k] < row_step and abs(value) > 0:  # A zero may be a dead sensor's.
                chance *= steps[k] / row_step
        binary = _binary_format(point) if row_step < 1 else -1
        for k, value in enumerate(point):
            width = 0.0
            if chance < _CHANCE and steps[k] < row_step:
                # Whole numbers are also what people type, so they excuse only a slight move.
                slight = max(deviations[k], abs(value) / 100)
                width = row_step / 2 if row_step < 1 else min(0.5, slight)
            elif _may_be_round(value):
                own_step = _decimal_step(point[k : k + 1])
                width = min(own_step / 2, _LONE_CELL_WIDTH * deviations[k]) * (own_step > steps[k])
            if binary >= 0 and np.isfinite(value) and _binary_step(value, binary) > 2 * steps[k]:
                width = max(width, _binary_step(value, binary) / 2)
            # A sensor that hardly ever changes may flicker to its next value.
            out[i, k] = max(width, quanta[k]) if 2 * deviations[k] < quanta[k] else width
