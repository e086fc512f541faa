"""A long table has a row for each reading. This finds its columns, and each tag's readings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drcore.errors import InputError, UnsettledError
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.tables.assembly import Scalars
from drcore.tables.limits import check_cells
from drcore.tables.names import (
    ID_NAME,
    MACHINE_NAME,
    QUALITY_NAME,
    REMARK_NAME,
    VALUE_NAME,
    find_columns,
)
from drcore.tables.readers.cells import Cells, read_column
from drcore.tables.readers.long_times import find_times, first_cell, is_timely, read_times
from drcore.tables.readers.options import ReadOptions
from drcore.tables.spellings import BAD_QUALITY, is_no_reading, is_number, split_unit
from drcore.tables.table import default_names, quoted_list
from drcore.tables.times import parse_times

_UNIT_NAME = re.compile(r"(?i)(eng(ineering)?[ _]?)?(units?|einheit|uom)([ _]of[ _]measure\w*)?")
# A logger writes notes of its own among the readings, under tags such as `$RT_OFF$`.
_LOGGER_TAG = re.compile(r"\$\w+\$")
_SAMPLE_ROWS = 1000
# A column that tells series apart has this many readings for each level, and changes this often.
_READINGS_PER_LEVEL = 3
_SWITCHING_SHARE = 0.25
_MANY_READINGS = 10


class Series(NamedTuple):
    """One tag's readings in one column of one file, in the file's order."""

    name: str
    column: str
    seconds: Floats
    offsets: Floats | None
    values: Scalars
    unit: str
    constants: dict[str, str]
    """The cells of those other columns that are the same for all of them, such as a machine's."""


@dataclass(frozen=True)
class _Columns:
    """The numbers of a long table's columns, by what they hold."""

    tags: list[int]
    times: list[int]
    values: list[int]
    qualities: list[int]
    units: list[int]
    others: list[int]


def series_in(cells: Cells, options: ReadOptions) -> Iterator[Series]:
    names = cells.names or list(default_names(len(cells.columns)))
    if cells.origin.broken:
        row = min(cells.origin.broken)
        raise InputError(f"{cells.origin.place(row)} {cells.origin.broken[row]}")
    found = _find_columns(cells, names, options)
    seconds, offsets = read_times(cells, names, found.times, options)
    groups = _rows_by_tag(cells, found.tags, options.pivot)
    check_cells(1, len(groups) * len(found.values))
    is_read = np.abs(seconds) < 2.5e11  # The year 9999 ends there.
    if not is_read.all():
        _check_times(cells, found.times, is_read, groups, options.day_first)
    constants: dict[str, dict[str, str]] = {tag: {} for tag in groups}
    for k in found.others:
        levels = (
            cells.columns[k].cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
        )
        codes = levels.indices.to_numpy()
        for tag, rows in groups.items():
            if ((own := codes[rows]) == own[0]).all():
                constants[tag][names[k]] = levels.dictionary[own[0]].as_py()
            elif _are_several_series(own, seconds[rows], names[k]):
                raise several_series_error(names[k])
    values = {k: _where_good(cells, k, found.qualities) for k in found.values}
    filled = {k: np.asarray(cells.columns[k].is_valid()) for k in found.values if len(values) > 1}
    units = [cells.columns[k].cast(pa.string()).combine_chunks() for k in found.units[:1]]
    for tag, rows in groups.items():
        own_units = [u for column in units for u in column.take(rows).unique().to_pylist() if u]
        if len(own_units) > 1:
            raise InputError(f"the tag {tag!r:.80} mixes the units {quoted_list(own_units)}")
        zones = offsets if offsets is None or len(offsets) == 1 else offsets[rows]
        # Some historians have a column for each type of value, and a tag fills one of them.
        for k in [k for k in filled if filled[k][rows].any()] or found.values[:1]:
            read = read_column(pa.chunked_array([values[k].take(rows)]), cells.origin)
            unit = "".join(own_units)
            yield Series(tag.strip(), names[k], seconds[rows], zones, read, unit, constants[tag])


def several_series_error(column: str) -> InputError:
    """The same tag of two machines would become one column that jumps between them."""
    return InputError(f"pivot: a tag has several series, by {column!r:.80}; name that too")


def _find_columns(cells: Cells, names: list[str], options: ReadOptions) -> _Columns:
    tags = find_columns(options.pivot, names, "pivot")
    values = find_columns(options.value_column, names, "value_column")
    firsts = {k: first_cell(column) for k, column in enumerate(cells.columns)}
    firsts = {k: cell for k, cell in firsts.items() if cell and k not in tags + values}
    times = find_columns(options.time_column, names, "time_column") or find_times(
        names, firsts, [column[:_SAMPLE_ROWS] for column in cells.columns]
    )
    timely = times + [k for k, cell in firsts.items() if is_timely(names[k], cell)]
    qualities = [k for k in firsts if QUALITY_NAME.fullmatch(names[k])]
    units = [k for k in firsts if _UNIT_NAME.fullmatch(names[k]) and not is_number(firsts[k])]
    rest = [
        k
        for k in firsts
        if k not in timely + qualities + units and names[k] and not REMARK_NAME.fullmatch(names[k])
    ]
    free = [
        k for k in rest if not (ID_NAME.fullmatch(names[k]) or MACHINE_NAME.fullmatch(names[k]))
    ]
    numeric = [k for k in free if is_number(split_unit(firsts[k])[0]) or is_no_reading(firsts[k])]
    named = [k for k in free if VALUE_NAME.fullmatch(names[k])]
    # `state` is Home Assistant's word for a value, but beside a `value` it says something else.
    values = values or [k for k in named if names[k].lower() != "state"] or named or numeric or free
    if not values:
        raise InputError(
            f"pivot: none of the columns {quoted_list(names)} holds readings; "
            "name one with `value_column`"
        )
    return _Columns(tags, times, values, qualities, units, [k for k in rest if k not in values])


def _rows_by_tag(cells: Cells, columns: list[int], pivot: tuple[str, ...]) -> dict[str, Ints]:
    texts = [cells.columns[k].cast(pa.string()) for k in columns]
    joined = pc.binary_join_element_wise(*texts, " ") if len(texts) > 1 else texts[0]
    tags = joined.dictionary_encode().combine_chunks()
    if tags.null_count:
        row = pc.index(tags.is_null(), True).as_py()
        raise InputError(f"{cells.origin.place(row)} has no tag in {quoted_list(pivot)}")
    check_cells(1, len(tags.dictionary))
    # NumPy sorts small integers by their digits, in linear time.
    codes = tags.indices.to_numpy().astype(np.min_scalar_type(len(tags.dictionary)))
    groups = np.split(np.argsort(codes, stable=True), np.cumsum(np.bincount(codes))[:-1])
    pairs = zip(tags.dictionary.to_pylist(), groups, strict=True)
    return {tag: rows for tag, rows in pairs if not _LOGGER_TAG.fullmatch(tag)}


def _check_times(
    cells: Cells,
    columns: list[int],
    is_read: Flags,
    groups: dict[str, Ints],
    day_first: bool | None,
) -> None:
    if not (unread := [row for rows in groups.values() for row in rows[~is_read[rows]][:1]]):
        return
    row = int(min(unread))
    cell = " ".join(first_cell(cells.columns[k][row : row + 1]) for k in columns)
    where = f"{cells.origin.place(row)} has the time {cell!r:.40}"
    if day_first is None and parse_times([cell], day_first=True)[0]:
        message = f"{where}; say with day_first=true or false if its day comes first"
        raise UnsettledError(message, "day_first")
    raise InputError(f"{where}; expected a date, with or without a clock")


def _where_good(cells: Cells, column: int, qualities: list[int]) -> pa.Array:
    """The readings, empty where a quality says in words that they are bad."""
    readings = cells.columns[column]
    if pa.types.is_dictionary(readings.type):
        readings = readings.cast(pa.string())
    for quality in qualities:
        words = cells.columns[quality].cast(pa.string()).dictionary_encode().combine_chunks()
        is_bad = pc.match_substring_regex(words.dictionary, BAD_QUALITY, ignore_case=True)
        readings = pc.if_else(is_bad.take(words.indices).fill_null(False), None, readings)
    return readings.combine_chunks()


def _are_several_series(levels: Ints, seconds: Floats, name: str) -> bool:
    """Whether one tag's readings belong to a series for each level, unlike those with a status."""
    counts = np.unique(levels, return_counts=True)[1]
    if _READINGS_PER_LEVEL * len(counts) > len(levels):
        return False
    if MACHINE_NAME.fullmatch(name):
        return True
    order = np.argsort(seconds, stable=True)
    switches = np.diff(levels[order]) != 0
    n_clashes = np.count_nonzero(switches & (np.diff(seconds[order]) == 0))
    if n_clashes >= max(_READINGS_PER_LEVEL, (len(levels) - counts.max()) / 2):
        return True
    # In a few readings, a status may switch as often by chance.
    return bool(switches.mean() > _SWITCHING_SHARE and _MANY_READINGS * len(counts) <= len(levels))
