"""Infer what each column is for.

A wrong guess must not leave a measurement unwatched, so a column becomes an id or a time only for
its name or for a form that no sensor has. The thresholds are rules of thumb. `roles` overrides all.
"""

import re
from collections.abc import Iterable, Mapping
from typing import get_args

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.preprocessing.fleets import MAX_LEVELS, groupings, run_side_by_side, tells_apart
from drcore.preprocessing.options import MEASURED_ROLES, Role
from drcore.preprocessing.trends import is_steady, steps_one_way, ticks
from drcore.tables.assembly import FEW_LEVELS
from drcore.tables.calendars import calendar_columns, lacks_some_names
from drcore.tables.limits import check_characters
from drcore.tables.lists import LONG_LIST, is_list
from drcore.tables.names import (
    DATE_NAME,
    ID_NAME,
    MACHINE_NAME,
    OWN_TIME_NAME,
    REMARK_NAME,
    TIME_NAME,
    find_columns,
)
from drcore.tables.spellings import is_no_reading, is_number, is_unit, split_unit
from drcore.tables.table import Table
from drcore.tables.timeline import moments_of, time_order
from drcore.tables.times import SERIAL_DAYS, epoch_seconds, is_time
from drcore.tables.waveforms import FILE, SENSOR, TIME

_NUMBERED = r"([ _.-]?(id|name|no\.?|nr\.?|num(ber)?|code))?"
_BATCH_NAME = re.compile(
    r"(?i)((.*[ _.-])?(batch|lot|run|order|job|auftrag|sample|wafer|session|campaign)"
    r"|charge)" + _NUMBERED
)
_COUNTER_NAME = re.compile(
    r"(?i)[ijkn]|(.*[ _.-])?(no|nr|num|number|index|row|line|rec|record|seq|sequence|scan|step"
    rf"|frame|cycle|obs|unnamed: \d+){_NUMBERED}\.?"
)
_METER_NAME = re.compile(
    r"(?i).*(total|cumul|(?<!dia)(?<!para)meter|zähler|counter|[km]wh|energy|hours).*"
)
_ANGLE_NAME = re.compile(r"(?i)(.*[ _.-]|wind|w)?(dir|direction|heading|azimuth|angle|wd)(\b|_).*")
# A spreadsheet's days, and dates written as 20260309.
_DATE_RANGES = (SERIAL_DAYS, (19_000_101, 21_000_101))
# Times are counted from long ago, so a column's last is at most this many times its first.
_MAX_TIME_RATIO = 1.2
# A column is an angle by itself only if it goes most of the way round.
_LEAST_SWEEP = 300

# With fewer rows or fewer changes than these, a column can be monotonic by chance.
_MIN_MONOTONIC_ROWS = 10
_MIN_CHANGES = 5
# A row's number goes up by 1 in at least this share of the rows. Some may have been deleted.
_MIN_COUNTER_SHARE = 0.7

# Text. The role is judged from a sample of the cells.
_SAMPLE_CELLS = 300
# A detection limit such as `<0.05`, or a fraction with any mark, such as `5.1*`.
_NEARLY_A_NUMBER = re.compile(r"[<>~≤≥]=? ?[-+]?[\d.,]+|\W{0,3}\d+[.,]\d+\W{0,3}")
# A number with a label before it or a remark after it, such as `T=51.3` or `51.3 (Good)`.
_WRAPPED_NUMBER = re.compile(r"(\w{1,20} ?[=:] ?)?[-+−]?\d+([.,]\d+( .*)?)?( ?[±(\[].*)?")
_MIN_QUANTITY_SHARE = 0.9
# Beside a vector, a column of such a name, or of so many words to a cell, is what it stands for.
_TEXT_NAME = re.compile(
    r"(?i)(.*[ _.-])?(text|query|prompt|question|sentence|utterance|content|message|document"
    r"|caption|title|body|review|comment|description|chunk|passage)s?"
)
_SENTENCE_WORDS = 3
# A window's time starts again with each file, so it is no time of day.
_ROLES_OF_SPECTRA: dict[str, Role] = {FILE: "id", TIME: "ignored", SENSOR: "ignored"}


def infer_roles(table: Table, given: Mapping[str, str], *, raw: bool) -> tuple[Role, ...]:
    """Each column's role: the one in `given`, or else the one that its name and cells suggest.

    `raw` is for data that is used without preprocessing, such as an embedding. A column of
    numbers then stays one unless it has a name and plainly is a time or an id.
    """
    check_characters(table.names or (), "the column name")
    columns = find_columns(given, table.columns, "roles")
    given_roles = dict(zip(columns, map(_checked_role, given.values()), strict=True))
    if table.origin.options.window:
        own = (_ROLES_OF_SPECTRA.get(name, "number") for name in table.columns)
        return tuple(given_roles.get(k, role) for k, role in enumerate(own))
    roles: list[Role] = [given_roles.get(k, "number") for k in range(table.values.shape[1])]
    if len(table) and (table.names or table.words or table.lists or not raw):
        for column in _columns_to_examine(table) - set(given_roles):
            roles[column] = _infer_role(table, column, raw)
        if "vector" in roles:
            for column in table.words.keys() - given_roles.keys():
                roles[column] = "text" if _is_prose(table, column, roles[column]) else roles[column]
        if not raw:
            _revise_in_time(table, roles, [k for k in range(len(roles)) if k not in given_roles])
    if set(roles).isdisjoint(MEASURED_ROLES):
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
        if any(kind.fullmatch(name) for kind in (ID_NAME, TIME_NAME, _ANGLE_NAME, _BATCH_NAME))
    )
    monotonic = _may_be_monotonic(table.values[:_MIN_MONOTONIC_ROWS])
    return {*monotonic, *table.words, *table.lists, *named}


def _may_be_monotonic(head: Floats) -> list[int]:
    with np.errstate(invalid="ignore"):
        steps = np.diff(head, axis=0)
    return list(np.flatnonzero(~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)).tolist())


def _infer_role(table: Table, column: int, raw: bool) -> Role:
    name = table.names[column] if table.names else ""
    if column in table.lists:
        return _role_of_lists(table, column)
    if column in table.words:
        sample = table.words[column][:FEW_LEVELS]
        if 2 * sum(map(is_list, sample)) > len(sample):
            return _role_of_lists(table, column)
        return _role_of_text(table, column, name, raw)
    return _role_of_numbers(table.numbers(column), name, raw)


def _role_of_lists(table: Table, column: int) -> Role:
    """Lists of many lengths, such as a text's tokens, are no vectors."""
    sample = table.take(sample_rows(len(table), _SAMPLE_CELLS))
    lists = sample.as_lists(column)
    if any("..." in word for word in table.words.get(column, ())[:FEW_LEVELS]):
        return "vector"  # They were cut short, which the user must hear of.
    are_short = not (lists.lengths >= LONG_LIST).any()
    if are_short and _role_of_text(sample, column, "", raw=True) == "category":
        return "category"
    return "vector" if lists.usual_length > 1 else "ignored"


def _is_prose(table: Table, column: int, role: Role) -> bool:
    name = table.columns[column]
    words = table.words[column]
    if role not in ("id", "ignored", "category") or ID_NAME.fullmatch(name):
        return False
    if _TEXT_NAME.fullmatch(name):
        return True
    counts = [len(word.split(maxsplit=2 * _SENTENCE_WORDS)) for word in words[:_SAMPLE_CELLS]]
    is_varied = role != "category" or len(words) > FEW_LEVELS
    return is_varied and sum(counts) >= _SENTENCE_WORDS * len(counts) > 0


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
    may_be_ids = is_whole and len(values) >= _MIN_MONOTONIC_ROWS
    if raw and may_be_ids and _BATCH_NAME.fullmatch(name) and len(set(values)) == len(values):
        return "id"
    goes_round = _LEAST_SWEEP < np.ptp(values) <= 360 and np.abs(values).max() <= 360
    if not raw and goes_round and _ANGLE_NAME.fullmatch(name):
        return "angle"
    if (steps := _monotonic_steps(values)) is None:
        return "number"
    if has_time_name and (len(name) > 1 or not raw):  # In raw data, `t` may name a coordinate.
        return "time"
    if raw:
        return "id" if name and _counts_rows(values) else "number"
    if _METER_NAME.fullmatch(name):
        return "number"
    if _are_epoch_times(values):
        return "time"
    counts = np.mean(steps == 1) >= _MIN_COUNTER_SHARE
    if _BATCH_NAME.fullmatch(name):
        return "id" if is_whole and (counts or np.median(steps) == 0) else "number"
    return "id" if is_whole and counts and (not name or _COUNTER_NAME.fullmatch(name)) else "number"


def _counts_rows(values: Floats) -> bool:
    return values.min() in (0, 1) and bool(np.all(np.abs(np.diff(values)) == 1))


def _monotonic_steps(values: Floats) -> Floats | None:
    """The sizes of the steps, if the values only rise or only fall."""
    if len(values) < _MIN_MONOTONIC_ROWS or (steps := steps_one_way([values])) is None:
        return None
    return steps if np.count_nonzero(steps) >= _MIN_CHANGES else None


def _are_epoch_times(values: Floats) -> bool:
    low = values.min()
    return epoch_seconds(low) is not None and bool(values.max() < _MAX_TIME_RATIO * low)


def _are_dates(values: Floats, name: str) -> bool:
    """Measurements can lie in the ranges of dates too, so the name must speak of a date."""
    low, high = values.min(), values.max()
    return DATE_NAME.fullmatch(name) is not None and any(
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
        or len({*numbers, *filter(_WRAPPED_NUMBER.fullmatch, cells)})
        > max(FEW_LEVELS, n_distinct / 2)
        or len(units) > max(FEW_LEVELS, _MIN_QUANTITY_SHARE * n_distinct)
    )


def _revise_in_time(table: Table, roles: list[Role], inferred: list[int]) -> None:
    """Settle the roles that depend on when the rows were measured, and not on how they lie."""
    _settle_times(table, roles, inferred)
    moments = moments_of(table, [k for k, role in enumerate(roles) if role == "time"])
    order = time_order(moments)
    rows = np.arange(len(table)) if order is None else order
    is_timed = moments is not None and not (np.diff(moments[rows]) < 0).any()
    names = table.columns
    for k in inferred:
        if roles[k] == "id" and (
            run_side_by_side(table.values[:, k], moments)
            or (not _BATCH_NAME.fullmatch(names[k]) and tells_apart(table, k, roles))
        ):
            roles[k] = "category"
    # In a fleet, each machine has a meter of its own.
    for series in [[rows], *groupings(table, roles, rows)]:
        first = max(series, key=len)
        candidates = {*_may_be_monotonic(table.values[first[:_MIN_MONOTONIC_ROWS]]), *table.words}
        timed = is_timed or (moments is not None and bool((np.diff(moments[first]) > 0).all()))
        for k in sorted(candidates.intersection(inferred)):
            if roles[k] == "number" and not MACHINE_NAME.fullmatch(names[k]):
                roles[k] = _role_in_time(table, k, roles, series, timed)


def _role_in_time(
    table: Table, column: int, roles: list[Role], series: list[Ints], is_timed: bool
) -> Role:
    """A trend, if the column moves one way in all the series."""
    numbers = table.numbers(column)
    values = numbers[max(series, key=len)]
    values = values[np.isfinite(values)]
    if len(values) < _MIN_MONOTONIC_ROWS or steps_one_way([values]) is None:
        return "number"
    if steps_one_way([numbers[rows] for rows in series]) is None:
        return "number"
    n_changes = np.count_nonzero(np.diff(values))
    is_meter = _METER_NAME.fullmatch(table.columns[column]) is not None
    if is_meter and n_changes >= _MIN_CHANGES:
        return "trend"
    if len(series) == 1 and not is_timed and _counts_rows(values):
        return "id"
    # Without times, the table may just have been sorted by this column.
    moves = (is_timed and n_changes >= _MIN_CHANGES) or is_steady(values) or ticks(values)
    moves |= is_meter and bool(values.min() > 1)
    # The numbers of machines that were logged one after another rise too.
    return "trend" if moves and not tells_apart(table, column, roles) else "number"


def _settle_times(table: Table, roles: list[Role], inferred: list[int]) -> None:
    """Find the parts of dates, and take back the guesses that a surer time makes needless."""
    columns = [k for k in inferred if roles[k] != "ignored"]
    parts = calendar_columns(table, columns, "time" in roles)
    names = table.columns

    def certainty(column: int) -> int:
        name = names[column]
        if column in table.words or column not in inferred or OWN_TIME_NAME.fullmatch(name):
            return 2
        values = table.values[:, column][np.isfinite(table.values[:, column])]
        is_date = _are_epoch_times(values) or _are_dates(values, name)
        return is_date * (1 + bool(TIME_NAME.fullmatch(name)))

    certainties = {k: certainty(k) for k, role in enumerate(roles) if role == "time"}
    certainties |= dict.fromkeys(parts, 2)
    for k, own in certainties.items():
        roles[k] = "time" if own == max(certainties.values()) else "number"
    for k in columns if certainties else ():
        if roles[k] == "category" and lacks_some_names(table.words[k]):
            roles[k] = "ignored"
