"""What each column is for. Only numbers and categories enter distances."""

import re
from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, sample_rows
from drcore.tables.limits import check_characters
from drcore.tables.names import ID_NAME, find_columns
from drcore.tables.spellings import is_missing, is_number
from drcore.tables.table import Table
from drcore.tables.times import epoch_seconds, is_time

Role = Literal["number", "category", "time", "id", "ignored"]

MAX_LEVELS = 200
_FEW_LEVELS = 12
_SAMPLE_WORDS = 300
# Fewer rows than this can run in even steps by chance.
_COUNTER_ROWS = 10
_RISING_ROWS, _FEW_BATCHES = 30, 5
_TIME_NAME = re.compile(
    r".*(time|date|datum|zeit|epoch|elapsed).*|ts?([ _]?[(\[].*|_m?s)?", re.IGNORECASE
)
# A spreadsheet's days from 1982 to 2064, and dates written as 20260309.
_DATE_RANGES = ((30_000, 60_000), (19_000_101, 21_000_101))
_REMARK_NAME = re.compile(r"(remark|comment|note|description)s?", re.IGNORECASE)
_MEASURED = re.compile(r"[-+]?\d+([.,]\d+ ?| )[^\d:.,-].{0,12}|\d+[^\W\d_]{1,3}|\d+°.?")
_BOUND = re.compile(r"[<>~≤≥]=? ?[-+]?[\d.,]+")


def infer_roles(table: Table, given: Mapping[str, str], *, raw: bool) -> tuple[Role, ...]:
    """With `raw`, numbers stay numbers unless their column is named and plainly counts."""
    check_characters(table.names or (), "the column name")
    chosen = dict(
        zip(find_columns(given, table.columns, "roles"), map(_checked, given.values()), strict=True)
    )
    roles: list[Role] = table.values.shape[1] * ["number"]
    if len(table) and (table.names or table.words or not raw):
        for column in _worth_a_look(table) - set(chosen):
            name = table.names[column] if table.names else ""
            roles[column] = (
                _role_of_text(table, column, name, raw)
                if column in table.words
                else _role_of_numbers(table.numbers(column), name, raw)
            )
    final = [chosen.get(column, role) for column, role in enumerate(roles)]
    if "number" not in final and "category" not in final:  # Then the counters are all there is.
        for column, role in enumerate(roles):
            if role in ("id", "time") and column not in table.words and column not in chosen:
                final[column] = "number"
    return tuple(final)


def _checked(role: str) -> Role:
    roles: tuple[Role, ...] = get_args(Role)
    if role not in roles:
        raise InputError(f"roles: expected one of {', '.join(roles)}; got {role!r}")
    return roles[roles.index(role)]


def _worth_a_look(table: Table) -> set[int]:
    """Most columns of a wide table show in their first rows that they are plain numbers."""
    head = table.values[:_COUNTER_ROWS]
    with np.errstate(invalid="ignore"):
        steps = np.diff(head, axis=0)
    odd = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0) | np.isnan(head[0])
    patterns = (ID_NAME, _TIME_NAME)
    named = (k for k, n in enumerate(table.names or ()) if any(p.fullmatch(n) for p in patterns))
    return {*np.flatnonzero(odd).tolist(), *table.words, *named}


def _role_of_numbers(numbers: Floats, name: str, raw: bool) -> Role:
    if not len(values := numbers[np.isfinite(numbers)]):
        return "ignored" if np.isnan(numbers).all() else "number"
    whole, steps = bool(np.all(values == np.rint(values))), np.diff(values)
    low, high, timely = values.min(), values.max(), _TIME_NAME.fullmatch(name)
    epoch = epoch_seconds(low) and high < 1.2 * low
    dated = any(start < low and high < min(stop, 1.2 * low) for start, stop in _DATE_RANGES)
    if timely and (epoch or (dated and re.search("date|datum|stamp|stempel", name.lower()))):
        return "time"
    if whole and ID_NAME.fullmatch(name):
        return "id"
    steps = steps if steps.sum() > 0 else -steps
    if len(values) < _COUNTER_ROWS or steps.min() < 0 or np.count_nonzero(steps) < _FEW_BATCHES:
        return "number"
    if timely and (len(name) > 1 or not raw):
        return "time"
    if raw:
        counts_rows = bool(name) and values[0] in (0, 1) and bool(np.all(steps == 1))
        return "id" if counts_rows else "number"
    return "time" if epoch else "id" if _counts(steps) else "number"


def _counts(steps: Floats) -> bool:
    """Whether steps that never go back are a counter's, in any unit, and not a sorted reading's."""
    moves = steps[steps > 0]
    even = np.abs(moves - np.median(moves)) <= 0.02 * np.median(moves)
    if len(moves) < 0.7 * len(steps):  # Batch numbers. Sorted grades would thin out at the ends.
        runs = np.diff(np.flatnonzero(steps))
        return bool(even.all() and len(moves) > _FEW_BATCHES and runs.std() < 0.2 * runs.mean())
    # A totaliser's steps are alike; those between sorted values vary as much as they are long.
    return bool(
        even.mean() >= 0.7 or (len(steps) > _RISING_ROWS and steps.std() < 0.6 * steps.mean())
    )


def _role_of_text(table: Table, column: int, name: str, raw: bool) -> Role:
    text = table.text(column)
    codes = text.codes[~np.isnan(text.codes)].astype(np.int64)
    cells = [text.words[code] for code in codes[sample_rows(len(codes), _SAMPLE_WORDS)].tolist()]
    if not (cells := [cell for cell in cells if not is_missing(cell)]):
        return "category" if len(codes) else "ignored"
    if ID_NAME.fullmatch(name) and not all(map(is_time, cells)):
        return "id"
    if 2 * sum(map(is_time, cells)) > len(cells):
        return "time"
    numeric = [cell for cell in cells if is_number(cell) or _BOUND.fullmatch(cell)]
    if 2 * len(numeric) >= len(cells) or len(set(numeric)) > max(_FEW_LEVELS, len(set(cells)) / 2):
        return _role_of_numbers(table.numbers(column), name, raw)
    measured = {cell for cell in cells if _MEASURED.fullmatch(cell)}
    if len(measured) > max(_FEW_LEVELS, 0.9 * len(set(cells))):
        return "number"  # Numbers with units: better refused than taken for ids.
    if _REMARK_NAME.fullmatch(name):
        return "ignored"
    n_levels = len(np.unique(codes))
    numbered = len({re.sub(r"\d+", "", cell) for cell in cells}) == 1
    in_runs = np.count_nonzero(np.diff(codes)) == n_levels - 1
    in_batches = in_runs and n_levels > (_FEW_BATCHES if numbered else _FEW_LEVELS)
    if in_batches or n_levels == len(codes) > 1 or n_levels > max(_FEW_LEVELS, len(codes) / 2):
        return "id"
    return "category" if n_levels <= MAX_LEVELS else "ignored"
