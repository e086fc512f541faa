"""One-hot encoding: a category becomes one feature for each of its levels, which is 1 or 0."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.errors import LimitError
from drcore.numerics.arrays import Flags, Floats
from drcore.preprocessing.fleets import MAX_LEVELS
from drcore.tables.names import ID_NAME, MACHINE_NAME, normalise_name
from drcore.tables.spellings import is_missing, parse_number, split_unit
from drcore.tables.table import Table, format_number

_EMPTY_LEVEL = ""
# One or two rows say nothing about what is normal for a level, so such levels are pooled.
_MIN_LEVEL_ROWS = 3
_FEW_BATCHES = 5
# In a larger fleet than this, a new machine is nothing unusual.
_FEW_MACHINES = 20


@dataclass(frozen=True)
class Category:
    """The fitted one-hot encoder of one column."""

    column: int
    levels: tuple[str, ...]
    """The levels that have a feature of their own, in the order of the features."""
    rare_levels: tuple[str, ...]
    """The levels with too few rows to learn anything from. They share the last feature."""
    new_level_rate: float
    """The chance that a normal row brings a new level.

    It is the Good-Turing estimate: the share of rows whose level occurs only once. It is 1 if many
    levels each came once and never returned, as batches do, and for the ids of a large fleet.
    """

    @classmethod
    def fit(cls, table: Table, column: int) -> Category:
        counts = Counter(levels_in(table, column))
        levels = sorted(level for level, count in counts.items() if count >= _MIN_LEVEL_ROWS)
        if len(levels) > MAX_LEVELS:
            raise LimitError(
                f"column {table.columns[column]!r} has {len(counts):,} levels, and a category "
                f"may have {MAX_LEVELS}; give it the role id or ignored"
            )
        if not levels:  # Pooling every level would leave a constant feature.
            levels = sorted(counts)[:MAX_LEVELS]
        rare = sorted({*counts} - {*levels})
        n_singletons = sum(count == 1 for count in counts.values())
        n_runs = np.count_nonzero(np.diff(table.values[:, column])) + 1
        name = table.columns[column]
        if MACHINE_NAME.fullmatch(name):
            is_open = len(counts) > _FEW_MACHINES
        elif ID_NAME.fullmatch(name):
            is_open = n_runs == len(counts) or len(counts) > _FEW_MACHINES
        else:
            is_open = n_runs == len(counts) > _FEW_BATCHES
        rate = 1.0 if is_open else n_singletons / len(table)
        return cls(column, tuple(levels), tuple(rare), rate)

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.levels) + bool(self.rare_levels)

    def encode(self, levels: list[str]) -> tuple[Floats, Flags]:
        """The one-hot features, and which rows have an unseen level.

        That counts as a rare one. A new batch's features are NaN, since it may be like any other.
        """
        features = np.array([self._feature_of.get(level, -1) for level in levels], np.int64)
        for row in np.flatnonzero(features < 0).tolist():  # Reading may have taken its unit off.
            features[row] = self._feature_of.get(split_unit(levels[row])[0], -1)
        unseen = features < 0
        features[unseen] = len(self.levels)
        one_hot = np.equal.outer(features, np.arange(self.width)).astype(np.float64)
        if self.new_level_rate == 1:
            one_hot[unseen] = np.nan
        return one_hot, unseen

    @cached_property
    def _feature_of(self) -> dict[str, int]:
        common = {level: feature for feature, level in enumerate(self.levels)}
        return common | dict.fromkeys(self.rare_levels, len(self.levels))


def levels_in(table: Table, column: int) -> list[str]:
    """Each row's level, spelled so that `Idle` equals `idle`, and `2.0` equals `2`."""
    text = table.text(column)
    decimal = table.origin.decimal if column in table.words else None

    def level(word: str) -> str:
        # Among levels, "none" is an answer, as in a column of alarms, and not a missing value.
        if is_missing(word) and word.casefold() != "none":
            return _EMPTY_LEVEL
        number = parse_number(word, decimal)
        return normalise_name(word) if number is None else format_number(number)

    levels = [*map(level, text.words), _EMPTY_LEVEL]
    return [levels[code] for code in text.decode(range(len(text.words)), -1).tolist()]
