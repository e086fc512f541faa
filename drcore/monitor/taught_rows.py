"""Which of a basemap's rows were taught after its fit. They follow the fitted ones."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from drcore.monitor.detector.normal_rows import FEWEST_ROWS
from drcore.numerics.arrays import Floats, check_shapes


@dataclass(frozen=True)
class TaughtRows:
    sizes: tuple[int, ...] = ()
    """The number of rows in each lesson, oldest first."""
    times: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """By taught row, as `as_seconds` gives them. The fitted rows' time columns may have a form,
    such as a year and a day, that cannot hold them."""

    def __len__(self) -> int:
        return len(self.times)

    @property
    def spans(self) -> list[slice]:
        """Each lesson's place among the taught rows."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.sizes]).tolist())]

    def check_fits(self, n_rows: int) -> None:
        check_shapes(np.float64, (sum(self.sizes), 2), self.times, finite=False)
        if min([n_rows - len(self), *self.sizes]) < FEWEST_ROWS:
            raise ValueError("the lessons do not fit the rows")
