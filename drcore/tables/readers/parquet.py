"""Parquet files."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from drcore.errors import InputError
from drcore.tables.limits import check_file_cells, check_unpacked, unpacked_limit
from drcore.tables.lists import Lists
from drcore.tables.matrices import table_of
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Provenance, Table, quoted_list
from drcore.tables.writing import ORIGIN_KEY

if TYPE_CHECKING:
    from drcore.tables.readers.cells import Cells

_BATCH_NUMBERS = 1 << 21


def read_parquet(content: bytes, options: ReadOptions) -> Table | Cells:
    """The table, after a check of the size that the file's metadata states."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from drcore.tables.readers.cells import Cells

    file = ParquetFile(pa.py_buffer(content))
    metadata = file.metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    check_file_cells(n_rows, metadata.num_columns, len(content))
    check_unpacked(sum(group.total_byte_size for group in groups), len(content))
    sizes = [sum(g.column(k).num_values for g in groups) for k in range(metadata.num_columns)]
    check_file_cells(sum(sizes), 1, len(content))
    fields = list(file.schema_arrow)
    listed = [field.name for field in fields if _holds_numbers(field.type)]
    nested = [f.name for f in fields if pa.types.is_nested(f.type) and f.name not in listed]
    if len(nested) == len(fields) > 0:
        raise InputError(f"column {nested[0]!r} is nested; expected text, numbers or lists of them")
    plain = [field.name for field in fields if not pa.types.is_nested(field.type)]
    cells = _read_cells(content, metadata, groups, plain if listed or nested else None)
    if options.pivot and len(cells) and ORIGIN_KEY not in (file.schema_arrow.metadata or {}):
        return Cells(cells.columns, cells.column_names, Provenance(options=options))
    lists = {name: _read_lists(file, name, max(sizes)) for name in listed}
    kept = [field.name for field in fields if field.name not in nested]
    for name, column in lists.items():
        cells = cells.add_column(kept.index(name), name, [column.lengths])
    table = table_of(cells)
    numbers = {table.columns.index(name.strip()): column.numbers for name, column in lists.items()}
    origin = table.origin
    if written := (file.schema_arrow.metadata or {}).get(ORIGIN_KEY):
        origin = TypeAdapter(Provenance).validate_json(written)
        origin = replace(origin.without_places(), index=origin.index)
    if nested:
        origin = origin.with_note(
            f"these columns are nested, and were not read: {quoted_list(nested)}"
        )
    return replace(table, origin=origin, lists=table.lists | numbers)


def _holds_numbers(kind: Any) -> bool:
    """Whether this is a type of lists of numbers."""
    import pyarrow as pa

    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


def _read_lists(file: Any, name: str, most_numbers: int) -> Lists:
    """In batches, since Arrow takes several times a list column's size to read it at once."""
    import pyarrow.compute as pc

    numbers = np.empty(most_numbers, np.float32)
    lengths = [np.empty(0)]
    end = 0
    n_rows = max(_BATCH_NUMBERS * file.metadata.num_rows // max(most_numbers, 1), 1)
    for batch in file.iter_batches(n_rows, columns=[name]):
        lengths.append(np.asarray(pc.list_value_length(batch[0]), np.float64))
        flat = np.asarray(batch[0].flatten())
        with np.errstate(over="ignore"):
            numbers[end : end + len(flat)] = flat
        end += len(flat)
    sizes = np.concatenate(lengths)
    return Lists(np.where(sizes > 0, sizes, np.nan), numbers[:end])


def _read_cells(content: bytes, metadata: Any, groups: list[Any], names: list[str] | None) -> Any:
    """Text is read dictionary-encoded, so that one which repeats is not copied for each row.

    Arrow cannot do that for the delta encodings. Their text is measured as it grows.
    """
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    columns = range(metadata.num_columns)
    chunks = [(k, group.column(k)) for group in groups for k in columns]
    delta = [
        (k, chunk.total_uncompressed_size)
        for k, chunk in chunks
        if {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"} & set(chunk.encodings)
    ]
    file = ParquetFile(pa.py_buffer(content), read_dictionary={*columns} - dict(delta).keys())
    if not delta or not metadata.num_rows:
        return file.read(names)
    batches = []
    n_bytes = 0
    longest_row = sum(size for _, size in delta)
    n_rows = max(unpacked_limit(len(content)) // longest_row // 16, 1)
    for batch in file.iter_batches(n_rows, columns=names):
        check_unpacked(n_bytes := n_bytes + batch.nbytes, len(content))
        batches.append(batch)
    return pa.Table.from_batches(batches)
