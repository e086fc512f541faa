"""Reasons that a person can read: a point's own text, and those of the rows most like it."""

from collections.abc import Sequence

from drcore.monitor.results import AddplotResult, Neighbour, RowError
from drcore.preprocessing.schema import MAX_ID_CHARACTERS, Features, Schema
from drcore.tables.table import Table, format_number

_MAX_TEXT_CHARACTERS = 500


def add_quotations(
    results: Sequence[AddplotResult | RowError], points: Features, schema: Schema, rows: Table
) -> None:
    """Set each result's `text` and `neighbours`."""
    texts = schema.text_column
    own_texts = None if texts is None else points.sources[texts]
    ids = next(iter(schema.columns_with("id")), None)
    for position, result in enumerate(results):
        if isinstance(result, AddplotResult):
            result.text = _quoted(points.table, position, own_texts, _MAX_TEXT_CHARACTERS)
            if schema.lengths and schema.columns[min(schema.lengths)] in result.empty:
                continue  # No row is like a vector that is not there.
            result.neighbours = [
                Neighbour(
                    row,
                    _quoted(rows, row, ids, MAX_ID_CHARACTERS),
                    _quoted(rows, row, texts, _MAX_TEXT_CHARACTERS),
                )
                for row in dict.fromkeys(result.nearest)
            ]


def _quoted(table: Table, row: int, column: int | None, most: int) -> str | None:
    cell = None if column is None else table.cell(row, column)
    return format_number(cell) if isinstance(cell, float) else cell and cell[:most]
