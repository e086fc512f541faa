"""From the client's arguments to a request body."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from drcore.arrays import Numbers
from drcore.tables.table import as_table
from drcore.tables.vectors import as_vector
from drmap_schemas.base import Bulk, Request

# Below this many values JSON is quicker than a multipart body.
_JSON_VALUES = 2000


def encode(request_type: type[Request], fields: dict[str, Any]) -> dict[str, Any]:
    """httpx's arguments for these fields. Arrays travel as .npy, and paths as their files."""
    fields = {name: value for name, value in fields.items() if value is not None}
    matrices, vectors = request_type.fields_of(Bulk.MATRIX), request_type.fields_of(Bulk.VECTOR)
    files: dict[str, bytes] = {}
    arrays: dict[str, Numbers] = {}
    for name in (*matrices, *vectors):
        if isinstance(fields.get(name), os.PathLike):
            files[name] = Path(fields.pop(name)).read_bytes()
        elif name not in fields or isinstance(fields[name], str):
            continue
        elif name in vectors:
            arrays[name] = as_vector(fields.pop(name), name)
        else:
            table = as_table(fields.pop(name), name)
            arrays[name] = table.values
            if table.names and name == matrices[0] and "columns" in request_type.model_fields:
                fields.setdefault("columns", table.names)
    if not files and sum(array.size for array in arrays.values()) <= _JSON_VALUES:
        return {"content": _json(fields | arrays), "headers": {"Content-Type": "application/json"}}
    files |= {name: _npy(array) for name, array in arrays.items()}
    form = {k: v if isinstance(v, str) else _json(v).decode() for k, v in fields.items()}
    return {"data": form, "files": files}


def _json(value: object) -> bytes:
    return to_json(value, fallback=lambda array: array.tolist())


def _npy(array: Numbers) -> bytes:
    """As `np.save` writes it, with one copy in place of several."""
    array, header = np.ascontiguousarray(array), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return b"".join([header.getvalue(), array.reshape(-1).view(np.uint8).data])
