"""Find the delimiter of a text file, and split the text into rows and cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from drcore.tables.readers.layout import Row, is_value
from drcore.tables.readers.options import Delimiter
from drcore.tables.spellings import is_number

# Of two delimiters that score the same, the earlier one wins.
CHARACTERS: dict[Delimiter, str] = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
# Guesses are made from the head of a file: this many rows, or fewer if they hold many cells.
_HEAD_ROWS = 200
_HEAD_CELLS = 200_000
_MIN_HEAD_ROWS = 12
# A few lines vote on the delimiter. They come from the middle of the head, to avoid titles.
_VOTING_ROWS = 20
_VOTING_CHARACTERS = 2000
# Excel takes a first line such as `sep=;` to name the delimiter.
_EXCEL_HINT = re.compile(rb'"?sep=([\t;|,])"?\s')
_DIGIT = re.compile("[0-9]")
# The numbers in a cell such as [0.1, 0.2, ...] must not vote for what separates them.
_LONG_LIST = re.compile(rb"[\[{]\s{0,9}(np\.float\d\d\()?[-+]?\.?\d[^\[\]{}]{40,}[\]}]")
_LIST_HEAD_BYTES = 1 << 20


class _Score(NamedTuple):
    """How well a delimiter fits. Scores are compared field by field."""

    splits_most_lines: bool
    is_not_space: bool
    digits_in_values: int


def rows_of(content: bytes, delimiter: Delimiter) -> Iterator[Row]:
    """The trimmed cells of each line of UTF-8 text."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    if delimiter == "space":
        lines = (line.strip().replace("\t", " ") for line in lines)
    for row in csv.reader(lines, delimiter=CHARACTERS[delimiter], skipinitialspace=True):
        yield list(map(str.strip, row))


def head_of(rows: Iterator[Row]) -> list[Row]:
    """The first rows, which the guesses are made from."""
    head = []
    n_cells = 0
    for row in islice(rows, _HEAD_ROWS):
        head.append(row)
        n_cells += len(row)
        if n_cells > _HEAD_CELLS and len(head) > _MIN_HEAD_ROWS:
            break
    return head


def find_delimiter(content: bytes) -> Delimiter:
    """The delimiter that leaves the most digits in cells that are numbers or times.

    A file of one column gets the tab, which leaves its lines whole.
    """
    if hint := _EXCEL_HINT.match(content):
        return next(name for name, mark in CHARACTERS.items() if mark == hint[1].decode())
    head, n_lists = _LONG_LIST.subn(b"0", content[:_LIST_HEAD_BYTES])
    if n_lists:
        content = head[: head.rfind(b"\n") + 1]
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    lines = [line[:_VOTING_CHARACTERS] for [line] in head_of([line] for line in text)]
    lines = [line.rstrip("\n") for line in lines if line.strip(",;| \t\n")]
    voters = lines[len(lines) // 2 :][:_VOTING_ROWS]
    scores = {name: _score(voters, name) for name in CHARACTERS}
    if all(is_value(line.strip()) for line in voters) and _is_one_column(lines, voters):
        return "tab"
    best = max(scores, key=scores.__getitem__)
    return best if scores[best].splits_most_lines else "tab"


def _score(lines: list[str], delimiter: Delimiter) -> _Score:
    rows = []
    with suppress(csv.Error):
        rows = list(rows_of("\n".join(lines).encode(), delimiter))
    cells = Counter(cell for row in rows for cell in row)
    splits = 2 * sum(len(row) > 1 for row in rows) >= len(rows) > 0
    if delimiter == "space":  # Spaces split any sentence, so most cells must be numbers too.
        splits &= 2 * sum(n for cell, n in cells.items() if is_number(cell)) > cells.total()
    digits = sum(n * len(_DIGIT.findall(cell)) for cell, n in cells.items() if is_value(cell))
    return _Score(splits, delimiter != "space", digits)


def _is_one_column(lines: list[str], voters: list[str]) -> bool:
    """Whether lines that could each be one value are so.

    `1,5` is one number under a header with a single name. Under two names, or none, it is two.
    """
    above = [line for line in lines if not is_value(line.strip())]
    if not any("," in line for line in voters):
        return not all(len(line.split()) > 1 and is_number(line) for line in voters)
    return bool(above) and "," not in above[-1] and not above[-1].startswith("#")
