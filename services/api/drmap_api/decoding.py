"""From a body's bytes to a request with tables. Needs no Redis, so any process can do it."""

from contextlib import suppress
from typing import Any

from drcore.errors import InputError, LimitError, prefix_errors
from drcore.preprocessing.preview import Preview
from drcore.tables.limits import OverBudget
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.readers.json_text import parse_json
from drcore.tables.table import Table
from drmap_api.budget import Body, Budget
from drmap_backend.common.schemas import FieldKind, Request
from drmap_backend.common.sources import read_request, unread_request
from drmap_backend.datasets.schemas import DatasetRequest, SheetsRequest
from drmap_backend.datasets.service import previewed

_MOST_FIELDS = 1000


def decode[SomeRequest: Request](
    request_type: type[SomeRequest], body: Body, budget: Budget
) -> SomeRequest:
    """Rows and files become tables, or if that would cost more than the budget, stay files."""
    fields = _fields(body, request_type)
    with suppress(OverBudget), budget.enforced():
        return read_request(request_type, fields)
    return unread_request(request_type, fields)


def decode_dataset(body: Body, budget: Budget) -> tuple[Table, Preview] | DatasetRequest:
    """The table to store, or else the request, for a worker to carry out."""
    fields = _fields(body, DatasetRequest)
    if not isinstance(fields.get("file"), str):
        with suppress(OverBudget), budget.enforced():
            return previewed(read_request(DatasetRequest, fields))
    return unread_request(DatasetRequest, fields)


def decode_sheets(body: Body, budget: Budget) -> list[str]:
    from drcore.tables.readers.workbooks import sheet_names  # Arrow is slow to import.

    request = decode(SheetsRequest, body, budget)
    with prefix_errors("file"), reporting_damage("xlsx"):
        return sheet_names(request.file)


def _fields(body: Body, request_type: type[Request]) -> dict[str, Any]:
    if isinstance(body, bytes):
        with prefix_errors("body"):
            if not isinstance(fields := parse_json(body), dict):
                raise InputError("expected a JSON object")
    else:
        fields = _form_fields(body, request_type)
    if len(fields) > _MOST_FIELDS:
        raise LimitError(f"body: it has {len(fields):,} fields; the limit is {_MOST_FIELDS:,}")
    return fields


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
        if dotted and field in request_type.fields_of(FieldKind.TABLES):
            others = fields.get(field)
            value = (others if isinstance(others, dict) else {}) | {name: value}
            place = field
        fields[place] = value
    return fields
