"""What empty cells and categories mean for a verdict, and features in the terms of their cells."""

import numpy as np

from drcore.monitor.detector.attribution import MOST_CONTRIBUTIONS
from drcore.monitor.results import AddplotResult, Contribution
from drcore.numerics.arrays import Floats
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.schema import Features
from drcore.tables.table import Cell, Table

# A new level, or an unusual number of empty cells, is an anomaly only if normal rows would spend at
# most this share of the false-alarm rate on such.
BUDGET = 0.5


class SpecialCells:
    """The empty cells and the categories in one batch of points."""

    def __init__(
        self,
        features: Features,
        geometry: Geometry,
        table: Table,
        empty_shares: Floats,
        rate: float,
    ) -> None:
        """`empty_shares` are as in `DerivedPart`."""
        self.features = features
        self.present = features.has_gaps or not geometry.schema.is_plain
        self.alarms: dict[int, list[int]] = {}
        """By point, the columns that have a new level, or are empty as normal rows' were not."""
        self.new_levels: set[int] = set()
        """The points among those that have a new level."""
        self._schema = geometry.schema
        self._table = table
        self._courses: dict[int, Floats] = {}
        self._empty = {point: list(columns) for point, columns in features.blank.items()}
        if not self.present:
            return
        numeric = self._schema.numeric_columns
        missing = np.isnan(features.values[:, : len(numeric)])
        for point, feature in np.argwhere(missing).tolist():
            self._empty.setdefault(point, []).append(numeric[feature])
        for feature, column in enumerate(numeric if features.table.origin.awaited else ()):
            missing[: features.awaited(column), feature] = False
        budget = BUDGET * rate
        closed = {c.column for c in self._schema.categories if c.new_level_rate <= budget}
        n_missing = missing.sum(axis=1)
        too_many = (n_missing > 1) & (empty_shares[n_missing] <= budget)
        too_many |= missing.all(axis=1) & bool(numeric)
        for point in self._empty.keys() | features.unseen.keys():
            empty = {k for k in self._empty.get(point, ()) if point >= features.awaited(k)}
            columns = [k for k in empty if too_many[point] or not geometry.empty_counts[k]]
            if unseen := [k for k in features.unseen.get(point, ()) if k in closed]:
                self.new_levels.add(point)
                columns += unseen
            if columns:
                self.alarms[point] = sorted(columns)

    def annotate(
        self, result: AddplotResult, point: int, imputed: Floats, peer: int, score: float
    ) -> None:
        """Name the point's special cells in its result, and put contributions in the user's terms.

        Args:
            result: Changed in place.
            point: The point's place in the batch.
            imputed: Its features, with the empty ones filled in.
            peer: The number of the normal row most like it, whose levels are the expected ones.
            score: The point's score without its alarming cells.
        """
        schema = self._schema
        empty = set(self._empty.get(point, ()))
        result.empty = [schema.columns[column] for column in sorted(empty)]
        result.unseen = [schema.columns[column] for column in self.features.unseen.get(point, ())]
        parts = self._by_column(result.contributions, self.alarms.get(point, []), score)
        for column, part in list(parts.items()):
            if self.features.sources[column] is None:
                del parts[column]
            elif schema.roles[column] == "trend":
                self._describe_trend(part, point, column)
            elif schema.roles[column] == "vector":
                part.value = None if column in empty else part.value
            elif schema.roles[column] != "number":
                part.value = self._cell(point, column)
                part.expected = self._table.cell(peer, column)
                part.low = part.high = None
            elif column in empty:
                part.value = None
                part.expected = float(imputed[schema.numeric_columns.index(column)])
        ranked = sorted(parts.values(), key=lambda part: -part.share)
        result.contributions = ranked[:MOST_CONTRIBUTIONS] or result.contributions

    def _by_column(
        self, contributions: list[Contribution], alarms: list[int], score: float
    ) -> dict[int, Contribution]:
        """Sum the shares of each category's levels, and give each alarming cell a share too."""
        names = self._schema.columns
        parts = {k: Contribution(names[k], 1.0, None, None) for k in alarms[:MOST_CONTRIBUTIONS]}
        alarming = set(alarms)
        others = score**2  # Each alarming cell weighs as much as a score on the alarm line.
        for part in contributions:
            column = self._schema.column_numbers[part.column]
            if column in alarming:
                continue
            if alarms:
                part.share *= others
            if column in parts:
                parts[column].share += part.share
            else:
                parts[column] = part
        if alarms:
            for part in parts.values():
                part.share /= len(alarms) + others
        return parts

    def _describe_trend(self, part: Contribution, point: int, column: int) -> None:
        if column not in self._courses:
            course = self._schema.courses[column]
            instants = self.features.instants
            assert instants is not None
            values = self.features.table.numbers(self.features.source(column))
            self._courses[column] = np.c_[
                values, course.expected(instants), *course.limits(instants)
            ]
        value, part.expected, part.low, part.high = self._courses[column][point].tolist()
        part.value = value if np.isfinite(value) else None

    def _cell(self, point: int, column: int) -> Cell:
        return self.features.table.cell(point, self.features.sources[column] or 0)
