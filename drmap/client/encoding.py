"""From the client's arguments to a request body."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from drcore.numerics.arrays import Numbers, bytes_of
from drcore.tables.annotated import as_annotated, by_key
from drcore.tables.matrices import as_table
from drcore.tables.readers.options import NO_OPTIONS
from drcore.tables.table import Table
from drcore.tables.vectors import as_vector, is_series, keyed_vector
from drcore.tables.waveforms.reading import is_sound_file
from drcore.tables.writing import npz_bytes, parquet_bytes, zip_bytes
from drmap_backend.common.schemas import FieldKind, Request
from drmap_backend.common.sources import are_paths

# Below this many values JSON is quicker than a multipart body.
_JSON_VALUES = 2000


def encode(request_type: type[Request], fields: dict[str, Any]) -> dict[str, Any]:
    """httpx's arguments for these fields. Large tables travel as .npy or Parquet."""
    fields = {name: value for name, value in fields.items() if value is not None}
    matrices = request_type.fields_of(FieldKind.TABLE)
    vectors = request_type.fields_of(FieldKind.VECTOR)
    files: dict[str, bytes] = {}
    parts: dict[str, Table | Numbers] = {}
    several = {
        f"{field}.{name}": matrix
        for field in request_type.fields_of(FieldKind.TABLES)
        for name, matrix in fields.pop(field, {}).items()
    }
    fields |= several
    if matrices and (annotated := as_annotated(fields.get(matrices[0]))):
        annotated = replace(annotated, key=fields.pop("matrix", None))
        for name in fields.keys() & {*matrices, *several, *vectors}:
            fields[name] = by_key(annotated, fields[name], name)
        is_sparse = request_type.takes_sparse and annotated.is_sparse
        fields[matrices[0]] = npz_bytes(annotated) if is_sparse else annotated
    index = getattr(fields.get(matrices[0]), "index", None) if matrices else None
    for name in (*matrices, *several, *vectors):
        value: Any = fields.get(name)
        if isinstance(value, bytes) or are_paths(value):
            files[name] = _content(value)
            del fields[name]
        elif name == "points" and isinstance(value, Table) and value.recordings:
            # Their basemap may cut them into other windows and bands.
            files[name] = zip_bytes((one.name, one.file()) for one in value.recordings)
            said = value.origin.options.model_dump(include={"sample_rate", "channels"})
            fields = {
                key: own
                for key, own in (said | fields).items()
                if key != name and own not in (None, ())
            }
        elif (
            isinstance(value, np.ndarray)
            and value.ndim == 1
            and value.dtype.kind in "fi"
            and name in matrices
        ):
            files[name] = _npy(fields.pop(name))  # Samples.
        elif value is None or isinstance(value, str):
            continue
        elif name in vectors:
            is_in_order = is_series(value) and value.index.equals(index)
            parts[name] = (as_vector if is_in_order else keyed_vector)(fields.pop(name), name)
        else:
            table = as_table(fields.pop(name), name)
            if name == "points":
                table = table.with_empty_rows()
            if len(matrices) < 2 and table.origin.index:  # Only a second table is matched by it.
                table = replace(table, origin=replace(table.origin, index=()))
            parts[name] = table
            if isinstance(value, list | tuple) and (table.origin.broken or table.origin.absent):
                files[name] = _json(value)  # As it is, so that each faulty row gets its own answer.
                del parts[name]
            else:
                table.check_well_formed(name)
    sizes = map(_size, parts.values())
    is_keyed = any(isinstance(parts.get(name), Table) for name in vectors)
    is_plain = not (files or several or is_keyed) and not any(map(_has_origin, parts.values()))
    if is_plain and sum(sizes) <= _JSON_VALUES:
        return {"content": _json(fields | parts), "headers": {"Content-Type": "application/json"}}
    files |= {name: _file(part) for name, part in parts.items()}
    form = {k: v if isinstance(v, str) else _json(v).decode() for k, v in fields.items()}
    return multipart(form, files)


def multipart(form: dict[str, str], files: dict[str, bytes]) -> dict[str, Any]:
    """httpx sends a file in pieces. Of bytes it copies all the rest after each piece."""
    return {"data": form, "files": {name: io.BytesIO(content) for name, content in files.items()}}


def _content(source: Any) -> bytes:
    if isinstance(source, bytes):
        return source
    paths = list(map(Path, source if isinstance(source, list | tuple) else [source]))
    files = ((path.name, path.read_bytes()) for path in paths)
    is_alone = len(paths) == 1 and not is_sound_file(paths[0])  # A verdict needs its name.
    return paths[0].read_bytes() if is_alone else zip_bytes(files)


def _size(part: Table | Numbers) -> int:
    if not isinstance(part, Table):
        return part.size
    return part.values.size + sum(map(len, part.lists.values()))


def _has_origin(part: Table | Numbers) -> bool:
    """Whether the service needs to know how the table was read, which only Parquet can say."""
    if not isinstance(part, Table):
        return False
    return bool(part.origin.units or part.origin.index or part.origin.options != NO_OPTIONS)


def _json(value: Any) -> bytes:
    if isinstance(value, dict):
        value = {k: _listed(v) if isinstance(v, Table) else v for k, v in value.items()}
    return to_json(value, fallback=_plain)


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Iterable) else str(value)


def _listed(table: Table) -> object:
    rows: list[Any] = (
        list(map(table.row, range(len(table)))) if table.words else table.values.tolist()
    )
    for column in table.lists:
        for row, numbers in zip(rows, table.as_lists(column).split(), strict=True):
            row[column] = numbers.tolist()
    return [dict(zip(table.names, row, strict=True)) for row in rows] if table.names else rows


def _file(part: Table | Numbers) -> bytes:
    if not isinstance(part, Table):
        return to_json(part.tolist()) if part.dtype == object else _npy(part)
    is_plain = not (part.names or part.words or part.lists or _has_origin(part))
    return _npy(part.values) if is_plain else parquet_bytes(part)


def _npy(array: Numbers) -> bytes:
    """As `np.save` writes it, with one copy in place of several."""
    array = np.ascontiguousarray(array)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return b"".join([header.getvalue(), bytes_of(array)])
