"""Files: .npy and plain CSV, told apart by their content."""

import io
import math
import os
from pathlib import Path

import numpy as np

from drcore.arrays import Numbers
from drcore.errors import InputError
from drcore.tables.csv_text import read_csv, read_csv_column
from drcore.tables.table import Table, as_table
from drcore.tables.vectors import as_vector

_NPY_MAGIC = b"\x93NUMPY"


def read_table(source: bytes | str | os.PathLike[str], field: str | None = None) -> Table:
    """Read a table from a path or from a file's bytes. `field` names it in errors."""
    if not isinstance(source, bytes):
        return read_table(Path(source).read_bytes(), field or os.fspath(source))
    field = field or "file"
    if source.startswith(_NPY_MAGIC):
        return as_table(_read_npy(source, field), field)
    return read_csv(source, field)


def read_vector(content: bytes, field: str, n_rows: int) -> Numbers:
    """Read a file with one value, a number or text, for each of `n_rows` rows."""
    if content.startswith(_NPY_MAGIC):
        return as_vector(_read_npy(content, field), field)
    return read_csv_column(content, field, n_rows)


def _read_npy(content: bytes, field: str) -> Numbers:
    """A view of the bytes: `np.load` would first allocate whatever size the header claims."""
    stream = io.BytesIO(content)
    try:
        major, _ = np.lib.format.read_magic(stream)
        read_header = (
            np.lib.format.read_array_header_1_0
            if major == 1
            else np.lib.format.read_array_header_2_0
        )
        shape, column_major, dtype = read_header(stream)
        values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if column_major else "C")
    except Exception as error:  # NumPy's header parser raises errors of many types.
        raise InputError(f"{field}: not a whole .npy file of numbers or text ({error})") from error
