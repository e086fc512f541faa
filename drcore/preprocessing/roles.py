"""Infer what each column is for.

A wrong guess must not leave a measurement unwatched, so a column becomes an id or a time only for
its name or for a form that no sensor has. The thresholds are rules of thumb. `roles` overrides all.
"""

import re
from collections.abc import Iterable, Mapping
from typing import get_args

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, sample_rows
from drcore.preprocessing.options import Role
from drcore.preprocessing.trends import is_steady
from drcore.tables.assembly import FEW_LEVELS
from drcore.tables.limits import check_characters
from drcore.tables.names import ID_NAME, REMARK_NAME, TIME_NAME, find_columns
from drcore.tables.spellings import is_no_reading, is_number, is_unit, split_unit
from drcore.tables.table import Table
from drcore.tables.timeline import calendar_parts, moments_of, time_order
from drcore.tables.times import epoch_seconds, is_time

# Each level of a category becomes a feature, so their number is limited.
MAX_LEVELS = 200

MACHINE_NAME = re.compile(
    r"(?i)(machine|asset|device|equipment|unit|pump|motor|turbine|engine|line|site|plant|station"
    r"|host|vehicle|maschine|anlage)s?([ _.-]?(id|name|no\.?|nr\.?|number))?"
)
_BATCH_NAME = re.compile(
    r"(?i)(.*[ _.-])?(batch|lot|run|order|job|charge|auftrag|serial|sample|wafer|session|campaign)"
    r"([ _.-]?(name|no\.?|nr\.?|number|code))?"
)
_METER_NAME = re.compile(r"(?i).*(total|cumul|meter|zähler|counter|[km]wh|energy|hours).*")
_ANGLE_NAME = re.compile(r"(?i)(.*[ _.-]|wind|w)?(dir|direction|heading|azimuth|angle|wd)(\b|_).*")
_DATE_NAME = re.compile("date|datum|stamp|stempel")
# A spreadsheet's days from 1982 to 2064, and dates written as 20260309.
_DATE_RANGES = ((30_000, 60_000), (19_000_101, 21_000_101))
# Times are counted from long ago, so a column's last is at most this many times its first.
_MAX_TIME_RATIO = 1.2
# A column is an angle by itself only if it goes most of the way round.
_LEAST_SWEEP = 300

# With fewer rows or fewer changes than these, a column can be monotonic by chance.
_MIN_MONOTONIC_ROWS = 10
_MIN_CHANGES = 5
# A row's number goes up by 1 in at least this share of the rows. Some may have been deleted.
_MIN_COUNTER_SHARE = 0.7
# Machines run side by side if, in time order, the rows come back to each this often.
_RETURNS = 5

# Text. The role is judged from a sample of the cells.
_SAMPLE_CELLS = 300
# A detection limit such as `<0.05`, or a fraction with any mark, such as `5.1*`.
_NEARLY_A_NUMBER = re.compile(r"[<>~≤≥]=? ?[-+]?[\d.,]+|\W{0,3}\d+[.,]\d+\W{0,3}")
_MIN_QUANTITY_SHARE = 0.9


def infer_roles(table: Table, given: Mapping[str, str], *, raw: bool) -> tuple[Role, ...]:
    """Each column's role: the one in `given`, or else the one that its name and cells suggest.

    `raw` is for data that is used without preprocessing, such as an embedding. A column of
    numbers then stays one unless it has a name and plainly is a time or an id.
    """
    check_characters(table.names or (), "the column name")
    columns = find_columns(given, table.columns, "roles")
    given_roles = dict(zip(columns, map(_checked_role, given.values()), strict=True))
    roles: list[Role] = [given_roles.get(k, "number") for k in range(table.values.shape[1])]
    if len(table) and (table.names or table.words or not raw):
        for column in _columns_to_examine(table) - set(given_roles):
            roles[column] = _infer_role(table, column, raw)
        if not raw:
            _revise_in_time(table, roles, [k for k in range(len(roles)) if k not in given_roles])
    if not {"number", "category", "angle"} & set(roles):
        # What looked like counters is all that the table has, so it must be the data.
        for column, role in enumerate(roles):
            if role in ("id", "time", "trend") and column not in table.words | given_roles:
                roles[column] = "number"
    return tuple(roles)


def numbers_only(roles: Iterable[Role]) -> tuple[Role, ...]:
    """The roles, with every column that does not hold numbers ignored."""
    return tuple("number" if role in ("number", "trend", "angle") else "ignored" for role in roles)


def _checked_role(role: str) -> Role:
    roles: tuple[Role, ...] = get_args(Role)
    if role not in roles:
        raise InputError(f"roles: expected one of {', '.join(roles)}; got {role!r}")
    return roles[roles.index(role)]


def _columns_to_examine(table: Table) -> set[int]:
    """Most columns of a wide table show in their first rows that they are plain numbers."""
    named = (
        column
        for column, name in enumerate(table.names or ())
        if ID_NAME.fullmatch(name) or TIME_NAME.fullmatch(name) or _ANGLE_NAME.fullmatch(name)
    )
    return {*_may_be_monotonic(table.values[:_MIN_MONOTONIC_ROWS]), *table.words, *named}


def _may_be_monotonic(head: Floats) -> list[int]:
    with np.errstate(invalid="ignore"):
        steps = np.diff(head, axis=0)
    return list(np.flatnonzero(~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)).tolist())


def _infer_role(table: Table, column: int, raw: bool) -> Role:
    name = table.names[column] if table.names else ""
    if column in table.words:
        return _role_of_text(table, column, name, raw)
    return _role_of_numbers(table.numbers(column), name, raw)


def _role_of_numbers(numbers: Floats, name: str, raw: bool) -> Role:
    values = numbers[np.isfinite(numbers)]
    if not len(values):
        return "ignored" if np.isnan(numbers).all() else "number"
    has_time_name = TIME_NAME.fullmatch(name)
    if has_time_name and (_are_epoch_times(values) or _are_dates(values, name)):
        return "time"
    is_whole = bool(np.all(values == np.rint(values)))
    if ID_NAME.fullmatch(name) and is_whole:
        return "id"
    if not raw and _ANGLE_NAME.fullmatch(name) and _LEAST_SWEEP < np.ptp(values) <= 360:
        return "angle"
    if (steps := _monotonic_steps(values)) is None:
        return "number"
    if has_time_name and (len(name) > 1 or not raw):  # In raw data, `t` may name a coordinate.
        return "time"
    if raw:
        counts_rows = bool(name) and values.min() in (0, 1) and bool(np.all(steps == 1))
        return "id" if counts_rows else "number"
    if _are_epoch_times(values):
        return "time"
    is_counter = np.mean(steps == 1) >= _MIN_COUNTER_SHARE or _BATCH_NAME.fullmatch(name)
    return "id" if is_whole and is_counter and not _METER_NAME.fullmatch(name) else "number"


def _monotonic_steps(values: Floats) -> Floats | None:
    """The sizes of the steps, if the values only rise or only fall."""
    steps = np.diff(values)
    steps *= np.sign(steps.sum())
    if len(values) < _MIN_MONOTONIC_ROWS or np.count_nonzero(steps) < _MIN_CHANGES:
        return None
    return steps if steps.min() >= 0 else None


def _are_epoch_times(values: Floats) -> bool:
    low = values.min()
    return epoch_seconds(low) is not None and bool(values.max() < _MAX_TIME_RATIO * low)


def _are_dates(values: Floats, name: str) -> bool:
    """Measurements can lie in the ranges of dates too, so the name must speak of a date."""
    low, high = values.min(), values.max()
    return _DATE_NAME.search(name.lower()) is not None and any(
        start < low and high < min(stop, _MAX_TIME_RATIO * low) for start, stop in _DATE_RANGES
    )


def _role_of_text(table: Table, column: int, name: str, raw: bool) -> Role:
    text = table.text(column)
    codes = text.codes[~np.isnan(text.codes)].astype(np.int64)
    sample = [text.words[code] for code in codes[sample_rows(len(codes), _SAMPLE_CELLS)].tolist()]
    cells = [cell for cell in sample if not is_no_reading(cell)]
    if not cells:
        return "category" if len(codes) else "ignored"
    if ID_NAME.fullmatch(name) and not all(map(is_time, cells)):
        fractions = sum(is_number(cell) and not cell.isdecimal() for cell in cells)
        return "number" if 2 * fractions > len(cells) else "id"
    if 2 * sum(map(is_time, cells)) > len(cells):
        return "time"
    if _are_mostly_numbers(cells):
        return _role_of_numbers(table.numbers(column), name, raw)
    if REMARK_NAME.fullmatch(name):
        return "ignored"
    n_levels = len(np.unique(codes))
    seldom_repeat = n_levels == len(codes) > 1 or n_levels > max(FEW_LEVELS, len(codes) / 2)
    if seldom_repeat or (_BATCH_NAME.fullmatch(name) and n_levels > _MIN_CHANGES):
        return "id"
    return "category" if n_levels <= MAX_LEVELS else "ignored"


def _are_mostly_numbers(cells: list[str]) -> bool:
    """What is not a number among them is then refused, which is better than dropping the column."""
    numbers = [cell for cell in cells if is_number(cell) or _NEARLY_A_NUMBER.fullmatch(cell)]
    units = {cell: unit for cell in set(cells) if (unit := split_unit(cell)[1])}
    # `1A` and `2A` may be two lines, but `1 A` and `1.5A` are currents.
    numbers += [
        cell
        for cell in cells
        if is_unit(units.get(cell, "")) and not cell.removesuffix(units[cell]).isdecimal()
    ]
    n_distinct = len(set(cells))
    return (
        2 * len(numbers) >= len(cells)
        or len(set(numbers)) > max(FEW_LEVELS, n_distinct / 2)
        or len(units) > max(FEW_LEVELS, _MIN_QUANTITY_SHARE * n_distinct)
    )


def _revise_in_time(table: Table, roles: list[Role], inferred: list[int]) -> None:
    """Settle the roles that depend on when the rows were measured, and not on how they lie."""
    for column in _calendar_columns(table, roles, [k for k in inferred if roles[k] != "ignored"]):
        roles[column] = "time"
    moments = moments_of(table, [k for k, role in enumerate(roles) if role == "time"])
    order = time_order(moments)
    rows = np.arange(len(table)) if order is None else order
    is_timed = moments is not None and not (np.diff(moments[rows]) < 0).any()
    names = table.columns
    candidates = {*_may_be_monotonic(table.values[rows[:_MIN_MONOTONIC_ROWS]]), *table.words}
    for column in inferred:
        if roles[column] == "id" and moments is not None:
            if _run_side_by_side(table.values[:, column], moments):
                roles[column] = "category"
        elif roles[column] == "number" and column in candidates:
            values = table.numbers(column)[rows]
            values = values[np.isfinite(values)]
            if _monotonic_steps(values) is None or MACHINE_NAME.fullmatch(names[column]):
                continue
            # Without times, the table may just have been sorted by this column.
            if is_timed or _METER_NAME.fullmatch(names[column]) or is_steady(values):
                roles[column] = "trend"


def _calendar_columns(table: Table, roles: list[Role], columns: list[int]) -> list[int]:
    """A year, a month and a day go on to values that the normal rows never had."""
    parts = calendar_parts(table, columns)
    dates = [column for part, column in parts.items() if part not in (3, 4, 5)]
    if dates and len(parts) > 1:
        return list(parts.values())
    # Alone, such a column may be a property, as a car's year is. `tag` is German for a day.
    return [
        column
        for column in dates
        if table.columns[column].lower() != "tag"
        and ("time" in roles or not (np.diff(table.values[:, column]) < 0).any())
    ]


def _run_side_by_side(ids: Floats, moments: Floats) -> bool:
    """Whether the ids are those of a few machines, which report in turn."""
    if len(np.unique(ids[: 4 * MAX_LEVELS])) > MAX_LEVELS:
        return False
    n_levels = len(np.unique(ids))
    n_switches = int(np.count_nonzero(np.diff(ids[np.argsort(moments, stable=True)])))
    return 1 < n_levels <= MAX_LEVELS and n_switches > _RETURNS * n_levels
