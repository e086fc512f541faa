"""What the user is told about the rows of a fit."""

from collections.abc import Sequence

from drcore.monitor.derived import DerivedPart
from drcore.tables.table import quoted_list

_MOST_NAMED = 10


def detector_notes(derived: DerivedPart, wandering: Sequence[str]) -> list[str]:
    """Rows are counted from 0. `wandering` are the names of the columns that wander."""
    notes = []
    if len(derived.left_out):
        rows = _listed(list(map(str, derived.left_out[: _MOST_NAMED + 1])))
        notes.append(f"rows far from all others are drawn, but do not count as normal: {rows}")
    if len(derived.episodes):
        stretches = _listed([f"{first} to {last}" for first, last in derived.episodes])
        notes.append(
            f"rows {stretches} are unlike the rest, and count as normal; "
            "if that was a trip or a fault, fit again without them"
        )
    if wandering:
        notes.append(
            "these columns wander in the normal rows, so only a large move in them is an anomaly: "
            + quoted_list(wandering)
        )
    return notes


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items[:_MOST_NAMED]) + (", ..." if len(items) > _MOST_NAMED else "")
