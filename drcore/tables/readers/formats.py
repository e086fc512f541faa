"""One file's bytes as a table or as cells. A format is known by its content, never by its name."""

import gzip
import io
import math
from collections.abc import Callable, Generator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple
from zipfile import ZipFile

from drcore.errors import InputError, LimitError
from drcore.tables.annotated import AnnotatedMatrix
from drcore.tables.limits import check_unpacked, unpacked_limit
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.readers.decoding import as_utf8
from drcore.tables.readers.h5ad import HDF5_SIGNATURE, read_h5ad
from drcore.tables.readers.json_text import is_json, read_json
from drcore.tables.readers.npy import NPY_SIGNATURE, is_numeric_npy, read_npy
from drcore.tables.readers.npz import is_npz, read_npz
from drcore.tables.readers.options import ReadOptions
from drcore.tables.readers.parquet import read_parquet
from drcore.tables.readers.zips import read_member
from drcore.tables.table import Table

if TYPE_CHECKING:
    from drcore.tables.readers.cells import Cells

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\3\4"
_OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11"
_MAX_FILES = 10_000
# At worst, a byte of delimited text takes about this many times as long to read as one of JSON.
_TEXT_COST = 16


class _Format(NamedTuple):
    signature: bytes
    """The bytes that such a file starts with."""
    name: str
    read: Callable[[bytes, ReadOptions], Table | Cells | AnnotatedMatrix]


def _read_zipped(content: bytes, options: ReadOptions) -> Cells | AnnotatedMatrix:
    if is_npz(ZipFile(io.BytesIO(content))):
        with reporting_damage(".npz"):
            return read_npz(content, options)
    from drcore.tables.readers.workbooks import read_workbook  # Arrow is slow to import.

    return read_workbook(content, options)


# A file that has none of these signatures is text: JSON if it starts like JSON, or else delimited.
_FORMATS = (
    _Format(NPY_SIGNATURE, ".npy", read_npy),
    _Format(b"PAR1", "Parquet", read_parquet),
    _Format(_ZIP_SIGNATURE, "xlsx", _read_zipped),
    _Format(HDF5_SIGNATURE, ".h5ad", read_h5ad),
)


def read_file(content: bytes, options: ReadOptions) -> Table | Cells | AnnotatedMatrix:
    if known := _format_of(content):
        with reporting_damage(known.name):
            return known.read(content, options)
    if content.startswith(_OLD_EXCEL_SIGNATURE):
        raise InputError("an old or password-protected Excel file; save it as xlsx or CSV")
    if content.startswith(b"%%MatrixMarket"):
        raise InputError("a Matrix Market file; load it with scipy.io.mmread, and save it as .npz")
    content = as_utf8(content, options.encoding)
    if is_json(content):
        return read_json(content)
    from drcore.tables.readers.delimited import read_delimited  # Arrow is slow to import.

    return read_delimited(content, options)


def unpacked(content: bytes) -> Generator[tuple[str, bytes]]:
    """The files in a zip archive in the order of their names, or else the one, without a name."""
    if not content.startswith(_ZIP_SIGNATURE):
        yield "", decompress(content)
        return
    with reporting_damage("xlsx, .npz or zip"):
        archive = ZipFile(io.BytesIO(content))
        if "xl/workbook.xml" in archive.namelist() or is_npz(archive):
            yield "", content
            return
        # A desktop packs files of its own beside the user's.
        paths = [PurePosixPath(m.filename) for m in archive.infolist() if not m.is_dir()]
        paths = sorted(path for path in paths if not path.name.startswith((".", "~$")))
        if not 0 < len(paths) <= _MAX_FILES:
            raise LimitError(f"expected 1 to {_MAX_FILES:,} files; got {len(paths):,}")
        size = sum(member.file_size for member in archive.infolist())
        for path in paths:
            check_unpacked(size, len(content))
            member = decompress(packed := read_member(archive, str(path)))
            size += len(member) - len(packed)
            yield path.name, member


def decompress(content: bytes) -> bytes:
    if not content.startswith(_GZIP_SIGNATURE):
        return content
    with reporting_damage("gzip"):
        # The size is measured first, without keeping the data, so that a refusal takes no memory.
        with gzip.open(io.BytesIO(content)) as file:
            check_unpacked(file.seek(unpacked_limit(len(content)) + 1), len(content))
        return gzip.decompress(content)


def may_be_annotated(content: bytes) -> bool:
    """Whether the file starts as .h5ad or .npz does, whose arrays can be named by key."""
    return content.startswith((HDF5_SIGNATURE, _ZIP_SIGNATURE, _GZIP_SIGNATURE))


def parsing_cost(content: bytes) -> float:
    """How many bytes of JSON would take as long to read as this file does at worst."""
    if content.startswith(NPY_SIGNATURE):
        return 0 if is_numeric_npy(content) else _TEXT_COST * len(content)
    if content.startswith(_GZIP_SIGNATURE) or _format_of(content):
        return math.inf  # A compressed file's size says nothing about the work.
    return len(content) * (1 if is_json(content) else _TEXT_COST)


def _format_of(content: bytes) -> _Format | None:
    return next((known for known in _FORMATS if content.startswith(known.signature)), None)
