"""From a table's cells to features: its numbers first, then its categories' levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import LARGEST_VALUE, Floats, Ints
from drcore.preprocessing.categories import Category, levels_in
from drcore.preprocessing.roles import Role, infer_roles
from drcore.preprocessing.sentinels import find_sentinels
from drcore.tables.limits import MAX_CHARACTERS, check_budget, check_cells, too_long
from drcore.tables.names import match_names
from drcore.tables.table import Cell, Table, default_names, quoted_list


@dataclass
class Features:
    """A table's rows as numbers. Columns are counted as in the schema."""

    table: Table
    sources: Sequence[int | None]
    """Where each column is in `table`."""
    values: Floats
    """NaN for an empty number."""
    has_gaps: bool = False
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row cannot be read."""
    blank: dict[int, list[int]] = field(default_factory=dict)
    """By row, the categories that are empty."""
    unseen: dict[int, list[int]] = field(default_factory=dict)
    """By row, the categories whose level is new."""
    levels: list[list[str]] = field(default_factory=list)
    """For each category, each row's level."""


@dataclass(frozen=True)
class Schema:
    columns: tuple[str, ...]
    roles: tuple[Role, ...]
    categories: tuple[Category, ...]
    sentinels: dict[int, float] = field(default_factory=dict)
    """By place among the numbers, a value that stands for an empty cell."""

    def __post_init__(self) -> None:
        categories = [category.column for category in self.categories]
        if len(self.roles) != len(self.columns) or categories != self.columns_with("category"):
            raise ValueError("the roles do not fit the columns")
        if not all(0 <= place < len(self.numeric_columns) for place in self.sentinels):
            raise ValueError("a sentinel has no column")

    @classmethod
    def fit(cls, table: Table, roles: Mapping[str, str], *, raw: bool) -> "Schema":
        inferred = infer_roles(table, roles, raw=raw)
        categories = [Category.fit(table, k) for k, r in enumerate(inferred) if r == "category"]
        schema = cls(table.columns, inferred, tuple(categories))
        if not len(schema.feature_columns):
            raise InputError(
                f"none of the columns {quoted_list(table.columns)} is a number or category"
            )
        check_cells(len(table), len(schema.feature_columns))
        if raw:
            return schema
        numbers = schema._read_numbers(Features(table, schema._in_order, np.empty(0)))
        return replace(schema, sentinels=find_sentinels(numbers))

    def columns_with(self, *roles: Role) -> list[int]:
        return [column for column, role in enumerate(self.roles) if role in roles]

    @cached_property
    def numeric_columns(self) -> list[int]:
        return self.columns_with("number")

    @cached_property
    def column_numbers(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.columns)}

    @cached_property
    def feature_columns(self) -> Ints:
        """The column that each feature comes from."""
        levels = [category.column for category in self.categories for _ in range(category.width)]
        return np.array(self.numeric_columns + levels, np.int64)

    def encode(self, table: Table, sources: Sequence[int | None] | None = None) -> Features:
        """`sources` says where each column is in a table of other rows than the fitted ones."""
        places = self._in_order if sources is None else sources
        features = Features(table, places, np.empty(0))
        features.faults = {
            n: f"{table.origin.place(n)} {why}" for n, why in table.origin.broken.items()
        }
        blocks = [self._read_numbers(features)]
        for category in self.categories:
            levels = _levels_within_limit(features, places[category.column] or 0)
            block, unseen = category.encode(levels)
            blocks.append(block)
            features.levels.append(levels)
            for row, level in enumerate(levels):
                if not level or unseen[row]:
                    marks = features.unseen if level else features.blank
                    marks.setdefault(row, []).append(category.column)
        features.values = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        return features

    def encode_new(self, table: Table) -> Features:
        """The features of new rows, whose columns are found by name, or else by position."""
        if not len(table):
            return self.encode(Table(np.empty((0, len(self.columns)))))
        features = self.encode(table, sources := self._sources(table))
        for column in self.measured if table.origin.absent else ():
            for row in table.origin.absent.get(sources[column] or 0, ()):
                lacking = f"{table.origin.place(row)} lacks the column {self.columns[column]!r}"
                features.faults.setdefault(row, lacking)
        return features

    def times_in(self, features: Features) -> list[Cell] | None:
        """The cells of the first time column that these rows have."""
        present = (k for column in self._times if (k := features.sources[column]) is not None)
        return next(map(features.table.cells, present), None)

    @cached_property
    def _times(self) -> list[int]:
        return self.columns_with("time")

    @cached_property
    def measured(self) -> list[int]:
        return self.columns_with("number", "category")

    @cached_property
    def _in_order(self) -> list[int]:
        return list(range(len(self.columns)))

    def _sources(self, table: Table) -> Sequence[int | None]:
        width, measured = table.values.shape[1], self.measured
        if table.names is not None and table.names != self.columns:
            sources = match_names(self.columns, table.names)
            if not (absent := [self.columns[k] for k in measured if sources[k] is None]):
                return sources
            if len(absent) < len(measured) or self.columns != default_names(width):
                raise InputError(
                    f"the basemap's columns {quoted_list(absent)} are absent; "
                    f"got {quoted_list(table.names)}"
                )
        if width == len(self.columns):
            return self._in_order
        if width == len(measured):
            return list(map({column: k for k, column in enumerate(measured)}.get, self._in_order))
        or_fewer = f", or the {len(measured)} measured" if len(measured) < len(self.columns) else ""
        raise InputError(
            f"expected {len(self.columns)} columns, as in the basemap{or_fewer}, but got {width}"
        )

    def _read_numbers(self, features: Features) -> Floats:
        table = features.table
        if features.sources is self._in_order and len(self.numeric_columns) == len(self.columns):
            sources, values = self.numeric_columns, table.values
        else:
            sources = [features.sources[column] or 0 for column in self.numeric_columns]
            values = table.values.take(sources, axis=1)
        values = np.require(values, np.float64, ["C", "W", "A", "E"])
        if table.words and (texts := [(k, s) for k, s in enumerate(sources) if s in table.words]):
            values = values.copy()
            for k, source in texts:
                values[:, k] = table.numbers(source)
        if self.sentinels:
            values = values.copy()
            for k, sentinel in self.sentinels.items():
                values[values[:, k] == sentinel, k] = np.nan
        if not values.size or max(-values.min(), values.max()) <= LARGEST_VALUE:
            return values
        wild = np.abs(values) > LARGEST_VALUE
        for row in np.flatnonzero(wild.any(axis=1)).tolist():
            column = sources[wild[row].argmax()]
            size = "" if column in table.words else f" of at most {LARGEST_VALUE:g} in size"
            features.faults[row] = f"{table.describe(row, column)}; expected a number{size}"
        features.has_gaps = bool(np.isnan(values).any())
        return values


def _levels_within_limit(features: Features, column: int) -> list[str]:
    """Adds a fault for each row whose text is too long for a level."""
    table = features.table
    words = table.words.get(column, ())
    if overlong := [code for code, word in enumerate(words) if len(word) > MAX_CHARACTERS]:
        for row in np.flatnonzero(np.isin(table.values[:, column], overlong)).tolist():
            cell = f"{table.origin.place(row)}, column {table.columns[column]!r}"
            features.faults.setdefault(row, f"{cell}: {too_long(str(table.cell(row, column)))}")
    return levels_in(table, column)


Preview = tuple[dict[str, Role], list[str]]
# A name and a role, as Python objects and again in the reply.
_PREVIEW_COLUMN_BYTES = 500


def preview(table: Table) -> Preview:
    """The roles that a basemap would give the columns, and what to know before fitting one."""
    check_budget(_PREVIEW_COLUMN_BYTES * table.values.shape[1])
    roles = infer_roles(table, {}, raw=False)
    as_numbers: tuple[Role, ...] = tuple(r if r == "number" else "ignored" for r in roles)
    faults = Schema(table.columns, as_numbers, ()).encode(table).faults
    notes = [*table.origin.notes, *(faults[row] for row in sorted(faults)[:3])]
    return dict(zip(table.columns, roles, strict=True)), notes
