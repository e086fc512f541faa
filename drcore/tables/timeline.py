"""When a table's rows were measured, and their order in time."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.tables.calendars import calendar_parts, month_numbers, part_values
from drcore.tables.names import DATE_NAME
from drcore.tables.table import Cell, Table
from drcore.tables.times import (
    SERIAL_DAYS,
    as_seconds,
    epoch_seconds,
    is_clock,
    is_day_first,
    parse_times,
    serial_seconds,
)

# Up to this many cells are parsed sooner than Arrow is imported.
_FEW_CELLS = 2000


def time_cells(table: Table, columns: Sequence[int]) -> list[Cell] | None:
    """Each row's time, from these time columns; None if there are none.

    A date and a clock are joined, and so are a year, a month and a day.
    """
    if not columns or not len(table):
        return None
    if len(columns) > 1:
        clocks = [k for k in columns if is_clock(table.words.get(k, ("",))[0])]
        dates = [k for k in columns if k in table.words and k not in clocks]
        dates = [k for k in dates if not month_numbers(table.words[k])]
        if dates and clocks and ":" not in table.words[dates[0]][0]:
            pairs = zip(table.cells(dates[0]), table.cells(clocks[0]), strict=True)
            return [f"{date} {clock}" if date and clock else None for date, clock in pairs]
        if dates:
            return table.cells(dates[0])
    if not (parts := calendar_parts(table, columns)):
        stamps = (k for k in columns if k in table.words or epoch_seconds(table.values[0, k]))
        return _dates_or_cells(table, next(stamps, columns[0]))
    if not {0, 1, 2} <= parts.keys():
        return time_cells(table, [k for k in columns if k not in parts.values()])
    zeros = np.zeros(len(table))
    rows = np.transpose([part_values(table, parts[n]) if n in parts else zeros for n in range(6)])
    rows[rows[:, 0] < 100, 0] += 2000
    form = "{:04.0f}-{:02.0f}-{:02.0f} {:02.0f}:{:02.0f}:{:02.0f}"
    return [form.format(*row) if isfinite(sum(row)) else None for row in rows.tolist()]


def _dates_or_cells(table: Table, column: int) -> list[Cell]:
    """A spreadsheet's days become dates, if the name shows that they are not seconds."""
    days = table.values[:, column]
    low, high = SERIAL_DAYS
    if column in table.words or not (
        low < days[0] < high and DATE_NAME.fullmatch(table.columns[column])
    ):
        return table.cells(column)
    seconds = serial_seconds(np.where((low < days) & (days < high), days, np.nan).astype(float))
    dates = (1000 * seconds).round().astype("datetime64[ms]").tolist()
    return [None if date is None else str(date) for date in dates]


def day_order(table: Table, columns: Sequence[int]) -> bool | None:
    """Whether dates have the day first: as these time columns show, or else as the user said."""
    shown = is_day_first({word[:10] for k in columns for word in table.words.get(k, ())})
    return table.origin.options.day_first if shown is None else shown


def instants_of(cells: Sequence[Cell], day_first: bool | None) -> Floats:
    """Each cell's time in seconds since 1970, or NaN."""
    if len(cells) <= _FEW_CELLS or not isinstance(cells[0], str):
        return as_seconds(parse_times(cells, day_first))[:, 0]
    import pyarrow as pa

    from drcore.tables.readers.instants import read_instants

    return read_instants(pa.chunked_array([cells], pa.string()), day_first).seconds


def moments_of(table: Table, columns: Sequence[int]) -> Floats | None:
    """For each row, a number that rises with its time. None if these columns do not tell."""
    if not (cells := time_cells(table, columns)):
        return None
    day_first = day_order(table, columns)
    if not any(isinstance(cell, str) for cell in cells):
        moments = np.array(cells, np.float64)
    elif np.isnan(moments := instants_of(cells, day_first)).any() and day_first is None:
        # Dates that could have the day or the month first may have one order either way.
        moments, other = (instants_of(cells, guess) for guess in (True, False))
        if not np.array_equal(np.argsort(moments, stable=True), np.argsort(other, stable=True)):
            return None
    return moments if 2 * np.isnan(moments).sum() < len(moments) else None


def is_newest_first(moments: Floats) -> bool:
    """Two rows are too few to tell, since the second may just be late."""
    steps = np.diff(moments)
    return int(np.sum(steps < 0)) > max(2 * int(np.sum(steps > 0)), 1)


def time_order(moments: Floats | None) -> Ints | None:
    """The rows' numbers from the oldest on, or None if they should stay as they are.

    Where times repeat out of turn, the table has several series one after another, as of a fleet's
    machines, and each is kept whole.
    """
    if moments is None or not (np.diff(moments) < 0).any():
        return None
    rows = np.arange(len(moments))
    backwards = rows[::-1] if is_newest_first(moments) else None
    rows = rows if backwards is None else backwards
    if 2 * len(np.unique(moments)) <= len(moments):
        return backwards
    # A row without a time stays behind the one before it.
    known = np.maximum.accumulate(np.where(np.isnan(moments[rows]), 0, np.arange(len(rows))))
    return rows[np.argsort(np.nan_to_num(moments[rows][known], nan=-np.inf), stable=True)]
