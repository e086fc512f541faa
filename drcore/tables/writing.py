"""Write rows as CSV, and a table as Parquet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import numpy as np

from drcore.tables.table import Table

_CHUNK_CHARACTERS = 1 << 16


def csv_chunks(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """CSV in pieces. Short rows are padded, and no text can become a spreadsheet's formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, header))
    for row in rows:
        cells = list(map(_csv_cell, row))
        writer.writerow(cells + [None] * (len(header) - len(cells)))
        if text.tell() > _CHUNK_CHARACTERS:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def parquet_bytes(table: Table) -> bytes:
    """The table as an uncompressed Parquet file, with its text still dictionary-encoded."""
    import pyarrow as pa
    from pyarrow.parquet import write_table

    columns = [
        pa.DictionaryArray.from_arrays(
            pa.array(values, pa.int32(), from_pandas=True), pa.array(table.words[k], pa.string())
        )
        if k in table.words
        else values
        for k, values in enumerate(np.ascontiguousarray(table.values.T))
    ]
    texts = [table.columns[k] for k in table.words]
    file = io.BytesIO()
    write_table(pa.table(columns, table.columns), file, compression="none", use_dictionary=texts)
    return file.getvalue()


def _csv_cell(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would run (CSV injection)."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell.isoformat() if isinstance(cell, datetime) else cell
