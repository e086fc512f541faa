"""From columns of text to numbers. What Arrow cannot convert at once is read word by word."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, sample_rows
from drcore.tables.assembly import Column, settled
from drcore.tables.readers.options import Delimiter, ReadOptions
from drcore.tables.spellings import (
    EXACT_DIGITS,
    MISSING,
    Decimal,
    ambiguity_message,
    decimal_of,
    is_missing,
    is_number,
    parse_number,
)
from drcore.tables.table import Text

_SAMPLE_CELLS, _ID_ROWS = 4000, 1000
_PLAIN_ROWS = 12
_PLAIN = {mark: re.compile(rf"(-?\d+([{mark}]\d+)?(e[-+]?\d+)?)?") for mark in ".,"}
_SWAP = bytes.maketrans(b",.", b".,")


class PlainNumbers(NamedTuple):
    decimal: Decimal
    columns: list[int]


def plain_numbers(
    rows: Sequence[list[str]], delimiter: Delimiter, reading: ReadOptions
) -> PlainNumbers | None:
    """The columns that start with nothing but plain numbers, if those show their decimal mark.

    Arrow converts these as it splits, and fails if a later cell is anything else.
    """
    if reading.missing or not (rows := [row for row in rows[:_PLAIN_ROWS] if any(row)]):
        return None
    decimal = reading.decimal or decimal_of(cell for row in rows for cell in row[:100])[0]
    if decimal is None or decimal == delimiter:
        return None
    pattern = _PLAIN[decimal]
    columns = [
        k
        for k, cells in enumerate(zip(*rows, strict=False))
        if cells[0] and not EXACT_DIGITS.fullmatch(cells[0]) and all(map(pattern.fullmatch, cells))
    ]
    shown = reading.decimal or any(decimal in rows[0][k] for k in columns)
    return PlainNumbers(decimal, columns) if columns and shown else None


def find_decimal(cells: pa.Table, delimiter: Delimiter) -> tuple[Decimal | None, str]:
    """The decimal mark, and a cell that is in doubt if it is only a guess."""
    columns = [cells.column(k) for k in sample_rows(cells.num_columns, 100).tolist()]
    rows = sample_rows(len(cells), min(200, _SAMPLE_CELLS // len(columns))).tolist()
    sample = (column[row].as_py() for column in columns for row in rows)
    decimal, doubtful = decimal_of(cell.strip() for cell in sample if cell)
    pointed = [cell for cell in doubtful if "." in cell]
    if pointed and delimiter == "," and decimal != ",":
        return ".", ""
    if decimal == "," == delimiter and pointed:
        raise InputError(ambiguity_message(pointed[0]))
    if decimal or not doubtful:
        return decimal, ""
    # Between semicolons, a point just as often separates thousands.
    if pointed and delimiter != ";":
        return ".", pointed[0]
    raise InputError(ambiguity_message(doubtful[0]))


def read_column(
    cells: pa.ChunkedArray, decimal: Decimal | None, missing: tuple[str, ...]
) -> Column:
    if cells.type == pa.float64():
        return np.asarray(cells)
    if missing:
        words = pa.array([word.lower() for word in missing])
        cells = pc.if_else(
            pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), words), None, cells
        )
    column = _converted(cells, decimal)
    if isinstance(column, Text) or not missing:
        return column
    values = [value for word in missing if (value := parse_number(word, None)) is not None]
    return np.where(np.isin(column, values), np.nan, column)


def _converted(cells: pa.ChunkedArray, decimal: Decimal | None) -> Column:
    # A cast that fails is slow, so the first cell decides whether to try.
    first = (cells[0].as_py() or "").strip()
    if not EXACT_DIGITS.fullmatch(first) and (is_missing(first) or is_number(first)):
        with suppress(pa.ArrowInvalid):
            if not np.isnan(numbers := _numbers(cells, decimal)).all():
                return numbers
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    if not cells.null_count and pc.count_distinct(cells[:_ID_ROWS]).as_py() == _ID_ROWS:
        codes, words = np.arange(len(cells), dtype=np.float64), cells  # No use looking for repeats.
    else:
        coded = cells.cast(pa.large_string()).combine_chunks().dictionary_encode()
        codes, words = np.asarray(coded.indices.cast(pa.float64())), coded.dictionary
    return settled(Text(codes, tuple(words.to_numpy(zero_copy_only=False).tolist())), decimal)


def _numbers(cells: pa.ChunkedArray, decimal: Decimal | None) -> Floats:
    if decimal == ",":
        cells = pa.chunked_array(map(_with_marks_swapped, cells.chunks))
    with suppress(pa.ArrowInvalid):
        return np.asarray(cells.cast(pa.float64()))
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.is_in(cells, pa.array(MISSING))
    return np.asarray(pc.if_else(empty, None, cells).cast(pa.float64()))


def _with_marks_swapped(cells: pa.Array) -> pa.Array:
    """Commas become points, and points become commas, which no cast takes."""
    present, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP))
    buffers = [present, offsets, swapped]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
