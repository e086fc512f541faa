"""The one entry point for reading files. A format is known by its content, never by its name."""

from __future__ import annotations

import gzip
import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Unpack

from drcore.errors import DrmapError, InputError, as_input_errors, prefix_errors
from drcore.numerics.arrays import Numbers
from drcore.support.signatures import with_options
from drcore.tables.limits import check_unpacked, unpacked_limit
from drcore.tables.readers.json_text import is_json, read_json, read_json_value
from drcore.tables.readers.npy import NPY_SIGNATURE, is_numeric_npy, read_npy, read_npy_array
from drcore.tables.readers.options import ReadKeywords, ReadOptions
from drcore.tables.readers.parquet import read_parquet
from drcore.tables.table import Table
from drcore.tables.vectors import as_vector

_GZIP_SIGNATURE = b"\x1f\x8b"
_OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11"
# At worst, a byte of delimited text takes about this many times as long to read as one of JSON.
_TEXT_COST = 16


class _Format(NamedTuple):
    signature: bytes
    """The bytes that such a file starts with."""
    name: str
    read: Callable[[bytes, ReadOptions], Table]


def _read_xlsx(content: bytes, options: ReadOptions) -> Table:
    from drcore.tables.readers.workbooks import read_workbook  # Arrow is slow to import.

    return read_workbook(content, options)


# A file that has none of these signatures is text: JSON if it starts like JSON, or else delimited.
_FORMATS = (
    _Format(NPY_SIGNATURE, ".npy", read_npy),
    _Format(b"PAR1", "Parquet", read_parquet),
    _Format(b"PK\3\4", "xlsx", _read_xlsx),
)


@with_options(ReadOptions)
def read_table(
    source: bytes | str | os.PathLike[str] | BinaryIO,
    field: str | None = None,
    **options: Unpack[ReadKeywords],
) -> Table:
    r"""Read a table from CSV, TSV, JSON, Parquet, xlsx or .npy, gzipped or not.

    Most files need no option: whatever is None is worked out from the file's content.

    Args:
        source: A path, the file's bytes, or an open file.
        field: What errors call the file. The default is its path, or else "file".

    Returns:
        The table, which every function that takes data accepts. Its `origin.notes` say what
        was skipped or guessed.

    Raises:
        InputError: The file is no table, is damaged or too large, or is ambiguous. In the last
            case the message names the option that settles it.

    Example:
        >>> table = read_table(b"mode;flow\nidle;1,5\nrun;20,25\n")
        >>> table.columns
        ('mode', 'flow')
        >>> table.row(1)
        ['run', 20.25]
    """
    if isinstance(source, str | os.PathLike):
        return read_table(Path(source).read_bytes(), field or os.fspath(source), **options)
    if not isinstance(source, bytes):
        content: bytes | str = source.read()
        source = content.encode() if isinstance(content, str) else content
    with as_input_errors():
        checked = ReadOptions.model_validate(options)
    with prefix_errors(field or "file"):
        return _read(_decompress(source), checked)


def read_vector(content: bytes, field: str, n_rows: int) -> Numbers:
    """Read a file with one value, a number or text, for each of `n_rows` rows."""
    with prefix_errors(field):
        content = _decompress(content)
        if content.startswith(NPY_SIGNATURE):
            with _reporting_damage(".npy"):
                values: object = read_npy_array(content)
        elif is_json(content):
            values = read_json_value(content)
        else:
            values = _read_column(content, n_rows)
    return as_vector(values, field)


def parsing_cost(content: bytes) -> float:
    """How many bytes of JSON would take as long to read as this file does at worst."""
    if content.startswith(NPY_SIGNATURE):
        return 0 if is_numeric_npy(content) else _TEXT_COST * len(content)
    if content.startswith(_GZIP_SIGNATURE) or _format_of(content):
        return math.inf  # A compressed file's size says nothing about the work.
    return len(content) * (1 if is_json(content) else _TEXT_COST)


def _format_of(content: bytes) -> _Format | None:
    return next((known for known in _FORMATS if content.startswith(known.signature)), None)


def _read(content: bytes, options: ReadOptions) -> Table:
    if known := _format_of(content):
        with _reporting_damage(known.name):
            return known.read(content, options)
    if content.startswith(_OLD_EXCEL_SIGNATURE):
        raise InputError("an old or password-protected Excel file; save it as xlsx or CSV")
    if is_json(content):
        return read_json(content)
    from drcore.tables.readers.delimited import read_delimited  # Arrow is slow to import.

    return read_delimited(content, options)


def _read_column(content: bytes, n_rows: int) -> Table:
    """A column of text cannot show whether its first line is a header, but the row count can."""
    table = _read(content, ReadOptions(header=0))
    if len(table) == n_rows + 1:
        first, *rest = table.cells(table.values.shape[1] - 1)
        if first in (0, "0") or first not in rest:  # pandas writes "0" as a header.
            return _read(content, ReadOptions(header=1))
    return table


def _decompress(content: bytes) -> bytes:
    if not content.startswith(_GZIP_SIGNATURE):
        return content
    with _reporting_damage("gzip"):
        # The size is measured first, without keeping the data, so that a refusal takes no memory.
        with gzip.open(io.BytesIO(content)) as file:
            check_unpacked(file.seek(unpacked_limit(len(content)) + 1), len(content))
        return gzip.decompress(content)


@contextmanager
def _reporting_damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except DrmapError, ImportError, MemoryError:
        raise
    except Exception as error:  # These formats' libraries meet damage with errors of many types.
        raise InputError(f"not a whole {format_name} file ({error!s:.200})") from error
