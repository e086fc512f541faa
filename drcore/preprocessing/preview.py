"""What can be said about a table before anything is fitted on it."""

from typing import NamedTuple

from drcore.preprocessing.geometry import stray_words
from drcore.preprocessing.long_tables import long_table_message
from drcore.preprocessing.options import Role
from drcore.preprocessing.roles import infer_roles, numbers_only
from drcore.preprocessing.schema import Schema
from drcore.tables.limits import check_budget
from drcore.tables.table import Table

# A column's name and role take about this much memory, as Python objects and again in the reply.
_COLUMN_BYTES = 500
_MAX_FAULTS_SHOWN = 3


class Preview(NamedTuple):
    roles: dict[str, Role]
    """Those that a basemap would give the columns."""
    raw_roles: dict[str, Role]
    """Those that are different where the numbers are taken as they are."""
    notes: list[str]
    """They include the first faults."""


def preview(table: Table) -> Preview:
    check_budget(_COLUMN_BYTES * table.values.shape[1])
    roles = infer_roles(table, {}, raw=False)
    features = Schema(table.columns, numbers_only(roles), ()).encode(table)
    notes = [*table.origin.notes, *filter(None, [long_table_message(table, roles, ())])]
    notes += [features.faults[row] for row in sorted(features.faults)[:_MAX_FAULTS_SHOWN]]
    if len(features.faults) > _MAX_FAULTS_SHOWN:
        notes += stray_words(features)
    by_name = dict(zip(table.columns, roles, strict=True))
    raw_roles = roles if set(roles) == {"number"} else infer_roles(table, {}, raw=True)
    pairs = zip(table.columns, raw_roles, strict=True)
    return Preview(by_name, {name: role for name, role in pairs if role != by_name[name]}, notes)
