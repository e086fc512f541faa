"""A job's request, stored as its options and its tables."""

import zlib
from collections.abc import Iterator
from hashlib import sha256
from typing import TypeVar

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from drcore.tables.table import Table
from drmap_schemas.base import Bulk, Request
from drmap_store.blobs import Blob, Blobs, StoredTable

SomeRequest = TypeVar("SomeRequest", bound=Request)


class Inputs(BaseModel):
    options: Blob
    digest: str
    """Of the options alone."""
    tables: dict[str, StoredTable]
    """By field; one of several in a field is called `field.name`."""
    owned: list[Blob]
    """What goes when the job ends. A dataset's blob is only borrowed."""

    @classmethod
    def stage(cls, request: Request, blobs: Blobs) -> "Inputs":
        text = _options(request)
        options, tables = blobs.stage(text), {}
        owned = [options]
        for name, matrix in _matrices(request):
            if isinstance(matrix, Table):
                matrix = blobs.stage_table(matrix)
                owned.append(matrix.blob)
            tables[name] = matrix
        return cls(options=options, digest=sha256(text).hexdigest(), tables=tables, owned=owned)

    def request(self, request_type: type[SomeRequest], blobs: Blobs) -> SomeRequest:
        fields = from_json(blobs.read(self.options))
        for place, stored in self.tables.items():
            field, dotted, name = place.partition(".")
            holder = fields.setdefault(field, {}) if dotted else fields
            holder[name if dotted else field] = blobs.read_table(stored)
        return request_type(**fields)


def digest_of(request: Request) -> str:
    """Tells a repeat of a call from another call."""
    digest = sha256(_options(request))
    for name, matrix in _matrices(request):
        if isinstance(matrix, Table):
            values = zlib.crc32(np.ascontiguousarray(matrix.values).reshape(-1).view(np.uint8).data)
            digest.update(to_json([name, values, matrix.names, matrix.words]))
        else:
            digest.update(to_json([name, matrix.blob.id]))
    return digest.hexdigest()


def _options(request: Request) -> bytes:
    bulky = request.fields_of(Bulk.MATRIX) + request.fields_of(Bulk.MATRICES)
    options = {name: value for name, value in request if name not in bulky}
    return to_json(options, fallback=lambda array: array.tolist())


def _matrices(request: Request) -> Iterator[tuple[str, Table | StoredTable]]:
    for field in request.fields_of(Bulk.MATRIX):
        if (matrix := getattr(request, field)) is not None:
            yield field, matrix
    for field in request.fields_of(Bulk.MATRICES):
        for name, matrix in (getattr(request, field) or {}).items():
            yield f"{field}.{name}", matrix
