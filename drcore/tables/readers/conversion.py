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
from drcore.tables.assembly import Column, infer_type
from drcore.tables.readers.options import Delimiter, ReadOptions
from drcore.tables.spellings import (
    ID_DIGITS,
    MISSING_WORDS,
    Decimal,
    ambiguity_message,
    is_missing,
    is_number,
    parse_number,
    vote_on_decimal,
)
from drcore.tables.table import Text

# These bound the time that guessing takes. A guess of plain numbers rests on the first cells.
_PLAIN_ROWS = 12
_PLAIN_COLUMNS = 100
# The decimal mark is voted on by a sample of at most this size.
_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 100
_SAMPLE_CELLS = 4000
# Text that does not repeat within this many rows is not searched for repeats at all.
_ID_ROWS = 1000

_PLAIN_NUMBER = {mark: re.compile(rf"(-?\d+([{mark}]\d+)?(e[-+]?\d+)?)?") for mark in ".,"}
_SWAP_MARKS = bytes.maketrans(b",.", b".,")


class PlainNumbers(NamedTuple):
    """The columns that Arrow can convert as it splits, and their decimal mark."""

    decimal: Decimal
    columns: list[int]


def plain_numbers(
    rows: Sequence[list[str]], delimiter: Delimiter, options: ReadOptions
) -> PlainNumbers | None:
    """The columns that start with nothing but plain numbers, if those show their decimal mark.

    Arrow converts these as it splits, and fails if a later cell is anything else.
    """
    if options.missing or not (rows := [row for row in rows[:_PLAIN_ROWS] if any(row)]):
        return None
    sample = (cell for row in rows for cell in row[:_PLAIN_COLUMNS])
    decimal = options.decimal or vote_on_decimal(sample)[0]
    if decimal is None or decimal == delimiter:
        return None
    pattern = _PLAIN_NUMBER[decimal]
    columns = [
        k
        for k, cells in enumerate(zip(*rows, strict=False))
        if cells[0] and not ID_DIGITS.fullmatch(cells[0]) and all(map(pattern.fullmatch, cells))
    ]
    mark_is_known = options.decimal or any(decimal in rows[0][k] for k in columns)
    return PlainNumbers(decimal, columns) if columns and mark_is_known else None


def find_decimal(cells: pa.Table, delimiter: Delimiter) -> tuple[Decimal | None, str]:
    """The decimal mark and, if that is only a guess, a cell that could be read either way."""
    columns = [cells.column(k) for k in sample_rows(cells.num_columns, _SAMPLE_COLUMNS).tolist()]
    rows = sample_rows(len(cells), min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(columns))).tolist()
    sample = (column[row].as_py() for column in columns for row in rows)
    decimal, ambiguous = vote_on_decimal(cell.strip() for cell in sample if cell)
    with_point = [cell for cell in ambiguous if "." in cell]
    # Where commas separate the cells, a point is a decimal mark unless other cells show otherwise.
    if with_point and delimiter == "," and decimal != ",":
        return ".", ""
    if decimal == "," == delimiter and with_point:
        raise InputError(ambiguity_message(with_point[0]))
    if decimal or not ambiguous:
        return decimal, ""
    # Between semicolons, a point just as often separates thousands.
    if with_point and delimiter != ";":
        return ".", with_point[0]
    raise InputError(ambiguity_message(ambiguous[0]))


def read_column(
    cells: pa.ChunkedArray, decimal: Decimal | None, missing: tuple[str, ...]
) -> Column:
    """The cells as numbers or text. `missing` has the user's own spellings of an empty cell."""
    if cells.type == pa.float64():
        return np.asarray(cells)
    if missing:
        words = pa.array([word.lower() for word in missing])
        cells = pc.if_else(
            pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), words), None, cells
        )
    column = _convert(cells, decimal)
    if isinstance(column, Text) or not missing:
        return column
    # A missing value of -9999 also matches the cell -9999.0.
    values = [value for word in missing if (value := parse_number(word, None)) is not None]
    return np.where(np.isin(column, values), np.nan, column)


def _convert(cells: pa.ChunkedArray, decimal: Decimal | None) -> Column:
    # A cast that fails is slow, so the first cell decides whether to try.
    first = (cells[0].as_py() or "").strip()
    if not ID_DIGITS.fullmatch(first) and (is_missing(first) or is_number(first)):
        with suppress(pa.ArrowInvalid):
            if not np.isnan(numbers := _cast_to_numbers(cells, decimal)).all():
                return numbers
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    if not cells.null_count and pc.count_distinct(cells[:_ID_ROWS]).as_py() == _ID_ROWS:
        codes = np.arange(len(cells), dtype=np.float64)
        words = cells
    else:
        encoded = cells.cast(pa.large_string()).combine_chunks().dictionary_encode()
        codes = np.asarray(encoded.indices.cast(pa.float64()))
        words = encoded.dictionary
    return infer_type(Text(codes, tuple(words.to_numpy(zero_copy_only=False).tolist())), decimal)


def _cast_to_numbers(cells: pa.ChunkedArray, decimal: Decimal | None) -> Floats:
    """Arrow's own conversion, which raises ArrowInvalid unless every cell is plain or missing."""
    if decimal == ",":
        cells = pa.chunked_array(map(_with_marks_swapped, cells.chunks))
    with suppress(pa.ArrowInvalid):
        return np.asarray(cells.cast(pa.float64()))
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.is_in(cells, pa.array(MISSING_WORDS))
    return np.asarray(pc.if_else(empty, None, cells).cast(pa.float64()))


def _with_marks_swapped(cells: pa.Array) -> pa.Array:
    """Swap commas and points. A thousands separator thus makes the cast fail, as it should."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))
    buffers = [validity, offsets, swapped]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
