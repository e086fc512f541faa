"""Where distances come from: coordinates, or a list that holds them all."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.metrics.options import Distance
from drcore.metrics.pairs import condensed_index
from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.numerics.distances import RowIndex, condensed_distances, pair_distances, pair_offset
from drcore.numerics.kernels import kernel
from drcore.numerics.magnitudes import WILD, Rescaling, exponent_for, rescaled, typical_size

# Enough distances to tell their typical size.
_SAMPLE_PAIRS = 100_000


@dataclass(frozen=True)
class CoordinateSpace:
    coordinates: Floats
    magnitude: float
    """The largest coordinate of the ordinary rows, which sets the size of rounding errors."""
    exponent: int = 0
    """Distances here are the true ones times 2 to this power."""
    cosine: bool = False
    """Whether the rows have length 1 and their distance is 1 − cos, half the squared chord."""

    @classmethod
    def of(cls, rows: Floats) -> "CoordinateSpace":
        """The rows in units in which their distances can be squared."""
        rescaling, wild = Rescaling.of(rows)
        coordinates = rescaling.apply(rows)
        ordinary = coordinates[~wild] if wild.any() else coordinates
        return cls(coordinates, _largest(ordinary), rescaling.exponent)

    def __len__(self) -> int:
        return len(self.coordinates)

    def subset(self, rows: Ints) -> "CoordinateSpace":
        return replace(self, coordinates=self.coordinates[rows])

    def all_pairs(self) -> Floats:
        return self._finish(condensed_distances(self.coordinates))

    def pairs(self, first: Ints, second: Ints) -> Floats:
        return self._finish(pair_distances(self.coordinates, first, second))

    def rows(self, rows: Ints) -> Floats:
        """The distances from each of these rows to every row."""
        return self._finish(self._index.distances(self.coordinates[rows]))

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.coordinates)

    def _finish(self, chords: Floats) -> Floats:
        if self.cosine:
            chords *= chords
            chords /= 2
        return chords


@dataclass(frozen=True)
class Condensed:
    """A value for each pair i < j: its distance, or the rank of its distance."""

    values: Numbers
    n_rows: int
    magnitude: float = 0.0
    exponent: int = 0

    def __len__(self) -> int:
        return self.n_rows

    def subset(self, rows: Ints) -> "Condensed":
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


Space = CoordinateSpace | Condensed


def space_of(rows: Floats, distance: Distance) -> Space:
    if distance == "precomputed":
        return _checked_matrix(rows)
    return (
        CoordinateSpace(rows, _largest(rows), cosine=True)
        if distance == "cosine"
        else CoordinateSpace.of(rows)
    )


def _largest(coordinates: Floats) -> float:
    return float(max(coordinates.max(), -coordinates.min()))


def square_matrix(space: Space, rows: Ints) -> Floats:
    return space.subset(rows).rows(np.arange(len(rows)))


def median_distance(space: Space, rows: Ints) -> float:
    distances = space.subset(rows).all_pairs()
    # One vectorised partition; `np.median` makes three at once, which is five times slower.
    middle = len(distances) // 2
    distances.partition(middle)
    return float(distances[middle] + distances[: middle + len(distances) % 2].max()) / 2


def distance_above(space: Space, rows: Ints, share: float) -> float:
    """The distance that this share of the rows' pairs lie below."""
    distances = space.subset(rows).all_pairs()
    distances.partition(place := int(share * (len(distances) - 1)))
    return float(distances[place])


def _checked_matrix(matrix: Floats) -> Condensed:
    n_rows = len(matrix)
    if matrix.shape != (n_rows, n_rows):
        raise InputError(f"data: expected a square distance matrix; got shape {matrix.shape}")
    # Libraries that compute distances in single precision leave this much asymmetry.
    slack, values = 1e-3 * matrix.max(), np.empty(n_rows * (n_rows - 1) // 2)
    row, column = _fold(matrix, slack, values)
    if row >= 0:
        raise InputError(
            f"data: row {row}, column {column} is {matrix[row, column]:g}; expected distances: "
            "symmetric, not negative, and 0 on the diagonal"
        )
    typical = typical_size(values[:: max(1, len(values) // _SAMPLE_PAIRS)]) or float(values.max())
    exponent = exponent_for(typical)
    values, typical = rescaled(values, exponent), math.ldexp(typical, exponent)
    # There are no coordinates to round, but ranks need to know where the ordinary distances end.
    magnitude = typical if values.max() > WILD * typical else 0.0
    return Condensed(values, n_rows, magnitude, exponent)


@kernel
def _fold(matrix: Floats, slack: float, out: Floats) -> tuple[int, int]:
    """Copy the upper triangle. Returns the first cell that is no distance, or -1, -1."""
    position = 0
    for i in range(len(matrix)):
        if abs(matrix[i, i]) > slack:
            return i, i
        for j in range(i + 1, len(matrix)):
            if matrix[i, j] < -slack or abs(matrix[i, j] - matrix[j, i]) > slack:
                return i, j
            out[position] = max(matrix[i, j], 0.0)
            position += 1
    return -1, -1


@kernel
def _unfold(values: Numbers, rows: Ints, out: Numbers) -> None:
    n = out.shape[1]
    # Column by column, because there neighbouring rows lie side by side in the list.
    for j in range(rows.max()):
        offset = pair_offset(n, j)
        for slot in range(len(rows)):
            if j < rows[slot]:
                out[slot, j] = values[np.uint64(offset + rows[slot])]
    for slot, i in enumerate(rows):
        out[slot, i] = 0
        source, target = values[pair_offset(n, i) + i + 1 :], out[slot, i + 1 :]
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
