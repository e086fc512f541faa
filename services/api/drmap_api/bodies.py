"""From a JSON or multipart body to a checked request.

FastAPI's own parsing takes one media type per route and is four times slower on matrices.
"""

from http import HTTPStatus
from typing import Any, TypeVar

import fastapi
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Message

from drcore.errors import InputError, LimitError, explaining
from drcore.tables.files import read_table, read_vector
from drcore.tables.matrices import as_table
from drcore.tables.reading import Reading
from drcore.tables.table import check_same_rows
from drcore.tables.vectors import as_vector
from drmap_schemas.base import Bulk, Request
from drmap_schemas.problems import NotFoundError
from drmap_store import Store

SomeRequest = TypeVar("SomeRequest", bound=Request)
Body = bytes | dict[str, str | bytes]
"""JSON, or a form's fields, with the content of files as bytes."""

_MAX_FIELD_BYTES = 64 << 20


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # Files are needed whole in memory, so a detour by disk only costs time.


async def receive(http: fastapi.Request) -> Body:
    http = _limited(http, http.app.state.gateway.settings.max_body_bytes)
    media_type = http.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "application/json":
        return await http.body()
    if media_type != "multipart/form-data":
        raise HTTPException(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            f"expected Content-Type application/json or multipart/form-data; got {media_type!r}",
        )
    try:
        form = await _InMemoryParser(
            http.headers, http.stream(), max_part_size=_MAX_FIELD_BYTES
        ).parse()
    except MultiPartException as error:
        raise InputError(f"body: not a valid form: {error.message}") from None
    fields: dict[str, str | bytes] = {}
    for name, value in form.multi_items():
        if name in fields:
            raise InputError(f"{name}: given twice; expected one value or one file")
        fields[name] = await value.read() if isinstance(value, UploadFile) else value
    await form.close()
    return fields


def parse(body: Body, request_type: type[SomeRequest], store: Store) -> SomeRequest:
    """The request, with a table or a stored dataset for each matrix and an array for each vector.

    All that can be refused without computing is refused here, before anything is stored.
    """
    if isinstance(body, bytes):
        fields = _from_json(body, "body")
        if not isinstance(fields, dict):
            raise InputError("body: expected a JSON object")
    else:
        fields = {name: _form_value(name, value, request_type) for name, value in body.items()}
    with explaining():
        request = request_type.model_validate({k: v for k, v in fields.items() if v is not None})
    bulk: dict[str, Any] = {}
    for name in request_type.fields_of(Bulk.MATRIX):
        if (value := getattr(request, name)) is not None:
            bulk[name] = _matrix(value, name, store, None if bulk else request)
    first = next(iter(bulk.values()), ())
    for name in request_type.fields_of(Bulk.VECTOR):
        if isinstance(value := getattr(request, name), bytes):
            bulk[name] = read_vector(value, name, len(first))
        elif not isinstance(value, str | None):
            bulk[name] = as_vector(value, name)
        elif value is not None and value in store.datasets:  # Any other text names a column.
            bulk[name] = as_vector(store.datasets.load(store.datasets.locate(value)), name)
    check_same_rows(first, **{name: value for name, value in bulk.items() if value is not first})
    return request.model_copy(update=bulk)


def _limited(http: fastapi.Request, limit: int) -> fastapi.Request:
    """FastAPI's own limit answers in plain text, and does not say what the limit is."""
    declared, received = int(http.headers.get("content-length", 0)), 0

    async def counting() -> Message:
        nonlocal received
        if declared <= limit:
            message = await http.receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise LimitError(f"the body is larger than {limit:,} bytes (DRMAP_MAX_BODY_BYTES)")

    return fastapi.Request(http.scope, counting)


def _matrix(value: object, field: str, store: Store, reading: object) -> Any:
    if isinstance(value, bytes):
        choices = Reading.model_fields if isinstance(reading, Reading) else ()
        return read_table(value, field, **{name: getattr(reading, name) for name in choices})
    if not isinstance(value, str):
        return as_table(value, field)
    try:
        return store.datasets.locate(value)
    except NotFoundError as error:
        error.args = (f"{field}: {error}; expected rows, a file, or the id of a dataset",)
        raise


def _form_value(name: str, value: str | bytes, request_type: type[Request]) -> object:
    if isinstance(value, bytes):
        return value
    if name not in request_type.text_fields() and value.lstrip().startswith(("[", "{")):
        return _from_json(value, name)
    return value or None


def _from_json(text: str | bytes, field: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{field}: not valid JSON: {error}") from None
