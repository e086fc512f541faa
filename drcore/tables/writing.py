"""Write rows as CSV, a table as Parquet, a sparse matrix as .npz, and several files as one."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import starmap
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from pydantic_core import to_json

from drcore.numerics.arrays import Numbers
from drcore.tables.annotated import IDS_KEY, AnnotatedMatrix
from drcore.tables.table import Table

ORIGIN_KEY = b"drmap"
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


def arrow_table(table: Table) -> Any:
    """The table as Arrow's, with its text still dictionary-encoded."""
    import pyarrow as pa

    def array(column: int, values: Numbers) -> Any:
        if column in table.lists:
            return pa.LargeListArray.from_arrays(
                table.as_lists(column).offsets, table.lists[column]
            )
        if column not in table.words:
            return values
        codes = pa.array(values, pa.int32(), from_pandas=True)
        return pa.DictionaryArray.from_arrays(codes, pa.array(table.words[column], pa.string()))

    columns = list(starmap(array, enumerate(np.ascontiguousarray(table.values.T))))
    return pa.table(columns, table.columns)


def parquet_bytes(table: Table) -> bytes:
    """The table as an uncompressed Parquet file, whose metadata say how it was read."""
    from pyarrow.parquet import write_table

    origin = replace(table.origin.without_places(), index=table.origin.index)
    metadata = {ORIGIN_KEY: to_json(origin)}
    texts = [table.columns[k] for k in table.words]
    write_table(
        arrow_table(table).replace_schema_metadata(metadata),
        file := io.BytesIO(),
        compression="none",
        use_dictionary=texts,
    )
    return file.getvalue()


def npz_bytes(source: AnnotatedMatrix) -> bytes:
    """A sparse matrix as `scipy.sparse.save_npz` lays it out, with any ids."""
    matrix = source.matrix
    arrays = {
        name: getattr(matrix, name) for name in ("format", "shape", "data", "indices", "indptr")
    }
    if source.ids:
        arrays[IDS_KEY] = source.ids
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def zip_bytes(files: Iterable[tuple[str, bytes]]) -> bytes:
    """Named files as one, which `read_table` reads as it would the list of them."""
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for number, (name, content) in enumerate(files):
            # The folder keeps the files' order, and equal names apart.
            archive.writestr(ZipInfo(f"{number:06}/{name.lstrip('.~')[-200:] or number}"), content)
    return packed.getvalue()


def _csv_cell(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would run (CSV injection)."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell.isoformat() if isinstance(cell, datetime) else cell
