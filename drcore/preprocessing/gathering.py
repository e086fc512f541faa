"""A vector that comes spread over columns, as in an array of embeddings, becomes one column."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import sample_rows
from drcore.preprocessing.schema import Schema
from drcore.tables.assembly import column_of, table_of_columns
from drcore.tables.lists import Lists
from drcore.tables.names import match_names
from drcore.tables.table import Table

_NAMELESS = "vector"
_NUMBER = re.compile(r"\d+")
# Columns are an embedding's if they are many, each row has length 1, and the values have both
# signs. A spectrum may have the first two, and its columns mean something.
_FEWEST_COLUMNS = 64
_LENGTH_TOLERANCE = 0.01
_NEGATIVE_SHARES = 0.25, 0.75
_SAMPLE_ROWS = 1000


def with_embedding_gathered(table: Table, chosen: Collection[str]) -> Table:
    """Unless one of its columns is among those for which the user has `chosen` an option."""
    if len(table.columns) < _FEWEST_COLUMNS or table.lists or not len(table):
        return table
    numeric = (k for k in range(len(table.columns)) if k not in table.words)
    alike = groupby(numeric, lambda column: _NUMBER.sub("", table.columns[column]))
    columns = max((list(run) for _, run in alike), key=len, default=[])
    names = tuple(table.columns[k] for k in columns)
    if len(columns) < _FEWEST_COLUMNS or not set(names).isdisjoint(map(str, chosen)):
        return table
    sample = table.values[sample_rows(len(table), _SAMPLE_ROWS)][:, columns].clip(-2, 2)
    are_units = (np.abs(np.linalg.norm(sample, axis=1) - 1) < _LENGTH_TOLERANCE).all()
    low, high = _NEGATIVE_SHARES
    if not are_units or not low < np.mean(sample < 0) < high:
        return table
    name = f"{names[0]} to {names[-1]}" if table.names else _NAMELESS
    note = f"{len(names):,} columns hold an embedding, and were made the one column {name!r}"
    origin = replace(table.origin.with_note(note), gathered=names)
    return _gathered(replace(table, origin=origin), columns, name)


def with_vector_gathered(points: Table, schema: Schema, spread: tuple[str, ...]) -> Table:
    """Points may give the basemap's first vector as columns. `spread` are those of its rows."""
    (column, length), *_ = schema.lengths.items()
    name = schema.columns[column]
    width = len(points.columns)
    if name in points.columns:
        return points
    if len(points.lists) == len(schema.lengths) == 1 and (points.names or width == 1):
        # A lone vector is known by what it is, whatever it is called.
        names = tuple(name if k in points.lists else own for k, own in enumerate(points.columns))
        return replace(points, names=names)
    is_matrix = len(schema.measured) == 1 and not (points.names or points.words or points.lists)
    if (
        is_matrix
        and width > len(schema.columns)
        and width not in (length, len(schema.columns) - 1 + length)
    ):
        raise InputError(f"points: expected vectors of {length:,} numbers, but got {width:,}")
    if points.lists or width < length:
        return points
    if points.names and spread and name != _NAMELESS:
        found = [k for k in match_names(spread, points.names) if k is not None]
        return _gathered(points, found, name) if len(found) == length else points
    if width == length and not points.words:
        return _gathered(points, range(width), name)
    if not points.names and width == len(schema.columns) - 1 + length:
        return replace(_gathered(points, range(column, column + length), name), names=None)
    return points


def _gathered(table: Table, columns: Sequence[int], name: str) -> Table:
    """The new column stands where the first of them did."""
    is_whole_table = not table.words and list(columns) == list(range(len(table.columns)))
    matrix = table.values if is_whole_table else np.transpose([table.numbers(k) for k in columns])
    gone = set(columns) - {columns[0]}
    kept = [k for k in range(len(table.columns)) if k not in gone]
    lists = Lists.of_matrix(matrix)
    # A record that lacks some of the keys has a vector with gaps, which is a fault too.
    absent = {new: rows for new, k in enumerate(kept) if (rows := table.origin.absent.get(k))}
    return table_of_columns(
        [lists if k == columns[0] else column_of(table, k) for k in kept],
        tuple(name if k == columns[0] else table.columns[k] for k in kept),
        replace(table.origin, absent=absent),
    )
