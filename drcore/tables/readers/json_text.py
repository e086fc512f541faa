"""JSON: a list of rows or records, any form that pandas writes, or JSON Lines."""

import re
from dataclasses import replace
from itertools import chain
from typing import cast

from pydantic_core import from_json

from drcore.errors import InputError
from drcore.tables.limits import MAX_CELLS, check_budget, check_cells
from drcore.tables.matrices import as_table, is_time_label, table_of
from drcore.tables.table import Table

# More than the first bracket is matched, because a CSV file may start with `[Settings]`.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*(?:[\[{\]"]|[-\d.]+\s*,)|\{\s*")')
_JSON_LINES = re.compile(rb"\}[^\S\n]*\n\s*\{")
# The memory that Python takes for a float and its place in a list.
_PYTHON_VALUE_BYTES = 32


def is_json(content: bytes) -> bool:
    return _JSON_START.match(content) is not None


def read_json(content: bytes) -> Table:
    content, notes = _without_cut_line(content.strip())
    match read_json_value(content):
        case {"columns": list(names), "index": list(index), "data": list(rows)} if (
            len(index) == len(rows) > 0 and is_time_label(index[0]) and "time" not in names
        ):
            rows = [[t, *r] if isinstance(r, list) else r for t, r in zip(index, rows, strict=True)]
            table = as_table(table_of(rows), "data", ["time", *map(str, names)])
        case {"columns": list(names), "data": list(rows)}:
            table = as_table(table_of(rows), "data", list(map(str, names)))
        case {"schema": {"fields": list()}, "data": list(records)} | records:
            if key := _key_of_records(records):
                notes += (f"only the records in {key!r:.80} were read",)
                records = cast(dict[str, object], records)[key]
            table = table_of(_joined(records))
    return replace(table, origin=replace(table.origin, notes=table.origin.notes + notes))


def read_json_value(content: bytes) -> object:
    """The value in a JSON file. A file in JSON Lines gives the list of its records."""
    content = content.strip()
    check_budget(_PYTHON_VALUE_BYTES * content.count(b","))
    if _is_json_lines(content):
        content = b"[%b]" % b",".join(line for line in content.splitlines() if line.strip())
    return parse_json(content)


def _key_of_records(value: object) -> str:
    """A web service puts its records in an envelope, as the only list."""
    parts = value.items() if isinstance(value, dict) else ()
    lists = [(key, part) for key, part in parts if isinstance(part, list) and part]
    return lists[0][0] if len(lists) == 1 and isinstance(lists[0][1][0], dict) else ""


def _joined(value: object) -> object:
    """Records may come in a list for each series."""
    if not isinstance(value, list) or not all(isinstance(part, list) for part in value):
        return value
    is_nested = isinstance(next(chain.from_iterable(value), None), dict)
    return list(chain.from_iterable(value)) if is_nested else value


def _is_json_lines(content: bytes) -> bool:
    return content.startswith(b"{") and _JSON_LINES.search(content) is not None


def _without_cut_line(content: bytes) -> tuple[bytes, tuple[str, ...]]:
    if _is_json_lines(content):
        start = content.rfind(b"\n")
        try:
            from_json(content[start:])
        except ValueError:
            return content[:start], ("the last line is cut off, and was skipped",)
    return content, ()


def parse_json(content: bytes) -> object:
    """Parse JSON, within the limit on values and the parser's own limit of 200 nested levels."""
    if len(content) > 2 * MAX_CELLS:  # A value and its comma take two bytes or more.
        check_cells(content.count(b","), 1)
    try:
        return from_json(content)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None
