"""Data in its geometry, and the other inputs that go with its rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from drcore.errors import InputError, as_input_errors
from drcore.numerics.arrays import Floats, Ints
from drcore.preprocessing.categories import levels_in
from drcore.preprocessing.geometry import Geometry, Preprocess
from drcore.preprocessing.roles import infer_roles
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.names import find_columns, match_names
from drcore.tables.table import Table, check_enough_rows, check_same_rows, quoted_list
from drcore.tables.vectors import Vector, as_vector


class _Choices(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    roles: Mapping[str, str] | None
    weights: Mapping[str, float] | None


@dataclass(frozen=True)
class PreprocessedData:
    table: Table
    geometry: Geometry
    imputed: Floats
    vectors: dict[str, Vector | None]

    @classmethod
    def fit(
        cls,
        table: Table,
        preprocess: Preprocess,
        roles: Mapping[str, str] | None = None,
        weights: Mapping[str, float] | None = None,
        **vectors: Vector | None,
    ) -> "PreprocessedData":
        """A vector may be the name of a column, which then stays out of the distances."""
        table.check_well_formed("data")
        check_enough_rows(table, 3)
        with as_input_errors():
            checked = _Choices(roles=roles, weights=weights)
        chosen, weights = {}, checked.weights
        for field, vector in vectors.items():
            if isinstance(vector, str):
                (column,) = find_columns([vector], table.columns, field)
                vectors[field], chosen[column] = as_vector(table.cells(column), field), "ignored"
        if roles:
            chosen.update(
                zip(find_columns(roles, table.columns, "roles"), roles.values(), strict=True)
            )
        named = {table.columns[column]: role for column, role in chosen.items()}
        return cls(table, *Geometry.fit(table, preprocess, named, weights), vectors)

    def transformed(self) -> Floats:
        return self.geometry.transform(self.imputed)

    @property
    def notes(self) -> list[str]:
        return [*self.table.origin.notes, *self.geometry.notes]

    def align(self, matrix: Matrix, field: str) -> Floats:
        """The coordinates in `matrix`, in the order of the data's rows if both have ids."""
        other, ids = as_table(matrix, field), self.geometry.schema.columns_with("id")
        check_same_rows(self.table, **{field: other})
        roles = dict(enumerate(infer_roles(other, {}, raw=True)))
        twins = match_names(tuple(self.table.columns[k] for k in ids), other.names or ())
        pairs = [(k, twin) for k, twin in zip(ids, twins, strict=True) if twin is not None]
        roles |= {twin: "id" for _, twin in pairs}
        if pairs:
            order = self._order(other, pairs, field)
        else:
            order = self._order_by_any(other, ids, [k for k, r in roles.items() if r == "id"])
        aside = {other.columns[k]: "ignored" for k, role in roles.items() if role != "number"}
        coordinates = Geometry.fit(other, "none", aside, field=field)[1]
        return coordinates if order is None else coordinates[order]

    def _order(self, other: Table, pairs: list[tuple[int, int]], field: str) -> Ints | None:
        ours, theirs = (
            list(zip(*(levels_in(table, pair[side]) for pair in pairs), strict=True))
            for side, table in enumerate((self.table, other))
        )
        if ours == theirs:
            return None
        rows, name = {key: row for row, key in enumerate(theirs)}, other.columns[pairs[0][1]]
        if len(rows) < len(theirs) or len(set(ours)) < len(ours):
            raise InputError(f"{field}: the ids in {name!r} repeat, in another order than in data")
        if absent := [key[0] for key in ours if key not in rows]:
            raise InputError(f"{field}: column {name!r} lacks data's ids {quoted_list(absent)}")
        return np.array([rows[key] for key in ours])

    def _order_by_any(self, other: Table, ours: list[int], theirs: Iterable[int]) -> Ints | None:
        """Id columns of different names belong together if they hold the same ids."""
        for twin in theirs:
            if len(ids := set(levels_in(other, twin))) == len(other):
                for column in ours:
                    if set(levels_in(self.table, column)) == ids:
                        return self._order(other, [(column, twin)], "")
        return None
