"""Find the table among a file's first rows: titles, then perhaps a header and units, then data.

The rules are heuristics. Where they cannot tell a header from data, the user is asked.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from drcore.errors import InputError
from drcore.tables.spellings import is_missing, is_number, parse_number
from drcore.tables.table import quoted_list
from drcore.tables.times import is_time

Row = list[str]

# A wide file shows its layout in its first columns.
_EXAMINED_COLUMNS = 64
# A first row of this many sorted numbers, above unsorted rows, holds the wavelengths of spectra.
_MIN_WAVELENGTHS = 10
# A first row of sorted integers this many times larger than all below it may hold years or codes.
_SUSPICIOUS_RATIO = 20
# A sparse row counts as a header if it names over half the value columns, and half this many.
_FEW_COLUMNS = 4
_UNIT = re.compile(
    r"[\[(].*[\])]|.{0,8}[°%/³²µΩ].{0,8}|units?|deg ?[CF]|rpm|pp[mb]|psi[ag]?|min|sec|pH|dB|Nm"
    r"|[kMmch]?(?:[msglLtVAWNJKCFh]|Pa|bar[ag]?|Hz|Wh|VA)"
)


@dataclass(frozen=True)
class Layout:
    """Where the table lies in a file."""

    names: Row | None
    """The header's cells, or None if there is no header."""
    start: int
    """The number of rows above the data."""
    width: int
    """The number of columns."""
    notes: tuple[str, ...]
    """Sentences that tell the user what was skipped or guessed."""


def filled_width(row: Row) -> int:
    """The number of cells, not counting empty ones at the end."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def find_layout(head: Sequence[Row], header: int | None) -> Layout:
    """The layout of a file that starts with the rows `head`. `header` is the user's option."""
    filled = [row for row in head if any(row)]
    if not filled:
        raise InputError("the file is empty")
    body = _Body(filled[len(filled) // 2 :])
    if header is None:
        header_row, start = body.find_header(head)
    elif header > len(head) or (header and not any(head[header - 1])):
        raise InputError(f"header: line {header} is empty, or too far down")
    else:
        header_row = header - 1 if header else None
        start = header
    notes = []
    if titles := sum(map(any, head[: start if header_row is None else header_row])):
        notes.append(f"{titles} title line(s) above the table were skipped")
    if header_row is None:
        return Layout(None, start, max(map(filled_width, body.typical_rows)), tuple(notes))
    while start < len(head) and not any(head[start]):
        start += 1
    if start < len(head) - 1 and body.are_units(head[start]):
        notes.append(f"line {start + 1} was taken for units, and skipped")
        start += 1
    names = head[header_row][: max(filled_width(head[header_row]), body.width)]
    if is_number(names[-1]):
        notes.append(f"line {header_row + 1} was taken for the columns' names")
    names = _clean_names(names, body)
    return Layout(names, start, len(names), tuple(notes))


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a time, which a name seldom is."""
    return is_number(cell) or is_time(cell)


class _Body:
    """Rows that are far enough down to be data, and what they show about the columns."""

    def __init__(self, rows: Sequence[Row]) -> None:
        ((commonest_length, _),) = Counter(map(len, rows)).most_common(1)
        self.rows = rows
        self.typical_rows = [row for row in rows if len(row) == commonest_length]
        self.width = max(map(filled_width, self.typical_rows))
        columns = zip(*(row[:_EXAMINED_COLUMNS] for row in self.typical_rows), strict=True)
        present = [[cell for cell in column if not is_missing(cell)] for column in columns]
        self._filled_columns = [k for k, cells in enumerate(present) if cells]
        # A header shows in the columns that mostly hold values, because it has words there.
        self._value_columns = [
            k for k in self._filled_columns if 2 * sum(map(is_value, present[k])) >= len(present[k])
        ]

    def find_header(self, head: Sequence[Row]) -> tuple[int | None, int]:
        """The index of the header if there is one, and of the first row below it and any titles.

        Of several rows of words above the data, the header is the one with the most names.
        """
        if (below_settings := self._header_below_settings(head)) is not None:
            return below_settings, below_settings + 1
        best = None
        most_names = 0
        after_blank = False
        for index, row in enumerate(head):
            if not any(row):
                after_blank = True
            elif self._is_title(row):
                continue
            elif not self._value_columns:
                # In a table of only text, a header is a row whose cells do not occur again.
                return (None, index) if _recurs(row, head[index + 1 :]) else (index, index + 1)
            elif self._is_wordy(row):
                if best is not None and self.are_units(row):
                    continue
                n_names = self._count_names(row)
                if n_names > most_names or (after_blank and n_names == most_names):
                    best = index
                    most_names = n_names
                after_blank = False
            elif best is not None:
                break
            elif self._has_numbers_for_names(row, index):
                return index, index + 1
            else:
                return None, index
        return (None, len(head)) if best is None else (best, best + 1)

    def are_units(self, row: Row) -> bool:
        """Whether the row holds units, such as `[kg]` or `rpm`, or only dashes for none."""
        if set(row) <= {"", "-"} and "-" in row:
            return True
        cells = [cell for cell in self._value_cells(row) if not is_missing(cell)]
        n_units = sum(_UNIT.fullmatch(cell) is not None for cell in cells)
        return 2 * n_units >= len(cells) > 0 and not any(map(is_value, cells))

    def _header_below_settings(self, head: Sequence[Row]) -> int | None:
        """An instrument lists its settings as name and value, then a blank line, then a header."""
        found = None
        for index, (above, row) in enumerate(pairwise(head), 1):
            if filled_width(above) > 2 or (above and is_value(above[0])):
                break
            if not any(above) and self._is_wordy(row) and not self._is_title(row):
                found = None if row in head[:index] else index
        return found

    def _count_names(self, row: Row) -> int:
        """A title in merged cells is saved once for each of them, but counts as one name."""
        names = list(filter(None, row[: self.width]))
        return len(names) if len(set(names)) > 1 else 1

    def _value_cells(self, row: Row) -> Row:
        """The row's cells in the columns that mostly hold values."""
        return [row[k] for k in self._value_columns if k < len(row)]

    def _is_title(self, row: Row) -> bool:
        """Whether the row is a comment, or has words that fill few of the columns."""
        if row[0].startswith("#") and sum(map(bool, row)) < self.width:
            return True
        n_filled = sum(map(bool, row[:_EXAMINED_COLUMNS]))
        sparse = n_filled <= len(self._filled_columns) // 2 or len(row) < self.width - 1
        if not sparse or all(is_missing(cell) or is_value(cell) for cell in row):
            return False
        n_named = sum(map(bool, self._value_cells(row)))
        could_be_header = 2 * n_named > max(len(self._value_columns), _FEW_COLUMNS)
        return len(row) < self.width or not (could_be_header or self._looks_like_data(row))

    def _looks_like_data(self, row: Row) -> bool:
        cells = [cell for cell in self._value_cells(row) if cell]
        return bool(cells) and all(is_missing(cell) or is_value(cell) for cell in cells)

    def _is_wordy(self, row: Row) -> bool:
        """Whether the row mostly has words where the data has values."""
        cells = [cell for cell in self._value_cells(row) if not is_missing(cell)]
        return 2 * sum(map(is_value, cells)) < len(cells)

    def _has_numbers_for_names(self, row: Row, index: int) -> bool:
        """Whether a first row of numbers is a header: pandas' numbering, years or wavelengths.

        A row that could be either is an error.
        """
        cells = self._value_cells(row)
        numbers = _numbers(cells)
        body = [
            _numbers(self._value_cells(other)) for other in self.typical_rows if other is not row
        ]
        steps = {b - a for a, b in pairwise(numbers)}
        counts_from_0 = row[0] in ("", "0") and bool(numbers) and numbers == [*range(len(numbers))]
        evenly_spaced = counts_from_0 or (len(numbers) > 2 and len(steps) == 1 and 0 not in steps)
        integers = all(cell.isdecimal() for cell in cells if is_number(cell))
        integers_over_fractions = integers and any(n % 1 for other in body for n in other)
        if counts_from_0 and integers and not row[0]:  # pandas' numbering, beside its index.
            return True
        if evenly_spaced and integers_over_fractions and len(row) > 1:
            return True
        is_sorted = _is_sorted(numbers)
        only_this_is_sorted = is_sorted and bool(body) and not any(map(_is_sorted, body))
        if only_this_is_sorted and len(numbers) >= _MIN_WAVELENGTHS:
            return True
        words = [cell for cell in cells if not is_missing(cell) and not is_value(cell)]
        much_larger = (
            integers_over_fractions
            and is_sorted
            and min(numbers) > _SUSPICIOUS_RATIO * max(abs(n) for other in body for n in other)
        )
        may_be_numbering = counts_from_0 and integers and len(numbers) == len(row) and bool(body)
        if words or much_larger or may_be_numbering:
            raise InputError(
                f"line {index + 1} ({quoted_list(words or row)}) could be a header or data; "
                f"say which with header={index + 1} or header=0"
            )
        return False


def _clean_names(names: Row, body: _Body) -> Row:
    """Undo the habits of NumPy, which writes `# ` before a header, and of R."""
    if names[0].startswith("# "):
        names = [names[0][2:], *names[1:]]
    elif names[0] == "#" and len(names) > max(map(len, body.typical_rows)):
        names = names[1:]
    if all(filled_width(row) == len(names) + 1 for row in body.rows) and _are_row_names(body.rows):
        names = ["", *names]  # R's header has no cell for the column of row names.
    return names


def _recurs(row: Row, others: Sequence[Row]) -> bool:
    """Whether any of the row's cells occurs again in its column."""
    return any(a and a == b for other in others for a, b in zip(row, other, strict=False))


def _numbers(cells: Row) -> list[float]:
    return [number for cell in cells if (number := parse_number(cell, None)) is not None]


def _is_sorted(numbers: list[float]) -> bool:
    """Whether the numbers strictly rise or strictly fall."""
    return {(b > a) - (b < a) for a, b in pairwise(numbers)} in ({1}, {-1})


def _are_row_names(rows: Sequence[Row]) -> bool:
    """Whether the first cells count up, or are distinct words."""
    firsts = [row[0] for row in rows]
    if all(map(str.isdecimal, firsts)):
        return len(rows) > 2 and all(int(b) == int(a) + 1 for a, b in pairwise(firsts))
    return len(set(firsts)) == len(rows) > 2 and not any(map(is_value, firsts))
