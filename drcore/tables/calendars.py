"""Times that are spread over columns, such as a year, a month and a day."""

import re
from collections.abc import Sequence

import numpy as np

from drcore.numerics.arrays import Floats
from drcore.tables.table import Table

# The names of a time's parts, from the year to the second, and the values that each can have.
_PARTS = [
    (re.compile(names, re.IGNORECASE), low, high)
    for names, low, high in [
        ("year|yr|yy|yyyy|jahr", 0, 2200),
        ("month|mon?|mth|monat", 1, 12),
        ("day|dd|dy|tag|day[ _]?of[ _]?month", 1, 31),
        ("hour|hr|hh|stunde", 0, 24),
        ("minute|min", 0, 59),
        ("second|sec|ss|sekunde", 0, 60),
        ("week|kw|doy|day[ _]?of[ _]?year|quarter", 0, 366),
    ]
]
_MONTHS = re.compile(
    r"(?i)(?:(jan(?:uary?)?)|(feb(?:ruary?)?)|(m[aä]r(?:ch|z)?)|(apr(?:il)?)|(ma[iy])|(jun[ei]?)"
    r"|(jul[iy]?)|(aug(?:ust)?)|(sept?(?:ember)?)|(o[ck]t(?:ober)?)|(nov(?:ember)?)"
    r"|(de[cz](?:ember)?))\.?"
)
_WEEKDAY = re.compile(
    r"(?i)(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\.?"
    r"|(mon|diens|donners|frei|sams|sonn)tag|mittwoch"
)
# Where the year, the month and the day lie among three columns.
_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))
_YEARS = (1970, 2100)
# Columns without telling names are a date only if they go through this many days.
_FEWEST_DAYS = 3


def part_called(name: str) -> int | None:
    """The part of a time that has this name: 0 for the year, and so on."""
    return next((part for part, (names, _, _) in enumerate(_PARTS) if names.fullmatch(name)), None)


def month_numbers(words: Sequence[str]) -> list[int]:
    """For each word, its month from 1. Empty unless all are months' names."""
    numbers = []
    for word in words:
        if not (found := _MONTHS.fullmatch(word)):
            return []
        numbers.append(found.lastindex or 0)
    return numbers


def lacks_some_names(words: Sequence[str]) -> bool:
    """Whether the words are some weekdays or months but not all, so that others are to come."""
    are_weekdays = len(words) < 7 and all(map(_WEEKDAY.fullmatch, words))
    return are_weekdays or (len(words) < 12 and bool(month_numbers(words)))


def part_values(table: Table, column: int) -> Floats:
    """A column's numbers, or its months' numbers. Other text is infinite."""
    if column not in table.words:
        return table.values[:, column]
    months = month_numbers(table.words[column])
    return table.text(column).decode(months, np.nan) if months else np.full(len(table), np.inf)


def calendar_parts(table: Table, columns: Sequence[int]) -> dict[int, int]:
    """Those of the columns that hold a part of a time, by the part: 0 for the year, and so on."""
    found = _named_parts(table, columns)
    return found if {0, 1, 2} <= found.keys() else found | _adjacent_parts(table, columns)


def calendar_columns(table: Table, columns: Sequence[int], has_time: bool) -> list[int]:
    """A year, a month and a day go on to values that the normal rows never had."""
    parts = calendar_parts(table, columns)
    if {0, 1, 2} <= parts.keys() and not _are_dates(table, parts):
        parts = _named_parts(table, columns)
    dates = [column for part, column in parts.items() if part not in (3, 4, 5)]
    if dates and len(parts) > 1:
        return list(parts.values())
    # Alone, such a column may be a property, as a car's year is. `tag` is German for a day.
    return [
        column
        for column in dates
        if column not in table.words
        and table.columns[column].lower() != "tag"
        and (has_time or not (np.diff(table.values[:, column]) < 0).any())
    ]


def seconds_from_parts(parts: Sequence[Floats]) -> Floats:
    """Since 1970, from years, months, days and perhaps hours and so on. NaN if there is no such."""
    year, month, day, *clock = parts
    valid = np.all([(_PARTS[n][1] <= x) & (x <= _PARTS[n][2]) for n, x in enumerate(parts)], axis=0)
    months = np.where(valid, 12 * (year + 2000 * (year < 100) - 1970) + month - 1, 0)
    starts = months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]")
    seconds = starts.astype(np.int64) + 86_400 * (day - 1)
    seconds += sum(unit * x for unit, x in zip((3600, 60, 1), clock, strict=False))
    return np.where(valid, seconds, np.nan)


def _can_be(table: Table, column: int, part: int) -> bool:
    _, low, high = _PARTS[part]
    values = part_values(table, column)
    return not ((values < low) | (values > high) | (np.floor(values) < values)).any()


def _named_parts(table: Table, columns: Sequence[int]) -> dict[int, int]:
    named = ((part_called(table.names[k]), k) for k in columns) if table.names else ()
    found = {part: k for part, k in named if part is not None and _can_be(table, k, part)}
    for part in 4, 5:  # Without an hour, `min` is a minimum.
        if part - 1 not in found:
            found.pop(part, None)
    return found


def _part_at_end(table: Table, column: int) -> int | None:
    """As in `ts_year`."""
    return part_called(re.split("[ _.]", table.columns[column])[-1])


def _adjacent_parts(table: Table, columns: Sequence[int]) -> dict[int, int]:
    """Three columns in a row whose values could be a date's, and a clock's that follow them."""
    if len(columns) < 3 or not len(table):
        return {}
    firsts = table.values[0, list(columns)].tolist()
    for start in range(len(columns) - 2):
        for order in _ORDERS:
            year = firsts[start + order[0]]
            if year % 1 or not 0 <= year <= _YEARS[1]:
                continue
            found = {part: columns[start + place] for part, place in enumerate(order)}
            is_year = year >= _YEARS[0] or (table.names and _part_at_end(table, found[0]) == 0)
            if is_year and all(_can_be(table, k, part) for part, k in found.items()):
                for part, k in enumerate(columns[start + 3 : start + 6], 3):
                    is_named = _part_at_end(table, k) == part or table.columns[k] == "mm"
                    if part - 1 in found and is_named and _can_be(table, k, part):
                        found[part] = k
                return found
    return {}


def _are_dates(table: Table, parts: dict[int, int]) -> bool:
    """Whether the names say so, or else the rows go on from day to day."""
    if sum(_part_at_end(table, parts[part]) == part for part in range(3)) > 1:
        return True
    steps = np.diff(seconds_from_parts([part_values(table, parts[part]) for part in range(3)]))
    days = steps[steps != 0] / 86_400
    return len(days) >= _FEWEST_DAYS - 1 and max(np.mean(days == 1), np.mean(days == -1)) > 0.7
