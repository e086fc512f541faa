"""The one reader of files. A format is known by its content, never by its name."""

import gzip
import io
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeVar, Unpack

import numpy as np
from pydantic_core import from_json

from drcore.errors import DrmapError, InputError, as_input_errors, prefix_errors
from drcore.numerics.arrays import Numbers
from drcore.tables.limits import (
    MAX_CELLS,
    check_budget,
    check_cells,
    check_file_cells,
    check_unpacked,
    unpacked_limit,
)
from drcore.tables.matrices import as_table, table_of
from drcore.tables.readers.options import ReadKeywords, ReadOptions
from drcore.tables.table import Table
from drcore.tables.vectors import as_vector

Result = TypeVar("Result")

_NPY, _GZIP, _PARQUET, _ZIP, _XLS = b"\x93NUMPY", b"\x1f\x8b", b"PAR1", b"PK\3\4", b"\xd0\xcf\x11"
_BOM = b"\xef\xbb\xbf"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*(?:[\[{\]"]|[-\d.]+\s*,)|\{\s*")')
_JSON_LINES = re.compile(rb"\}[^\S\n]*\n\s*\{")
_NUMERIC_NPY = re.compile(rb"(?s).{10,12}\{'descr': '.[fiub]")
_TEXT_EFFORT = 16
# A float and its place in a list.
_PYTHON_VALUE_BYTES = 32


def read_table(
    source: bytes | str | os.PathLike[str] | BinaryIO,
    field: str | None = None,
    **choices: Unpack[ReadKeywords],
) -> Table:
    """Read CSV, TSV, JSON, Parquet, xlsx or .npy, gzipped or not, from a path, bytes or a file.

    `field` names the file in errors. docs/tables.md has the choices; most files need none.
    """
    if isinstance(source, str | os.PathLike):
        return read_table(Path(source).read_bytes(), field or os.fspath(source), **choices)
    if not isinstance(source, bytes):
        read: bytes | str = source.read()
        source = read.encode() if isinstance(read, str) else read
    with as_input_errors():
        reading = ReadOptions.model_validate(choices)
    with prefix_errors(field or "file"):
        return _read(_unpacked(source), reading)


def parsing_cost(content: bytes) -> float:
    """How many bytes of JSON would take as long to read, at worst."""
    if content.startswith(_NPY):
        return 0 if _NUMERIC_NPY.match(content) else _TEXT_EFFORT * len(content)
    if content.startswith((_GZIP, _PARQUET, _ZIP)):
        return math.inf
    return len(content) * (1 if _JSON.match(content) else _TEXT_EFFORT)


def read_vector(content: bytes, field: str, n_rows: int) -> Numbers:
    """Read a file with one value, a number or text, for each of `n_rows` rows."""
    with prefix_errors(field):
        content = _unpacked(content)
        if content.startswith(_NPY):
            values: object = _whole(".npy", _read_npy, content)
        elif _JSON.match(content):
            values = _read_json(content)
        else:
            # Text cannot show whether it is a header, but the row count can.
            values = table = _read(content, ReadOptions(header=0))
            if len(table) == n_rows + 1:
                first, *rest = table.cells(table.values.shape[1] - 1)
                if first in (0, "0") or first not in rest:  # pandas writes "0" as a header.
                    values = _read(content, ReadOptions(header=1))
    return as_vector(values, field)


def _read(content: bytes, reading: ReadOptions) -> Table:
    if content.startswith(_NPY):
        return table_of(_whole(".npy", _read_npy, content))
    if content.startswith(_PARQUET):
        return _whole("Parquet", _read_parquet, content)
    if content.startswith(_ZIP):
        from drcore.tables.readers.workbooks import read_workbook

        return _whole("xlsx", lambda packed: read_workbook(packed, reading), content)
    if content.startswith(_XLS):
        raise InputError("an old or password-protected Excel file; save it as xlsx or CSV")
    if not _JSON.match(content):
        from drcore.tables.readers.delimited import read_delimited

        return read_delimited(content, reading)
    match _read_json(content):
        case {"columns": list(names), "data": list(rows)}:  # pandas' "split" form.
            return as_table(table_of(rows), "data", list(map(str, names)))
        case rows:
            return table_of(rows)


def _whole(kind: str, read: Callable[[bytes], Result], content: bytes) -> Result:
    try:
        return read(content)
    except (DrmapError, MemoryError):
        raise
    except Exception as error:  # These formats' libraries meet damage with errors of many types.
        raise InputError(f"not a whole {kind} file ({error!s:.200})") from error


def _unpacked(content: bytes) -> bytes:
    return _whole("gzip", _gunzip, content) if content.startswith(_GZIP) else content


def _gunzip(packed: bytes) -> bytes:
    with gzip.open(io.BytesIO(packed)) as file:
        # Measured first, without keeping it, so that a refusal takes no memory.
        check_unpacked(file.seek(unpacked_limit(len(packed)) + 1), len(packed))
    return gzip.decompress(packed)


def _read_json(content: bytes) -> object:
    content = content.removeprefix(_BOM).strip()
    check_budget(_PYTHON_VALUE_BYTES * content.count(b","))
    if content.startswith(b"{") and _JSON_LINES.search(content):
        content = b"[%b]" % b",".join(line for line in content.splitlines() if line.strip())
    return parse_json(content)


def parse_json(content: bytes) -> object:
    """Nesting is limited to 200 levels by the parser, and the values are counted before it runs."""
    if len(content) > 2 * MAX_CELLS:
        check_cells(content.count(b","), 1)
    try:
        return from_json(content)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None


def _read_parquet(content: bytes) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    about = (file := ParquetFile(pa.py_buffer(content))).metadata
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    n_rows = max(about.num_rows, sum(group.num_rows for group in groups))
    stored = sum(group.total_byte_size for group in groups)
    check_file_cells(n_rows, about.num_columns, len(content))
    check_unpacked(stored, len(content))
    if nested := [column.name for column in file.schema_arrow if pa.types.is_nested(column.type)]:
        raise InputError(f"column {nested[0]!r} holds lists; expected numbers or text")
    # As dictionaries, texts that repeat are not copied for each row.
    texts = range(about.num_columns)
    return table_of(ParquetFile(pa.py_buffer(content), read_dictionary=texts).read())


def _read_npy(content: bytes) -> Numbers:
    """A view of the bytes: `np.load` would first allocate whatever size the header claims."""
    stream = io.BytesIO(content)
    major, _ = np.lib.format.read_magic(stream)
    read_header = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, column_major, dtype = read_header(stream)
    values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return values.reshape(shape, order="F" if column_major else "C")
