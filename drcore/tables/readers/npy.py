"""NumPy's .npy files."""

import io
import math
import re

import numpy as np

from drcore.numerics.arrays import Numbers
from drcore.tables.matrices import table_of
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Table

NPY_SIGNATURE = b"\x93NUMPY"
# The header starts after 10 or 12 bytes, depending on the version of the format.
_NUMERIC_HEADER = re.compile(rb"(?s).{10,12}\{'descr': '.[fiub]")


def read_npy(content: bytes, options: ReadOptions) -> Table:
    return table_of(read_npy_array(content))


def read_npy_array(content: bytes) -> Numbers:
    """A view of the bytes. `np.load` would first allocate whatever size the header claims."""
    stream = io.BytesIO(content)
    major, _ = np.lib.format.read_magic(stream)
    read_header = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, column_major, dtype = read_header(stream)
    values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return values.reshape(shape, order="F" if column_major else "C")


def is_numeric_npy(content: bytes) -> bool:
    """Whether the array holds plain numbers, which need no parsing."""
    return _NUMERIC_HEADER.match(content) is not None
