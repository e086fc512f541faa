"""With more columns than rows, the detector is trained in the space that the rows span.

Distances there are the same, and the work no longer grows with the number of columns.
"""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.cloud import bounds_of
from drcore.monitor.search import Cloud
from drcore.numerics.arrays import Floats, Ints
from drcore.parallel import chunk_slices, parallel_map

_COLUMNS_PER_TASK = 2048
_WORTHWHILE = 1.5


@dataclass(frozen=True)
class Span:
    original: Floats
    rows: Floats
    """The same rows, in as few columns as is worthwhile."""

    @classmethod
    def of(cls, rows: Floats) -> "Span":
        if rows.shape[1] < _WORTHWHILE * len(rows) or not rows.any():
            return cls(rows, rows)
        block = max(_COLUMNS_PER_TASK, rows.shape[1] // 8)
        products = parallel_map(
            lambda s: rows[:, s] @ rows[:, s].T, chunk_slices(rows.shape[1], block)
        )
        squares, vectors = np.linalg.eigh(sum(products))
        kept = squares > squares[-1] * 1e-13
        return cls(rows, np.ascontiguousarray(vectors[:, kept] * np.sqrt(squares[kept])))

    def lifted(self, cloud: Cloud, numbers: Ints) -> Cloud:
        """A cloud of `rows[numbers]`, made ready for points in the original columns."""
        if self.rows is self.original:
            return cloud
        recipe = cloud.axes @ (self.rows / np.sum(self.rows**2, axis=0)).T
        axes = np.empty((len(recipe), self.original.shape[1]), np.float32)

        def lift(columns: slice) -> None:
            axes[:, columns] = recipe @ self.original[:, columns]

        parallel_map(lift, chunk_slices(axes.shape[1], _COLUMNS_PER_TASK))
        return cloud._replace(axes=axes, bounds=bounds_of(self.original, numbers))
