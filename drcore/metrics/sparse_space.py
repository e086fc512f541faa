"""Distances between the rows of a sparse matrix, from their products: d² = a·a + b·b − 2 a·b."""

from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from drcore.errors import InputError
from drcore.numerics.arrays import LARGEST_VALUE, Floats, Ints, sample_rows
from drcore.numerics.distances import pair_offset
from drcore.numerics.kernels import kernel
from drcore.numerics.magnitudes import exponent_for, rescaled, typical_size
from drcore.parallel import chunk_slices, parallel_map

Indices = NDArray[np.int32]

_ROWS_PER_TASK = 64
_PAIRS_PER_TASK = 1 << 14
_SAMPLE_VALUES = 10_000


@dataclass
class SparseSpace:
    """Offers what `CoordinateSpace` does, and never makes the matrix dense."""

    coordinates: Any
    """A SciPy CSR array of doubles, with 32-bit indices."""
    magnitude: float
    exponent: int = 0
    cosine: bool = False

    def __post_init__(self) -> None:
        self._squares = np.empty(len(self))
        rows = np.arange(len(self))
        _fill_products(*_parts(self.coordinates), self._width, rows, rows, self._squares)
        self._by_column: Any = None
        self._transposing = Lock()

    @classmethod
    def of(cls, matrix: Any, *, unit_rows: bool, cosine: bool) -> SparseSpace:
        """`unit_rows` scales each row to length 1. With `cosine`, distances are then 1 − cos."""
        values = matrix.data
        if not max(values.max(initial=0), -values.min(initial=0)) <= LARGEST_VALUE:
            place = int((np.abs(values) <= LARGEST_VALUE).argmin())
            row = np.searchsorted(matrix.indptr, place, "right") - 1
            cell = f"row {row}, column {matrix.indices[place]} is {values[place]}"
            raise InputError(f"data: {cell}; expected a number up to {LARGEST_VALUE:g}")
        sample = values[sample_rows(len(values), _SAMPLE_VALUES)]
        exponent = exponent_for(typical := typical_size(np.abs(sample)) or 1.0)
        scaled = _with_values(matrix, rescaled(values, exponent))
        if not unit_rows:
            return cls(scaled, float(np.ldexp(typical, exponent)), exponent)
        lengths = np.sqrt(cls(scaled, 1.0)._squares)
        if not lengths.all():
            raise InputError(f"data: row {lengths.argmin()} is all zeros and has no direction")
        divisors = lengths.repeat(np.diff(matrix.indptr))
        return cls(
            _with_values(matrix, np.divide(scaled.data, divisors, out=divisors)), 1, 0, cosine
        )

    def __len__(self) -> int:
        return int(self.coordinates.shape[0])

    def subset(self, rows: Ints) -> SparseSpace:
        return replace(self, coordinates=self.coordinates[rows])

    def all_pairs(self) -> Floats:
        n_rows = len(self)
        out = np.empty(n_rows * (n_rows - 1) // 2)

        def fill(span: slice) -> None:
            rows = np.arange(span.start, span.stop)
            for row, distances in zip(rows.tolist(), self.rows(rows), strict=True):
                offset = pair_offset(n_rows, row)
                out[offset + row + 1 : offset + n_rows] = distances[row + 1 :]

        parallel_map(fill, chunk_slices(n_rows, _ROWS_PER_TASK))
        return out

    def pairs(self, first: Ints, second: Ints) -> Floats:
        order = np.argsort(first, stable=True)
        products = np.empty(len(first))

        def fill(span: slice) -> None:
            part = order[span]
            found = np.empty(len(part))
            _fill_products(*_parts(self.coordinates), self._width, first[part], second[part], found)
            products[part] = found

        parallel_map(fill, chunk_slices(len(order), _PAIRS_PER_TASK))
        return self._distances(products, self._squares[first], self._squares[second])

    def rows(self, rows: Ints) -> Floats:
        return self._distances(self.products(rows), self._squares[rows, None], self._squares)

    def products(self, rows: Ints) -> Floats:
        """The dot product of each of these rows with every row."""
        with self._transposing:  # Each thread would otherwise make a copy of its own.
            if self._by_column is None:
                self._by_column = self.coordinates.tocsc()
        products = np.zeros((len(rows), len(self)))
        _add_row_products(*_parts(self.coordinates), *_parts(self._by_column), rows, products)
        return products

    @property
    def _width(self) -> int:
        return int(self.coordinates.shape[1])

    def _distances(self, products: Floats, first: Floats, second: Floats) -> Floats:
        squares = np.maximum(first + second - 2 * products, 0, out=products)
        return squares / 2 if self.cosine else np.sqrt(squares, out=squares)


def _parts(matrix: Any) -> tuple[Floats, Indices, Indices]:
    return matrix.data, matrix.indices, matrix.indptr


def _with_values(matrix: Any, values: Floats) -> Any:
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


# Both kernels add a pair's terms in the order of the columns, so that duplicates are exactly 0
# apart, and a pair has one distance however it is reached.
@kernel
def _fill_products(
    values: Floats,
    columns: Indices,
    starts: Indices,
    width: int,
    first: Ints,
    second: Ints,
    out: Floats,
) -> None:
    """A row of `first` is spread out once for all the pairs in a run that share it."""
    spread = np.zeros(width)
    for slot, row in enumerate(first):
        if slot == 0 or first[slot - 1] != row:
            for place in range(starts[row], starts[row + 1]):
                spread[columns[place]] = values[place]
        product = 0.0
        for other in range(np.uint32(starts[second[slot]]), np.uint32(starts[second[slot] + 1])):
            product += values[other] * spread[np.uint32(columns[other])]
        out[slot] = product
        if slot + 1 < len(first) and first[slot + 1] != row:
            for place in range(starts[row], starts[row + 1]):
                spread[columns[place]] = 0.0


@kernel
def _add_row_products(
    values: Floats,
    columns: Indices,
    starts: Indices,
    column_values: Floats,
    column_rows: Indices,
    column_starts: Indices,
    rows: Ints,
    out: Floats,
) -> None:
    for slot, row in enumerate(rows):
        products = out[slot]
        for place in range(starts[row], starts[row + 1]):
            column, value = columns[place], values[place]
            first, stop = np.uint32(column_starts[column]), np.uint32(column_starts[column + 1])
            for other in range(first, stop):
                products[np.uint32(column_rows[other])] += value * column_values[other]
