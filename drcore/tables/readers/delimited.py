"""Delimited text, such as CSV and TSV: from lines to a table.

There are two paths, which give the same table. In a regular file every line below the header is a
row, and Arrow splits them all at once. Any other file goes row by row through `read_rows`.
"""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from drcore.errors import InputError
from drcore.parallel import chunk_slices, parallel_map
from drcore.tables.assembly import assemble
from drcore.tables.limits import check_budget, check_cells, check_file_cells, check_unpacked
from drcore.tables.readers.conversion import PlainNumbers, find_decimal, plain_numbers, read_column
from drcore.tables.readers.decoding import as_utf8
from drcore.tables.readers.delimiters import CHARACTERS, find_delimiter, head_of, rows_of
from drcore.tables.readers.layout import Layout, Row, filled_width, find_layout, is_value
from drcore.tables.readers.options import Delimiter, ReadOptions
from drcore.tables.table import Provenance, Table, default_names

# Arrow takes at least this much memory for a column, however short it is.
_ARROW_COLUMN_BYTES = 1200
# Arrow reads in blocks, and is slow on a wide table unless each block holds many rows.
_BLOCK_BYTES_PER_COLUMN = 8000
_MIN_BLOCK_BYTES = 4 << 20
_MAX_BLOCK_BYTES = 64 << 20
_COUNTING_CHUNK_BYTES = 1 << 20
_ONE_LINE_END = re.compile(rb"[^\r\n]\r?\n\Z")
# At most this many last rows are skipped as summaries, if their first cells are such words.
_FOOTER_ROWS = 10
_SUMMARY = re.compile(
    r"((grand )?totals?|sum(me)?|gesamt|count|average|avg|mean|median|(min|max)(imum)?"
    r"|(st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev)\.?):?",
    re.IGNORECASE,
)


def read_delimited(content: bytes, options: ReadOptions) -> Table:
    content, notes = as_utf8(content, options.encoding)
    if not _ONE_LINE_END.search(content[-3:]):  # Testing first spares most files a copy.
        content = content.rstrip(b"\r\n") + b"\n"
    delimiter = options.delimiter or find_delimiter(content)
    try:
        head = head_of(rows_of(content, delimiter))
        layout = find_layout(head, options.header)
        layout = replace(layout, notes=notes + layout.notes)
        table = _read_regular(content, options, layout, delimiter, head[layout.start :])
        if table is not None:
            return table
        return read_rows(rows_of(content, delimiter), options, len(content), layout, delimiter)
    except csv.Error as error:
        raise InputError(f"not a table: {error}; is a quotation mark left open?") from None


def _read_regular(
    content: bytes,
    options: ReadOptions,
    layout: Layout,
    delimiter: Delimiter,
    first_rows: list[Row],
) -> Table | None:
    """The quick path, through Arrow. It gives None if any line needs `read_rows`."""
    separator = CHARACTERS[delimiter]
    n_separators = _count(content, separator)
    n_lines = _count(content, "\n")
    row_length = next((len(row) for row in reversed(first_rows) if any(row)), 0)
    mostly_short_lines = 2 * n_separators < n_lines * (row_length - 1)
    if delimiter == "space" or row_length < layout.width or mostly_short_lines:
        check_file_cells(min(n_lines, n_separators + 1), layout.width, len(content))
        return None
    check_cells(n_lines, layout.width)
    plain = plain_numbers(first_rows, delimiter, options)
    # If a later cell of a plain column is no number, the second attempt reads every cell as text.
    for numbers in [plain, None] if plain else [None]:
        with suppress(pa.ArrowInvalid):
            cells = _split(content, separator, layout.start, row_length, numbers)
            lines_within_cells = n_lines - layout.start - len(cells)
            if not _is_regular(cells, layout) or not _is_plainly_quoted(
                content, lines_within_cells
            ):
                return None
            known = options.model_copy(update={"decimal": numbers.decimal}) if numbers else options
            return _to_table(cells, layout, known, Provenance(), delimiter)
    return None


def read_rows(
    rows: Iterable[Row],
    options: ReadOptions,
    file_size: int,
    layout: Layout | None = None,
    delimiter: Delimiter = ",",
) -> Table:
    """A table from rows of any lengths. One that does not fit stays in its place, as broken."""
    rows = iter(rows)
    if layout is None:
        head = head_of(rows)
        layout = find_layout(head, options.header)
        rows = chain(head, rows)
    regular, origin = _as_regular_csv(islice(rows, layout.start, None), layout, file_size)
    return _to_table(_split(regular, ",", 0, layout.width), layout, options, origin, delimiter)


def _as_regular_csv(
    rows: Iterable[Row], layout: Layout, file_size: int
) -> tuple[bytes, Provenance]:
    """The data rows as CSV that Arrow can split, and a record of the skipped and broken ones."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    broken = {}
    skipped = []
    noteworthy = []  # A wholly blank line is skipped without a note.
    n_rows = 0
    for line, row in enumerate(rows, layout.start + 1):
        if not any(row) or _is_remark(row, layout):
            skipped.append(line)
            if any(row) or len(row) > 1:
                noteworthy.append(line)
            continue
        if len(row) < layout.width or filled_width(row) > layout.width:
            broken[n_rows] = f"has {len(row)} values; expected {layout.width}"
            row = layout.width * [""]
        elif any("\n" in cell and _swallows_rows(cell, layout.width) for cell in row):
            raise InputError(f"line {line} opens a quotation that runs on over other rows")
        writer.writerow(row[: layout.width])
        n_rows += 1
        check_file_cells(n_rows, layout.width, file_size)
        check_unpacked(text.tell() // 4, file_size)  # The quoting added here is discounted.
    if not n_rows:
        raise InputError("no rows follow the header" if layout.names else "the file has no table")
    origin = Provenance(skipped_lines=tuple(skipped), broken=broken)
    if noteworthy:
        origin = origin.with_note(
            f"{len(noteworthy)} line(s) without values were skipped, from line {noteworthy[0]}"
        )
    return text.getvalue().encode(), origin


def _count(content: bytes, character: str) -> int:
    """As `bytes.count`, but several times quicker."""
    codes = np.frombuffer(content, np.uint8)
    return sum(
        parallel_map(
            lambda s: int(np.count_nonzero(codes[s] == ord(character))),
            chunk_slices(len(codes), _COUNTING_CHUNK_BYTES),
        )
    )


def _split(
    content: bytes, delimiter: str, skip: int, width: int, numbers: PlainNumbers | None = None
) -> pa.Table:
    """Split with Arrow. The columns in `numbers` become floats, the rest text, and empty null."""
    check_budget(_ARROW_COLUMN_BYTES * width)
    names = default_names(width)
    numeric = numbers.columns if numbers else ()
    block_size = max(_MIN_BLOCK_BYTES, min(_BLOCK_BYTES_PER_COLUMN * width, _MAX_BLOCK_BYTES))
    return pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names, block_size=block_size),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=b'"' in content, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string())
            | {names[k]: pa.float64() for k in numeric if k < width},
            decimal_point=numbers.decimal if numbers else ".",
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _is_regular(cells: pa.Table, layout: Layout) -> bool:
    """Whether no row needs a closer look: none is blank, too long, a remark or a header."""
    first = cells.column(0)
    if (
        layout.names
        and first.type == pa.string()
        and pc.any(pc.equal(first, layout.names[0])).as_py()
    ):
        return False
    if not len(cells) or any(c.null_count < len(cells) for c in cells.columns[layout.width :]):
        return False
    # A remark fills only its first cell, so that one is left out unless there is no other.
    return not _has_blank_row(cells.columns[min(1, layout.width - 1) : layout.width])


def _has_blank_row(columns: list[pa.ChunkedArray]) -> bool:
    blank = None
    for column in columns:
        empty = column.is_null()
        if column.type == pa.string():
            empty = pc.fill_null(pc.equal(pc.utf8_trim_whitespace(column), ""), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return False
    return True


def _is_plainly_quoted(content: bytes, lines_within_cells: int) -> bool:
    """Whether Arrow can be trusted: it misses a quotation after padding, and one left open."""
    return b'"' not in content or (lines_within_cells <= 0 and b' "' not in content)


def _is_remark(row: Row, layout: Layout) -> bool:
    """Whether the row is a comment, a footer, or the header again."""
    if layout.width == 1:
        return False
    if row[0].startswith("#") and len(row) < layout.width:
        return True
    if len(row) == 1 and " " in row[0] and not is_value(row[0]):
        return True
    return row[: layout.width] == layout.names


def _swallows_rows(cell: str, width: int) -> bool:
    """Whether the later lines of a cell look like rows, as after a stray quotation mark."""
    lines = cell.splitlines()[1:]
    return any(line.count(mark) >= max(width - 1, 2) for line in lines for mark in ",;\t|")


def _to_table(
    cells: pa.Table, layout: Layout, options: ReadOptions, origin: Provenance, delimiter: Delimiter
) -> Table:
    cells, origin = _without_summaries(cells.select(range(layout.width)), origin)
    decimal, doubtful = (options.decimal, "") if options.decimal else find_decimal(cells, delimiter)
    origin = replace(
        origin,
        notes=layout.notes + origin.notes,
        decimal=decimal,
        doubtful=doubtful,
        first_line=layout.start + 1,
    )
    if decimal == ",":
        origin = origin.with_note("numbers were read with decimal commas")
    columns = parallel_map(
        lambda column: read_column(column, decimal, options.missing), cells.columns
    )
    return assemble(columns, layout.names, origin)


def _without_summaries(cells: pa.Table, origin: Provenance) -> tuple[pa.Table, Provenance]:
    last = cells.column(0)[-_FOOTER_ROWS:].to_pylist()
    while len(last) > 1 and _is_summary(last[-1], cells.column(0)):
        note = f"the last row, {last.pop()!r}, was taken for a summary and skipped"
        origin = origin.with_note(note)
        cells = cells[:-1]
    return cells, origin


def _is_summary(cell: object, column: pa.ChunkedArray) -> bool:
    """A word such as `max` that occurs in other rows too is a level of a category."""
    return bool(_SUMMARY.fullmatch(str(cell))) and pc.sum(pc.equal(column, cell)).as_py() == 1
