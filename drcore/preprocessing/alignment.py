"""Match an embedding, or labels, to the data's rows: by their ids, their index or their order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, Ints, Numbers, sample_rows
from drcore.preprocessing.categories import levels_in
from drcore.preprocessing.coordinates import coordinate_columns
from drcore.preprocessing.geometry import numeric_matrix
from drcore.preprocessing.roles import infer_roles, numbers_only
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.names import match_names
from drcore.tables.table import Table, check_same_rows, quoted_list
from drcore.tables.vectors import Vector, as_groups, as_vector, keyed_vector

_JoinKeys = list[tuple[int, int]]
"""Pairs of id columns: one of the data, and the one of the other table that holds the same ids."""

_Metric = Literal["euclidean", "hamming"]

# A picture has up to so many columns, even if its data has fewer.
_PICTURE_COLUMNS = 3
# So many rows tell an order that fits from one that does not.
_TRIAL_ROWS = 200
# Chance does not make their ρ differ by this much.
_PLAIN_GAIN = 0.1


@dataclass(frozen=True)
class Alignment:
    data: Table
    id_columns: list[int]
    measured_columns: list[int]
    features: Any
    """The data's rows as numbers, in an array or a sparse matrix."""

    @cached_property
    def ids(self) -> list[str] | None:
        """Each row's id as it was written, if the data has a column of them."""
        return _as_written(self.data, self.id_columns[0]) if self.id_columns else None

    def embedding(self, matrix: Matrix, field: str) -> tuple[Floats, list[str]]:
        """The coordinates in the order of the data's rows, and notes. Errors call it `field`."""
        other, keys, numeric = self._read(matrix, field)
        in_data = {self.data.columns[k] for k in self.measured_columns}
        columns = coordinate_columns(other, numeric, in_data, field)
        if len(columns) > max(self.features.shape[1], _PICTURE_COLUMNS):
            raise InputError(
                f"{field} has {len(columns):,} columns, but data only {self.features.shape[1]:,}; "
                "expected the original rows as data, and their map as the embedding"
            )
        notes = []
        if extra := [k for k in numeric if k not in columns]:
            names = [other.columns[k] for k in extra]
            notes.append(f"{field}: these columns are no coordinates: {quoted_list(names)}")
        for column in extra:
            if (name := other.columns[column]) in in_data:
                if _are_distinct_integers(other, column):
                    raise InputError(f"data: {name!r} looks like an id; give it the role id")
                notes.append(f"{name!r} counts in the data's distances; a label belongs in labels")
        if not keys and any(_naming_column(other, [k]) is not None for k in other.words):
            notes.append(f"{field}: the data lacks its ids, so rows were matched by their order")
        coordinates, by_index = self._in_order(other, keys, columns, field)
        return coordinates, notes + [f"{field}: its rows were matched by their index"] * by_index

    def numbers(self, matrix: Matrix, field: str) -> Floats:
        """All the numbers of another table, in the order of the data's rows."""
        other, keys, numeric = self._read(matrix, field)
        return self._in_order(other, keys, numeric, field)[0]

    def vectors(self, given: Mapping[str, Any]) -> dict[str, Vector | None]:
        """Inputs such as labels, in the data's order. A series or a table may bring ids."""
        return {name: None if v is None else self._vector(v, name) for name, v in given.items()}

    def _vector(self, given: Any, field: str) -> Vector:
        if not isinstance(other := keyed_vector(given, field), Table):
            return other
        vector = as_vector(other.cells(len(other.columns) - 1), field)
        check_same_rows(self.data, **{field: vector})
        ids = list(range(len(other.columns) - 1))
        if keys := self._keys_by_content(other, ids):
            order = _row_order(self.data, other, keys, field)
            return vector if order is None else vector[order]
        if _naming_column(other, ids) is not None and self.id_columns:
            own = set(levels_in(self.data, self.id_columns[0]))
            if not own.isdisjoint(levels_in(other, 0)):
                self._check_no_ids_differ(other, ids, field)
        order = self._order_by_index(
            other, ids, as_groups(vector, field).numbers[:, None], "hamming"
        )
        return vector if order is None else vector[order]

    def _read(self, matrix: Matrix, field: str) -> tuple[Table, _JoinKeys, list[int]]:
        """The table, the columns by which it can be joined to the data, and its numeric ones."""
        other = as_table(matrix, field)
        # Empty rows may be left out of both only if they lie alike. Otherwise the rest would shift.
        if other.origin.empty_rows != self.data.origin.empty_rows:
            other = other.with_empty_rows()
        if empty := other.origin.restored_rows:
            raise InputError(
                f"{field}: row {empty[0]} is empty; expected coordinates for every row"
            )
        check_same_rows(self.data, **{field: other})
        roles = infer_roles(other, {}, raw=True)
        ids = [column for column, role in enumerate(roles) if role == "id"]
        keys = self._keys_by_name(other) or self._keys_by_content(other, ids)
        if not keys:
            self._check_no_ids_differ(other, ids, field)
        joined = {column for _, column in keys}
        numeric = (k for k, role in enumerate(numbers_only(roles)) if role == "number")
        return other, keys, [column for column in numeric if column not in joined]

    def _in_order(
        self, other: Table, keys: _JoinKeys, columns: list[int], field: str
    ) -> tuple[Floats, bool]:
        """The numbers in these columns, and whether an index put them in order."""
        chosen = set(columns)
        width = range(len(other.columns))
        values = numeric_matrix(
            other, field, ["number" if k in chosen else "ignored" for k in width]
        )
        if keys:
            order = _row_order(self.data, other, keys, field)
            return values if order is None else values[order], False
        spare = [k for k in width if k not in chosen]
        order = self._order_by_index(other, spare, values, "euclidean")
        return (values, False) if order is None else (values[order], True)

    def _order_by_index(
        self, other: Table, columns: list[int], values: Numbers, metric: _Metric
    ) -> Ints | None:
        """An index may be a row's identity, or left over from a shuffle that both went through.

        Only one of the two orders keeps any distances. This is None unless it is the index's.
        """
        order = np.argsort(_index_of(other, columns))[_index_of(self.data, self.id_columns)]
        if (np.diff(order) > 0).all():
            return None
        gain = self._fit(values[order], metric) - self._fit(values, metric)
        # Labels may have little to do with distances. Then two indexes count, and one does not.
        has_both = bool(self.data.origin.index and other.origin.index)
        return order if gain > (-_PLAIN_GAIN if has_both else _PLAIN_GAIN) else None

    def _fit(self, coordinates: Numbers, metric: _Metric) -> float:
        """Spearman's ρ on a few rows, or 0."""
        from scipy.spatial.distance import pdist
        from scipy.stats import rankdata

        rows = sample_rows(len(coordinates), _TRIAL_ROWS)
        features = self.features[rows]
        if hasattr(features, "toarray"):
            features = features[:, np.unique(features.indices)].toarray()
        d, e = rankdata(pdist(features)), rankdata(pdist(coordinates[rows], metric))
        return float(np.corrcoef(d, e)[0, 1]) if np.ptp(d) and np.ptp(e) else 0.0

    def _keys_by_name(self, other: Table) -> _JoinKeys:
        own = self.id_columns
        matches = match_names(tuple(self.data.columns[k] for k in own), other.names or ())
        return [(k, match) for k, match in zip(own, matches, strict=True) if match is not None]

    def _keys_by_content(self, other: Table, other_id_columns: list[int]) -> _JoinKeys:
        """Columns of different names belong together if they hold the same, distinct ids."""
        if not self.id_columns:
            return []
        numbered = (k for k in range(len(other.names or ())) if _are_distinct_integers(other, k))
        for other_column in [*other_id_columns, *numbered]:
            if len(ids := set(levels_in(other, other_column))) == len(other):
                for column in self.id_columns:
                    if set(levels_in(self.data, column)) == ids:
                        return [(column, other_column)]
        return []

    def _check_no_ids_differ(self, other: Table, other_id_columns: list[int], field: str) -> None:
        own, theirs = (
            _naming_column(self.data, self.id_columns),
            _naming_column(other, other_id_columns),
        )
        if own is None or theirs is None:
            return
        if absent := _absent_ids(self.data, own, other, theirs):
            raise InputError(
                f"{field}: column {other.columns[theirs]!r} lacks the ids {absent} of data's "
                f"{self.data.columns[own]!r}; to match rows by their order, leave the column out"
            )


def _as_written(table: Table, column: int) -> list[str]:
    text = table.text(column)
    words = [*text.words, ""]
    return [words[code] for code in text.decode(range(len(text.words)), -1).tolist()]


def _absent_ids(data: Table, column: int, other: Table, other_column: int) -> str:
    """The first few of the data's ids that the other table lacks, for a message."""
    known = set(levels_in(other, other_column))
    pairs = zip(levels_in(data, column), _as_written(data, column), strict=True)
    return quoted_list(written for level, written in pairs if level not in known)


def _naming_column(table: Table, id_columns: list[int]) -> int | None:
    """The first that gives each row a name of its own, as opposed to counting the rows."""
    for column in id_columns:
        counts = _are_distinct_integers(table, column) and table.numbers(column).max() <= len(table)
        if not counts and len(set(levels_in(table, column))) == len(table):
            return column
    return None


def _are_distinct_integers(table: Table, column: int) -> bool:
    values = table.values[:, column]
    is_whole = column not in table.words and np.all(values == np.rint(values))
    return bool(is_whole and len(np.unique(values)) == len(values))


def _index_of(table: Table, columns: list[int]) -> Ints:
    """Each row's place by the first of these columns that numbers the rows, or else its index."""
    if numbered := [k for k in columns if _are_distinct_integers(table, k)]:
        return np.argsort(np.argsort(table.values[:, numbered[0]]))
    if len(table.origin.index) == len(table):
        return np.argsort(np.argsort(table.origin.index))
    return np.arange(len(table))


def _row_order(data: Table, other: Table, keys: _JoinKeys, field: str) -> Ints | None:
    """For each row of `data`, the row of `other` with its ids. None if they are in that order."""
    data_ids = list(zip(*(levels_in(data, column) for column, _ in keys), strict=True))
    other_ids = list(zip(*(levels_in(other, column) for _, column in keys), strict=True))
    if data_ids == other_ids:
        return None
    name = other.columns[keys[0][1]]
    row_of = {ids: row for row, ids in enumerate(other_ids)}
    if len(row_of) < len(other_ids) or len(set(data_ids)) < len(data_ids):
        raise InputError(f"{field}: the ids in {name!r} repeat, in another order than in data")
    written = zip(data_ids, _as_written(data, keys[0][0]), strict=True)
    if absent := [first for ids, first in written if ids not in row_of]:
        raise InputError(f"{field}: column {name!r} lacks data's ids {quoted_list(absent)}")
    return np.array([row_of[ids] for ids in data_ids])
