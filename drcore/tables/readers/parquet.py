"""Parquet files."""

from drcore.errors import InputError
from drcore.tables.limits import check_file_cells, check_unpacked
from drcore.tables.matrices import table_of
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Table


def read_parquet(content: bytes, options: ReadOptions) -> Table:
    """The table, after a check of the size that the file's metadata states."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.py_buffer(content))
    metadata = file.metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    uncompressed_bytes = sum(group.total_byte_size for group in groups)
    check_file_cells(n_rows, metadata.num_columns, len(content))
    check_unpacked(uncompressed_bytes, len(content))
    if nested := [column.name for column in file.schema_arrow if pa.types.is_nested(column.type)]:
        raise InputError(f"column {nested[0]!r} holds lists; expected numbers or text")
    # Text is read dictionary-encoded, so that one which repeats is not copied for each row.
    every_column = range(metadata.num_columns)
    return table_of(ParquetFile(pa.py_buffer(content), read_dictionary=every_column).read())
