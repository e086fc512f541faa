"""From a body's bytes to a request with tables. Needs no Redis, so any process can do it."""

from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from drcore.errors import InputError, LimitError, as_input_errors, prefix_errors
from drcore.preprocessing.schema import Preview
from drcore.tables.limits import OverBudget
from drcore.tables.readers.files import parse_json
from drcore.tables.table import Table
from drmap_api.budget import Body, Budget
from drmap_backend.common.schemas import FieldKind, Request, SomeRequest
from drmap_backend.common.sources import previewed, read_bulk
from drmap_backend.datasets.schemas import DatasetRequest

_MOST_FIELDS = 1000


def decode(request_type: type[SomeRequest], body: Body, budget: Budget) -> SomeRequest:
    """Each matrix becomes a table, unless it is a dataset's id.

    If that would cost more than the budget, each stays a file, for a worker to read.
    """
    request = _validated(body, request_type)
    with suppress(OverBudget), budget.enforced():
        return read_bulk(request)
    return _unread(request)


def decode_dataset(body: Body, budget: Budget) -> tuple[Table, Preview] | DatasetRequest:
    """The table to store, or else the request, for a worker to carry out."""
    request = _validated(body, DatasetRequest)
    if not isinstance(request.file, str):
        with suppress(OverBudget), budget.enforced():
            return previewed(read_bulk(request))
    return _unread(request)


def _validated(body: Body, request_type: type[SomeRequest]) -> SomeRequest:
    if isinstance(body, bytes):
        with prefix_errors("body"):
            if not isinstance(fields := parse_json(body), dict):
                raise InputError("expected a JSON object")
    else:
        fields = _form_fields(body, request_type)
    if len(fields) > _MOST_FIELDS:
        raise LimitError(f"body: it has {len(fields):,} fields; the limit is {_MOST_FIELDS:,}")
    with as_input_errors():
        return request_type.model_validate({k: v for k, v in fields.items() if v is not None})


def _unread(request: SomeRequest) -> SomeRequest:
    def as_file(matrix: object) -> object:
        return matrix if isinstance(matrix, bytes | str | None) else to_json(matrix)

    files = {name: as_file(getattr(request, name)) for name in request.fields_of(FieldKind.MATRIX)}
    for field in request.fields_of(FieldKind.MATRICES):
        files[field] = {name: as_file(one) for name, one in (getattr(request, field) or {}).items()}
    return request.model_copy(update=files)


def _form_fields(form: dict[str, str | bytes], request_type: type[Request]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for place, text in form.items():
        value: object = text or (None if isinstance(text, str) else text)
        if (
            isinstance(text, str)
            and place not in request_type.text_fields()
            and text.lstrip().startswith(("[", "{"))
        ):
            with prefix_errors(place):
                value = parse_json(text.encode())
        field, dotted, name = place.partition(".")
        if dotted and field in request_type.fields_of(FieldKind.MATRICES):
            others = fields.get(field)
            value = (others if isinstance(others, dict) else {}) | {name: value}
            place = field
        fields[place] = value
    return fields
