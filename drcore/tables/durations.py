"""Lengths of time, as options give them."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

_SECONDS = {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_WITH_UNIT = re.compile(rf"(\d{{1,12}}(?:\.\d{{1,9}})?)? ?({'|'.join(_SECONDS)})s?")
_CENTURY = 3.2e9


def _as_seconds(length: object) -> object:
    if isinstance(length, timedelta):
        return length.total_seconds()
    if not isinstance(length, str) or length.replace(".", "").isdecimal():
        return length
    # A capital M would be pandas' month.
    if length.endswith("M") or not (found := _WITH_UNIT.fullmatch(length.strip().lower())):
        raise ValueError("expected seconds, or a length such as 10s, 5min, 1h or 7d")
    return float(found[1] or 1) * _SECONDS[found[2]]


Duration = Annotated[
    float,
    Field(ge=1e-3, le=_CENTURY),
    BeforeValidator(_as_seconds),
    WithJsonSchema({"type": ["string", "number"], "examples": ["1min"]}),
]
"""Seconds, which may be given as a `timedelta` or as text with a unit."""
