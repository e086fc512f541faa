"""With more columns than rows, the detector is trained in the space that the rows span.

Distances there are the same, and the work no longer grows with the number of columns.
"""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.index import clipping_bounds
from drcore.monitor.search import InvertedFileIndex
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.linalg import RANK_TOLERANCE
from drcore.parallel import chunk_slices, parallel_map

# With fewer columns for each row, the change of basis costs more than it saves.
_LEAST_COLUMNS_PER_ROW = 1.5
_COLUMNS_PER_TASK = 2048
# Each task holds a Gram matrix of its own, so their number is limited.
_GRAM_TASKS = 8


@dataclass(frozen=True)
class RowSpace:
    """Rows in an orthonormal basis of their own span, found from their Gram matrix."""

    original: Floats
    rows: Floats
    """The same rows in that basis, or `original` itself if it is narrow enough."""

    @classmethod
    def of(cls, rows: Floats) -> "RowSpace":
        n_rows, n_columns = rows.shape
        if n_columns < _LEAST_COLUMNS_PER_ROW * n_rows or not rows.any():
            return cls(rows, rows)
        blocks = chunk_slices(n_columns, max(_COLUMNS_PER_TASK, n_columns // _GRAM_TASKS))
        gram = sum(parallel_map(lambda block: rows[:, block] @ rows[:, block].T, blocks))
        squares, vectors = np.linalg.eigh(gram)
        kept = squares > squares[-1] * RANK_TOLERANCE
        return cls(rows, np.ascontiguousarray(vectors[:, kept] * np.sqrt(squares[kept])))

    def in_original_columns(self, index: InvertedFileIndex, row_numbers: Ints) -> InvertedFileIndex:
        """An index of `rows[row_numbers]`, made ready for points in the original columns."""
        if self.rows is self.original:
            return index
        # Each axis is a linear combination of the rows, in either basis.
        coefficients = index.axes @ (self.rows / np.sum(self.rows**2, axis=0)).T
        axes = np.empty((len(coefficients), self.original.shape[1]), np.float32)

        def fill(columns: slice) -> None:
            axes[:, columns] = coefficients @ self.original[:, columns]

        parallel_map(fill, chunk_slices(axes.shape[1], _COLUMNS_PER_TASK))
        return index._replace(axes=axes, bounds=clipping_bounds(self.original, row_numbers))
