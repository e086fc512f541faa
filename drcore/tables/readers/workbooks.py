"""xlsx workbooks. A sheet's cells become text, and are then read as those of a CSV file are."""

import io
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import partial
from itertools import islice
from zipfile import ZipFile

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from drcore.errors import InputError
from drcore.tables.limits import check_unpacked
from drcore.tables.readers.delimited import read_rows
from drcore.tables.readers.layout import Row
from drcore.tables.readers.options import ReadOptions
from drcore.tables.readers.sheet_extent import check_extent
from drcore.tables.spellings import is_number
from drcore.tables.table import Table, format_number, quoted_list

# A sheet counts as a table if it has a number within this many rows.
_SEARCHED_ROWS = 50


def read_workbook(content: bytes, options: ReadOptions) -> Table:
    archive = ZipFile(io.BytesIO(content))
    if not any(name.startswith("xl/") for name in archive.namelist()):
        raise InputError("a zip archive that is no xlsx workbook; send the table inside it")
    check_unpacked(sum(member.file_size for member in archive.infolist()), len(content))
    check_extent(archive, len(content))
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        sheet = _choose_sheet(book, options.sheet)
    decimal = options.decimal or "."
    options = options.model_copy(update={"decimal": decimal})
    return read_rows(_rows(sheet, decimal), options, len(content))


def _choose_sheet(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    """The named sheet, or else the only visible one that holds a table, or else the first."""
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if name is not None:
        if name not in names:
            raise InputError(f"sheet: expected one of {quoted_list(names)}; got {name!r}")
        return load(name)
    visible = (load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    tables = filter(_holds_a_table, visible)
    first = next(tables, None) or load(names[0])
    if others := [sheet.name for sheet in tables]:
        titles = quoted_list([first.name, *others])
        raise InputError(f"the sheets {titles} each hold a table; name one with `sheet`")
    return first


def _holds_a_table(sheet: CalamineSheet) -> bool:
    return any(any(map(is_number, row)) for row in islice(_rows(sheet, "."), _SEARCHED_ROWS))


def _rows(sheet: CalamineSheet, decimal: str) -> Iterator[Row]:
    if sheet.start is None:
        return
    margin = sheet.start[1] * [""]  # calamine leaves out the empty columns on the left.
    for cells in sheet.iter_rows(preserve_errors=True):
        row = [_cell_text(cell, decimal) for cell in cells]
        yield margin + row if any(row) else []


def _cell_text(cell: object, decimal: str) -> str:
    """The cell as text. A number gets the decimal mark that all text will be read with."""
    if isinstance(cell, float):
        return format_number(cell).replace(".", decimal)
    # calamine gives midnight as a date, but it should be spelled like the column's other times.
    if type(cell) is date:
        cell = datetime.combine(cell, time())
    return cell.value if isinstance(cell, CellError) else str(cell).strip()
