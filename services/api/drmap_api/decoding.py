"""From a body's bytes to a request with tables. Needs no Redis, so any process can do it."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from drcore.errors import InputError, explaining, naming
from drcore.tables.files import parse_json, read_table
from drcore.tables.matrices import as_table
from drcore.tables.reading import Reading
from drmap_schemas.base import Bulk, Request

SomeRequest = TypeVar("SomeRequest", bound=Request)
Decoded = TypeVar("Decoded")
Body = bytes | dict[str, str | bytes]
"""JSON, or a form's fields, with the content of files as bytes."""

_NICENESS = 10


def decode(body: Body, request_type: type[SomeRequest]) -> SomeRequest:
    """Each matrix becomes a table, unless it is a dataset's id."""
    if isinstance(body, bytes):
        with naming("body"):
            if not isinstance(fields := parse_json(body), dict):
                raise InputError("expected a JSON object")
    else:
        fields = _form_fields(body, request_type)
    with explaining():
        request = request_type.model_validate({k: v for k, v in fields.items() if v is not None})
    tables: dict[str, Any] = {}
    for name in request_type.fields_of(Bulk.MATRIX):
        if (value := getattr(request, name)) is not None:
            tables[name] = _matrix(value, name, None if tables else request)
    for field in request_type.fields_of(Bulk.MATRICES):
        named = getattr(request, field) or {}
        tables[field] = {name: _matrix(value, name, None) for name, value in named.items()}
    return request.model_copy(update=tables)


def politely(read: Callable[[Body], Decoded], body: Body) -> Decoded:
    """For a process of its own, which then gives way to the gateway."""
    os.nice(_NICENESS - min(os.nice(0), _NICENESS))
    return read(body)


def _matrix(value: object, field: str, reading: object) -> Any:
    if isinstance(value, bytes):
        choices = Reading.model_fields if isinstance(reading, Reading) else ()
        return read_table(value, field, **{name: getattr(reading, name) for name in choices})
    return value if isinstance(value, str) else as_table(value, field)


def _form_fields(form: dict[str, str | bytes], request_type: type[Request]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for place, text in form.items():
        value: object = text or (None if isinstance(text, str) else text)
        if (
            isinstance(text, str)
            and place not in request_type.text_fields()
            and text.lstrip().startswith(("[", "{"))
        ):
            with naming(place):
                value = parse_json(text.encode())
        field, dotted, name = place.partition(".")
        if dotted and field in request_type.fields_of(Bulk.MATRICES):
            others = fields.get(field)
            value = (others if isinstance(others, dict) else {}) | {name: value}
            place = field
        fields[place] = value
    return fields
