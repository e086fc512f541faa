"""A fleet's table has the rows of several machines, which some column tells apart."""

from collections.abc import Sequence

import numpy as np

from drcore.numerics.arrays import Floats, Ints
from drcore.preprocessing.options import Role
from drcore.tables.names import MACHINE_NAME
from drcore.tables.table import Table

# Each level of a category becomes a feature, so their number is limited.
MAX_LEVELS = 200
# A machine has at least this many rows, on average.
_ROWS_PER_MACHINE = 5
# Machines differ if they explain this share of a column's variance, and if it jumps from one to the
# next by this many of its usual steps. A drift does the first but not the second.
_EXPLAINED_SHARE = 0.7
_JUMP = 3
_MAX_COLUMNS = 100


def rows_by_level(levels: Floats) -> list[Ints]:
    """Each level's rows, in their order. Empty unless a few levels have many rows each."""
    if len(np.unique(levels[: 4 * MAX_LEVELS])) > MAX_LEVELS:
        return []
    _, codes, counts = np.unique(levels, return_inverse=True, return_counts=True)
    if not 1 < len(counts) <= min(MAX_LEVELS, len(levels) / _ROWS_PER_MACHINE):
        return []
    return np.split(np.argsort(codes, stable=True), np.cumsum(counts)[:-1])


def groupings(table: Table, roles: Sequence[Role], rows: Ints) -> list[list[Ints]]:
    """The ways to split `rows` into machines' series: by each column that may name the machine."""
    columns = [
        k
        for k, role in enumerate(roles)
        if role == "category" or (table.names and MACHINE_NAME.fullmatch(table.names[k]))
    ]
    found = (rows_by_level(table.values[rows, k]) for k in columns[:_MAX_COLUMNS])
    return [[rows[group] for group in groups] for groups in found if groups]


def run_side_by_side(ids: Floats, moments: Floats | None) -> bool:
    """Whether the ids are those of a few machines, which report in turn."""
    if moments is None or not (groups := rows_by_level(ids)):
        return False
    n_switches = int(np.count_nonzero(np.diff(ids[np.argsort(moments, stable=True)])))
    return n_switches > _ROWS_PER_MACHINE * len(groups)


def tells_apart(table: Table, column: int, roles: Sequence[Role]) -> bool:
    """Whether some measurement has a normal range of its own for each of the column's levels."""
    if not (groups := rows_by_level(table.values[:, column])):
        return False
    rows = np.concatenate(groups)
    levels = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    others = [k for k, role in enumerate(roles) if role == "number" and k != column]
    return any(_differs(table.numbers(k)[rows], levels) for k in others[:_MAX_COLUMNS])


def _differs(values: Floats, levels: Ints) -> bool:
    known = np.abs(values) < 1e150  # Larger ones have no square.
    values, levels = values[known], levels[known]
    steps = np.abs(np.diff(values))
    is_jump = np.diff(levels) > 0
    if not is_jump.any() or not steps[~is_jump].any():
        return False
    means = np.bincount(levels, values)[levels] / np.bincount(levels)[levels]
    return bool(
        means.var() > _EXPLAINED_SHARE * values.var()
        and np.median(steps[is_jump]) > _JUMP * steps[~is_jump].mean()
    )
