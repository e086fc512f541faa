"""Columns whose cells are lists of numbers, such as embeddings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Ints, Numbers, Singles
from drcore.tables.limits import check_cells
from drcore.tables.spellings import is_no_reading

LIST_TYPES = (list, tuple, np.ndarray)
# A shorter list may as well be a category's level, as the interval [0, 5] is.
LONG_LIST = 8
_NUMBERS_SHOWN = 3

# Lists as JSON, Python, NumPy, PyTorch and PostgreSQL write them.
_LIST_START = re.compile(r"(array\(|tensor\()?[\[({]\s*(np\.float\d+\()?[-+]?\.?\d")
_TYPE_NAMES = re.compile(r"np\.float\d+|array|tensor|dtype=[\w.]+")
_PUNCTUATION = str.maketrans("[](){},;", 8 * " ")
_NONE = np.empty(0, np.float32)
_UNREADABLE = np.full(1, np.nan, np.float32)


class Lists(NamedTuple):
    """A list for each row, in single precision. An empty list is an empty cell."""

    lengths: Floats
    """NaN for an empty cell."""
    numbers: Singles
    """All lists, end to end."""

    @classmethod
    def of_matrix(cls, rows: Numbers) -> Lists:
        """A row of nothing but NaN is an empty cell."""
        is_filled = ~np.isnan(rows).all(axis=1)
        with np.errstate(over="ignore"):
            numbers = (rows if is_filled.all() else rows[is_filled]).astype(np.float32, order="C")
        return cls(np.where(is_filled, rows.shape[1], np.nan), numbers.ravel())

    @classmethod
    def of_cells(cls, cells: Sequence[Any]) -> Lists | None:
        """None unless each cell is a flat list of numbers, or is None or NaN."""
        parts = []
        for cell in cells:
            if isinstance(cell, LIST_TYPES):
                try:
                    part = np.asarray(cell)
                except ValueError:
                    return None
                # A model that is given one text returns a matrix of one row.
                part = part[0] if part.ndim == 2 and len(part) == 1 else part
                if part.ndim != 1 or part.dtype.kind not in "fiub":
                    return None
                parts.append(part)
            elif str(cell) in ("None", "nan", "<NA>"):
                parts.append(_NONE)
            else:
                return None
        return cls._joined(parts)

    @classmethod
    def parse(cls, words: Sequence[str]) -> Lists:
        """Text that is no list becomes one of a single NaN."""
        return cls._joined(list(map(_parsed, words)))

    @classmethod
    def concatenate(cls, pieces: Sequence[Lists]) -> Lists:
        lengths, numbers = zip(*pieces, strict=True)
        return cls(np.concatenate(lengths), np.concatenate(numbers))

    @classmethod
    def _joined(cls, parts: Sequence[Numbers]) -> Lists:
        sizes = np.array(list(map(len, parts)), np.float64)
        check_cells(int(sizes.sum()), 1)
        with np.errstate(over="ignore"):
            numbers = np.concatenate([_NONE, *parts], dtype=np.float32, casting="unsafe")
        return cls(np.where(sizes > 0, sizes, np.nan), numbers)

    @property
    def offsets(self) -> Ints:
        """Where each list starts in `numbers`, and then where the last one ends."""
        return np.concatenate([[0], np.nan_to_num(self.lengths).cumsum()]).astype(np.int64)

    @property
    def usual_length(self) -> int:
        """The length of more than half of the lists, or else 0."""
        lengths, counts = np.unique(self.lengths[~np.isnan(self.lengths)], return_counts=True)
        return int(lengths[counts.argmax()]) if 2 * counts.max(initial=0) > counts.sum() else 0

    def take(self, rows: Numbers) -> Lists:
        """`rows` are numbers, or a boolean mask."""
        lengths = self.lengths[rows]
        check_cells(int(np.nansum(lengths)), 1)
        if len(self.lengths) and (self.lengths == self.lengths[0]).all():
            return Lists(lengths, self.numbers.reshape(len(self.lengths), -1)[rows].ravel())
        offsets = self.offsets
        spans = zip(offsets[:-1][rows].tolist(), offsets[1:][rows].tolist(), strict=True)
        return Lists(lengths, np.concatenate([_NONE, *(self.numbers[a:b] for a, b in spans)]))

    def matrix(self, length: int) -> Singles:
        """A row for each list, of NaN if it has another length. It may share their memory."""
        fits = self.lengths == length
        if fits.all():
            return self.numbers.reshape(-1, length)
        check_cells(len(fits), length)
        rows = np.full((len(fits), length), np.nan, np.float32)
        starts = self.offsets.tolist()
        for row in np.flatnonzero(fits).tolist():
            rows[row] = self.numbers[starts[row] : starts[row + 1]]
        return rows

    def split(self) -> list[Singles]:
        return np.split(self.numbers, self.offsets[1:])[:-1]


def is_list(word: str, shortest: int = 2) -> bool:
    """Whether the text is written as a list of at least so many numbers, even if cut short."""
    if not _LIST_START.match(word):
        return False
    return " ..." in word or len(_parsed(word)) >= shortest


def shown(numbers: Singles) -> str:
    """A list for people to read. Of a long one, only the start."""
    if len(numbers) < LONG_LIST:
        return f"[{', '.join(str(number).removesuffix('.0') for number in numbers)}]"
    first = ", ".join(f"{number:.2g}" for number in numbers[:_NUMBERS_SHOWN].tolist())
    return f"[{first}, … {len(numbers):,} in all]"


def _parsed(word: str) -> Singles:
    if is_no_reading(word):
        return _NONE
    bare = _TYPE_NAMES.sub("", word) if "(" in word else word
    try:
        with np.errstate(over="ignore"):
            return np.array(bare.translate(_PUNCTUATION).split(), np.float32)
    except ValueError:
        return _UNREADABLE
