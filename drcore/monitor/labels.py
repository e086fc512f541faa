"""Watching the column that gave a basemap's labels. It shapes no map, but points may carry it."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Flags, Ints
from drcore.preprocessing.categories import levels_in
from drcore.preprocessing.schema import Features
from drcore.tables.table import Table

_EMPTY = -1
_UNSEEN = -2


@dataclass(frozen=True)
class LabelColumn:
    column: int
    code_of: dict[str, int]
    codes: Ints
    """Each normal row's level."""
    new_level_rate: float
    """As in `Category`."""

    @classmethod
    def of(cls, table: Table, column: int) -> LabelColumn:
        code_of = {"": _EMPTY}
        codes = [code_of.setdefault(level, len(code_of)) for level in levels_in(table, column)]
        n_singletons = np.sum(np.unique(codes, return_counts=True)[1] == 1)
        return cls(column, code_of, np.array(codes), float(n_singletons) / len(codes))

    def codes_in(self, features: Features) -> Ints:
        """Each point's level. One that no normal row had is noted in `features`."""
        if (source := features.sources[self.column]) is None:
            return np.full(len(features.values), _EMPTY)
        levels = levels_in(features.table, source)
        codes = np.array([self.code_of.get(level, _UNSEEN) for level in levels], np.int64)
        for point in np.flatnonzero(codes == _UNSEEN).tolist():
            features.unseen.setdefault(point, []).append(self.column)
        return codes

    def are_misplaced(self, codes: Ints, nearest: Ints) -> Flags:
        """For each known level, whether none of its point's nearest normal rows has it."""
        return np.asarray((codes > 0) & (self.codes[nearest] != codes[:, None]).all(axis=1))

    def are_odd(self, codes: Ints, nearest: Ints, misplaced_rate: float, budget: float) -> Flags:
        """Those that are new or misplaced, unless over `budget` of the normal rows are too."""
        new = (codes == _UNSEEN) & (self.new_level_rate <= budget)
        return np.asarray(new | self.are_misplaced(codes, nearest) & (misplaced_rate <= budget))
