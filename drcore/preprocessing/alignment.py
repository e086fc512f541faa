"""Match the rows of an embedding to those of its data, by their ids if both have some."""

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, Ints
from drcore.preprocessing.categories import levels_in
from drcore.preprocessing.geometry import numeric_matrix
from drcore.preprocessing.roles import infer_roles, numbers_only
from drcore.tables.names import match_names
from drcore.tables.table import Table, check_same_rows, quoted_list

_JoinKeys = list[tuple[int, int]]
"""Pairs of id columns: one of the data, and the one of the other table that holds the same ids."""


def align_rows(data: Table, id_columns: list[int], other: Table, field: str) -> Floats:
    """The numbers of `other`, which errors call `field`, in the order of the rows of `data`."""
    if empty := other.origin.restored_rows:
        raise InputError(f"{field}: row {empty[0]} is empty; expected coordinates for every row")
    check_same_rows(data, **{field: other})
    roles = list(infer_roles(other, {}, raw=True))
    keys = _keys_by_name(data, id_columns, other)
    if not keys:
        other_id_columns = [column for column, role in enumerate(roles) if role == "id"]
        keys = _keys_by_content(data, id_columns, other, other_id_columns)
    for _, column in keys:
        roles[column] = "id"
    order = _row_order(data, other, keys, field) if keys else None
    coordinates = numeric_matrix(other, field, numbers_only(roles))
    return coordinates if order is None else coordinates[order]


def _keys_by_name(data: Table, id_columns: list[int], other: Table) -> _JoinKeys:
    matches = match_names(tuple(data.columns[k] for k in id_columns), other.names or ())
    return [(k, match) for k, match in zip(id_columns, matches, strict=True) if match is not None]


def _keys_by_content(
    data: Table, id_columns: list[int], other: Table, other_id_columns: list[int]
) -> _JoinKeys:
    """Id columns of different names belong together if they hold the same, distinct ids."""
    for other_column in other_id_columns:
        if len(ids := set(levels_in(other, other_column))) == len(other):
            for column in id_columns:
                if set(levels_in(data, column)) == ids:
                    return [(column, other_column)]
    return []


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
    if absent := [ids[0] for ids in data_ids if ids not in row_of]:
        raise InputError(f"{field}: column {name!r} lacks data's ids {quoted_list(absent)}")
    return np.array([row_of[ids] for ids in data_ids])
