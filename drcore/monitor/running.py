"""A running condition, such as `speed > 100`: rows that fail it are of a machine that stands."""

import operator
import re
from dataclasses import dataclass, replace

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Flags
from drcore.preprocessing.schema import Features
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.names import find_columns
from drcore.tables.spellings import parse_number
from drcore.tables.table import Table, check_same_rows
from drcore.tables.vectors import Vector, as_vector

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
# The last comparison in the text counts, since a column's name may hold such signs.
_SIGN = re.compile(r"[<>=!]=|[<>=]")


@dataclass(frozen=True)
class RunningCondition:
    column: int
    sign: str
    value: float | str

    @classmethod
    def parse(cls, text: str, columns: tuple[str, ...]) -> RunningCondition:
        signs = list(_SIGN.finditer(text)) if isinstance(text, str) else []
        word = text[signs[-1].end() :].strip().strip("'\"") if signs else ""
        if not word:
            raise InputError(
                f"running: expected a column, one of {' '.join(_COMPARISONS)}, and a value, "
                f"such as 'speed > 100'; got {text!r:.80}"
            )
        sign = signs[-1].group()
        (column,) = find_columns([text[: signs[-1].start()].strip()], columns, "running")
        number = parse_number(word, ".")
        if number is None and _COMPARISONS[sign] not in (operator.eq, operator.ne):
            raise InputError(f"running: expected a number after {sign}; got {word!r:.80}")
        return cls(column, sign, word if number is None else number)

    def stopped_among(self, features: Features, columns: tuple[str, ...]) -> Flags:
        """As `stopped`, for points that were matched to a basemap's columns."""
        if (source := features.sources[self.column]) is None:
            raise InputError(f"the running condition's column {columns[self.column]!r} is absent")
        return self.stopped(features.table, source)

    def stopped(self, table: Table, source: int) -> Flags:
        """For each row, whether it fails the condition in the table's column `source`.

        An empty or unreadable cell does not, so that a dead sensor cannot silence a machine.
        """
        holds = _COMPARISONS[self.sign]
        if isinstance(self.value, str):
            text = table.text(source)
            wanted = self.value.casefold()
            fails = [not holds(word.strip().casefold(), wanted) for word in text.words]
            return text.decode(fails, False)
        numbers = table.numbers(source)
        return np.asarray(np.isfinite(numbers) & ~holds(numbers, self.value))


def running_rows(
    condition: str, table: Table, labels: Vector | None, embedding: Matrix | None
) -> tuple[Table, Vector | None, Matrix | None]:
    """The inputs of a fit, without the rows at which the machine stands."""
    table.check_well_formed("data")
    parsed = RunningCondition.parse(condition, table.columns)
    runs = ~parsed.stopped(table, parsed.column)
    if not runs.any():
        raise InputError(f"running: no row has {condition!r:.80}")
    why = "rows fail the running condition"
    return only_rows(runs, why, table, labels, embedding)


def only_rows(
    kept: Flags, why: str, table: Table, labels: Vector | None, embedding: Matrix | None
) -> tuple[Table, Vector | None, Matrix | None]:
    """The inputs of a fit with only these rows, and a note on the others."""
    if labels is not None and not isinstance(labels, str):
        check_same_rows(table, labels=(vector := as_vector(labels, "labels")))
        labels = vector[kept]
    if embedding is not None:
        check_same_rows(table, embedding=(coordinates := as_table(embedding, "embedding")))
        embedding = coordinates.take(kept)
    note = f"{len(table) - kept.sum():,} {why}, and are not in the basemap"
    table = table.take(kept)
    return replace(table, origin=table.origin.with_note(note)), labels, embedding
