"""How much memory a workbook's sheets will take, found before they are read.

calamine fills the whole rectangle around a sheet's values, and copies a shared string into each
cell that names it. So a file of a few kilobytes could take gigabytes.
"""

import re
from collections import Counter
from functools import reduce
from zipfile import ZipFile

from drcore.tables.limits import check_file_cells, check_unpacked
from drcore.tables.readers.zips import read_member

# These match the XML of a sheet, where each tag may have a namespace prefix.
_CELL = rb"<(?:\w{1,20}:)?c"
_ADDRESS = rb"""(?:\s[^<>]*?)?\sr\s*=\s*["']([A-Za-z]{1,9})([0-9]{1,18})"""
_ANY_CELL = re.compile(_CELL + rb"[\s/>]")
_ADDRESSED_CELL = re.compile(_CELL + _ADDRESS)
_FILLED_CELL = re.compile(_CELL + _ADDRESS + rb"[^<>]*(?<!/)>")
_ROW = re.compile(rb"<(?:\w{1,20}:)?row\b")
_ROW_NUMBER = re.compile(rb"""\sr\s*=\s*["']([0-9]{1,18})""")
_SHARED_STRING = re.compile(rb"<(?:\w{1,20}:)?si\b")
_SHARED_INDEX = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*>\s*<(?:\w{1,20}:)?v>\s*([0-9]{1,18})""")
# Copies of strings up to this length take no more room than the cells that name them.
_SHORT_STRING = 100


def check_extent(archive: ZipFile, file_bytes: int) -> None:
    """Refuse a workbook that would grow past the limits as it is read."""
    members = {entry.filename.lower(): read_member(archive, entry) for entry in archive.infolist()}
    strings = _SHARED_STRING.split(members.get("xl/sharedstrings.xml", b""))[1:]
    long_strings = {n: len(text) for n, text in enumerate(strings) if len(text) > _SHORT_STRING}
    for xml in members.values():
        if b"sheetData" in xml:
            check_file_cells(*_extent(xml), file_bytes)
            uses = Counter(map(int, _SHARED_INDEX.findall(xml) if long_strings else ()))
            check_unpacked(sum(long_strings.get(n, 0) * uses[n] for n in uses), file_bytes)


def _extent(xml: bytes) -> tuple[int, int]:
    """Upper bounds on the number of rows and columns from A1 to the last value."""
    filled = _FILLED_CELL.findall(xml)
    n_cells = len(_ANY_CELL.findall(xml))
    addressed = filled if n_cells == len(filled) else _ADDRESSED_CELL.findall(xml)
    if n_cells == len(addressed):
        return _farthest(filled)
    # A cell or a row without an address follows the one before it.
    rows = _ROW.split(xml)
    height, width = _farthest(addressed)
    height = max([height, *map(int, _ROW_NUMBER.findall(xml))]) + len(rows)
    return height, width + max(len(_ANY_CELL.findall(row)) for row in rows)


def _farthest(addresses: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    columns = (_column_number(letters) for letters in {letters for letters, _ in addresses})
    return max(map(int, {row for _, row in addresses}), default=0), max(columns, default=0)


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)
