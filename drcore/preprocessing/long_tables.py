"""A long table has one row for each reading of each tag, and means nothing until it is pivoted."""

import re
from collections.abc import Container, Sequence

import numpy as np

from drcore.preprocessing.options import Role
from drcore.preprocessing.roles import MACHINE_NAME
from drcore.tables.names import VALUE_NAME
from drcore.tables.table import Table
from drcore.tables.timeline import moments_of

_TAG_NAME = re.compile(
    r"(?i)(.*[ _.]|var)?(tag|series|entity|metric|sensor|field|variable|parameter|point|channel"
    r"|signal|item|key|topic|name|measurement|messstelle)([ _.]?(id|name|path|index))?"
)
# Each tag has at least this many readings, on average.
_READINGS_PER_TAG = 3
# Tags that are polled in turn differ from one row to the next in this share of the rows.
_IN_TURN = 0.9


def long_table_message(table: Table, roles: Sequence[Role], chosen: Container[str]) -> str:
    """What to do if the table is long, and else nothing. `chosen` are columns with given roles."""
    if not table.names or table.origin.options.pivot:
        return ""
    names = table.names
    numbers = [k for k, role in enumerate(roles) if role in ("number", "trend")]
    # Beside many other numbers, a column called `value` is one more of them.
    has_value = len(numbers) <= 4 and any(
        VALUE_NAME.fullmatch(name) and (name.lower() != "state" or numbers in ([], [k]))
        for k, name in enumerate(names)
    )
    if not has_value and len(numbers) != 1:
        return ""
    times = [k for k, role in enumerate(roles) if role == "time"]
    named = [k for k, name in enumerate(names) if _TAG_NAME.fullmatch(name)]
    others = [k for k in table.words if len(numbers) <= 1 and not MACHINE_NAME.fullmatch(names[k])]
    for column in named + others:
        if column in times or VALUE_NAME.fullmatch(names[column]):
            continue
        if names[column] in chosen:
            return ""
        if not 1 < len(np.unique(table.values[:, column])) <= len(table) / _READINGS_PER_TAG:
            continue
        if (has_value and column in named) or _overlap_in_time(table, column, times):
            return (
                f"this is a long table, with a row for each reading of a tag in {names[column]!r}. "
                f"Read it with pivot={names[column]!r}, and `every` for a step such as 1min. To "
                "take it as it stands, give that column a role in `roles`"
            )
    return ""


def _overlap_in_time(table: Table, column: int, times: list[int]) -> bool:
    """Whether the levels have series of their own, unlike the modes of one series."""
    if not times:
        return False
    if np.mean(np.diff(table.values[:, column]) != 0) > _IN_TURN:
        return True
    if (moments := moments_of(table, times)) is None:
        return _READINGS_PER_TAG * len(np.unique(table.values[:, times], axis=0)) < 2 * len(table)
    steps = np.diff(moments)
    at_switches = steps[np.diff(table.values[:, column]) != 0] * np.sign(np.median(steps) or 1)
    return bool(np.mean(at_switches <= 0) > 1 / _READINGS_PER_TAG)
