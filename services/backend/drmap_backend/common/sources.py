"""From a request's rows and files to tables and vectors. Needs no Redis, so any process can."""

from typing import Any

from drcore.preprocessing.schema import Preview, preview
from drcore.tables.matrices import as_table
from drcore.tables.readers.files import read_table, read_vector
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Table
from drcore.tables.vectors import as_vector
from drmap_backend.common.schemas import FieldKind, SomeRequest
from drmap_backend.datasets.schemas import DatasetRequest


def read_bulk(request: SomeRequest) -> SomeRequest:
    """Text stays as it is, since it names a dataset or a column."""
    read: dict[str, Any] = {}
    for name in request.fields_of(FieldKind.MATRIX):
        if (value := getattr(request, name)) is not None:
            read[name] = _matrix(value, name, None if read else request)
    first = next(iter(read.values()), None)
    for field in request.fields_of(FieldKind.MATRICES):
        named = getattr(request, field) or {}
        read[field] = {name: _matrix(value, name, None) for name, value in named.items()}
    for name in request.fields_of(FieldKind.VECTOR):
        value = getattr(request, name)
        if not isinstance(value, bytes | str | None):
            read[name] = as_vector(value, name)
        elif isinstance(value, bytes) and isinstance(first, Table):
            read[name] = read_vector(value, name, len(first))
    return request.model_copy(update=read)


def previewed(request: DatasetRequest) -> tuple[Table, Preview]:
    """The table of a request whose file has been read, and what a fit would make of it."""
    table = as_table(request.file, "file", request.columns)
    table.check_unbroken("file")
    return table, preview(table)


def _matrix(value: object, field: str, reading: object) -> Table | str:
    if isinstance(value, bytes):
        choices = ReadOptions.model_fields if isinstance(reading, ReadOptions) else ()
        return read_table(value, field, **{name: getattr(reading, name) for name in choices})
    return value if isinstance(value, str) else as_table(value, field)
