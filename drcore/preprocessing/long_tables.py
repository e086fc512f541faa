"""A long table has one row for each reading of each tag, and means nothing until it is pivoted.

It shows in its names, or in its form: a column's levels are series that overlap in time, and the
readings have wholly different scales by level. A fleet's wide table has several quantities a row.
"""

import re
from collections.abc import Container, Sequence
from itertools import combinations

import numpy as np

from drcore.numerics.arrays import Floats, sample_rows
from drcore.preprocessing.options import Role
from drcore.tables.assembly import FEW_LEVELS
from drcore.tables.names import FILE_TAG, MACHINE_NAME, VALUE_NAME
from drcore.tables.table import Table
from drcore.tables.timeline import moments_of

_TAG_NAME = re.compile(
    r"(?i)(.*[ _.]|var)?(tag|series|entity|metric|sensor|field|variable|parameter|point|channel"
    r"|signal|item|key|topic|name|measurement|messstelle)([ _.]?(id|name|path|index))?"
)
# A long table has at most so many columns of readings, and so many with its codes and flags.
_MAX_READINGS = 4
_MAX_NUMBERS = 16
# Each tag has at least this many readings, on average.
_READINGS_PER_TAG = 3
# Tags that are polled in turn differ from one row to the next in this share of the rows.
_IN_TURN = 0.9
# Scales differ wholly by this factor, and are those of one quantity within that one.
_OTHER_SCALE = 10
_SAME_SCALE = 2
_SAMPLE_ROWS = 5000


def long_table_message(table: Table, roles: Sequence[Role], chosen: Container[str]) -> str:
    """What to do if the table is long, and else nothing. `chosen` are columns with given roles."""
    numbers = [k for k, role in enumerate(roles) if role in ("number", "trend")]
    times = [k for k, role in enumerate(roles) if role == "time"]
    if table.origin.options.pivot or len(numbers) > (_MAX_NUMBERS if times else _MAX_READINGS):
        return ""
    if len(numbers) == 1 and len(table.words.keys() - times) == 0 and _files_overlap(table, times):
        return (
            "the files cover the same times, so each seems to hold one tag. Read them with "
            f"pivot={FILE_TAG!r}, and `every` for a step such as 1min"
        )
    names = table.columns
    sample = table.take(sample_rows(len(table), _SAMPLE_ROWS))
    candidates = [
        k
        for k, name in enumerate(names)
        if k not in times
        and not (VALUE_NAME.fullmatch(name) or MACHINE_NAME.fullmatch(name))
        and not (np.floor(sample.values[:, k]) < sample.values[:, k]).any()
    ]
    for column in sorted(
        candidates, key=lambda k: (not _TAG_NAME.fullmatch(names[k]), k not in table.words)
    ):
        if names[column] in chosen and (
            column in table.words or _TAG_NAME.fullmatch(names[column])
        ):
            return ""
        if _holds_tags(table, sample, column, [k for k in numbers if k != column], times):
            if names[column] in chosen:
                return ""
            return (
                f"this is a long table, with a row for each reading of a tag in {names[column]!r}. "
                f"Read it with pivot={names[column]!r}, and `every` for a step such as 1min. To "
                "take it as it stands, give that column a role in `roles`"
            )
    return ""


def _files_overlap(table: Table, times: list[int]) -> bool:
    """Whether, in time order, the rows of several files alternate."""
    if not table.origin.files or (moments := moments_of(table, times)) is None:
        return False
    starts = [first for first, _, _ in table.origin.files]
    files = np.searchsorted(starts, np.argsort(moments, stable=True), "right")
    return bool(np.count_nonzero(np.diff(files)) > _READINGS_PER_TAG * len(starts))


def _holds_tags(
    table: Table, sample: Table, column: int, numbers: list[int], times: list[int]
) -> bool:
    names = table.columns
    tags = sample.values[:, column]
    if not 1 < (n_tags := len(np.unique(tags))) <= len(table) / _READINGS_PER_TAG:
        return False
    # What is constant for each tag is no reading, and what has few values is a code or a flag.
    varying = [k for k in numbers if len(np.unique(sample.values[:, k])) > 1]
    varying = [k for k in varying if _n_pairs(tags, sample.values[:, k]) > n_tags]
    readings = [k for k in varying if len(np.unique(sample.values[:, k])) > FEW_LEVELS] or varying
    if len(readings) > _MAX_READINGS:
        return False
    values = [
        k
        for k, name in enumerate(names)
        if VALUE_NAME.fullmatch(name) and (name.lower() != "state" or readings in ([], [k]))
    ]
    if is_named := bool(_TAG_NAME.fullmatch(names[column])):
        if values:
            return True
    elif (
        not times
        or (not values and any(map(MACHINE_NAME.fullmatch, names)))
        or (column not in table.words and not _come_in_order(table.values[:, column], n_tags))
    ):
        return False
    is_alone = len(readings if is_named else varying) == 1 or (bool(values) and not readings)
    is_plain = is_alone and (is_named or column in table.words)
    return (is_plain or _differ_in_scale(sample, tags, readings, values)) and _overlap_in_time(
        table, column, times
    )


def _n_pairs(first: Floats, second: Floats) -> int:
    one, other = (np.unique(values, return_inverse=True)[1] for values in (first, second))
    return len(np.unique(one * len(other) + other))


def _come_in_order(tags: Floats, n_tags: int) -> bool:
    """Numbered tags follow each other in a fixed order, which a measured integer does not."""
    switches = np.flatnonzero(np.diff(tags))[:_SAMPLE_ROWS]
    return n_tags > 2 and _n_pairs(tags[switches], tags[switches + 1]) < 2 * n_tags


def _differ_in_scale(sample: Table, tags: Floats, readings: list[int], values: list[int]) -> bool:
    """Whether the tags' readings do. Beside others, such a column has a twin, as a minimum has."""
    codes = np.unique(tags, return_inverse=True)[1]
    scales = {}
    for k in readings:
        sizes = np.abs(sample.numbers(k))
        known = np.isfinite(sizes) & (sizes > 0)
        counts = np.bincount(codes, known)
        logs = np.bincount(codes, np.log(np.where(known, sizes, 1)))
        scale = logs / np.where(counts > 0, counts, np.nan)
        if np.fmax.reduce(scale) - np.fmin.reduce(scale) > np.log(_OTHER_SCALE):
            scales[k] = scale
    return any(len(readings) == 1 or k in values for k in scales) or any(
        np.mean(np.abs(one - other) < np.log(_SAME_SCALE)) > 0.5
        for one, other in combinations(scales.values(), 2)
    )


def _overlap_in_time(table: Table, column: int, times: list[int]) -> bool:
    """Whether the levels have series of their own, unlike the modes of one series."""
    if not times:
        return False
    switches = np.diff(table.values[:, column]) != 0
    if np.mean(switches) > _IN_TURN:
        return True
    if (moments := moments_of(table, times)) is None:
        return _READINGS_PER_TAG * len(np.unique(table.values[:, times], axis=0)) < 2 * len(table)
    steps = np.diff(moments)
    at_switches = steps[switches] * np.sign(np.median(steps) or 1)
    return bool(np.mean(at_switches <= 0) > 1 / _READINGS_PER_TAG)
