"""Split text into rows and cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from drcore.tables.readers.layout import Row, is_value
from drcore.tables.readers.options import Delimiter
from drcore.tables.spellings import is_number

CHARACTERS: dict[Delimiter, str] = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_HEAD_ROWS, _HEAD_CELLS, _FEWEST_ROWS = 200, 200_000, 12
_VOTING_ROWS, _VOTING_CHARACTERS = 20, 2000
_EXCEL_HINT = re.compile(rb'"?sep=([\t;|,])"?\s')
_DIGIT = re.compile("[0-9]")


def rows_of(content: bytes, delimiter: Delimiter) -> Iterator[Row]:
    """The trimmed cells of each line of UTF-8 text."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    if delimiter == "space":
        lines = (line.strip().replace("\t", " ") for line in lines)
    for row in csv.reader(lines, delimiter=CHARACTERS[delimiter], skipinitialspace=True):
        yield list(map(str.strip, row))


def head_of(rows: Iterator[Row]) -> list[Row]:
    head, cells = [], 0
    for row in islice(rows, _HEAD_ROWS):
        head.append(row)
        if (cells := cells + len(row)) > _HEAD_CELLS and len(head) > _FEWEST_ROWS:
            break
    return head


def find_delimiter(content: bytes) -> Delimiter:
    """The one that leaves most digits in cells that are numbers or times."""
    if hint := _EXCEL_HINT.match(content):
        return next(name for name, mark in CHARACTERS.items() if mark == hint[1].decode())
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    lines = [line[:_VOTING_CHARACTERS] for [line] in head_of([line] for line in text)]
    lines = [line.rstrip("\n") for line in lines if line.strip(",;| \t\n")]
    voters = lines[len(lines) // 2 :][:_VOTING_ROWS]
    merits = {name: _merit(voters, name) for name in CHARACTERS}
    if all(is_value(line.strip()) for line in voters) and _is_one_column(lines, voters):
        return "tab"
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][0] else "tab"


def _merit(lines: list[str], delimiter: Delimiter) -> tuple[bool, bool, int]:
    """Whether it splits most lines, whether it is no mere space, and the digits it reveals."""
    rows = []
    with suppress(csv.Error):
        rows = list(rows_of("\n".join(lines).encode(), delimiter))
    cells = Counter(cell for row in rows for cell in row)
    splits = 2 * sum(len(row) > 1 for row in rows) >= len(rows) > 0
    if delimiter == "space":
        splits &= 2 * sum(n for cell, n in cells.items() if is_number(cell)) > cells.total()
    digits = sum(n * len(_DIGIT.findall(cell)) for cell, n in cells.items() if is_value(cell))
    return splits, delimiter != "space", digits


def _is_one_column(lines: list[str], voters: list[str]) -> bool:
    """`1,5` is one number if a single name stands above it, and two if two do, or none."""
    above = [line for line in lines if not is_value(line.strip())]
    if not any("," in line for line in voters):
        return not all(len(line.split()) > 1 and is_number(line) for line in voters)
    return bool(above) and "," not in above[-1] and not above[-1].startswith("#")
