"""A long table has a row for each reading. This finds its columns, and each tag's readings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drcore.errors import InputError, UnsettledError
from drcore.numerics.arrays import Floats, Ints
from drcore.tables.assembly import Column
from drcore.tables.limits import check_cells
from drcore.tables.names import REMARK_NAME, TIME_NAME, VALUE_NAME, find_columns
from drcore.tables.readers.cells import Cells, read_column
from drcore.tables.readers.instants import Instants, read_instants
from drcore.tables.spellings import STATUS_WORDS, is_no_reading, is_number, split_unit
from drcore.tables.table import default_names, quoted_list
from drcore.tables.times import epoch_seconds, is_clock, is_time, parse_times

_QUALITY_NAME = re.compile(r"(?i).*(quality|qualität|status|validity|questionable).*")
_UNIT_NAME = re.compile(r"(?i)(eng(ineering)?[ _]?)?(units?|einheit|uom)([ _]of[ _]measure\w*)?")
_BAD_QUALITY = "^(bad|" + "|".join(STATUS_WORDS) + ")"
_SAMPLE_ROWS = 1000
# A column that tells series apart has this many readings for each level, and changes this often.
_READINGS_PER_LEVEL = 10
_SWITCHING_SHARE = 0.25


class Series(NamedTuple):
    """One tag's readings in one file, in the file's order."""

    name: str
    seconds: Floats
    offsets: Floats | None
    values: Column
    unit: str


@dataclass(frozen=True)
class _Columns:
    """The numbers of a long table's columns, by what they hold."""

    tags: list[int]
    times: list[int]
    """One column, or a date and a clock."""
    values: list[int]
    qualities: list[int]
    units: list[int]
    others: list[int]


def series_in(cells: Cells, pivot: tuple[str, ...], day_first: bool | None) -> Iterator[Series]:
    names = cells.names or list(default_names(len(cells.columns)))
    if cells.origin.broken:
        row = min(cells.origin.broken)
        raise InputError(f"{cells.origin.place(row)} {cells.origin.broken[row]}")
    found = _find_columns(cells, names, pivot)
    seconds, offsets = _instants(cells, found.times, day_first)
    tags = _joined([cells.columns[k] for k in found.tags]).dictionary_encode().combine_chunks()
    if tags.null_count:
        row = pc.index(tags.is_null(), True).as_py()
        raise InputError(f"{cells.origin.place(row)} has no tag in {quoted_list(pivot)}")
    check_cells(1, len(tags.dictionary) * len(found.values))
    # NumPy sorts small integers by their digits, in linear time.
    codes = tags.indices.to_numpy().astype(np.min_scalar_type(len(tags.dictionary)))
    groups = np.split(np.argsort(codes, stable=True), np.cumsum(np.bincount(codes))[:-1])
    for column in found.others:
        _check_one_series(cells.columns[column], names[column], seconds, groups)
    values = [_where_good(cells, column, found.qualities) for column in found.values]
    units = [cells.columns[k].cast(pa.string()).combine_chunks() for k in found.units[:1]]
    for tag, rows in zip(tags.dictionary.to_pylist(), groups, strict=True):
        own_units = [u for column in units for u in column.take(rows).unique().to_pylist() if u]
        if len(own_units) > 1:
            raise InputError(f"the tag {tag!r:.80} mixes the units {quoted_list(own_units)}")
        zones = offsets if offsets is None or len(offsets) == 1 else offsets[rows]
        for column, readings in zip(found.values, values, strict=True):
            name = tag.strip() if len(values) == 1 else f"{tag.strip()} {names[column]}"
            read = read_column(pa.chunked_array([readings.take(rows)]), cells.origin)
            yield Series(name, seconds[rows], zones, read, "".join(own_units))


def _find_columns(cells: Cells, names: list[str], pivot: tuple[str, ...]) -> _Columns:
    tags = find_columns(pivot, names, "pivot")
    heads = {k: column[:_SAMPLE_ROWS].drop_null() for k, column in enumerate(cells.columns)}
    firsts = {k: str(head[0]).strip() for k, head in heads.items() if len(head) and k not in tags}
    timely = [k for k, cell in firsts.items() if _is_time_column(names[k], cell)]
    if not timely:
        raise InputError(f"pivot: none of the columns {quoted_list(names)} holds times")
    # Some exports repeat the start and the end of the query in each row.
    times = [max(timely, key=lambda k: (is_time(firsts[k]), len(heads[k].unique())))]
    clocks = [k for k in timely if is_clock(firsts[k])]
    if clocks and (dates := [k for k in timely if is_time(firsts[k]) and k not in clocks]):
        times = [dates[0], clocks[0]]
    qualities = [k for k in firsts if _QUALITY_NAME.fullmatch(names[k])]
    units = [k for k in firsts if _UNIT_NAME.fullmatch(names[k]) and not is_number(firsts[k])]
    rest = [
        k
        for k in firsts
        if k not in timely + qualities + units and names[k] and not REMARK_NAME.fullmatch(names[k])
    ]
    numeric = [k for k in rest if is_number(split_unit(firsts[k])[0]) or is_no_reading(firsts[k])]
    named = [k for k in rest if VALUE_NAME.fullmatch(names[k])]
    # `state` is Home Assistant's word for a value, but beside a `value` it says something else.
    values = [k for k in named if names[k].lower() != "state"] or named or numeric or rest
    if not values:
        raise InputError(f"pivot: none of the columns {quoted_list(names)} holds readings")
    return _Columns(tags, times, values, qualities, units, [k for k in rest if k not in values])


def _is_time_column(name: str, cell: str) -> bool:
    if not is_number(cell):
        return is_time(cell)
    return bool(TIME_NAME.fullmatch(name)) or (cell.isdecimal() and bool(epoch_seconds(int(cell))))


def _joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    texts = [column.cast(pa.string()) for column in columns]
    return pc.binary_join_element_wise(*texts, " ") if len(texts) > 1 else texts[0]


def _instants(cells: Cells, columns: list[int], day_first: bool | None) -> Instants:
    times = cells.columns[columns[0]]
    if len(columns) > 1:
        times = _joined([cells.columns[k] for k in columns])
    instants = read_instants(times, day_first)
    if not (is_read := np.abs(instants.seconds) < 2.5e11).all():  # The year 9999 ends there.
        row = int(is_read.argmin())
        cell = str(times[row].as_py() or "")
        where = f"{cells.origin.place(row)} has the time {cell!r:.40}"
        if day_first is None and parse_times([cell], day_first=True)[0]:
            message = f"{where}; say with day_first=true or false if its day comes first"
            raise UnsettledError(message, "day_first")
        raise InputError(f"{where}; expected a date, with or without a clock")
    return instants


def _where_good(cells: Cells, column: int, qualities: list[int]) -> pa.Array:
    """The readings, empty where a quality says in words that they are bad."""
    readings = cells.columns[column]
    if pa.types.is_dictionary(readings.type):
        readings = readings.cast(pa.string())
    for quality in qualities:
        words = cells.columns[quality].cast(pa.string()).dictionary_encode().combine_chunks()
        is_bad = pc.match_substring_regex(words.dictionary, _BAD_QUALITY, ignore_case=True)
        readings = pc.if_else(is_bad.take(words.indices).fill_null(False), None, readings)
    return readings.combine_chunks()


def _check_one_series(
    column: pa.ChunkedArray, name: str, seconds: Floats, groups: list[Ints]
) -> None:
    """The same tag of two machines would become one column that jumps between them."""
    levels = column.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
    codes = levels.indices.to_numpy()
    for rows in groups:
        in_time = codes[rows[np.argsort(seconds[rows], stable=True)]]
        switches = np.count_nonzero(np.diff(in_time)) > _SWITCHING_SHARE * len(rows)
        if switches and _READINGS_PER_LEVEL * len(np.unique(in_time)) <= len(rows):
            raise InputError(f"pivot: a tag has several series, by {name!r:.80}; name that too")
