"""From a table's cells to features: its numbers first, then its categories' one-hot levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import LARGEST_VALUE, Floats, Ints
from drcore.preprocessing.categories import Category, levels_in
from drcore.preprocessing.roles import Role
from drcore.preprocessing.sentinels import find_sentinels
from drcore.tables.limits import MAX_CHARACTERS, check_cells, too_long_message
from drcore.tables.names import match_names
from drcore.tables.table import Cell, Table, default_names, quoted_list

Sources = Sequence[int | None]
"""For each of a schema's columns, its number in some table, or None if the table lacks it."""


@dataclass
class Features:
    """A table's rows as numbers, and what was odd about each row.

    Columns are numbered as in the schema, which may differ from their order in the table.
    """

    table: Table
    sources: Sources
    values: Floats
    """One row for each of the table's, with NaN for a missing number."""
    has_gaps: bool = False
    """Whether any number is missing."""
    faults: dict[int, str] = field(default_factory=dict)
    """By row, why it cannot be read."""
    blank: dict[int, list[int]] = field(default_factory=dict)
    """By row, the categorical columns that are empty."""
    unseen: dict[int, list[int]] = field(default_factory=dict)
    """By row, the categorical columns whose level did not occur in the fitted rows."""
    levels: list[list[str]] = field(default_factory=list)
    """For each category, each row's level."""

    def source(self, column: int) -> int:
        """The number in `table` of a numeric or categorical column, which is always present."""
        return self.sources[column] or 0


@dataclass(frozen=True)
class Schema:
    """The columns of the fitted table, their roles, and how each becomes features."""

    columns: tuple[str, ...]
    roles: tuple[Role, ...]
    categories: tuple[Category, ...]
    sentinels: dict[int, float] = field(default_factory=dict)
    """By numeric feature, a value that stands for an empty cell."""

    def __post_init__(self) -> None:
        categorical = [category.column for category in self.categories]
        if len(self.roles) != len(self.columns) or categorical != self.columns_with("category"):
            raise ValueError("the roles do not fit the columns")
        if not all(0 <= feature < len(self.numeric_columns) for feature in self.sentinels):
            raise ValueError("a sentinel has no column")

    @classmethod
    def fit_encode(
        cls, table: Table, roles: Sequence[Role], *, raw: bool
    ) -> tuple[Schema, Features]:
        """The schema of a table, and its features. With `raw`, no number counts as a sentinel."""
        categories = [Category.fit(table, k) for k, role in enumerate(roles) if role == "category"]
        schema = cls(table.columns, tuple(roles), tuple(categories))
        if not len(schema.feature_columns):
            raise InputError(
                f"none of the columns {quoted_list(table.columns)} is a number or category"
            )
        check_cells(len(table), len(schema.feature_columns))
        features = schema._select_numbers(table, schema._in_order)
        if not raw:
            schema = replace(schema, sentinels=find_sentinels(features.values))
        return schema, schema._finish(features)

    def encode(self, table: Table) -> Features:
        """The features of a table whose columns are in the order of the fitted ones."""
        return self._finish(self._select_numbers(table, self._in_order))

    def encode_new(self, table: Table) -> Features:
        """The features of new rows, whose columns are found by name, or else by position."""
        if not len(table):
            return self.encode(Table(np.empty((0, len(self.columns)))))
        features = self._finish(self._select_numbers(table, self._find_sources(table)))
        if table.origin.absent:
            self._note_absent_keys(features)
        return features

    def times_in(self, features: Features, rows: Ints | None = None) -> list[Cell] | None:
        """The cells of the first time column that the table has: all, or those of `rows`."""
        for column in self._time_columns:
            if (source := features.sources[column]) is not None:
                table = features.table
                return (
                    table.cells(source) if rows is None else [table.cell(r, source) for r in rows]
                )
        return None

    def columns_with(self, *roles: Role) -> list[int]:
        return [column for column, role in enumerate(self.roles) if role in roles]

    @cached_property
    def numeric_columns(self) -> list[int]:
        return self.columns_with("number")

    @cached_property
    def measured(self) -> list[int]:
        """The columns that become features."""
        return self.columns_with("number", "category")

    @cached_property
    def column_numbers(self) -> Mapping[str, int]:
        """Each column's number, by its name."""
        return {name: column for column, name in enumerate(self.columns)}

    @cached_property
    def feature_columns(self) -> Ints:
        """The column that each feature comes from."""
        one_hot = [category.column for category in self.categories for _ in range(category.width)]
        return np.array(self.numeric_columns + one_hot, np.int64)

    @cached_property
    def _time_columns(self) -> list[int]:
        return self.columns_with("time")

    @cached_property
    def _in_order(self) -> list[int]:
        return list(range(len(self.columns)))

    def _find_sources(self, table: Table) -> Sources:
        width = table.values.shape[1]
        if table.names is None or table.names == self.columns:
            return self._sources_by_position(width)
        sources = match_names(self.columns, table.names)
        absent = [self.columns[k] for k in self.measured if sources[k] is None]
        if not absent:
            return sources
        if len(absent) == len(self.measured) and self.columns == default_names(width):
            return self._sources_by_position(width)  # The fitted rows had no names to match.
        raise InputError(
            f"the basemap's columns {quoted_list(absent)} are absent; "
            f"got {quoted_list(table.names)}"
        )

    def _sources_by_position(self, width: int) -> Sources:
        """A table without names has either all the columns, or only the measured ones."""
        n_measured = len(self.measured)
        if width == len(self.columns):
            return self._in_order
        if width == n_measured:
            source_of = {column: source for source, column in enumerate(self.measured)}
            return list(map(source_of.get, self._in_order))
        or_fewer = f", or the {n_measured} measured" if n_measured < len(self.columns) else ""
        raise InputError(
            f"expected {len(self.columns)} columns, as in the basemap{or_fewer}, but got {width}"
        )

    def _select_numbers(self, table: Table, sources: Sources) -> Features:
        """The numeric features alone, unchecked. They may share the table's memory."""
        if sources is self._in_order and len(self.numeric_columns) == len(self.columns):
            selected = self.numeric_columns
            values = table.values
        else:
            selected = [sources[column] or 0 for column in self.numeric_columns]
            values = table.values.take(selected, axis=1)
        # Kernels are compiled for plain arrays that are contiguous, writable and aligned.
        values = np.require(values, np.float64, ["C", "W", "A", "E"])
        if table.words and (texts := [(k, s) for k, s in enumerate(selected) if s in table.words]):
            values = values.copy()
            for feature, source in texts:
                values[:, feature] = table.numbers(source)
        return Features(table, sources, values)

    def _finish(self, features: Features) -> Features:
        """Turn sentinels into NaN, note the faults, and append the one-hot features."""
        origin = features.table.origin
        features.faults = {row: f"{origin.place(row)} {why}" for row, why in origin.broken.items()}
        if self.sentinels:
            features.values = values = features.values.copy()
            for feature, sentinel in self.sentinels.items():
                values[values[:, feature] == sentinel, feature] = np.nan
        self._note_bad_numbers(features)
        if one_hot := [_encode_category(category, features) for category in self.categories]:
            features.values = np.hstack([features.values, *one_hot])
        return features

    def _note_bad_numbers(self, features: Features) -> None:
        """A cell that is no number is infinite by now, so one test finds it and any huge one."""
        table = features.table
        values = features.values
        # A NaN fails this comparison too, so it is all that clean rows cost.
        if not values.size or max(-values.min(), values.max()) <= LARGEST_VALUE:
            return
        features.has_gaps = bool(np.isnan(values).any())
        too_large = np.abs(values) > LARGEST_VALUE
        for row in np.flatnonzero(too_large.any(axis=1)).tolist():
            source = features.source(self.numeric_columns[too_large[row].argmax()])
            size = "" if source in table.words else f" of at most {LARGEST_VALUE:g} in size"
            features.faults[row] = f"{table.describe(row, source)}; expected a number{size}"

    def _note_absent_keys(self, features: Features) -> None:
        """A record that lacks a key is a fault, unlike one whose value for it is empty."""
        origin = features.table.origin
        for column in self.measured:
            for row in origin.absent.get(features.source(column), ()):
                fault = f"{origin.place(row)} lacks the column {self.columns[column]!r}"
                features.faults.setdefault(row, fault)


def _encode_category(category: Category, features: Features) -> Floats:
    """The category's one-hot features. Its empty and unseen levels are noted in `features`."""
    source = features.source(category.column)
    _note_long_levels(features, source)
    levels = levels_in(features.table, source)
    features.levels.append(levels)
    one_hot, unseen = category.encode(levels)
    for row, level in enumerate(levels):
        if not level:
            features.blank.setdefault(row, []).append(category.column)
        elif unseen[row]:
            features.unseen.setdefault(row, []).append(category.column)
    return one_hot


def _note_long_levels(features: Features, source: int) -> None:
    table = features.table
    words = table.words.get(source, ())
    if codes := [code for code, word in enumerate(words) if len(word) > MAX_CHARACTERS]:
        for row in np.flatnonzero(np.isin(table.values[:, source], codes)).tolist():
            cell = f"{table.origin.place(row)}, column {table.columns[source]!r}"
            fault = f"{cell}: {too_long_message(str(table.cell(row, source)))}"
            features.faults.setdefault(row, fault)
