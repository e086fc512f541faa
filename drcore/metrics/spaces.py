"""A space gives the distances between rows, either from coordinates or from a stored matrix."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.metrics.options import Distance
from drcore.metrics.pairs import condensed_index
from drcore.metrics.sparse_space import SparseSpace
from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.numerics.distances import RowIndex, condensed_distances, pair_distances, pair_offset
from drcore.numerics.kernels import kernel
from drcore.numerics.magnitudes import WILD, Rescaling, exponent_for, rescaled, typical_size

# So many distances of a given matrix are enough to tell their typical size.
_SAMPLE_PAIRS = 100_000
# Libraries that work in single precision leave errors of this share of the largest distance.
_MATRIX_TOLERANCE = 1e-3


@dataclass(frozen=True)
class CoordinateSpace:
    """Rows with coordinates, whose distances are computed when they are needed."""

    coordinates: Floats
    magnitude: float
    """The largest coordinate of the ordinary rows, which sets the size of rounding errors."""
    exponent: int = 0
    """Distances here are the true ones times 2 to this power."""
    cosine: bool = False
    """Whether the rows have length 1 and their distance is 1 − cos, half the squared chord."""

    @classmethod
    def of(cls, rows: Floats) -> CoordinateSpace:
        """The rows, rescaled if need be so that squared distances neither vanish nor overflow."""
        rescaling, wild = Rescaling.of(rows)
        coordinates = rescaling.apply(rows)
        ordinary = coordinates[~wild] if wild.any() else coordinates
        return cls(coordinates, _largest(ordinary), rescaling.exponent)

    def __len__(self) -> int:
        return len(self.coordinates)

    def subset(self, rows: Ints) -> CoordinateSpace:
        return replace(self, coordinates=self.coordinates[rows])

    def all_pairs(self) -> Floats:
        """The condensed distances."""
        return self._from_euclidean(condensed_distances(self.coordinates))

    def pairs(self, first: Ints, second: Ints) -> Floats:
        return self._from_euclidean(pair_distances(self.coordinates, first, second))

    def rows(self, rows: Ints) -> Floats:
        """The distances from each of these rows to every row."""
        return self._from_euclidean(self._index.distances(self.coordinates[rows]))

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.coordinates)

    def _from_euclidean(self, chords: Floats) -> Floats:
        if self.cosine:
            chords *= chords
            chords /= 2
        return chords


@dataclass(frozen=True)
class CondensedMatrix:
    """A distance, or its rank, for each pair i < j, in the order of SciPy's `pdist`."""

    values: Numbers
    n_rows: int
    magnitude: float = 0.0
    exponent: int = 0

    def __len__(self) -> int:
        return self.n_rows

    def subset(self, rows: Ints) -> CondensedMatrix:
        values = np.empty(len(rows) * (len(rows) - 1) // 2, self.values.dtype)
        _fill_pairs_among(self.values, self.n_rows, rows, values)
        return replace(self, values=values, n_rows=len(rows))

    def all_pairs(self) -> Floats:
        return self.values

    def pairs(self, first: Ints, second: Ints) -> Floats:
        return self.values[condensed_index(self.n_rows, first, second)]

    def rows(self, rows: Ints) -> Numbers:
        out = np.empty((len(rows), self.n_rows), self.values.dtype)
        _unfold(self.values, rows, out)
        return out


Space = CoordinateSpace | SparseSpace | CondensedMatrix


def space_of(rows: Floats, distance: Distance) -> Space:
    if distance == "precomputed":
        return _checked_matrix(rows)
    return (
        CoordinateSpace(rows, _largest(rows), cosine=True)
        if distance == "cosine"
        else CoordinateSpace.of(rows)
    )


def chord_space(space: Space) -> Space | None:
    """For the cosine distance, the Euclidean distances between the same rows of length 1.

    1 − cos is half a squared length, so the sizes of clusters and paths are measured by the chord.
    """
    if isinstance(space, CoordinateSpace) and space.cosine:
        return CoordinateSpace.of(space.coordinates)
    return replace(space, cosine=False) if isinstance(space, SparseSpace) and space.cosine else None


def _largest(coordinates: Floats) -> float:
    return float(max(coordinates.max(), -coordinates.min()))


def square_matrix(space: Space, rows: Ints) -> Floats:
    return space.subset(rows).rows(np.arange(len(rows)))


def median_distance(space: Space, rows: Ints) -> float:
    distances = space.subset(rows).all_pairs()
    # A single partition is vectorised. `np.median` makes three at once, which is five times slower.
    middle = len(distances) // 2
    distances.partition(middle)
    return float(distances[middle] + distances[: middle + len(distances) % 2].max()) / 2


def distance_quantile(space: Space, rows: Ints, share: float) -> float:
    """The distance that this share of the rows' pairs lie below."""
    distances = space.subset(rows).all_pairs()
    distances.partition(place := int(share * (len(distances) - 1)))
    return float(distances[place])


def _checked_matrix(matrix: Floats) -> CondensedMatrix:
    n_rows = len(matrix)
    if matrix.shape != (n_rows, n_rows):
        raise InputError(f"data: expected a square distance matrix; got shape {matrix.shape}")
    values = np.empty(n_rows * (n_rows - 1) // 2)
    row, column = _condense(matrix, _MATRIX_TOLERANCE * matrix.max(), values)
    if row >= 0:
        raise InputError(
            f"data: row {row}, column {column} is {matrix[row, column]:g}; expected distances: "
            "symmetric, not negative, and 0 on the diagonal"
        )
    typical = typical_size(values[:: max(1, len(values) // _SAMPLE_PAIRS)]) or float(values.max())
    exponent = exponent_for(typical)
    values = rescaled(values, exponent)
    typical = math.ldexp(typical, exponent)
    # There are no coordinates to round, but ranks need to know where the ordinary distances end.
    magnitude = typical if values.max() > WILD * typical else 0.0
    return CondensedMatrix(values, n_rows, magnitude, exponent)


@kernel
def _condense(matrix: Floats, tolerance: float, out: Floats) -> tuple[int, int]:
    """Copy the upper triangle. Returns the first cell that is no distance, or -1, -1."""
    position = 0
    for i in range(len(matrix)):
        if abs(matrix[i, i]) > tolerance:
            return i, i
        for j in range(i + 1, len(matrix)):
            if matrix[i, j] < -tolerance or abs(matrix[i, j] - matrix[j, i]) > tolerance:
                return i, j
            out[position] = max(matrix[i, j], 0.0)
            position += 1
    return -1, -1


@kernel
def _unfold(values: Numbers, rows: Ints, out: Numbers) -> None:
    """Copy these rows of the square matrix out of the condensed one."""
    n = out.shape[1]
    # Left of the diagonal this goes column by column, since a column's values are stored together.
    for j in range(rows.max()):
        offset = pair_offset(n, j)
        for slot in range(len(rows)):
            if j < rows[slot]:
                out[slot, j] = values[np.uint64(offset + rows[slot])]
    for slot, i in enumerate(rows):
        out[slot, i] = 0
        source = values[pair_offset(n, i) + i + 1 :]
        target = out[slot, i + 1 :]
        for j in range(len(target)):
            target[j] = source[j]


@kernel
def _fill_pairs_among(values: Numbers, n: int, rows: Ints, out: Numbers) -> None:
    position = 0
    for a in range(len(rows)):
        for b in range(a + 1, len(rows)):
            i, j = min(rows[a], rows[b]), max(rows[a], rows[b])
            out[position] = values[pair_offset(n, i) + j]
            position += 1
