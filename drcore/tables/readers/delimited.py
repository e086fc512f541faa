"""CSV and its kin: from text to rows of equal length."""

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
from bs4.dammit import UnicodeDammit

from drcore.errors import InputError
from drcore.parallel import chunk_slices, parallel_map
from drcore.tables.assembly import assemble, noted
from drcore.tables.limits import check_budget, check_cells, check_file_cells, check_unpacked
from drcore.tables.readers.conversion import PlainNumbers, find_decimal, plain_numbers, read_column
from drcore.tables.readers.delimiters import CHARACTERS, find_delimiter, head_of, rows_of
from drcore.tables.readers.layout import Layout, Row, filled_width, find_layout, is_value
from drcore.tables.readers.options import Delimiter, ReadOptions
from drcore.tables.table import Provenance, Table, default_names

_FOOTER_ROWS = 10
# The least that Arrow takes for a column, however short.
_ARROW_COLUMN_BYTES = 1200
_ONE_LINE_END = re.compile(rb"[^\r\n]\r?\n\Z")
_SUMMARY = re.compile(
    r"((grand )?totals?|sum(me)?|gesamt|count|average|avg|mean|median|(min|max)(imum)?"
    r"|(st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev)\.?):?",
    re.IGNORECASE,
)


def read_delimited(content: bytes, reading: ReadOptions) -> Table:
    content, notes = as_utf8(content, reading.encoding)
    if not _ONE_LINE_END.search(content[-3:]):
        content = content.rstrip(b"\r\n") + b"\n"
    delimiter = reading.delimiter or find_delimiter(content)
    try:
        head = head_of(rows_of(content, delimiter))
        layout = find_layout(head, reading.header)
        layout = replace(layout, notes=notes + layout.notes)
        table = _read_regular(content, reading, layout, delimiter, head[layout.start :])
        if table is None:
            table = read_rows(rows_of(content, delimiter), reading, len(content), layout, delimiter)
        return table
    except csv.Error as error:
        raise InputError(f"not a table: {error}; is a quotation mark left open?") from None


def _read_regular(
    content: bytes,
    reading: ReadOptions,
    layout: Layout,
    delimiter: Delimiter,
    first_rows: list[Row],
) -> Table | None:
    """The quick way, through Arrow. None if any line needs the closer look of `read_rows`."""
    mark, length = CHARACTERS[delimiter], next((len(r) for r in reversed(first_rows) if any(r)), 0)
    marks, lines = _count(content, mark), _count(content, "\n")
    if delimiter == "space" or length < layout.width or 2 * marks < lines * (length - 1):
        check_file_cells(min(lines, marks + 1), layout.width, len(content))
        return None
    check_cells(lines, layout.width)
    plain = plain_numbers(first_rows, delimiter, reading)
    for numbers in [plain, None] if plain else [None]:
        with suppress(pa.ArrowInvalid):
            cells = _split(content, mark, layout.start, length, numbers)
            within_cells = lines - layout.start - len(cells)
            if not _is_regular(cells, layout) or not _is_plainly_quoted(content, within_cells):
                return None
            known = reading.model_copy(update={"decimal": numbers.decimal}) if numbers else reading
            return _table(cells, layout, known, Provenance(), delimiter)
    return None


def read_rows(
    rows: Iterable[Row],
    reading: ReadOptions,
    file_size: int,
    layout: Layout | None = None,
    delimiter: Delimiter = ",",
) -> Table:
    """A table from rows of any lengths. One that does not fit stays in its place, as broken."""
    rows = iter(rows)
    if layout is None:
        layout = find_layout(head := head_of(rows), reading.header)
        rows = chain(head, rows)
    text, broken, skipped, count = io.StringIO(), dict[int, str](), [], 0
    writer, notes = csv.writer(text, quoting=csv.QUOTE_ALL), []
    for line, row in enumerate(islice(rows, layout.start, None), layout.start + 1):
        if not any(row) or _is_remark(row, layout):
            skipped.append(line)
            notes += [line] if any(row) or len(row) > 1 else []
            continue
        if len(row) < layout.width or filled_width(row) > layout.width:
            broken[count] = f"has {len(row)} values; expected {layout.width}"
            row = layout.width * [""]
        elif any("\n" in cell and _swallows_rows(cell, layout.width) for cell in row):
            raise InputError(f"line {line} opens a quotation that runs on over other rows")
        writer.writerow(row[: layout.width])
        check_file_cells(count := count + 1, layout.width, file_size)
        check_unpacked(text.tell() // 4, file_size)
    origin = Provenance(skipped_lines=tuple(skipped), broken=broken)
    if notes:
        origin = noted(
            origin, f"{len(notes)} line(s) without values were skipped, from line {notes[0]}"
        )
    if not count:
        raise InputError("no rows follow the header" if layout.names else "the file has no table")
    cells = _split(text.getvalue().encode(), ",", 0, layout.width)
    return _table(cells, layout, reading, origin, delimiter)


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    if content.isascii() and not encoding:
        text, found = content, "utf-8"
    elif encoding:
        try:
            text, found = content.decode(encoding).removeprefix("\ufeff").encode(), "utf-8"
        except (LookupError, ValueError) as error:
            raise InputError(f"encoding: {error}") from None
    else:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        text, found = (decoded.unicode_markup or "").encode(), decoded.original_encoding or ""
    if b"\0" in text:
        raise InputError(
            "not a table: expected CSV, TSV, JSON, Parquet, xlsx or .npy; "
            "for UTF-16 without a byte-order mark, set encoding=utf-16-le"
        )
    sure = found.startswith("utf")
    return text, () if sure else (f"the text was read as {found}; `encoding` names another",)


def _count(content: bytes, character: str) -> int:
    """Several times quicker than `bytes.count`."""
    codes = np.frombuffer(content, np.uint8)
    return sum(
        parallel_map(
            lambda s: int(np.count_nonzero(codes[s] == ord(character))),
            chunk_slices(len(codes), 1 << 20),
        )
    )


def _split(
    content: bytes, delimiter: str, skip: int, width: int, numbers: PlainNumbers | None = None
) -> pa.Table:
    """Every cell as text, but for `numbers`, and null where it is empty."""
    check_budget(_ARROW_COLUMN_BYTES * width)
    names, typed = default_names(width), numbers.columns if numbers else ()
    return pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(
            skip_rows=skip, column_names=names, block_size=max(4 << 20, min(8000 * width, 1 << 26))
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=b'"' in content, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string())
            | {names[k]: pa.float64() for k in typed if k < width},
            decimal_point=numbers.decimal if numbers else ".",
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _is_regular(cells: pa.Table, layout: Layout) -> bool:
    """Whether no row needs a closer look: none is blank, too long or a remark."""
    width, first = layout.width, cells.column(0)
    if (
        layout.names
        and first.type == pa.string()
        and pc.any(pc.equal(first, layout.names[0])).as_py()
    ):
        return False
    if not len(cells) or any(c.null_count < len(cells) for c in cells.columns[width:]):
        return False
    blank = None
    for column in cells.columns[min(1, width - 1) : width]:
        empty = column.is_null()
        if column.type == pa.string():
            empty = pc.fill_null(pc.equal(pc.utf8_trim_whitespace(column), ""), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return True
    return False


def _is_plainly_quoted(content: bytes, lines_within_cells: int) -> bool:
    """Arrow does not see a quotation after padding, and cannot tell one that was left open."""
    return b'"' not in content or (lines_within_cells <= 0 and b' "' not in content)


def _is_remark(row: Row, layout: Layout) -> bool:
    """A comment, a footer, or the header again."""
    if layout.width == 1:
        return False
    if row[0].startswith("#") and len(row) < layout.width:
        return True
    if len(row) == 1 and " " in row[0] and not is_value(row[0]):
        return True
    return row[: layout.width] == layout.names


def _swallows_rows(cell: str, width: int) -> bool:
    lines = cell.splitlines()[1:]
    return any(line.count(mark) >= max(width - 1, 2) for line in lines for mark in ",;\t|")


def _table(
    cells: pa.Table, layout: Layout, reading: ReadOptions, origin: Provenance, delimiter: Delimiter
) -> Table:
    cells = cells.select(range(layout.width))
    last = cells.column(0)[-_FOOTER_ROWS:].to_pylist()
    while len(last) > 1 and _is_summary(last[-1], cells.column(0)):
        origin = noted(origin, f"the last row, {last.pop()!r}, was taken for a summary and skipped")
        cells = cells[:-1]
    decimal, doubtful = (reading.decimal, "") if reading.decimal else find_decimal(cells, delimiter)
    origin = replace(
        origin,
        notes=layout.notes + origin.notes,
        decimal=decimal,
        doubtful=doubtful,
        first_line=layout.start + 1,
    )
    if decimal == ",":
        origin = noted(origin, "numbers were read with decimal commas")
    columns = parallel_map(
        lambda column: read_column(column, decimal, reading.missing), cells.columns
    )
    return assemble(columns, layout.names, origin)


def _is_summary(cell: object, column: pa.ChunkedArray) -> bool:
    return bool(_SUMMARY.fullmatch(str(cell))) and pc.sum(pc.equal(column, cell)).as_py() == 1
