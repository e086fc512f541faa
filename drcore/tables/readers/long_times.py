"""A long table's times: which columns hold them, and what their numbers count."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drcore.errors import InputError, UnsettledError
from drcore.numerics.arrays import Floats
from drcore.tables.calendars import part_called, seconds_from_parts
from drcore.tables.names import DATE_NAME, OWN_TIME_NAME, TIME_NAME, VALUE_NAME
from drcore.tables.readers.cells import Cells, read_column
from drcore.tables.readers.instants import Instants, read_instants
from drcore.tables.readers.options import ReadOptions
from drcore.tables.spellings import is_number, parse_number
from drcore.tables.table import Text, quoted_list
from drcore.tables.times import SERIAL_DAYS, epoch_seconds, is_clock, is_time, serial_seconds

_DAY = 86_400
_SECONDS = {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "d": _DAY}
_UNIT_IN_NAME = re.compile(r"(?i).*[ _(\[](ms|s|sec|min|h|d)[)\]]?")
# Dates in digits, such as 20260315 and 20260315015900.
_DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d\d){0,3}")


def is_timely(name: str, cell: str) -> bool:
    """Whether a column that starts with this cell surely holds times, and so no readings."""
    if not is_number(cell):
        return is_time(cell)
    is_named = OWN_TIME_NAME.fullmatch(name) or part_called(name) in (0, 1, 2)
    return bool(is_named or (TIME_NAME.fullmatch(name) and _is_date(cell)))


def find_times(
    names: list[str], firsts: Mapping[int, str], heads: list[pa.ChunkedArray]
) -> list[int]:
    """The time's column, or those of a date and a clock.

    `firsts` has the first cell of each column to choose from, and `heads` all columns' first rows.
    """
    timely = [k for k, cell in firsts.items() if _may_be_time(names[k], cell)]
    parts = {part_called(names[k]): k for k in firsts if is_number(firsts[k])}
    hours = [parts[n] for n in (3, 4, 5) if all(m in parts for m in range(3, n + 1))]
    clocks = [k for k in timely if is_clock(firsts[k])][:1]
    wholes = [k for k in timely if k not in clocks]
    if {0, 1, 2} <= parts.keys() and not any(_is_date(firsts[k]) for k in wholes):
        return [parts[0], parts[1], parts[2], *(clocks or hours)]
    if not (candidates := wholes or clocks[:1]):
        raise InputError(
            f"pivot: none of the columns {quoted_list(names)} holds times; "
            "name one with `time_column`"
        )

    def rank(k: int) -> tuple[bool, ...]:
        is_own = OWN_TIME_NAME.fullmatch(names[k]) is not None
        is_named = TIME_NAME.fullmatch(names[k]) is not None
        # Some exports repeat the start and the end of the query in each row.
        varies = len(heads[k].unique()) > 1
        return _is_date(firsts[k]), is_own, varies, is_time(firsts[k]), is_named

    best = max(candidates, key=rank)
    if rivals := [
        k for k in candidates if rank(k) == rank(best) and not heads[k].equals(heads[best])
    ]:
        raise InputError(
            f"pivot: {quoted_list(names[k] for k in [best, *rivals])} each hold times; "
            "name the readings' own with `time_column`"
        )
    digits = [k for k in wholes if k != best and names[k].lower() in ("time", "zeit")]
    is_day = ":" not in firsts[best] and not epoch_seconds(parse_number(firsts[best], None) or 0)
    return [best, *(k for k in clocks or (digits or hours) * is_day if k != best)]


def read_times(
    cells: Cells, names: list[str], columns: list[int], options: ReadOptions
) -> Instants:
    """From one column, or from a date and a clock, each of which may be spread over several."""
    first, *clock = columns
    head = first_cell(cells.columns[first])
    if len(columns) > 2 and is_number(head) and len(head) <= 4:
        date = Instants(seconds_from_parts([_numbers(cells, k) for k in columns[:3]]), None)
        clock = columns[3:]
    elif is_number(head):
        date = _from_numbers(_numbers(cells, first), head, names[first], options)
    else:
        date = read_instants(cells.columns[first], options.day_first)
    local = date.seconds if date.offsets is None or not clock else date.seconds + date.offsets
    if not clock or (local % _DAY > 0).any():  # The date has a clock of its own.
        return date
    return Instants(date.seconds + _clock_seconds(cells, names, clock), date.offsets)


def first_cell(column: pa.ChunkedArray) -> str:
    """The first that is not empty."""
    row = pc.index(column.is_valid(), True).as_py()
    return "" if row < 0 else str(column[row].as_py()).strip().removesuffix(".0")


def _may_be_time(name: str, cell: str) -> bool:
    if not is_number(cell):
        return is_time(cell)
    is_count = cell.isdecimal() and _is_date(cell) and not VALUE_NAME.fullmatch(name)
    return is_count or TIME_NAME.fullmatch(name) is not None


def _is_date(cell: str) -> bool:
    number = parse_number(cell, None) or 0
    return is_time(cell) or bool(epoch_seconds(number) or _DIGITS.fullmatch(cell))


def _numbers(cells: Cells, column: int) -> Floats:
    """NaN where a cell is no number."""
    if cells.origin.decimal != ",":
        with suppress(pa.ArrowException):  # Nanoseconds have so many digits that they are text.
            return np.asarray(cells.columns[column].cast(pa.float64(), safe=False))
    read = read_column(cells.columns[column], cells.origin)
    if not isinstance(read, Text):
        return read
    numbers = (parse_number(word, cells.origin.decimal) for word in read.words)
    return read.decode([np.nan if number is None else number for number in numbers], np.nan)


def _from_numbers(counts: Floats, head: str, name: str, options: ReadOptions) -> Instants:
    unit: str | None = options.time_unit
    least = np.fmin.reduce(counts)
    if _DIGITS.fullmatch(head) and not unit:
        whole = counts.clip(0, 1e14) * 10.0 ** (14 - len(head))
        parts = [whole // 1e10, *(whole // 10.0**n % 100 for n in (8, 6, 4, 2, 0))]
        seconds = seconds_from_parts(parts)
        if np.isnan(seconds).sum() == np.isnan(counts).sum():  # Otherwise they may be Unix times.
            return Instants(seconds, None)
    if (in_seconds := epoch_seconds(least)) is not None:
        return Instants(counts / round(least / in_seconds), np.zeros(1))
    are_serials = SERIAL_DAYS[0] < least and np.fmax.reduce(counts) < SERIAL_DAYS[1]
    if not unit and (named := _UNIT_IN_NAME.fullmatch(name)):
        unit = named[1].lower()
    if are_serials and (unit == "d" or (not unit and DATE_NAME.fullmatch(name))):
        return Instants(serial_seconds(counts), None)
    if not unit and (options.every or options.max_age):
        message = f"the times in {name!r:.80} are numbers; give their unit in `time_unit`"
        raise UnsettledError(f"{message}: ms, s, min, h, or d as in a spreadsheet", "time_unit")
    return Instants(counts * _SECONDS[unit or "s"], None)


def _clock_seconds(cells: Cells, names: list[str], columns: list[int]) -> Floats:
    """From 01:59:00, from 015900, or from an hour, a minute and a second."""
    column = cells.columns[columns[0]]
    if not is_number(head := first_cell(column)):
        joined = pc.binary_join_element_wise("1970-01-01", column.cast(pa.string()), " ")
        return read_instants(joined, None).seconds
    parts = [_numbers(cells, k) for k in columns]
    if len(parts) == 1 and part_called(names[columns[0]]) != 3:
        digits = parts[0].clip(-1, 1e6)
        if len(head) == 4 and head.startswith("0"):
            digits = 100 * digits
        elif len(head) != 6 and not np.fmax.reduce(digits) > 2400:
            raise InputError(
                f"the clock {head!r} in {names[columns[0]]!r:.80} may or may not have seconds; "
                "write it as 01:59:00, or name other columns in `time_column`"
            )
        parts = [digits // 10_000, digits // 100 % 100, digits % 100]
    ones = np.ones(len(column))
    return seconds_from_parts([1970 * ones, ones, ones, *parts])
