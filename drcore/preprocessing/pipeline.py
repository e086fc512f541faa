"""Preprocess the data of one call, together with the other inputs that go with its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from drcore.errors import as_input_errors
from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.numerics.directions import unit_rows
from drcore.preprocessing.alignment import Alignment
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.options import Preprocess, Role
from drcore.tables.names import find_columns
from drcore.tables.table import Table, check_enough_rows
from drcore.tables.vectors import Vector, as_vector

# Two rows have only one distance, which any map keeps.
MIN_ROWS = 3


class _ColumnOptions(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    roles: Mapping[str, str] | None
    weights: Mapping[str, float] | None


@dataclass(frozen=True)
class PreprocessedData:
    """A table, the geometry that was fitted on it, and its rows in that geometry."""

    table: Table
    geometry: Geometry
    imputed: Floats
    """The table's features, with their missing values imputed."""
    vectors: dict[str, Vector | None]
    """The inputs with one value for each row, such as labels, by the name of their argument."""

    @classmethod
    def fit(
        cls,
        table: Table,
        preprocess: Preprocess,
        roles: Mapping[str, str] | None = None,
        weights: Mapping[str, float] | None = None,
        named_role: Role = "ignored",
        **vectors: Vector | None,
    ) -> PreprocessedData:
        """A vector may be the name of a column, which then has `named_role`."""
        table.check_well_formed("data")
        check_enough_rows(table, MIN_ROWS)
        with as_input_errors():
            weights = _ColumnOptions(roles=roles, weights=weights).weights
        given_roles: dict[int, str] = {}
        for field, vector in vectors.items():
            if isinstance(vector, str):
                (column,) = find_columns([vector], table.columns, field)
                vectors[field] = as_vector(table.cells(column), field)
                given_roles[column] = named_role
        if roles:
            columns = find_columns(roles, table.columns, "roles")
            given_roles.update(zip(columns, roles.values(), strict=True))
        roles_by_name = {table.columns[column]: role for column, role in given_roles.items()}
        geometry, imputed = Geometry.fit(table, preprocess, roles_by_name, weights)
        prepared = cls(table, geometry, imputed, {})
        return replace(prepared, vectors=prepared.alignment.vectors(vectors))

    def transformed(self, rows: Ints | None = None) -> Floats:
        """The matrix that the methods embed and the metrics measure, or some of its rows."""
        imputed = self.imputed if rows is None else self.imputed[rows]
        table = self.table if rows is None else self.table.take(rows)
        lengths = self.geometry.schema.lengths.items()
        vectors = [unit_rows(table.as_lists(column).matrix(length)) for column, length in lengths]
        return self.geometry.transform(imputed, vectors)

    @property
    def alignment(self) -> Alignment:
        schema = self.geometry.schema
        rows: Numbers = self.imputed
        if schema.lengths:  # They are looked at only in samples, and must not be copied.
            rows = self.table.as_lists(first := min(schema.lengths)).matrix(schema.lengths[first])
        return Alignment(self.table, schema.columns_with("id"), schema.measured, rows)

    @property
    def notes(self) -> list[str]:
        """What the reader and the preprocessing decided."""
        return [*self.table.origin.notes, *self.geometry.notes]
