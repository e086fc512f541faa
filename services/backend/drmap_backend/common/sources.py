"""From the fields of a call to a request whose tables are read. Needs no Redis.

The gateway, the workers and the command line all make their requests here.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from drcore.errors import UnsettledError, as_input_errors
from drcore.tables.annotated import AnnotatedMatrix, by_key
from drcore.tables.matrices import as_table
from drcore.tables.readers.files import read_annotated, read_vector
from drcore.tables.readers.formats import may_be_annotated
from drcore.tables.readers.options import NO_OPTIONS, ReadOptions
from drcore.tables.table import Provenance, Table
from drcore.tables.vectors import as_vector, keyed_vector
from drcore.tables.waveforms.reading import is_recording
from drmap_backend.common.schemas import ID, FieldKind, Request, TableSource


def read_request[SomeRequest: Request](
    request_type: type[SomeRequest], fields: Mapping[str, Any]
) -> SomeRequest:
    """Rows and files become tables and vectors. Text stays, as it names a dataset or a column.

    Recordings and ambiguous files of points stay too, since their basemap says how to read them.
    """
    request = _validated(request_type, fields)
    options = request.read_options()
    read: dict[str, Any] = {}
    like = Provenance(
        options=ReadOptions(encoding=options.encoding) if options.encoding else NO_OPTIONS
    )
    annotated: AnnotatedMatrix | None = None
    found: TableSource | AnnotatedMatrix
    for place, source in tables_of(request).items():
        field = place.partition(".")[2] or place
        is_file = isinstance(source, bytes) or are_paths(source)
        if request.has_basemap and (
            options.sample_rate or (is_file and is_recording(source, options))
        ):
            read[place] = source if is_file or isinstance(source, str) else as_table(source, field)
            continue
        try:
            source = by_key(annotated, source, field)
            found = _read_source(source, field, NO_OPTIONS if read else options, like)
        except UnsettledError:
            if not request.has_basemap:
                raise
            found = source
        if isinstance(found, AnnotatedMatrix):
            annotated = annotated if read else found
            found = found if request.takes_sparse and not read else as_table(found, field)
        read[place] = found
    first = next(iter(read.values()), None)
    for name, source in vectors_of(request).items():
        source = Path(source).read_bytes() if isinstance(source, PathLike) else source
        if not isinstance(source := by_key(annotated, source, name), bytes | str):
            read[name] = keyed_vector(source, name)
        elif isinstance(source, bytes) and isinstance(first, Table | AnnotatedMatrix):
            n_rows = len(first if isinstance(first, Table) else first.id_table())
            read[name] = read_vector(source, name, n_rows, like)
    return request.model_copy(update=nested(read))


def unread_request[SomeRequest: Request](
    request_type: type[SomeRequest], fields: Mapping[str, Any]
) -> SomeRequest:
    """Rows become JSON files, and no file is read."""
    request = _validated(request_type, fields)
    files = {
        place: source if isinstance(source, bytes | str) else to_json(source)
        for place, source in tables_of(request).items()
    }
    vectors = {
        name: source if isinstance(source, bytes | str) else as_vector(source, name)
        for name, source in vectors_of(request).items()
    }
    return request.model_copy(update=nested(files | vectors))


def _read_source(
    source: Any, field: str, options: ReadOptions, like: Provenance
) -> Table | AnnotatedMatrix | str:
    """Errors name a path, or else the field."""
    if isinstance(source, str):
        return source
    if are_paths(source):
        return read_annotated(source, None, options, like)
    # Rows become a table first, so that a caller's list of texts is never taken for paths.
    known = source if isinstance(source, bytes) else as_table(source, field)
    return read_annotated(known, field, options, like)


def are_paths(source: object) -> bool:
    """Whether this is a path or a list of paths, which no JSON is."""
    paths = source if isinstance(source, list | tuple) else [source]
    return bool(paths) and all(isinstance(path, PathLike) for path in paths)


def tables_of(request: Request) -> dict[str, TableSource]:
    """By place: a field's name, or `field.name` for one of several in a field."""
    found = {
        name: source
        for name in request.fields_of(FieldKind.TABLE)
        if (source := getattr(request, name)) is not None
    }
    for field in request.fields_of(FieldKind.TABLES):
        found |= {f"{field}.{name}": one for name, one in (getattr(request, field) or {}).items()}
    return found


def keys_of(request: Request) -> dict[str, str]:
    """By place, the texts that name parts of the first table, if that is a file of arrays."""
    sources = tables_of(request)
    first = next(iter(sources.values()), None)
    if not isinstance(first, bytes) or not may_be_annotated(first):
        return {}
    return {p: s for p, s in sources.items() if isinstance(s, str) and not ID.fullmatch(s)}


def vectors_of(request: Request) -> dict[str, Any]:
    names = request.fields_of(FieldKind.VECTOR)
    return {name: source for name in names if (source := getattr(request, name)) is not None}


def nested(by_place: Mapping[str, object]) -> dict[str, Any]:
    """The fields of a request, from values by place."""
    fields: dict[str, Any] = {}
    for place, value in by_place.items():
        field, dotted, name = place.partition(".")
        if dotted:
            fields.setdefault(field, {})[name] = value
        else:
            fields[field] = value
    return fields


def _validated[SomeRequest: Request](
    request_type: type[SomeRequest], fields: Mapping[str, Any]
) -> SomeRequest:
    with as_input_errors():
        return request_type.model_validate({k: v for k, v in fields.items() if v is not None})
