"""A table of numbers, text and empty cells, as it came from the user."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite, isnan
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from drcore.errors import InputError, LimitError
from drcore.numerics.arrays import Floats, Ints, Numbers, Singles
from drcore.tables.limits import TOO_SPARSE
from drcore.tables.lists import Lists, shown
from drcore.tables.readers.options import NO_OPTIONS, ReadOptions
from drcore.tables.spellings import Decimal, commonest_unit, is_no_reading, parse_number, split_unit

if TYPE_CHECKING:
    from drcore.tables.waveforms.recordings import Recording

Cell = float | str | None

_MAX_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Provenance:
    """How a table was read: what the reader decided, and where each row was in the file."""

    # The service stores this as JSON, so the names of the fields are part of its data format.

    notes: tuple[str, ...] = ()
    """Sentences that tell the user what was skipped or guessed."""
    decimal: Decimal | None = None
    """The file's decimal mark, if it is known."""
    first_line: int | None = None
    """The line of the first row, from 1. None if the rows did not come from lines."""
    skipped_lines: tuple[int, ...] = ()
    """The lines between the rows that gave no row, in rising order."""
    broken: dict[int, str] = field(default_factory=dict)
    """By row, why it could not be split into the columns. Such a row's cells are all empty."""
    absent: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """By column, the records that lacked its key."""
    doubtful: str = ""
    """A cell such as 1.250, if its point was taken for a decimal mark with no other evidence."""
    left_out: tuple[int, ...] = ()
    """The file's columns that are not in the table, such as a row index, counted from 0."""
    index: tuple[int, ...] = ()
    """The numbers of a row index that was left out, unless they rise or repeat."""
    rare_keys: int = 0
    """How many keys of records were too rare to become columns."""

    options: ReadOptions = field(default_factory=lambda: NO_OPTIONS)
    """Those that it was read with."""
    units: dict[str, str] = field(default_factory=dict)
    """By column name, the unit that its cells or the row below the header gave."""
    empty_rows: tuple[int, ...] = ()
    """For each row of empty cells that was skipped, how many rows came before it."""
    last_empty_rows: int = 0
    """How many more end the file. They count only if another file follows."""
    restored_rows: tuple[int, ...] = ()
    """The rows of empty cells that were put back."""
    files: tuple[tuple[int, str, Provenance], ...] = ()
    """For each of several files: its first row, its name, and how it was read."""
    ages: dict[str, float] = field(default_factory=dict)
    """By tag of a pivoted table, for how many seconds a reading held."""
    awaited: dict[str, int] = field(default_factory=dict)
    """By tag, how many first rows are empty only because the table began after its last reading."""
    gathered: tuple[str, ...] = ()
    """The names of the columns that were made one column of vectors."""

    def place(self, row: int) -> str:
        """A row as a message names it: `line 12` in a file, and `row 9` otherwise."""
        n_restored = bisect_right(self.restored_rows, row)
        if n_restored and self.restored_rows[n_restored - 1] == row:
            return f"row {row}"
        row -= n_restored
        if self.files:
            first, name, origin = self.files[bisect_right(self.files, row, key=itemgetter(0)) - 1]
            return f"{name}, {origin.place(row - first)}"
        if self.first_line is None:
            return f"row {row}"
        line = self.first_line + row
        skipped = self.skipped_lines
        # The row after the nth skipped line would be on line skipped[n] - n, had none been skipped.
        n_skipped_above = bisect_right(range(len(skipped)), line, key=lambda n: skipped[n] - n)
        return f"line {line + n_skipped_above}"

    def with_note(self, note: str) -> Provenance:
        return replace(self, notes=(*self.notes, note))

    def without_places(self) -> Provenance:
        """Only what is true of any selection of the rows."""
        return Provenance(
            self.notes,
            self.decimal,
            options=self.options,
            units=self.units,
            ages=self.ages,
            gathered=self.gathered,
        )


class Text(NamedTuple):
    """A dictionary-encoded column of text."""

    codes: Floats
    """For each row, an index into `words`, or NaN if the cell is empty."""
    words: tuple[str, ...]
    """The dictionary."""

    def decode(self, values: Sequence[object], empty: object) -> Numbers:
        """For each row, the one of `values` that stands for its word, or else `empty`."""
        indices = np.where(np.isnan(self.codes), len(values), self.codes).astype(np.int64)
        return np.array([*values, empty])[indices]

    def as_lists(self) -> Lists:
        rows = np.nan_to_num(self.codes, nan=len(self.words)).astype(np.int64)
        return Lists.parse((*self.words, "")).take(rows)


@dataclass(frozen=True)
class Table:
    """Rows of numbers, text and empty cells, as `read_table` returns them.

    Every function that takes data takes a table. All its cells lie in one matrix of floats, for
    which the text columns are dictionary-encoded, and lists are kept aside. Rows and columns are
    numbered from 0.
    """

    values: Numbers
    """The numbers, with NaN for an empty cell. For text, an index into the column's `words`, and
    for a list, its length."""
    names: tuple[str, ...] | None = None
    """The names of the columns, or None if the source had none."""
    words: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """The dictionary of each text column, by the column's number."""
    origin: Provenance = field(default_factory=Provenance)
    """How the table was read. `origin.notes` says what was skipped or guessed."""
    lists: dict[int, Singles] = field(default_factory=dict)
    """For each column of lists, by its number: their numbers, end to end."""
    recordings: tuple[Recording, ...] = field(default=(), repr=False)
    """For a table of spectra: what it was read from, so that a basemap can read it in its way."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns, which are "0", "1" and so on if the source had none."""
        return self.names or default_names(self.values.shape[1])

    def text(self, column: int) -> Text:
        """Give any column as text.

        Args:
            column: The column's number.

        Returns:
            The column, dictionary-encoded.
        """
        values = self.values[:, column]
        if column in self.words:
            return Text(values, self.words[column])
        if column in self.lists:
            cells = list(map(shown, self.as_lists(column).split()))
            code_of = {word: code for code, word in enumerate(dict.fromkeys(cells))}
            return Text(np.where(values > 0, [code_of[c] for c in cells], np.nan), tuple(code_of))
        distinct, codes = np.unique(values, return_inverse=True)
        words = tuple(map(format_number, distinct[~np.isnan(distinct)].tolist()))
        return Text(np.where(np.isnan(values), np.nan, codes), words)

    def numbers(self, column: int, unit: str = "") -> Floats:
        """Give any column as numbers.

        Args:
            column: The column's number.
            unit: The unit that may follow a number in text; by default the column's commonest.

        Returns:
            The numbers, with NaN for an empty cell and infinity for text that is no number.
        """
        if column in self.lists:
            return np.asarray(self.values[:, column] * np.inf)
        if column not in self.words:
            return self.values[:, column].astype(np.float64)
        text = self.text(column)
        unit = unit or commonest_unit(text.words)

        def number_in(word: str) -> float:
            digits, own_unit = split_unit(word) if unit else (word, "")
            number = parse_number(digits, self.origin.decimal) if own_unit in ("", unit) else None
            return np.nan if is_no_reading(word) else np.inf if number is None else number

        return text.decode(list(map(number_in, text.words)), np.nan)

    def as_lists(self, column: int) -> Lists:
        """Give any column as lists of numbers.

        Args:
            column: The column's number.

        Returns:
            The lists. Text that is none gives a list of one NaN, and a number a list of itself.
        """
        if column in self.lists:
            return Lists(self.values[:, column], self.lists[column])
        if column in self.words:
            return self.text(column).as_lists()
        return Lists.of_matrix(self.values[:, column : column + 1])

    def cell(self, row: int, column: int) -> Cell:
        """Give one cell.

        Args:
            row: The row's number.
            column: The column's number.

        Returns:
            A number, text, or None if the cell is empty. Infinity is text, as JSON has none,
            and so is a list, of which only the start is given if it is long.
        """
        return self._decode(float(self.values[row, column]), row, column)

    def cells(self, column: int) -> list[Cell]:
        """Give the cells of one column.

        Args:
            column: The column's number.

        Returns:
            Each cell, as `cell` gives it.
        """
        values = self.values[:, column].tolist()
        return [self._decode(value, row, column) for row, value in enumerate(values)]

    def row(self, row: int) -> list[Cell]:
        """Give the cells of one row.

        Args:
            row: The row's number.

        Returns:
            Each cell, as `cell` gives it.
        """
        return [self._decode(value, row, k) for k, value in enumerate(self.values[row].tolist())]

    def take(self, rows: Numbers) -> Table:
        """Select rows.

        Args:
            rows: The numbers of the rows, or a boolean mask.

        Returns:
            A table of those rows. Its errors name rows, and no longer the lines of a file.
        """
        lists = {column: self.as_lists(column).take(rows).numbers for column in self.lists}
        return Table(self.values[rows], self.names, self.words, self.origin.without_places(), lists)

    def part(self, rows: Sequence[int]) -> Table:
        """Select rows with their faults, for a table that is judged in parts.

        Args:
            rows: The numbers of the rows, in rising order.

        Returns:
            A table of those rows, in which they are numbered from 0.
        """
        whole = self.origin
        broken = {new: whole.broken[old] for new, old in enumerate(rows) if old in whole.broken}
        absent = {
            column: tuple(
                new
                for new, old in enumerate(rows)
                if (k := bisect_right(lacking, old)) and lacking[k - 1] == old
            )
            for column, lacking in whole.absent.items()
        }
        origin = replace(whole.without_places(), broken=broken, absent=absent)
        return replace(self.take(np.array(rows)), origin=origin)

    def with_empty_rows(self) -> Table:
        """Put back the rows of empty cells that reading skipped, for uses where places count.

        Returns:
            A table whose rows are all those of the file, up to the last that has a value.
        """
        if not (before := self.origin.empty_rows):
            return self
        origin = replace(
            self.origin,
            empty_rows=(),
            restored_rows=tuple(row + n for n, row in enumerate(before)),
            broken={r + bisect_right(before, r): why for r, why in self.origin.broken.items()},
        )
        return replace(self, values=np.insert(self.values, before, np.nan, axis=0), origin=origin)

    def describe(self, row: int, column: int) -> str:
        """Say where a cell is and what it holds.

        Args:
            row: The row's number.
            column: The column's number.

        Returns:
            A clause for a message, such as `line 7, column 'flow' is 'Bad'`.
        """
        name = repr(self.names[column]) if self.names else column
        value = self.cell(row, column)
        content = "NaN or empty" if value is None else f"{value!r:.40}"
        return f"{self.origin.place(row)}, column {name} is {content}"

    def check_well_formed(self, field: str) -> None:
        """Check that every row of the source fitted the columns.

        Args:
            field: What the error calls the table.

        Raises:
            InputError: A row had another length, or records had too many different keys.
        """
        if self.origin.rare_keys:
            raise LimitError(
                f"{field}: the records have {self.origin.rare_keys + len(self.columns):,} "
                f"different keys, and {TOO_SPARSE}"
            )
        if self.origin.broken:
            row = min(self.origin.broken)
            raise InputError(f"{field}: {self.origin.place(row)} {self.origin.broken[row]}")

    def check_consistent(self, columns: tuple[str, ...]) -> None:
        """Check a table that was stored, and may have been damaged.

        Args:
            columns: The names that its columns must have.

        Raises:
            ValueError: The values do not fit the columns or the dictionaries.
        """
        values = self.values
        if (
            values.dtype != np.float64
            or values.shape[1:] != (len(columns),)
            or self.columns != columns
        ):
            raise ValueError("the rows do not fit the columns")
        for column, words in self.words.items():
            if ((values[:, column] < 0) | (values[:, column] >= len(words))).any():
                raise ValueError("a cell has no text")
        for column, numbers in self.lists.items():
            offsets = self._offsets[column]
            if (
                numbers.dtype != np.float32
                or numbers.shape != (offsets[-1],)
                or (np.diff(offsets) < 0).any()
            ):
                raise ValueError("the lists do not fit their lengths")

    @cached_property
    def _offsets(self) -> dict[int, Ints]:
        return {column: self.as_lists(column).offsets for column in self.lists}

    def _decode(self, value: float, row: int, column: int) -> Cell:
        if not isfinite(value):
            return None if isnan(value) else str(value)
        if column in self.lists:
            start = self._offsets[column][:-1][row]
            return shown(self.lists[column][start : start + int(value)])
        return self.words[column][int(value)] if column in self.words else value


def default_names(count: int) -> tuple[str, ...]:
    """The names of columns that have none: their numbers, as pandas gives them."""
    return tuple(map(str, range(count)))


def format_number(number: float) -> str:
    """The shortest text that gives the number back, such as `2` for 2.0."""
    return repr(number).removesuffix(".0")


def quoted_list(names: Iterable[object], at_most: int = _MAX_NAMES_SHOWN) -> str:
    """The first few names in quotation marks, and a count of the rest, for a message."""
    every = list(names)
    shown = ", ".join(f"{name!r:.80}" for name in every[:at_most])
    n_more = len(every) - at_most
    return f"{shown} and {n_more} more" if n_more > 0 else shown


def check_same_rows(data: Sized, **others: Sized | None) -> None:
    """Each of `others` that is given must have one entry for each row of `data`."""
    for name, other in others.items():
        if other is not None and len(other) != len(data):
            raise InputError(f"{name} has {len(other)} rows, but data has {len(data)}")


def check_enough_rows(data: Sized, needed: int) -> None:
    if len(data) < needed:
        raise InputError(f"data: expected at least {needed} rows, but got {len(data)}")
