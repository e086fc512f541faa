"""A table of numbers, text and empty cells, as it came from the user."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field
from math import isfinite, isnan
from typing import NamedTuple

import numpy as np

from drcore.errors import InputError, LimitError
from drcore.numerics.arrays import Floats, Numbers
from drcore.tables.limits import TOO_SPARSE
from drcore.tables.spellings import Decimal, is_missing, parse_number

Cell = float | str | None


@dataclass(frozen=True)
class Provenance:
    """What the reader met on the way."""

    notes: tuple[str, ...] = ()
    decimal: Decimal | None = None
    first_line: int | None = None
    skipped_lines: tuple[int, ...] = ()
    broken: dict[int, str] = field(default_factory=dict)
    """Why a row could not be split into the columns. Its cells are all empty."""
    absent: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """By column, the records that did not have it."""
    doubtful: str = ""
    """A cell such as 1.250, if no other shows that its point is a decimal one."""
    left_out: tuple[int, ...] = ()
    """The file's columns that are not in the table, such as a row index, counted from 0."""
    rare_keys: int = 0
    """How many keys of records were too rare to become columns."""

    def place(self, row: int) -> str:
        if self.first_line is None:
            return f"row {row}"
        line, skipped = self.first_line + row, self.skipped_lines
        above = bisect_right(range(len(skipped)), line, key=lambda n: skipped[n] - n)
        return f"line {line + above}"


class Text(NamedTuple):
    """A column of text: for each row a position in `words`, or NaN if the cell is empty."""

    codes: Floats
    words: tuple[str, ...]

    def mapped(self, values: Sequence[object], empty: object) -> Numbers:
        """For each row, the one of `values` that belongs to its word."""
        positions = np.where(np.isnan(self.codes), len(values), self.codes).astype(np.int64)
        return np.array([*values, empty])[positions]


@dataclass(frozen=True)
class Table:
    """`values` holds each number, NaN for an empty cell, and the codes of the text columns."""

    values: Numbers
    names: tuple[str, ...] | None = None
    words: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """The texts of each text column."""
    origin: Provenance = field(default_factory=Provenance)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names or default_names(self.values.shape[1])

    def text(self, column: int) -> Text:
        """Any column as text."""
        values = self.values[:, column]
        if column in self.words:
            return Text(values, self.words[column])
        distinct, codes = np.unique(values, return_inverse=True)
        words = tuple(map(format_number, distinct[~np.isnan(distinct)].tolist()))
        return Text(np.where(np.isnan(values), np.nan, codes), words)

    def numbers(self, column: int) -> Floats:
        """Any column as numbers: NaN for an empty cell, and infinity for one that is no number."""
        if column not in self.words:
            return self.values[:, column].astype(np.float64)
        text, decimal = self.text(column), self.origin.decimal
        parsed = [
            np.nan if is_missing(word) else parse_number(word, decimal) for word in text.words
        ]
        return text.mapped([np.inf if value is None else value for value in parsed], np.nan)

    def cell(self, row: int, column: int) -> Cell:
        return self._shown(float(self.values[row, column]), column)

    def cells(self, column: int) -> list[Cell]:
        return [self._shown(value, column) for value in self.values[:, column].tolist()]

    def row(self, row: int) -> list[Cell]:
        return [self._shown(value, c) for c, value in enumerate(self.values[row].tolist())]

    def take(self, rows: Numbers) -> "Table":
        return Table(
            self.values[rows], self.names, self.words, Provenance(decimal=self.origin.decimal)
        )

    def describe(self, row: int, column: int) -> str:
        """Where a cell is and what it holds, for a message."""
        name = repr(self.names[column]) if self.names else column
        value = self.cell(row, column)
        shown = "NaN or empty" if value is None else f"{value!r:.40}"
        return f"{self.origin.place(row)}, column {name} is {shown}"

    def check_well_formed(self, field: str) -> None:
        if self.origin.rare_keys:
            raise LimitError(
                f"{field}: the records have {self.origin.rare_keys + len(self.columns):,} "
                f"different keys, and {TOO_SPARSE}"
            )
        if broken := self.origin.broken:
            raise InputError(f"{field}: {self.origin.place(min(broken))} {broken[min(broken)]}")

    def check_consistent(self, columns: tuple[str, ...]) -> None:
        """For a table that was stored, and may have been damaged."""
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

    def _shown(self, value: float, column: int) -> Cell:
        if not isfinite(value):
            return None if isnan(value) else str(value)
        return self.words[column][int(value)] if column in self.words else value


def default_names(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def format_number(number: float) -> str:
    return repr(number).removesuffix(".0")


def quoted_list(names: Iterable[object]) -> str:
    first, rest = (every := list(names))[:5], every[5:]
    return ", ".join(f"{name!r:.80}" for name in first) + (f" and {len(rest)} more" if rest else "")


def check_same_rows(data: Sized, **others: Sized | None) -> None:
    """Each of `others` that is given must have one entry for each row of `data`."""
    for name, other in others.items():
        if other is not None and len(other) != len(data):
            raise InputError(f"{name} has {len(other)} rows, but data has {len(data)}")


def check_enough_rows(data: Sized, needed: int) -> None:
    if len(data) < needed:
        raise InputError(f"data: expected at least {needed} rows, but got {len(data)}")
