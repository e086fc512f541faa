"""What a message says: whole records, or one tag's reading."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any

from drcore.errors import InputError
from drcore.tables.matrices import table_of
from drcore.tables.names import QUALITY_NAME, VALUE_NAME
from drcore.tables.readers.json_text import parse_json, read_json_value
from drcore.tables.spellings import BAD_QUALITY, is_no_reading, is_number, parse_number, split_unit
from drcore.tables.table import Cell, quoted_list
from drcore.tables.times import parse_times

Record = dict[str, Any]

# Narrower than for a file's columns: one message cannot show that `install_date` never moves.
_TIME_KEY = re.compile(r"(?i)[_@]?(ts?|(date|source)?[ _]?time([ _]?stamp)?)(_ms)?")
_MAX_WORD = 1000


def read_records(payload: bytes) -> list[Record]:
    """From a JSON record, a list of them, or JSON Lines."""
    value = read_json_value(payload)
    records: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) and record for record in records):
        raise InputError(f"expected a JSON record or a list of them; got {payload[:40]!r}")
    return list(map(_flat, records))


def read_reading(payload: bytes) -> tuple[Cell, datetime | None]:
    """The value and its time, from a bare number or word, or from a JSON record."""
    payload = payload.strip()
    if not payload.startswith((b"{", b"[", b'"')):
        return _cell(payload.decode()), None
    if not isinstance(parsed := parse_json(payload), dict):
        return _cell(parsed), None
    record = _flat(parsed)
    names = [key for key in record if key == "v" or VALUE_NAME.fullmatch(key)]
    if not names:
        raise InputError(f"expected a key `value`; got {quoted_list(record)}")
    name = min(names, key=lambda key: (key.lower() != "value", key.lower() == "state"))
    qualities = (str(record[key]) for key in record if QUALITY_NAME.fullmatch(key))
    is_bad = any(re.match(BAD_QUALITY, quality, re.IGNORECASE) for quality in qualities)
    return None if is_bad else _cell(record[name]), time_in(record)


def time_in(record: Record, without: Collection[str] = ()) -> datetime | None:
    """The record's own time, if it has one in a key other than those."""
    for key, value in record.items():
        if value is not None and key not in without and _TIME_KEY.fullmatch(key):
            cell = _cell(value)
            with suppress(ValueError):
                cell = float(cell or "")
            if time := parse_times([cell])[0]:
                return time
            raise InputError(f"{key} is {value!r:.40}; expected an ISO 8601 or a Unix time")
    return None


def as_quantity(cell: Cell) -> Cell:
    """The cell as a column of numbers takes it. One with a unit is left for the service."""
    if not isinstance(cell, str):
        return cell
    if is_no_reading(cell):
        return None
    if (number := parse_number(cell, None)) is not None:
        return number
    digits, unit = split_unit(cell)
    if unit and is_number(digits):
        return cell
    raise InputError(f"expected a number; got {cell!r:.40}")


def _flat(record: Record) -> Record:
    """Each record is flattened alone, so that its names do not depend on its neighbours."""
    if not any(isinstance(value, dict) for value in record.values()):
        return record
    table = table_of([record])
    return dict(zip(table.columns, table.row(0), strict=True))


def _cell(value: object) -> Cell:
    if isinstance(value, int | float):
        return float(value)
    if value is None or (isinstance(value, str) and len(value) <= _MAX_WORD):
        return value and value.strip()
    raise InputError(f"expected a number or a word; got {value!r:.40}")
