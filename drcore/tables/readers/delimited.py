"""Delimited text, such as CSV and TSV: from lines to columns of cells.

Arrow splits the lines. A file with lines that are no rows is first written again without them.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from drcore.errors import InputError
from drcore.tables.limits import check_budget, check_cells, check_file_cells, check_unpacked
from drcore.tables.readers.cells import Cells
from drcore.tables.readers.delimiters import CHARACTERS, find_delimiter, head_of, rows_of
from drcore.tables.readers.layout import (
    Layout,
    NoRowsError,
    Row,
    filled_width,
    find_layout,
    is_value,
)
from drcore.tables.readers.options import Delimiter, ReadOptions
from drcore.tables.spellings import ID_DIGITS, Decimal, ambiguity_error, vote_on_decimal
from drcore.tables.table import Provenance, default_names

# Arrow takes at least this much memory for a column, however short it is.
_ARROW_COLUMN_BYTES = 1200
# Arrow reads in blocks, and is slow on a wide table unless each block holds many rows.
_BLOCK_BYTES_PER_COLUMN = 8000
_MIN_BLOCK_BYTES = 4 << 20
_MAX_BLOCK_BYTES = 64 << 20
# The decimal mark is voted on by about this many cells, from this many places in the file.
_VOTING_CELLS = 3000
_VOTING_PLACES = 100
# Arrow converts a column as it splits if it starts with this many plain numbers.
_PLAIN_ROWS = 8
_PLAIN_NUMBER = re.compile(r"(-?\d+([.,]\d+)?(e[-+]?\d+)?)?")


def read_delimited(content: bytes, options: ReadOptions) -> Cells:
    """`content` is in UTF-8."""
    delimiter = options.delimiter or find_delimiter(content)
    try:
        head = head_of(rows_of(content, delimiter))
        layout = find_layout(head, options.header)
        content, cut_off = _without_cut_line(content, delimiter, layout, len(head))
        first_rows = head[layout.start :][:_PLAIN_ROWS]
        origin = Provenance(tuple(layout.notes + cut_off), options.decimal, options=options)
        if not options.decimal:
            origin = _with_decimal(origin, _spread_rows(content, delimiter, first_rows), delimiter)
        if cells := _split_as_it_is(content, delimiter, layout, head, origin):
            return Cells.laid_out(cells, layout, origin)
        return _rewritten(rows_of(content, delimiter), layout, origin, len(content))
    except csv.Error as error:
        raise InputError(f"not a table: {error}; is a quotation mark left open?") from None


def read_rows(rows: Iterable[Row], options: ReadOptions, decimal: Decimal, file_size: int) -> Cells:
    """For rows that are split already."""
    head = head_of(rows := iter(rows))
    layout = find_layout(head, options.header)
    origin = Provenance(tuple(layout.notes), decimal, options=options)
    return _rewritten(chain(head, rows), layout, origin, file_size)


def _without_cut_line(
    content: bytes, delimiter: Delimiter, layout: Layout, n_rows: int
) -> tuple[bytes, list[str]]:
    """A file that was copied while it was written may end in the middle of a row."""
    end = max(content.rfind(b"\n"), content.rfind(b"\r", -_MIN_BLOCK_BYTES)) + 1
    last = next(rows_of(content[end:], delimiter), [])
    if any(last) and len(last) < layout.width - layout.optional and n_rows > layout.start + 1:
        return content[:end], ["the last line is cut off, and was skipped"]
    return content, []


def _spread_rows(content: bytes, delimiter: Delimiter, first_rows: list[Row]) -> list[Row]:
    """Some rows from all over the file, for numbers may be whole at its start."""
    places = range(len(content) // 4, len(content), len(content) // _VOTING_PLACES + 1)
    starts = sorted({content.find(b"\n", place) + 1 for place in places} - {0})
    lines = (content[start : start + _VOTING_CELLS].partition(b"\n")[0] for start in starts)
    rows = [next(rows_of(line.decode(errors="ignore").encode(), delimiter), []) for line in lines]
    n_columns = _VOTING_CELLS // (len(rows) + len(first_rows) + 1)
    return [row[:n_columns] for row in first_rows + rows]


def _with_decimal(origin: Provenance, rows: list[Row], delimiter: Delimiter) -> Provenance:
    decimal, ambiguous = vote_on_decimal(filter(None, chain.from_iterable(rows)))
    with_point = next((cell for cell in ambiguous if "." in cell), "")
    if with_point and delimiter == ",":  # A comma that separates cells is seldom a decimal mark.
        if decimal == ",":
            raise ambiguity_error(with_point)
        return replace(origin, decimal=".")
    if decimal or not ambiguous:
        return replace(origin, decimal=decimal)
    if with_point and delimiter != ";":  # Between semicolons, a point often separates thousands.
        return replace(origin, decimal=".", doubtful=with_point)
    raise ambiguity_error(ambiguous[0])


def _split_as_it_is(
    content: bytes, delimiter: Delimiter, layout: Layout, head: list[Row], origin: Provenance
) -> pa.Table | None:
    """None unless each line below the header is a row."""
    rows = head[layout.start :][:_PLAIN_ROWS]
    # Arrow misses a quotation after padding, and skips lines where the layout counts rows.
    is_padded = delimiter == "space" or (b'"' in content and b' "' in content)
    if is_padded or not rows or len(rows[0]) < layout.width:
        return None
    if any("\n" in cell for row in head[: layout.start] for cell in row):
        return None
    n_rows = _count_lines(content) - layout.start
    check_cells(min(n_rows, len(content) // layout.width), layout.width)
    plain = [
        k
        for k, cells in enumerate(zip(*rows, strict=False))
        if cells[0]
        and not ID_DIGITS.fullmatch(cells[0])
        and all(map(_PLAIN_NUMBER.fullmatch, cells))
    ]
    # If a later cell of a plain column is no number, the second attempt reads every cell as text.
    for numeric in [plain, []] if plain and origin.decimal != delimiter else [[]]:
        with suppress(pa.ArrowInvalid):
            mark = CHARACTERS[delimiter]
            cells = _split(content, mark, layout.start, len(rows[0]), numeric, origin.decimal)
            n_blank = len(content[-1000:].splitlines()) - len(content[-1000:].rstrip().splitlines())
            return cells if len(cells) == n_rows - n_blank and _are_rows(cells, layout) else None
    return None


def _count_lines(content: bytes) -> int:
    """NumPy counts several times as fast as `bytes.count`, in blocks that fit the cache."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // 2**18 + 1)
    n_ends = sum(np.count_nonzero(block == ord("\n")) for block in blocks)
    return int(n_ends) + (not content.endswith(b"\n"))


def _are_rows(cells: pa.Table, layout: Layout) -> bool:
    """Whether none is blank, a remark, a header or too long."""
    first = cells.column(0)
    if layout.names and first.type == pa.string() and pc.index(first, layout.names[0]).as_py() >= 0:
        return False
    unused = cells.columns[: layout.has_margin] + cells.columns[layout.width :]
    if any(column.null_count < len(cells) for column in unused):
        return False
    # A remark fills only its first cell, so that one is left out unless there is no other.
    others = cells.columns[min(1, layout.width - 1) : layout.width]
    if any(column.type != pa.string() and not column.null_count for column in others):
        return True
    return not pc.any(reduce(pc.and_, map(_is_blank, others))).as_py()


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_text = column.type == pa.string()
    return pc.fill_null(pc.utf8_is_space(column), True) if is_text else column.is_null()


def _rewritten(rows: Iterable[Row], layout: Layout, origin: Provenance, file_size: int) -> Cells:
    """A row that does not fit the columns stays in its place, as broken."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    width = layout.width
    broken = {}
    skipped = []
    remarks = []
    empty_rows = []
    n_rows = 0
    for line, row in enumerate(islice(rows, layout.start, None), layout.start + 1):
        if not any(row) or _is_remark(row, layout):
            skipped.append(line)
            if any(row):
                remarks.append(line)
            elif max(len(row), 1) >= width:  # A blank line is a row only in a table of one column.
                empty_rows.append(n_rows)
            continue
        if len(row) >= width - layout.optional:
            row = row + (width - len(row)) * [""]
        if len(row) < width or filled_width(row) > width + layout.has_remarks:
            broken[n_rows] = f"has {len(row)} values; expected {width}"
            row = width * [""]
        elif any("\n" in cell and _swallows_rows(cell, width) for cell in row):
            raise InputError(f"line {line} opens a quotation that runs on over other rows")
        writer.writerow(row[:width])
        n_rows += 1
        check_file_cells(n_rows + len(empty_rows), width, file_size)
        check_unpacked(text.tell() // 4, file_size)  # The quoting added here is discounted.
    if not n_rows:
        raise NoRowsError("no rows follow the header" if layout.names else "the file has no table")
    inner = tuple(row for row in empty_rows if row < n_rows)
    origin = replace(origin, skipped_lines=tuple(skipped), broken=broken, empty_rows=inner)
    origin = replace(origin, last_empty_rows=len(empty_rows) - len(inner))
    if remarks:
        note = f"{len(remarks)} line(s) without values were skipped, from line {remarks[0]}"
        origin = origin.with_note(note)
    return Cells.laid_out(_split(text.getvalue().encode(), ",", 0, width), layout, origin)


def _split(
    content: bytes,
    delimiter: str,
    skip: int,
    width: int,
    numeric: Sequence[int] = (),
    decimal: Decimal | None = None,
) -> pa.Table:
    """The `numeric` columns become floats, and the rest text. An empty cell is null."""
    check_budget(_ARROW_COLUMN_BYTES * width)
    names = default_names(width)
    types = dict.fromkeys(names, pa.string()) | {names[k]: pa.float64() for k in numeric}
    block_size = max(_MIN_BLOCK_BYTES, min(_BLOCK_BYTES_PER_COLUMN * width, _MAX_BLOCK_BYTES))
    return pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names, block_size=block_size),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in content),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            decimal_point=decimal or ".",
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _is_remark(row: Row, layout: Layout) -> bool:
    """Whether the row is a comment, a footer, or the header again."""
    is_comment = row[0].startswith(("#", "```")) and (
        len(row) < layout.width - layout.optional or layout.has_margin
    )
    is_sentence = len(row) == 1 and " " in row[0] and not is_value(row[0])
    return layout.width > 1 and (is_comment or is_sentence or row[: layout.width] == layout.names)


def _swallows_rows(cell: str, width: int) -> bool:
    """Whether the later lines of a cell look like rows, as after a stray quotation mark."""
    lines = cell.splitlines()[1:]
    return any(line.count(mark) >= max(width - 1, 2) for line in lines for mark in ",;\t|")
