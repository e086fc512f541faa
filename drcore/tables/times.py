"""Recognise and parse times. They stay text in a table, until a point's record needs one."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from drcore.numerics.arrays import Floats
from drcore.tables.table import Cell

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY_OR_MONTH_FIRST = r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)"
_DATE = "|".join([
    r"\d{4}[-/.年] ?\d{1,2}(?:[-/.月] ?\d{1,2}日?)|\d{4}[-/](?:\d\d|[QW]\d\d?)|\d{8}(?=[T _])",
    _DAY_OR_MONTH_FIRST,
    rf"(?:\d{{1,2}}(?:\.|st|nd|rd|th)?[- /]?)?{_MONTH}[- /]?\d{{2,4}}",
    rf"{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,?(?: \d{{4}})?|\d+ days?",
])  # fmt: skip
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,:]\d+)?"
_TIME = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})"
    rf"(?:[T ,_]+(?:{_CLOCK}|\d{{4,6}})[^;,|\t]{{0,20}}|[T ]\d\d?h?)?"
    rf"|{_CLOCK} ?(?:[ap]m)?",
    re.IGNORECASE,
)
# As in file names and on some loggers: 2026-03-15-10:00:00, or 2026_03_15 10.00.00.
_ODD_TIME = re.compile(
    r"(?!\d{4}-\d\d-\d\d[ T]\d\d:)"
    r"(?P<date>(?:19|20)\d\d[-_/.]\d\d[-_/.]\d\d|\d\d[-/.]\d\d[-/.](?:19|20)\d\d)"
    r"[-_ T](?P<clock>\d\d?([-_.:])\d\d(?:\3\d\d)?)(?P<fraction>\.\d+)?"
)
_NUMERIC_DATE = re.compile(_DAY_OR_MONTH_FIRST)
_PLAIN_TIME = re.compile(r"(\d+)[-/.](\d+)[-/.](\d{4}|[0-6]\d) (\d\d?)(?::(\d\d)(?::(\d\d))?)?")
_CLOCK_ALONE = re.compile(rf"{_CLOCK} ?(?:[ap]m)?", re.IGNORECASE)
# Counts since 1970, in seconds, ms, µs or ns, that fall between 2001 and 2096.
_EPOCH_SECONDS = (1e9, 4e9)
_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)
# A spreadsheet's days from 1982 to 2064.
SERIAL_DAYS = (30_000, 60_000)
# The one that it counts for 1970-01-01.
_SERIAL_EPOCH = 25_569
# No time is this long, and the pattern would be slow on long text.
_MAX_LENGTH = 80


def is_time(cell: str) -> bool:
    return len(cell) < _MAX_LENGTH and bool(_TIME.fullmatch(cell) or _ODD_TIME.fullmatch(cell))


def is_clock(cell: str) -> bool:
    """Whether the cell is a time of day without a date."""
    return len(cell) < _MAX_LENGTH and _CLOCK_ALONE.fullmatch(cell) is not None


def epoch_seconds(count: float) -> float | None:
    """The count as seconds since 1970, if it is a plausible Unix time in some unit."""
    low, high = _EPOCH_SECONDS
    return next((count / unit for unit in _EPOCH_UNITS if low <= count / unit < high), None)


def serial_seconds(days: Floats) -> Floats:
    """A spreadsheet's days as seconds since 1970."""
    # A day that was saved with up to seven decimals does not resolve milliseconds.
    digits = 0 if np.array_equal(days.round(7), days, equal_nan=True) else 3
    return ((days - _SERIAL_EPOCH) * 86_400).round(digits)


def parse_times(cells: Sequence[Cell], day_first: bool | None = None) -> list[datetime | None]:
    """Each cell's time, or None if it names no single moment.

    A date such as 01/02/2024 is read only if some cell, or else `day_first`, shows whether the day
    comes first.
    """
    if (shown := is_day_first(cells)) is not None:
        day_first = shown
    return [_parse_time(cell, day_first) for cell in cells]


def is_day_first(cells: Iterable[Cell]) -> bool | None:
    """Whether the dates among the cells have the day before the month; None if they do not show."""
    dates = [found for c in cells if isinstance(c, str) and (found := _NUMERIC_DATE.match(c))]
    # A date with points always has the day first.
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    return None if day_first == month_first else day_first


def as_seconds(times: Sequence[datetime | None]) -> Floats:
    """For each time, the instant and what the local clock showed, both since 1970; else NaNs.

    A time without a zone is taken for UTC.
    """
    epoch = datetime(1970, 1, 1)
    seconds = np.full((len(times), 2), np.nan)
    for row, time in enumerate(times):
        if time is not None:
            local = (time.replace(tzinfo=None) - epoch).total_seconds()
            offset = time.utcoffset()
            seconds[row] = local - offset.total_seconds() if offset else local, local
    return seconds


def _parse_time(cell: Cell, day_first: bool | None) -> datetime | None:
    if isinstance(cell, float) or (cell and cell.isdecimal()):
        if (seconds := epoch_seconds(float(cell))) is not None:
            return datetime.fromtimestamp(seconds, UTC)
        digits = f"{float(cell):.0f}"  # Such as 20260315 or 20260315015900.
        if len(digits) not in (8, 12, 14) or not digits.startswith(("19", "20")):
            return None
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]:0<6}")
        return None
    if cell is None or not is_time(cell):
        return None
    if odd := _ODD_TIME.fullmatch(cell):
        clock_text = re.sub("[-_.]", ":", odd["clock"])
        cell = f"{odd['date'].replace('_', '-')} {clock_text}{odd['fraction'] or ''}"
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    date = _NUMERIC_DATE.match(cell)
    if date and day_first is None and int(date[1]) != int(date[3]):
        return None
    if date and (plain := _PLAIN_TIME.fullmatch(cell)):  # dateutil takes thirty times as long.
        first, second, year, *clock = (int(part or 0) for part in plain.groups())
        with suppress(ValueError):
            month, day = (second, first) if day_first else (first, second)
            return datetime(year + 2000 * (year < 100), month, day, clock[0], clock[1], clock[2])
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        # dateutil fills in what a cell lacks from a default. Two defaults reveal whether it did.
        one, other = (
            parse(
                cell,
                dayfirst=bool(date and day_first),
                default=datetime(n, n, n),
                tzinfos=_stated_offset,
            )
            for n in (4, 8)
        )
        return one if one == other else None
    return None


def _stated_offset(zone_name: str | None, offset: int | None) -> int | None:
    """Names such as IST mean several zones, so only an offset that is written out counts."""
    return offset
