"""Find the table among a file's first rows: titles, then perhaps a header and units, then data.

The rows far down show which columns hold numbers or times. The data starts at the first row that
has those, and the header is the fullest row of words above it. In doubt, the user is asked.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from drcore.errors import InputError, UnsettledError
from drcore.tables.lists import LONG_LIST, is_list
from drcore.tables.names import REMARK_NAME
from drcore.tables.spellings import is_missing, is_no_reading, is_number, is_unit, parse_number
from drcore.tables.table import quoted_list
from drcore.tables.times import is_time

Row = list[str]

# A wide file shows its layout in its first columns.
_EXAMINED_COLUMNS = 64
# A first row of this many sorted numbers, above unsorted rows, holds the wavelengths of spectra.
_MIN_WAVELENGTHS = 10
# A first row of sorted integers this many times larger than all below it may hold years or codes.
_SUSPICIOUS_RATIO = 20
# Fewer short rows than this may just be faulty.
_MIN_LOG_ROWS = 5


class NoRowsError(InputError):
    """A file is empty, or has only its header."""


@dataclass(frozen=True)
class Layout:
    """Where the table lies in a file."""

    names: Row | None
    start: int
    """The number of rows above the data."""
    width: int
    notes: list[str]
    units: Row = field(default_factory=list)
    has_remarks: bool = False
    """Whether the header names a last column of remarks, which rows leave off. It is not read."""
    optional: int = 0
    """How many last cells a row may leave off, as most do where they are for a logger's events."""
    has_margin: bool = False
    """Whether the rows' first cells are empty, so that a `#` there can only start a comment."""


def filled_width(row: Row) -> int:
    """The number of cells, not counting empty ones at the end."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a time or a vector, which a name seldom is."""
    return is_number(cell) or is_time(cell) or is_list(cell, LONG_LIST)


def find_layout(head: Sequence[Row], header: int | None) -> Layout:
    """The layout of a file that starts with the rows `head`. `header` is the user's option."""
    if not any(map(any, head)):
        raise NoRowsError("the file is empty")
    if header and (header > len(head) or not any(head[header - 1])):
        raise InputError(f"header: line {header} is empty, or too far down")
    filled = [row for row in head[max((header or 0) - 1, 0) :] if any(row)]
    has_margin = _has_margin([row for row in head if any(row)])
    if has_margin:
        head = [row[:1] if row and row[0] and n != header else row for n, row in enumerate(head, 1)]
        filled = [row for row in filled if not row[0]] or filled
    body = _Body(filled[len(filled) // 2 :])
    top, is_named = body.find_top(head) if header is None else (max(header - 1, 0), header > 0)
    notes = []
    if titles := sum(map(any, head[:top])):
        notes.append(f"{titles} title line(s) above the table were skipped")
    if not is_named:
        return Layout(None, top, body.width, notes, has_margin=has_margin)
    names = body.names_in(head[top])
    if is_number(names[-1]):
        notes.append(f"line {top + 1} was taken for the columns' names")
    start = top + 1
    units: Row = []
    for line, row in enumerate(head[start:-1], start + 1):
        if not any(row):
            continue
        if not names[0] and body.names_first_column(row):  # pandas, below several rows of names.
            names[0] = row[0]
            start = line
            continue
        if not body.describes_columns(row):
            break
        notes.append(f"line {line} was taken for units or a description, and skipped")
        start = line
        units = units or row
    has_remarks = len(names) == len(body.rows[0]) + 1 and bool(REMARK_NAME.fullmatch(names[-1]))
    names = names[: len(names) - has_remarks]
    if optional := body.n_left_off(names):
        notes.append(f"most rows end before {names[-optional]!r:.80}, and are empty from there")
    return Layout(names, start, len(names), notes, units, has_remarks, optional, has_margin)


def _has_margin(rows: Sequence[Row]) -> bool:
    """Whether the first cells are empty in a header and its rows, and start with `#` elsewhere."""
    if {row[0][:1] for row in rows} != {"", "#"}:
        return False
    return not any(map(is_value, next(row for row in rows if not row[0])))


class _Body:
    """Rows that are far enough down to be data, and what they show about the columns."""

    def __init__(self, rows: Sequence[Row]) -> None:
        ((commonest_length, _),) = Counter(map(len, rows)).most_common(1)
        self.rows = [row for row in rows if len(row) == commonest_length]
        self.width = max(map(filled_width, self.rows))
        columns = zip(*(row[:_EXAMINED_COLUMNS] for row in self.rows), strict=True)
        present = [[cell for cell in column if not is_no_reading(cell)] for column in columns]
        self._n_filled = sum(map(bool, present))
        self._value_columns = [
            k for k, cells in enumerate(present) if 2 * sum(map(is_value, cells)) >= len(cells) > 0
        ]
        self._has_times = any(cells and is_time(cells[-1]) for cells in present)

    def find_top(self, head: Sequence[Row]) -> tuple[int, bool]:
        """The index of the table's first row, and whether that is a header."""
        rows = [n for n, row in enumerate(head) if any(row) and not self._is_title(row)]
        if not rows:
            return len(head), False
        if not self._value_columns:  # Then a header is a row whose cells do not occur again.
            pairs = (zip(head[rows[0]], head[n], strict=False) for n in rows[1:])
            return rows[0], not any(a and a == b for pair in pairs for a, b in pair)
        if self._value_columns == [0] and self._follows_an_index(head[rows[0]]):
            return rows[0], True
        best = None
        for n in takewhile(lambda n: not self._is_data(head[n]), rows):
            is_wordy = 2 * len(self._words(head[n])) > len(self._cells(head[n]))
            if not is_wordy or (best is not None and self._share_of_units(head[n]) > 0.5):
                continue
            # Of two rows with as many names, the second adds to the first if it is next to it.
            is_apart = n - 1 not in rows
            if best is None or self._n_names(head[n]) + is_apart > self._n_names(head[best]):
                best = n
        if best is not None:
            return best, True
        return rows[0], self._has_numbers_for_names(head[rows[0]], rows[0] + 1)

    def names_in(self, header: Row) -> Row:
        """Undo the habits of NumPy, which writes `# ` before a header, and of R."""
        names = header[: max(filled_width(header), self.width)]
        if names[0] == "#" and len(names) == len(self.rows[0]) + 1 and not self._is_numbered():
            return names[1:]
        if all(filled_width(row) == len(names) + 1 for row in self.rows) and self._has_row_names():
            return ["", *names]
        return [names[0].removeprefix("# "), *names[1:]]

    def describes_columns(self, row: Row) -> bool:
        """Whether a row below the header has units or the like, and no reading."""
        is_full = len(self._words(row)) > 1 or not self._is_title(row)
        lacks_time = self._has_times and is_full and not any(map(is_value, row))
        is_dashes = set(row) <= {"", "-"}
        return lacks_time or is_dashes or self._share_of_units(row) >= 0.5

    def names_first_column(self, row: Row) -> bool:
        return filled_width(row) == 1 and 0 in self._value_columns and bool(self._words(row))

    def n_left_off(self, names: Row) -> int:
        """In a log, how many last names have no cell in most rows."""
        n_cells = len(self.rows[0])
        is_log = self._has_times and len(self.rows) >= _MIN_LOG_ROWS
        return max(len(names) - n_cells, 0) if is_log else 0

    def _is_numbered(self) -> bool:
        """Whether a log's rows have their number before their time."""
        row = self.rows[0]
        return len(row) > 1 and row[0].isdecimal() and is_time(row[1])

    def _share_of_units(self, row: Row) -> float:
        """Of its cells, such as `[kg]` or `rpm`; 0 if any is a value."""
        cells = self._cells(row)
        return sum(map(is_unit, cells)) / len(cells) if self._words(row) == cells != [] else 0

    def _cells(self, row: Row) -> Row:
        """The row's filled cells in the columns that mostly hold values."""
        return [row[k] for k in self._value_columns if k < len(row) and not is_no_reading(row[k])]

    def _words(self, row: Row) -> Row:
        return [cell for cell in self._cells(row) if not is_value(cell)]

    def _is_data(self, row: Row) -> bool:
        is_labelled = bool(row[0]) and not is_value(row[0]) and not any(r[0] for r in self.rows)
        has_values = bool(self._cells(row)) and not self._words(row)
        return len(row) >= self.width and has_values and not is_labelled

    def _follows_an_index(self, row: Row) -> bool:
        """Whether the row has names for all but a first column of row numbers, as pandas writes."""
        has_names = len(row) == self.width > 1 and not row[0] and all(row[1:])
        return has_names and all(own[0].isdecimal() for own in self.rows)

    def _is_title(self, row: Row) -> bool:
        """Whether the row is a comment, or has words that fill few of the columns."""
        if row[0].startswith("#") and sum(map(bool, row)) < self.width:
            return True
        if self._follows_an_index(row):
            return False
        n_filled = sum(map(bool, row[:_EXAMINED_COLUMNS]))
        is_sparse = n_filled <= self._n_filled // 2 or len(row) < self.width - 1
        if not is_sparse or all(is_missing(cell) or is_value(cell) for cell in row):
            return False
        names_most_values = 2 * len(self._words(row)) > max(len(self._value_columns), 4)
        return len(row) < self.width or not (names_most_values or self._is_data(row))

    def _n_names(self, row: Row) -> int:
        """A title in merged cells counts as one name. Cells beyond the table count against it."""
        names = [cell for cell in row[: self.width] if cell and not is_value(cell)]
        surplus = [cell for cell in row[len(self.rows[0]) :] if not REMARK_NAME.fullmatch(cell)]
        return (1 if len(set(names)) == 1 else len(names)) - sum(map(bool, surplus))

    def _has_row_names(self) -> bool:
        """Whether the first cells count up, or are distinct words."""
        firsts = [row[0] for row in self.rows]
        if all(map(str.isdecimal, firsts)):
            return len(firsts) > 2 and all(int(b) == int(a) + 1 for a, b in pairwise(firsts))
        return len(set(firsts)) == len(firsts) > 2 and not any(map(is_value, firsts))

    def _has_numbers_for_names(self, row: Row, line: int) -> bool:
        """Whether a first row of numbers is a header: pandas' numbering, years or wavelengths."""
        numbers = self._numbers(row)
        below = [self._numbers(other) for other in self.rows if other is not row]
        steps = {b - a for a, b in pairwise(numbers)}
        is_whole = all(cell.isdecimal() for cell in self._cells(row) if is_number(cell))
        counts = is_whole and row[0] in ("", "0") and numbers == [*range(len(numbers))] != []
        stands_out = is_whole and any(number % 1 for other in below for number in other)
        is_even = counts or (len(numbers) > 2 and len(steps) == 1 and 0 not in steps)
        alone_sorted = _is_sorted(numbers) and bool(below) and not any(map(_is_sorted, below))
        if (counts and not row[0]) or (is_even and stands_out and len(row) > 1):
            return True
        if alone_sorted and len(numbers) >= _MIN_WAVELENGTHS:
            return True
        largest = max((abs(number) for other in below for number in other), default=0)
        towers = stands_out and _is_sorted(numbers) and min(numbers) > _SUSPICIOUS_RATIO * largest
        if self._words(row) or towers or (counts and below and len(numbers) == len(row)):
            raise UnsettledError(
                f"line {line} ({quoted_list(self._words(row) or row)}) could be a header or data; "
                f"say which with header={line} or header=0",
                "header",
            )
        return False

    def _numbers(self, row: Row) -> list[float]:
        return [n for cell in self._cells(row) if (n := parse_number(cell, None)) is not None]


def _is_sorted(numbers: list[float]) -> bool:
    """Whether the numbers strictly rise or strictly fall."""
    return {(b > a) - (b < a) for a, b in pairwise(numbers)} in ({1}, {-1})
