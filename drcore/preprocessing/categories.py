"""A category as numbers: one feature for each of its levels, which is 1 or 0."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.errors import LimitError
from drcore.numerics.arrays import Flags, Floats
from drcore.preprocessing.roles import MAX_LEVELS
from drcore.tables.names import folded
from drcore.tables.spellings import is_missing, parse_number
from drcore.tables.table import Table, format_number

_EMPTY = ""
_RARE_COUNT = 3


@dataclass(frozen=True)
class Category:
    column: int
    levels: tuple[str, ...]
    rare: tuple[str, ...]
    """Levels with too few rows to learn anything from. They share one feature."""
    novelty: float
    """The chance that a normal row brings a new level: the share of rows alone with theirs."""

    @classmethod
    def fit(cls, table: Table, column: int) -> "Category":
        counts = Counter(levels_in(table, column))
        levels = sorted(level for level, count in counts.items() if count >= _RARE_COUNT)
        if len(levels) > MAX_LEVELS:
            raise LimitError(
                f"column {table.columns[column]!r} has {len(counts):,} levels, and a category "
                f"may have {MAX_LEVELS}; give it the role id or ignored"
            )
        levels = levels or sorted(counts)[:MAX_LEVELS]
        alone = sum(count == 1 for count in counts.values())
        return cls(column, tuple(levels), tuple(sorted({*counts} - {*levels})), alone / len(table))

    @property
    def width(self) -> int:
        return len(self.levels) + bool(self.rare)

    def encode(self, levels: list[str]) -> tuple[Floats, Flags]:
        """The features, and which rows have a level that is new. Those count as rare."""
        places = np.array([self._places.get(level, -1) for level in levels], np.int64)
        slots = np.where(places < 0, len(self.levels), places)
        return np.equal.outer(slots, np.arange(self.width)).astype(np.float64), places < 0

    @cached_property
    def _places(self) -> dict[str, int]:
        common = {level: place for place, level in enumerate(self.levels)}
        return common | dict.fromkeys(self.rare, len(self.levels))


def levels_in(table: Table, column: int) -> list[str]:
    """Each row's level, spelled so that `Idle` equals `idle`, and `2.0` equals `2`."""
    text = table.text(column)
    decimal = table.origin.decimal if column in table.words else None

    def level(word: str) -> str:
        if is_missing(word) and word.casefold() != "none":  # As a level, "none" is an answer.
            return _EMPTY
        number = parse_number(word, decimal)
        return folded(word) if number is None else format_number(number)

    levels = [*map(level, text.words), _EMPTY]
    return [levels[place] for place in text.mapped(range(len(text.words)), -1).tolist()]
