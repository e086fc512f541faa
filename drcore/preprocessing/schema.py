"""From a table's cells to features: the numeric ones first, then its categories' one-hot levels.

A number is its own feature. An angle has two, its cosine and sine. A trend and a label each have a
guard: a feature that is 0 in every normal row, so that any other value is flagged and blamed.
A vector has one, which is 0 until a basemap puts in how strange it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import LARGEST_VALUE, Flags, Floats, Ints, Singles
from drcore.preprocessing.categories import Category, levels_in
from drcore.preprocessing.fleets import groupings
from drcore.preprocessing.options import MEASURED_ROLES, Role
from drcore.preprocessing.sentinels import find_sentinels
from drcore.preprocessing.trends import Course
from drcore.tables.assembly import merge_units
from drcore.tables.limits import MAX_CHARACTERS, check_cells, too_long_message
from drcore.tables.names import ID_NAME, match_names
from drcore.tables.spellings import commonest_unit
from drcore.tables.table import Cell, Table, default_names, quoted_list
from drcore.tables.timeline import day_order, instants_of, time_cells

_N_FEATURES: dict[Role, int] = {"number": 1, "angle": 2, "trend": 1, "label": 1, "vector": 1}
# On a circle of this radius, a short distance is the difference in degrees.
_RADIUS = 180 / np.pi
# No instrument reports more than two turns. A value beyond them lies as far off the circle.
_MAX_DEGREES = 720
MAX_ID_CHARACTERS = 200
_MAX_COLUMNS_NAMED = 10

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
    unreadable_columns: list[int] = field(default_factory=list)
    """The first few numeric columns in which some cell is no number."""
    blank: dict[int, list[int]] = field(default_factory=dict)
    """By row, the categorical columns that are empty."""
    unseen: dict[int, list[int]] = field(default_factory=dict)
    """By row, the categorical columns whose level did not occur in the fitted rows."""
    levels: list[list[str]] = field(default_factory=list)
    """For each category, each row's level."""
    instants: Floats | None = None
    """Each row's time in seconds since 1970, or NaN, if the schema has a trend."""
    vectors: list[Singles] = field(default_factory=list)
    """For each column of vectors, a row for each of the table's, of NaN if it has none."""

    def source(self, column: int) -> int:
        """The number in `table` of a numeric or categorical column, which is always present."""
        return self.sources[column] or 0

    def awaited(self, column: int) -> int:
        """How many first rows of a pivoted table lie before this column's first reading."""
        if not (awaited := self.table.origin.awaited) or (source := self.sources[column]) is None:
            return 0
        return awaited.get(self.table.columns[source], 0)


@dataclass(frozen=True)
class Schema:
    """The columns of the fitted table, their roles, and how each becomes features."""

    columns: tuple[str, ...]
    roles: tuple[Role, ...]
    categories: tuple[Category, ...]
    sentinels: dict[int, float] = field(default_factory=dict)
    """By numeric feature, a value that stands for an empty cell."""
    courses: dict[int, Course] = field(default_factory=dict)
    """For each column that is a trend."""
    units: dict[str, str] = field(default_factory=dict)
    """By name, those of the columns that showed one."""
    day_first: bool | None = None
    """How dates such as 01/02/2026 are read, if that is known."""
    lengths: dict[int, int] = field(default_factory=dict)
    """For each column of vectors."""

    def __post_init__(self) -> None:
        categorical = [category.column for category in self.categories]
        if len(self.roles) != len(self.columns) or categorical != self.columns_with("category"):
            raise ValueError("the roles do not fit the columns")
        if not all(0 <= feature < len(self.numeric_columns) for feature in self.sentinels):
            raise ValueError("a sentinel has no column")
        if self.courses and list(self.courses) != self.columns_with("trend"):
            raise ValueError("the courses do not fit the trends")
        if list(self.lengths) != self.columns_with("vector"):
            raise ValueError("the lengths do not fit the vectors")

    @classmethod
    def fit_encode(
        cls, table: Table, roles: Sequence[Role], *, raw: bool
    ) -> tuple[Schema, Features]:
        """The schema of a table, and its features. With `raw`, no number counts as a sentinel."""
        categories = [Category.fit(table, k) for k, role in enumerate(roles) if role == "category"]
        schema = cls(
            table.columns, tuple(roles), tuple(categories), lengths=vector_lengths(table, roles)
        )
        if not schema.measured:
            raise InputError(
                f"none of the columns {quoted_list(table.columns)} is a number or category"
            )
        check_cells(len(table), len(schema.feature_columns))
        texts = [k for k in table.words if roles[k] in ("number", "angle", "trend")]
        units = {table.columns[k]: unit for k in texts if (unit := commonest_unit(table.words[k]))}
        day_first = day_order(table, schema.columns_with("time"))
        numeric = {table.columns[k] for k in schema.numeric_columns}
        units |= {name: unit for name, unit in table.origin.units.items() if name in numeric}
        schema = replace(schema, units=units, day_first=day_first)
        features = schema._select_numbers(table, schema._in_order)
        if not raw:
            schema = replace(schema, sentinels=find_sentinels(features.values))
        schema._clean(features)
        if "trend" in roles:
            schema = replace(schema, courses=schema._fit_courses(features))
        return schema, schema._finish(features)

    def encode(self, table: Table) -> Features:
        """The features of a table whose columns are in the order of the fitted ones."""
        return self._finish(self._clean(self._select_numbers(table, self._in_order)))

    def encode_new(self, table: Table, instants: Floats | None = None) -> Features:
        """The features of new rows, whose columns are found by name, or else by position.

        `instants` are the rows' times, in place of those in the table.
        """
        if not len(table):
            return self.encode(Table(np.empty((0, len(self.columns)))))
        features = self._select_numbers(table, self._find_sources(table))
        features.instants = instants
        if table.origin.units:
            self._check_units(features)
        self._finish(self._clean(features))
        if table.origin.absent:
            self._note_absent_keys(features)
        return features

    def times_in(self, features: Features, rows: Ints | None = None) -> list[Cell] | None:
        """The times that the table has, as cells: all, or those of `rows`."""
        if not (sources := self.time_sources(features)):
            return None
        table = features.table
        if rows is not None:
            table = table.take(rows)
        return time_cells(table, sources)

    def time_sources(self, features: Features) -> list[int]:
        """The numbers of the time columns in the features' table."""
        return [s for column in self._time_columns if (s := features.sources[column]) is not None]

    def ids_in(self, features: Features) -> list[str | None] | None:
        """The table's first id column, as text. The fitted rows need not have had it."""
        table = features.table
        found = [s for column in self._id_columns if (s := features.sources[column]) is not None]
        if not found and table.names and len(table.names) > len(self.measured):
            others = sorted({*range(len(table.names))}.difference(features.sources))
            found = [source for source in others if ID_NAME.fullmatch(table.names[source])]
        if not found:
            return None
        text = table.text(found[0])
        words = np.array([*(word[:MAX_ID_CHARACTERS] for word in text.words), None], object)
        return list(words[text.decode(range(len(text.words)), -1)])

    @cached_property
    def vector_features(self) -> Ints:
        """For each column of vectors, its feature."""
        return np.flatnonzero(np.isin(self.numeric_columns, self.columns_with("vector")))

    @cached_property
    def text_column(self) -> int | None:
        """The one that results quote."""
        return next(iter(self.columns_with("text")), None)

    def number_of(self, features: Features, column: int) -> Floats:
        """A view of a column's first numeric feature."""
        return features.values[:, self.numeric_columns.index(column)]

    def columns_with(self, *roles: Role) -> list[int]:
        return [column for column, role in enumerate(self.roles) if role in roles]

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The column that each numeric feature comes from."""
        return [k for k, role in enumerate(self.roles) for _ in range(_N_FEATURES.get(role, 0))]

    @cached_property
    def measured(self) -> list[int]:
        """The columns that enter distances, and that every point must have."""
        return self.columns_with(*MEASURED_ROLES)

    @cached_property
    def is_number(self) -> Flags:
        """For each feature, whether it is a column's own value."""
        return np.array([self.roles[k] == "number" for k in self.feature_columns], np.bool_)

    @cached_property
    def is_guard(self) -> Flags:
        """For each feature, whether it is a trend's or a label's."""
        return np.isin(self.feature_columns, self.columns_with("trend", "label"))

    @cached_property
    def is_plain(self) -> bool:
        """Whether every feature is a column's own value."""
        return bool(self.is_number.all())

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
    def _id_columns(self) -> list[int]:
        return self.columns_with("id")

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
        """A table without names has all the columns, or the measured ones, trends or not."""
        n_measured = len(self.measured)
        if width == len(self.columns):
            return self._in_order
        for columns in self.measured, sorted([*self.measured, *self.courses]):
            if width == len(columns):
                source_of = {column: source for source, column in enumerate(columns)}
                return list(map(source_of.get, self._in_order))
        or_fewer = f", or the {n_measured} measured" if n_measured < len(self.columns) else ""
        raise InputError(
            f"expected {len(self.columns)} columns, as in the basemap{or_fewer}, but got {width}"
        )

    def _select_numbers(self, table: Table, sources: Sources) -> Features:
        """The numeric features alone, unchecked. They may share the table's memory."""
        numeric = self.numeric_columns
        if sources is self._in_order and self.is_plain and len(numeric) == len(self.columns):
            selected = numeric
            values = table.values
        else:
            selected = [sources[column] or 0 for column in numeric]
            values = table.values.take(selected, axis=1)
        # Kernels are compiled for plain arrays that are contiguous, writable and aligned.
        values = np.require(values, np.float64, ["C", "W", "A", "E"])
        has_text = table.words and not table.words.keys().isdisjoint(selected)
        if not self.is_plain or has_text or table.lists:
            values = values.copy()
            for feature, column in enumerate(numeric):
                if (source := sources[column]) is None or self.roles[column] in ("label", "vector"):
                    values[:, feature] = 0
                elif source in table.words or source in table.lists:
                    unit = self.units.get(self.columns[column], "")
                    values[:, feature] = table.numbers(source, unit)
        return Features(table, sources, values)

    def _clean(self, features: Features) -> Features:
        """Turn sentinels into NaN, and note the faults."""
        origin = features.table.origin
        features.faults = {row: f"{origin.place(row)} {why}" for row, why in origin.broken.items()}
        if self.sentinels:
            features.values = values = features.values.copy()
            for feature, sentinel in self.sentinels.items():
                values[values[:, feature] == sentinel, feature] = np.nan
        self._note_bad_numbers(features)
        for column, feature in zip(self.lengths, self.vector_features.tolist(), strict=True):
            self._read_vectors(features, column, feature)
        return features

    def _read_vectors(self, features: Features, column: int, feature: int) -> None:
        table = features.table
        source = features.source(column)
        lists = table.as_lists(source)
        length = self.lengths[column]
        features.vectors.append(vectors := lists.matrix(length))
        is_empty = np.isnan(lists.lengths)
        features.values[is_empty, feature] = np.nan
        features.has_gaps |= bool(is_empty.any())
        sizes = np.maximum(vectors.max(axis=1), -vectors.min(axis=1))
        for row in np.flatnonzero(~is_empty & ~((sizes > 0) & np.isfinite(sizes))).tolist():
            expected = f"a list of {length:,} finite numbers" if sizes[row] else "not only zeros"
            features.faults.setdefault(row, f"{table.describe(row, source)}; expected {expected}")

    def _finish(self, features: Features) -> Features:
        """Encode the angles and the trends, and append the one-hot features."""
        if self.is_plain:
            return features
        values = features.values
        values[np.abs(values) > LARGEST_VALUE] = 0  # Their rows are not judged.
        for column in self.columns_with("angle"):
            k = self.numeric_columns.index(column)
            radians = np.radians(values[:, k] % 360)
            radii = _RADIUS + np.maximum(np.abs(values[:, k : k + 1]) - _MAX_DEGREES, 0)
            values[:, k : k + 2] = radii * np.c_[np.cos(radians), np.sin(radians)]
        for column, course in self.courses.items():
            if features.sources[column] is not None:
                trend = self.number_of(features, column)
                trend -= trend.clip(*course.limits(self._instants(features)))
        if one_hot := [_encode_category(category, features) for category in self.categories]:
            features.values = np.hstack([values, *one_hot])
        return features

    def _fit_courses(self, features: Features) -> dict[int, Course]:
        instants = self._instants(features)
        trends = self.columns_with("trend")
        unread = np.flatnonzero(np.isnan(instants))[:1]
        cells = self.times_in(features, unread)
        if cells and self.day_first is None and np.isfinite(instants_of(cells, True)[0]):
            raise InputError(
                f"the trend {self.columns[trends[0]]!r} needs times, but {cells[0]!r:.40} is "
                "ambiguous; say with day_first=true or false if its day comes first"
            )
        rows = np.argsort(instants, stable=True)
        splits = [[rows], *groupings(features.table, self.roles, rows)]
        return {k: Course.of_fleet(self.number_of(features, k), instants, splits) for k in trends}

    def _instants(self, features: Features) -> Floats:
        if features.instants is None:
            cells = self.times_in(features) or len(features.table) * [None]
            features.instants = instants_of(cells, self.day_first)
        return features.instants

    def _check_units(self, features: Features) -> None:
        table = features.table
        for column in self.numeric_columns:
            source = features.sources[column]
            if source is not None and (unit := table.origin.units.get(table.columns[source])):
                name = self.columns[column]
                merge_units({name: self.units.get(name, unit)}, {name: unit}, "the table")

    def _note_bad_numbers(self, features: Features) -> None:
        """A cell that is no number is infinite by now, so one test finds it and any huge one."""
        table = features.table
        values = features.values
        # A NaN fails this comparison too, so it is all that clean rows cost.
        if not values.size or max(-values.min(), values.max()) <= LARGEST_VALUE:
            return
        features.has_gaps = bool(np.isnan(values).any())
        too_large = np.abs(values) > LARGEST_VALUE
        columns = np.unique(np.array(self.numeric_columns)[too_large.any(axis=0)])
        features.unreadable_columns = columns[:_MAX_COLUMNS_NAMED].tolist()
        for row in np.flatnonzero(too_large.any(axis=1)).tolist():
            column = self.numeric_columns[too_large[row].argmax()]
            source = features.source(column)
            size = f" of at most {LARGEST_VALUE:g} in size"
            if source in table.words or source in table.lists:
                size = f" in {unit}" if (unit := self.units.get(self.columns[column])) else ""
            features.faults[row] = f"{table.describe(row, source)}; expected a number{size}"

    def _note_absent_keys(self, features: Features) -> None:
        """A record that lacks a key is a fault, unlike one whose value for it is empty."""
        origin = features.table.origin
        for column in self.measured:
            for row in origin.absent.get(features.source(column), ()):
                fault = f"{origin.place(row)} lacks the column {self.columns[column]!r}"
                features.faults.setdefault(row, fault)


def vector_lengths(table: Table, roles: Sequence[Role]) -> dict[int, int]:
    """As in `Schema`."""
    lengths = {
        k: table.as_lists(k).usual_length for k, role in enumerate(roles) if role == "vector"
    }
    for column, length in lengths.items():
        if length < 2:
            row = int(np.isnan(table.values[:, column]).argmin())
            is_cut = "..." in str(table.cell(row, column))
            advice = "; NumPy cuts long arrays short as it prints them, so save lists" * is_cut
            raise InputError(
                f"{table.describe(row, column)}; expected lists of numbers, of one length{advice}"
            )
    return lengths


def _encode_category(category: Category, features: Features) -> Floats:
    """The category's one-hot features. Its empty and unseen levels are noted in `features`."""
    source = features.source(category.column)
    _note_long_levels(features, source)
    levels = levels_in(features.table, source)
    features.levels.append(levels)
    one_hot, unseen = category.encode(levels)
    one_hot[np.flatnonzero(unseen[: features.awaited(category.column)])] = np.nan
    features.has_gaps |= bool(np.isnan(one_hot[:, 0]).any())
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
