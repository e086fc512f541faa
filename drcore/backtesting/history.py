"""A machine's history in the order in which a backtest counts its rows, and an overview of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.preprocessing.roles import infer_roles
from drcore.tables.names import find_columns
from drcore.tables.table import Table
from drcore.tables.timeline import day_order, is_newest_first, time_cells, time_order
from drcore.tables.times import as_seconds, parse_times

# A trend has at most this many points, which is about one for each pixel.
_TREND_POINTS = 1200


class Overview(NamedTuple):
    """Some columns over consecutive stretches of a history. The figures are by both."""

    rows: Ints
    """Each stretch's first row."""
    times: Floats
    """Its time on the rows' clock, in seconds since 1970; NaN if it has none."""
    lowest: Floats
    highest: Floats
    mean: Floats


def in_time_order(table: Table, roles: Mapping[str, str]) -> tuple[Table, Floats]:
    """The table, oldest row first if it had the newest, and its times as `as_seconds` gives."""
    columns = [k for k, role in enumerate(infer_roles(table, roles, raw=False)) if role == "time"]
    cells = time_cells(table, columns) or len(table) * [None]
    times = as_seconds(parse_times(cells, day_order(table, columns)))
    order = time_order(times[:, 0])
    if order is None or not (table.origin.files or is_newest_first(times[:, 0])):
        return table, times
    table = table.take(order)
    note = "the history had a newer row first; rows are counted from the oldest"
    return replace(table, origin=table.origin.with_note(note)), times[order]


def overview(table: Table, roles: Mapping[str, str], columns: Sequence[str]) -> Overview:
    """What a person needs to see in order to choose the rows to train on."""
    table, times = in_time_order(table, roles)
    values = np.transpose(
        [table.numbers(k) for k in find_columns(columns, table.columns, "columns")]
    )
    values[np.isinf(values)] = np.nan  # Text among the numbers.
    starts = np.arange(0, len(table), stretch_for(len(table)))
    return Overview(starts, times[starts, 1], *extremes(values, starts), means(values, starts))


def stretch_for(n_rows: int) -> int:
    """How many rows one point of a trend stands for."""
    return -(-n_rows // _TREND_POINTS)


def extremes(values: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """The lowest and the highest of each stretch of rows; NaN if it has no value."""
    return np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)


def means(values: Floats, starts: Ints) -> Floats:
    """The mean of each stretch of rows; NaN if it has no value."""
    counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.float64)
    counts[counts == 0] = np.nan
    return np.asarray(np.add.reduceat(np.nan_to_num(values), starts) / counts)
