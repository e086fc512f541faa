"""Infer what each column is for. Only numbers and categories enter the distances.

The rules are heuristics, and their thresholds are rules of thumb. `roles` overrides them.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.tables.limits import check_characters
from drcore.tables.names import ID_NAME, find_columns
from drcore.tables.spellings import is_missing, is_number
from drcore.tables.table import Table
from drcore.tables.times import epoch_seconds, is_time

Role = Literal["number", "category", "time", "id", "ignored"]

# Each level of a category becomes a feature, so their number is limited.
MAX_LEVELS = 200

# Times that are written as numbers.
_TIME_NAME = re.compile(
    r".*(time|date|datum|zeit|epoch|elapsed).*|ts?([ _]?[(\[].*|_m?s)?", re.IGNORECASE
)
_DATE_NAME = re.compile("date|datum|stamp|stempel")
# A spreadsheet's days from 1982 to 2064, and dates written as 20260309.
_DATE_RANGES = ((30_000, 60_000), (19_000_101, 21_000_101))
# Times are counted from long ago, so a column's last is at most this many times its first.
_MAX_TIME_RATIO = 1.2

# Counters. With fewer rows or fewer changes than these, a column can be monotonic by chance.
_MIN_COUNTER_ROWS = 10
_FEW_BATCHES = 5
# A step is even if it is within this share of the median step, which allows for rounding.
_STEP_TOLERANCE = 0.02
# A counter moves, and moves evenly, in at least this share of the rows. Some may have been deleted.
_MIN_COUNTER_SHARE = 0.7
# Batches are of about one length: their coefficient of variation is below this.
_MAX_BATCH_VARIATION = 0.2
# The steps between sorted measurements have a coefficient of variation of 1 or more. A totaliser's
# is below this, and it takes more than this many steps to tell the two apart.
_MAX_TOTALISER_VARIATION = 0.6
_TOTALISER_STEPS = 30

# Text. The role is judged from a sample of the cells.
_SAMPLE_CELLS = 300
# This many levels are plausible for a category, however few rows each has.
_FEW_LEVELS = 12
_REMARK_NAME = re.compile(r"(remark|comment|note|description)s?", re.IGNORECASE)
# A detection limit, such as `<0.05`.
_CENSORED_NUMBER = re.compile(r"[<>~≤≥]=? ?[-+]?[\d.,]+")
# A quantity, such as `12.5 kg`. Over this share of a column's distinct cells must look like one.
_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+ ?| )[^\d:.,-].{0,12}|\d+[^\W\d_]{1,3}|\d+°.?")
_MIN_QUANTITY_SHARE = 0.9


def infer_roles(table: Table, given: Mapping[str, str], *, raw: bool) -> tuple[Role, ...]:
    """Each column's role: the one in `given`, or else the one that its name and cells suggest.

    `raw` is for data that is used without preprocessing, such as an embedding. A column of
    numbers then stays one unless it has a name and plainly is a time or an id.
    """
    check_characters(table.names or (), "the column name")
    columns = find_columns(given, table.columns, "roles")
    given_roles = dict(zip(columns, map(_checked_role, given.values()), strict=True))
    roles: list[Role] = table.values.shape[1] * ["number"]
    if len(table) and (table.names or table.words or not raw):
        for column in _columns_to_examine(table) - set(given_roles):
            roles[column] = _infer_role(table, column, raw)
    for column, role in given_roles.items():
        roles[column] = role
    if "number" not in roles and "category" not in roles:
        # What looked like counters is all that the table has, so it must be the data.
        for column, role in enumerate(roles):
            if role in ("id", "time") and column not in table.words and column not in given_roles:
                roles[column] = "number"
    return tuple(roles)


def numbers_only(roles: Iterable[Role]) -> tuple[Role, ...]:
    """The roles, with every column that is not a number ignored."""
    return tuple(role if role == "number" else "ignored" for role in roles)


def _checked_role(role: str) -> Role:
    roles: tuple[Role, ...] = get_args(Role)
    if role not in roles:
        raise InputError(f"roles: expected one of {', '.join(roles)}; got {role!r}")
    return roles[roles.index(role)]


def _columns_to_examine(table: Table) -> set[int]:
    """Most columns of a wide table show in their first rows that they are plain numbers."""
    head = table.values[:_MIN_COUNTER_ROWS]
    with np.errstate(invalid="ignore"):
        steps = np.diff(head, axis=0)
    monotonic_or_empty = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0) | np.isnan(head[0])
    named = (
        column
        for column, name in enumerate(table.names or ())
        if ID_NAME.fullmatch(name) or _TIME_NAME.fullmatch(name)
    )
    return {*np.flatnonzero(monotonic_or_empty).tolist(), *table.words, *named}


def _infer_role(table: Table, column: int, raw: bool) -> Role:
    name = table.names[column] if table.names else ""
    if column in table.words:
        return _role_of_text(table, column, name, raw)
    return _role_of_numbers(table.numbers(column), name, raw)


def _role_of_numbers(numbers: Floats, name: str, raw: bool) -> Role:
    values = numbers[np.isfinite(numbers)]
    if not len(values):
        return "ignored" if np.isnan(numbers).all() else "number"
    has_time_name = _TIME_NAME.fullmatch(name)
    if has_time_name and (_are_epoch_times(values) or _are_dates(values, name)):
        return "time"
    if ID_NAME.fullmatch(name) and np.all(values == np.rint(values)):
        return "id"
    steps = np.diff(values)
    if steps.sum() <= 0:  # The newest row may come first.
        steps = -steps
    if len(values) < _MIN_COUNTER_ROWS or steps.min() < 0 or np.count_nonzero(steps) < _FEW_BATCHES:
        return "number"
    # From here on, the column is monotonic. In raw data, `t` may well name a coordinate.
    if has_time_name and (len(name) > 1 or not raw):
        return "time"
    if raw:
        counts_rows = bool(name) and values[0] in (0, 1) and bool(np.all(steps == 1))
        return "id" if counts_rows else "number"
    if _are_epoch_times(values):
        return "time"
    return "id" if _is_counter(steps) else "number"


def _are_epoch_times(values: Floats) -> bool:
    low = values.min()
    return epoch_seconds(low) is not None and bool(values.max() < _MAX_TIME_RATIO * low)


def _are_dates(values: Floats, name: str) -> bool:
    """Measurements can lie in the ranges of dates too, so the name must speak of a date."""
    low, high = values.min(), values.max()
    return _DATE_NAME.search(name.lower()) is not None and any(
        start < low and high < min(stop, _MAX_TIME_RATIO * low) for start, stop in _DATE_RANGES
    )


def _is_counter(steps: Floats) -> bool:
    """Whether steps that never go back are a counter's, and not those of sorted measurements."""
    moves = steps[steps > 0]
    even = np.abs(moves - np.median(moves)) <= _STEP_TOLERANCE * np.median(moves)
    if len(moves) < _MIN_COUNTER_SHARE * len(steps):
        # Batch numbers come in runs of one length. Sorted grades would have short runs at the ends.
        if not even.all() or len(moves) <= _FEW_BATCHES:
            return False
        runs = np.diff(np.flatnonzero(steps))
        return bool(runs.std() < _MAX_BATCH_VARIATION * runs.mean())
    if even.mean() >= _MIN_COUNTER_SHARE:
        return True
    alike = bool(steps.std() < _MAX_TOTALISER_VARIATION * steps.mean())
    return alike and len(steps) > _TOTALISER_STEPS


def _role_of_text(table: Table, column: int, name: str, raw: bool) -> Role:
    text = table.text(column)
    codes = text.codes[~np.isnan(text.codes)].astype(np.int64)
    sample = [text.words[code] for code in codes[sample_rows(len(codes), _SAMPLE_CELLS)].tolist()]
    cells = [cell for cell in sample if not is_missing(cell)]
    if not cells:
        return "category" if len(codes) else "ignored"
    if ID_NAME.fullmatch(name) and not all(map(is_time, cells)):
        return "id"
    if 2 * sum(map(is_time, cells)) > len(cells):
        return "time"
    if _are_mostly_numbers(cells):
        return _role_of_numbers(table.numbers(column), name, raw)
    if _are_quantities(cells):
        return "number"  # They will be refused, which is better than dropping them as ids.
    if _REMARK_NAME.fullmatch(name):
        return "ignored"
    n_levels = len(np.unique(codes))
    seldom_repeat = n_levels == len(codes) > 1 or n_levels > max(_FEW_LEVELS, len(codes) / 2)
    if seldom_repeat or _are_batch_names(cells, codes, n_levels):
        return "id"
    return "category" if n_levels <= MAX_LEVELS else "ignored"


def _are_mostly_numbers(cells: list[str]) -> bool:
    """Whether numbers are half of the cells, or else most of the many distinct ones."""
    numbers = [cell for cell in cells if is_number(cell) or _CENSORED_NUMBER.fullmatch(cell)]
    if 2 * len(numbers) >= len(cells):
        return True
    return len(set(numbers)) > max(_FEW_LEVELS, len(set(cells)) / 2)


def _are_quantities(cells: list[str]) -> bool:
    quantities = {cell for cell in cells if _NUMBER_WITH_UNIT.fullmatch(cell)}
    return len(quantities) > max(_FEW_LEVELS, _MIN_QUANTITY_SHARE * len(set(cells)))


def _are_batch_names(cells: list[str], codes: Ints, n_levels: int) -> bool:
    """Whether there are many levels, each of which fills one run of rows and never returns."""
    in_single_runs = np.count_nonzero(np.diff(codes)) == n_levels - 1
    differ_only_in_digits = len({re.sub(r"\d+", "", cell) for cell in cells}) == 1
    return bool(in_single_runs) and n_levels > (
        _FEW_BATCHES if differ_only_in_digits else _FEW_LEVELS
    )
