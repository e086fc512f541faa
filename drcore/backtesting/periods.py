"""Choosing the rows of a history by ranges of positions or of times."""

from collections.abc import Sequence
from datetime import date, datetime, time
from numbers import Integral

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Flags, Floats
from drcore.tables.times import as_seconds, parse_times

Bound = int | str | date | None
Range = tuple[Bound, Bound]
Ranges = Range | Sequence[Range]


def rows_in(ranges: Ranges, times: Floats, field: str) -> Flags:
    """For each row, whether it lies in one of the ranges. `times` are as `as_seconds` gives them.

    A range includes its start and not its end. A time without a zone is that of the rows' clock.
    """
    listed: Sequence[object] = ranges if isinstance(ranges, list | tuple) else [ranges]
    if listed and not isinstance(listed[0], list | tuple):
        listed = [listed]
    chosen = np.zeros(len(times), np.bool_)
    for pair in listed:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(f"{field}: expected ranges, each a start and an end; got {pair!r:.80}")
        inside = np.ones(len(times), np.bool_)
        if pair[0] is not None:
            inside &= _past(pair[0], times, field) >= 0
        if pair[1] is not None:
            inside &= _past(pair[1], times, field) < 0
        if not inside.any():
            raise InputError(f"{field}: no row lies from {pair[0]!s:.40} to {pair[1]!s:.40}")
        chosen |= inside
    return chosen


def _past(bound: object, times: Floats, field: str) -> Floats:
    """How far each row lies past the bound, in rows or in seconds."""
    if isinstance(bound, Integral):
        return np.arange(len(times), dtype=np.float64) - int(bound)
    moment = parse_times([bound])[0] if isinstance(bound, str) else bound
    if not isinstance(moment, date):
        raise InputError(
            f"{field}: expected a row's number, or a time like 2026-03-09 14:00; got {bound!r:.40}"
        )
    if np.isnan(times).all():
        raise InputError(f"{field}: the history has no times that can be read; give row numbers")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    clock = 0 if moment.tzinfo else 1
    return np.asarray(times[:, clock] - as_seconds([moment])[0, clock])
