"""Parquet files."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from drcore.errors import InputError
from drcore.tables.limits import check_file_cells, check_unpacked, unpacked_limit
from drcore.tables.matrices import table_of
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Provenance, Table
from drcore.tables.writing import ORIGIN_KEY

if TYPE_CHECKING:
    from drcore.tables.readers.cells import Cells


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
    if nested := [column.name for column in file.schema_arrow if pa.types.is_nested(column.type)]:
        raise InputError(f"column {nested[0]!r} holds lists; expected numbers or text")
    cells = _read_cells(content, metadata, groups)
    if written := (file.schema_arrow.metadata or {}).get(ORIGIN_KEY):
        table = table_of(cells)
        origin = TypeAdapter(Provenance).validate_json(written)
        return replace(table, origin=replace(origin.without_places(), index=origin.index))
    if options.pivot and len(cells):
        return Cells(cells.columns, cells.column_names, Provenance(options=options))
    return table_of(cells)


def _read_cells(content: bytes, metadata: Any, groups: list[Any]) -> Any:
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
    if not delta:
        return file.read()
    batches = []
    n_bytes = 0
    longest_row = sum(size for _, size in delta)
    for batch in file.iter_batches(max(unpacked_limit(len(content)) // longest_row // 16, 1)):
        check_unpacked(n_bytes := n_bytes + batch.nbytes, len(content))
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)
