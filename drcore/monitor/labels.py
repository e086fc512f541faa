"""Watching the column that gave a basemap's labels. It shapes no map, but points may carry it."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Flags, Ints
from drcore.preprocessing.categories import levels_in
from drcore.preprocessing.schema import Features
from drcore.tables.table import Table

_EMPTY = -1
_UNSEEN = -2
# A row that was taught without a label goes with any.
_ANY = -3


@dataclass(frozen=True)
class LabelColumn:
    column: int
    code_of: dict[str, int]
    codes: Ints
    """Each normal row's level."""
    new_level_rate: float
    """As in `Category`."""
    last_fitted_code: int
    """Later levels were taught. Their few rows may hide among others, so they go anywhere."""

    @classmethod
    def of(cls, table: Table, column: int, n_fitted: int | None = None) -> LabelColumn:
        """The table's rows from `n_fitted` on were taught."""
        code_of = {"": _EMPTY}
        levels = levels_in(table, column)
        codes = np.array([code_of.setdefault(level, len(code_of)) for level in levels])
        fitted, taught = np.split(codes, [n_fitted or len(codes)])
        taught[taught == _EMPTY] = _ANY
        n_singletons = np.sum(np.unique(fitted, return_counts=True)[1] == 1)
        return cls(column, code_of, codes, float(n_singletons) / len(fitted), int(fitted.max()))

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
        theirs = self.codes[nearest]
        is_fitted = (codes > 0) & (codes <= self.last_fitted_code)
        return np.asarray(is_fitted & ((theirs != codes[:, None]) & (theirs != _ANY)).all(axis=1))

    def are_odd(self, codes: Ints, nearest: Ints, misplaced_rate: float, budget: float) -> Flags:
        """Those that are new or misplaced, unless over `budget` of the normal rows are too."""
        new = (codes == _UNSEEN) & (self.new_level_rate <= budget)
        return np.asarray(new | self.are_misplaced(codes, nearest) & (misplaced_rate <= budget))
