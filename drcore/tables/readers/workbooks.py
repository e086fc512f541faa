"""xlsx workbooks. A sheet's cells become text, and are then read as those of a CSV file are."""

import io
import posixpath
import re
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import partial
from itertools import islice
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from drcore.errors import InputError, LimitError, UnsettledError
from drcore.tables.limits import check_unpacked
from drcore.tables.readers.cells import Cells
from drcore.tables.readers.delimited import read_rows
from drcore.tables.readers.layout import Row
from drcore.tables.readers.options import ReadOptions
from drcore.tables.readers.sheet_extent import check_extent
from drcore.tables.readers.zips import read_member
from drcore.tables.spellings import is_number
from drcore.tables.table import format_number, quoted_list

_INDEX = "xl/workbook.xml"
_LARGEST_INDEX = 2 << 20
# A sheet counts as a table if it has a number within this many rows.
_SEARCHED_ROWS = 50
# A cell whose formula is followed by no value. For text, an empty value is one.
_UNCOMPUTED = re.compile(
    rb"""<(?:\w{1,20}:)?c r="(\w{1,20})"(?![^<>]*t="str")[^<>]*>\s*<(?:\w{1,20}:)?f\b"""
    rb"(?:[^<>]*/>|[^<]*</[^<>]*>)\s*(?:<(?:\w{1,20}:)?v\s*(?:/>|></[^<>]*>)\s*)?</"
)


def read_workbook(content: bytes, options: ReadOptions) -> Cells:
    archive = ZipFile(io.BytesIO(content))
    check_unpacked(sum(member.file_size for member in archive.infolist()), len(content))
    check_extent(archive, len(content))
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        sheet = _choose_sheet(book, options.sheet)
    _check_formulas(archive, sheet.name)
    decimal = options.decimal or "."
    return read_rows(_rows(sheet, decimal), options, decimal, len(content))


def sheet_names(content: bytes) -> list[str]:
    """No sheet is read for this, so it also serves a workbook that cannot be."""
    archive = ZipFile(io.BytesIO(content))
    if archive.getinfo(_INDEX).file_size > _LARGEST_INDEX:
        raise LimitError(f"its list of sheets and names takes over {_LARGEST_INDEX:,} bytes")
    return [sheet.attrib["name"] for sheet in _sheet_entries(archive)]


def _sheet_entries(archive: ZipFile) -> Iterator[ElementTree.Element]:
    return ElementTree.fromstring(read_member(archive, _INDEX)).iterfind(".//{*}sheet")


def _check_formulas(archive: ZipFile, name: str) -> None:
    """A program that writes formulas does not work them out, and calamine would read no value."""
    attributes = next(
        sheet.attrib for sheet in _sheet_entries(archive) if sheet.get("name") == name
    )
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.fromstring(read_member(archive, "xl/_rels/workbook.xml.rels"))
    target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
    path = posixpath.join("/xl", target).lower()
    xml = read_member(archive, next(n for n in archive.namelist() if f"/{n.lower()}" == path))
    if found := _UNCOMPUTED.search(xml):
        raise InputError(
            f"cell {found[1].decode()} has a formula, but not its value; "
            "open the workbook in a spreadsheet and save it"
        )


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
        message = f"the sheets {titles} each hold a table; name one with `sheet`"
        raise UnsettledError(message, "sheet")
    return first


def _holds_a_table(sheet: CalamineSheet) -> bool:
    return any(any(map(is_number, row)) for row in islice(_rows(sheet, "."), _SEARCHED_ROWS))


def _rows(sheet: CalamineSheet, decimal: str) -> Iterator[Row]:
    if sheet.start is None:
        return
    margin = sheet.start[1] * [""]  # calamine leaves out the empty columns on the left.
    for cells in sheet.iter_rows(preserve_errors=True):
        row = [_cell_text(cell, decimal) for cell in cells]
        yield margin + row


def _cell_text(cell: object, decimal: str) -> str:
    """The cell as text. A number gets the decimal mark that all text will be read with."""
    if isinstance(cell, float):
        return format_number(cell).replace(".", decimal)
    # calamine gives midnight as a date, but it should be spelled like the column's other times.
    if type(cell) is date:
        cell = datetime.combine(cell, time())
    return cell.value if isinstance(cell, CellError) else str(cell).strip()
