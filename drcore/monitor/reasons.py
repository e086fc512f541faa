"""What empty cells and categories mean for a verdict, and how its reasons speak of them."""

import numpy as np

from drcore.monitor.blame import MOST_COLUMNS
from drcore.monitor.results import AddplotResult, Contribution
from drcore.numerics.arrays import Floats
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.schema import Features
from drcore.tables.table import Cell, Table

# Beside each cell that raised the alarm by itself, all other columns together weigh this much.
_REST = 0.5


class Reasons:
    def __init__(self, features: Features, geometry: Geometry, table: Table, rate: float) -> None:
        self.features, self._schema, self._table = features, geometry.schema, table
        self.needed = features.has_gaps or bool(geometry.schema.categories)
        self._empty = {row: list(columns) for row, columns in features.blank.items()}
        self.alarms: dict[int, list[int]] = {}
        """By row, the columns that hold what the normal rows give no reason to expect."""
        if not self.needed:
            return
        numbers = self._schema.numeric_columns
        for row, place in np.argwhere(np.isnan(features.values[:, : len(numbers)])).tolist():
            self._empty.setdefault(row, []).append(numbers[place])
        # Where new levels are everyday, they would use up the false alarms that were asked for.
        closed = {c.column for c in self._schema.categories if c.novelty <= rate / 2}
        for row in self._empty.keys() | features.unseen.keys():
            dead = [column for column in self._empty.get(row, ()) if not geometry.gaps[column]]
            if columns := dead + [c for c in features.unseen.get(row, ()) if c in closed]:
                self.alarms[row] = sorted(columns)

    def reword(self, result: AddplotResult, row: int, reading: Floats, peer: int) -> None:
        """Give one contribution for each column. `peer` is the normal row most like the point."""
        schema, alarms = self._schema, set(self.alarms.get(row, ()))
        empty = set(self._empty.get(row, ()))
        result.empty = [schema.columns[column] for column in sorted(empty)]
        result.unseen = [schema.columns[column] for column in self.features.unseen.get(row, ())]
        shown = self.alarms.get(row, [])[:MOST_COLUMNS]
        parts = {column: Contribution(schema.columns[column], 1.0, None, None) for column in shown}
        for part in result.contributions:
            column, share = (
                schema.column_numbers[part.column],
                part.share * (_REST if alarms else 1),
            )
            if column in alarms:
                continue
            if column in parts:
                parts[column].share += share
            else:
                parts[column], part.share = part, share
        for column, part in parts.items():
            part.share /= len(alarms) + _REST if alarms else 1
            if schema.roles[column] == "category":
                part.value, part.expected = self._own(row, column), self._table.cell(peer, column)
            elif column in empty:
                part.value, part.expected = (
                    None,
                    float(reading[schema.numeric_columns.index(column)]),
                )
        result.contributions = sorted(parts.values(), key=lambda part: -part.share)[:MOST_COLUMNS]

    def _own(self, row: int, column: int) -> Cell:
        return self.features.table.cell(row, self.features.sources[column] or 0)
