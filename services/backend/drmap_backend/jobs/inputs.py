"""A job's request, stored as its options, its tables, and any files that are still unread."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from drcore.tables.table import Table
from drmap_backend.common.schemas import FieldKind, Request, SomeRequest
from drmap_backend.common.sources import read_bulk
from drmap_backend.storage.blobs import Blob, Blobs, StoredTable


class Inputs(BaseModel):
    options: Blob
    digest: str
    """Of the options alone."""
    tables: dict[str, StoredTable]
    """By field; one of several in a field is called `field.name`."""
    files: dict[str, Blob] = {}
    """By field, those that were too costly for the gateway to read."""
    owned: list[Blob]
    """What goes when the job ends. A dataset's blob is only borrowed."""

    @classmethod
    def stage(cls, request: Request, blobs: Blobs) -> "Inputs":
        text = options_of(request)
        options = blobs.stage(text)
        inputs = cls(options=options, digest=sha256(text).hexdigest(), tables={}, owned=[options])
        for name, value in bulk_of(request):
            if isinstance(value, bytes):
                inputs.files[name] = blobs.stage(value)
                inputs.owned.append(inputs.files[name])
            elif isinstance(value, Table):
                inputs.tables[name] = blobs.stage_table(value)
                inputs.owned.append(inputs.tables[name].blob)
            else:
                inputs.tables[name] = value
        return inputs

    def request(self, request_type: type[SomeRequest], blobs: Blobs) -> SomeRequest:
        fields = from_json(blobs.read(self.options))
        bulk: dict[str, Any] = {name: blobs.read_table(one) for name, one in self.tables.items()}
        bulk |= {name: bytes(blobs.read(file)) for name, file in self.files.items()}
        for place, value in bulk.items():
            field, dotted, name = place.partition(".")
            holder = fields.setdefault(field, {}) if dotted else fields
            holder[name if dotted else field] = value
        return read_bulk(request_type(**fields))


def options_of(request: Request) -> bytes:
    bulky = {*request.fields_of(FieldKind.MATRIX), *request.fields_of(FieldKind.MATRICES)}
    bulky.update(name for name, _ in bulk_of(request))
    options = {name: value for name, value in request if name not in bulky}
    return to_json(options, fallback=lambda array: array.tolist())


def bulk_of(request: Request) -> Iterator[tuple[str, Table | StoredTable | bytes]]:
    """The request's matrices and files."""
    for field in request.fields_of(FieldKind.MATRIX):
        if (matrix := getattr(request, field)) is not None:
            yield field, matrix
    for field in request.fields_of(FieldKind.MATRICES):
        for name, matrix in (getattr(request, field) or {}).items():
            yield f"{field}.{name}", matrix
    for field in request.fields_of(FieldKind.VECTOR):
        if isinstance(vector := getattr(request, field), bytes | StoredTable):
            yield field, vector
