"""Find the table among a file's first rows: titles, then perhaps a header and units, then data."""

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
_LOOKED_AT = 64
_SPECTRUM = 10
_UNIT = re.compile(
    r"[\[(].*[\])]|.{0,8}[°%/³²µΩ].{0,8}|units?|deg ?[CF]|rpm|pp[mb]|psi[ag]?|min|sec|pH|dB|Nm"
    r"|[kMmch]?(?:[msglLtVAWNJKCFh]|Pa|bar[ag]?|Hz|Wh|VA)"
)


@dataclass(frozen=True)
class Layout:
    names: Row | None
    start: int
    """The number of rows above the data."""
    width: int
    notes: tuple[str, ...]


def filled_width(row: Row) -> int:
    """The number of cells, not counting empty ones at the end."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def find_layout(head: Sequence[Row], header: int | None) -> Layout:
    filled = [row for row in head if any(row)]
    if not filled:
        raise InputError("the file is empty")
    body = _Body(filled[len(filled) // 2 :])
    if header is None:
        at, start = body.find_header(head)
    elif header > len(head) or (header and not any(head[header - 1])):
        raise InputError(f"header: line {header} is empty, or too far down")
    else:
        at, start = (header - 1 if header else None), header
    notes = []
    if titles := sum(map(any, head[: start if at is None else at])):
        notes.append(f"{titles} title line(s) above the table were skipped")
    if at is None:
        return Layout(None, start, max(map(filled_width, body.usual)), tuple(notes))
    while start < len(head) and not any(head[start]):
        start += 1
    if start < len(head) - 1 and body.are_units(head[start]):
        notes.append(f"line {start + 1} was taken for units, and skipped")
        start += 1
    names = head[at][: max(filled_width(head[at]), body.width)]
    if is_number(names[-1]):
        notes.append(f"line {at + 1} was taken for the columns' names")
    if names[0].startswith("# "):  # As NumPy writes a header.
        names[0] = names[0][2:]
    elif names[0] == "#" and len(names) > max(map(len, body.usual)):
        del names[0]
    if all(filled_width(row) == len(names) + 1 for row in body.rows) and _are_row_names(body.rows):
        names.insert(0, "")  # R leaves out the name of its row names.
    return Layout(names, start, len(names), tuple(notes))


def is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


class _Body:
    """Rows that are far enough down to be data, and what they show about the columns."""

    def __init__(self, rows: Sequence[Row]) -> None:
        ((length, _),) = Counter(map(len, rows)).most_common(1)
        self.rows, self.usual = rows, [row for row in rows if len(row) == length]
        self.width = max(map(filled_width, self.usual))
        columns = list(zip(*(row[:_LOOKED_AT] for row in self.usual), strict=True))
        present = [[cell for cell in column if not is_missing(cell)] for column in columns]
        self.used = [k for k, cells in enumerate(present) if cells]
        self.valued = [
            k for k in self.used if 2 * sum(map(is_value, present[k])) >= len(present[k])
        ]

    def find_header(self, head: Sequence[Row]) -> tuple[int | None, int]:
        """The header's position if there is one, and the position after it or the titles."""
        if (below := self._after_settings(head)) is not None:
            return below, below + 1
        best, most, apart = None, 0, False
        for position, row in enumerate(head):
            if not any(row):
                apart = True
            elif self._is_title(row):
                continue
            elif not self.valued:
                repeats = any(c == r[k] for r in head[position + 1 :] for k, c in self._in(row, r))
                return (None, position) if repeats else (position, position + 1)
            elif self._is_wordy(row):
                words = list(filter(None, row[: self.width]))
                count = len(words) if len(set(words)) > 1 else 1  # A title in merged cells.
                if not self.are_units(row) or best is None:
                    if count > most or (apart and count == most):
                        best, most = position, count
                    apart = False
            elif best is not None:
                break
            elif self._has_numbers_for_names(row, position):
                return position, position + 1
            else:
                return None, position
        return (None, len(head)) if best is None else (best, best + 1)

    def _after_settings(self, head: Sequence[Row]) -> int | None:
        """An instrument lists its settings as name and value, then a blank line, then a header."""
        found = None
        for position, (row, following) in enumerate(pairwise(head), 1):
            if filled_width(row) > 2 or (row and is_value(row[0])):
                break
            if not any(row) and self._is_wordy(following) and not self._is_title(following):
                found = None if following in head[:position] else position
        return found

    def are_units(self, row: Row) -> bool:
        if set(row) <= {"", "-"} and "-" in row:
            return True
        cells = [c for c in self._valued_cells(row) if not is_missing(c)]
        units = sum(_UNIT.fullmatch(cell) is not None for cell in cells)
        return 2 * units >= len(cells) > 0 and not any(map(is_value, cells))

    @staticmethod
    def _in(row: Row, other: Row) -> list[tuple[int, str]]:
        return [(k, cell) for k, cell in enumerate(row[: len(other)]) if cell]

    def _valued_cells(self, row: Row) -> Row:
        return [row[k] for k in self.valued if k < len(row)]

    def _is_title(self, row: Row) -> bool:
        """Words that fill few of the columns."""
        if row[0].startswith("#") and sum(map(bool, row)) < self.width:
            return True
        count = sum(map(bool, row[:_LOOKED_AT]))
        few = count <= len(self.used) // 2 or len(row) < self.width - 1
        if not few or all(is_missing(cell) or is_value(cell) for cell in row):
            return False
        names_values = 2 * sum(map(bool, self._valued_cells(row))) > max(len(self.valued), 4)
        return len(row) < self.width or not (names_values or self._looks_like_data(row))

    def _looks_like_data(self, row: Row) -> bool:
        cells = [cell for cell in self._valued_cells(row) if cell]
        return bool(cells) and all(is_missing(cell) or is_value(cell) for cell in cells)

    def _is_wordy(self, row: Row) -> bool:
        cells = [cell for cell in self._valued_cells(row) if not is_missing(cell)]
        return 2 * sum(map(is_value, cells)) < len(cells)

    def _has_numbers_for_names(self, row: Row, position: int) -> bool:
        """pandas' column numbers, years, or the wavelengths of a spectrum."""
        cells = self._valued_cells(row)
        words = [cell for cell in cells if not is_missing(cell) and not is_value(cell)]
        numbers, others = _numbers(cells), [r for r in self.usual if r is not row]
        steps = {b - a for a, b in pairwise(numbers)}
        counting = row[0] in ("", "0") and numbers == list(range(len(numbers))) and len(numbers) > 0
        even = counting or (len(numbers) > 2 and len(steps) == 1 and 0 not in steps)
        whole = all(cell.isdecimal() for cell in cells if is_number(cell))
        fractions = any(n % 1 for other in others for n in _numbers(self._valued_cells(other)))
        if (counting and not row[0] and whole) or (even and whole and fractions and len(row) > 1):
            return True
        ordered = [_is_ordered(_numbers(self._valued_cells(r))) for r in (row, *others)]
        if len(numbers) >= _SPECTRUM and ordered[0] and others and not any(ordered[1:]):
            return True
        rest = [abs(n) for other in others for n in _numbers(self._valued_cells(other))]
        towering = whole and fractions and ordered[0] and min(numbers) > 20 * max(rest)
        if words or towering or (counting and whole and len(numbers) == len(row) and others):
            raise InputError(
                f"line {position + 1} ({quoted_list(words or row)}) could be a header or data; "
                f"say which with header={position + 1} or header=0"
            )
        return False


def _numbers(cells: Row) -> list[float]:
    return [number for cell in cells if (number := parse_number(cell, None)) is not None]


def _is_ordered(numbers: list[float]) -> bool:
    return {(b > a) - (b < a) for a, b in pairwise(numbers)} in ({1}, {-1})


def _are_row_names(rows: Sequence[Row]) -> bool:
    firsts = [row[0] for row in rows]
    if all(map(str.isdecimal, firsts)):
        return len(rows) > 2 and all(int(b) == int(a) + 1 for a, b in pairwise(firsts))
    return len(set(firsts)) == len(rows) > 2 and not any(map(is_value, firsts))
