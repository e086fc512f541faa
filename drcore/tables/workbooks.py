"""xlsx workbooks. A sheet's cells become text, and are then read as those of a CSV file are."""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any
from zipfile import ZipFile

import openpyxl

from drcore.errors import InputError
from drcore.tables.delimited import read_rows
from drcore.tables.layout import Row, filled_width
from drcore.tables.limits import check_unpacked
from drcore.tables.reading import Reading
from drcore.tables.spellings import is_number
from drcore.tables.table import Table, listed

_GLANCE = 50
_MOST_ROWS = 1 << 20


def read_workbook(content: bytes, reading: Reading) -> Table:
    members = ZipFile(io.BytesIO(content)).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise InputError("a zip archive that is no xlsx workbook; send the table inside it")
    check_unpacked(sum(member.file_size for member in members), len(content))
    # The warnings are about styles and extensions, which do not bear on the values.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(io.BytesIO(content), True, data_only=True)) as book,
    ):
        sheet = _choose({sheet.title: sheet for sheet in book.worksheets}, reading.sheet)
        glance = list(islice(_rows(sheet, 0), 4 * _GLANCE))
        width = max(map(len, glance), default=0)
        decimal = reading.decimal or "."
        reading = reading.model_copy(update={"decimal": decimal})
        return read_rows(
            _counted(_rows(sheet, width, decimal), len(content)), reading, len(content)
        )


def _choose(sheets: dict[str, Any], name: str | None) -> Any:
    if name is not None:
        if name not in sheets:
            raise InputError(f"sheet: expected one of {listed(sheets)}; got {name!r}")
        return sheets[name]
    tables = [title for title, sheet in sheets.items() if _holds_a_table(sheet)]
    if len(tables) > 1:
        raise InputError(f"the sheets {listed(tables)} each hold a table; name one with `sheet`")
    return sheets[(tables or list(sheets))[0]]


def _holds_a_table(sheet: Any) -> bool:
    rows = islice(_rows(sheet, 0), _GLANCE)
    return sheet.sheet_state == "visible" and sum(any(map(is_number, row)) for row in rows) > 0


def _rows(sheet: Any, width: int, decimal: str = ".") -> Iterator[Row]:
    """A sheet stores no empty cells at the end of a row, so rows are padded to `width`."""
    sheet.reset_dimensions()  # Many programs write a wrong size.
    for cells in islice(sheet.values, _MOST_ROWS):
        row = [_text(cell, decimal) for cell in cells]
        row = row[: filled_width(row)]
        yield row + (width - len(row)) * [""] if row else row


def _counted(rows: Iterator[Row], file_size: int) -> Iterator[Row]:
    """Empty cells take no room in the file, but they do in a table."""
    cells = 0
    for row in rows:
        check_unpacked(8 * (cells := cells + len(row)), file_size)
        yield row


def _text(cell: object, decimal: str) -> str:
    """A stored number is written with the mark that the sheet's text is read with."""
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return "" if cell is None else str(cell).strip()
