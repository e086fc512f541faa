"""What can be said about a table before anything is fitted on it."""

from drcore.preprocessing.roles import Role, infer_roles, numbers_only
from drcore.preprocessing.schema import Schema
from drcore.tables.limits import check_budget
from drcore.tables.table import Table

Preview = tuple[dict[str, Role], list[str]]

# A column's name and role take about this much memory, as Python objects and again in the reply.
_COLUMN_BYTES = 500
_MAX_FAULTS_SHOWN = 3


def preview(table: Table) -> Preview:
    """The roles that a basemap would give the columns, and notes that include the first faults."""
    check_budget(_COLUMN_BYTES * table.values.shape[1])
    roles = infer_roles(table, {}, raw=False)
    faults = Schema(table.columns, numbers_only(roles), ()).encode(table).faults
    notes = [*table.origin.notes, *(faults[row] for row in sorted(faults)[:_MAX_FAULTS_SHOWN])]
    return dict(zip(table.columns, roles, strict=True)), notes
