"""The principal coordinates of any space: the map that PCA draws of it."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from drcore.metrics.spaces import CondensedMatrix, CoordinateSpace, Space
from drcore.numerics.arrays import Floats, sample_rows
from drcore.numerics.linalg import leading_spectrum, project

# The axes are found among so many rows, or from so many rows' distances.
_AXIS_ROWS = 10_000
_LANDMARKS = 500
# Axes that so many passes leave unsettled hold about the same variance, so either will do.
_PASSES = 2


def principal_coordinates(space: Space, count: int) -> Floats:
    if isinstance(space, CondensedMatrix):
        return _from_distances(space, count)
    rows: Any = space.coordinates
    sample = rows
    if len(space) > _AXIS_ROWS:
        sample = rows[sample_rows(len(space), _AXIS_ROWS)]
    if isinstance(space, CoordinateSpace):
        return project(
            rows, leading_spectrum(sample - sample.mean(axis=0), count, _PASSES)[1], count
        )
    # The axes are dense, so columns without a value, of which hashed text has most, are left out.
    used = np.flatnonzero(np.bincount(sample.indices, minlength=1))
    if 0 < len(used) < rows.shape[1] / 2:
        rows, sample = rows[:, used], sample[:, used]
    return project(rows, leading_spectrum(_centring(sample), count)[1], count)


def _centring(matrix: Any) -> Any:
    """Acts as the sparse matrix less its mean, which would be dense."""
    ones = aslinearoperator(np.ones((matrix.shape[0], 1)))
    return aslinearoperator(matrix) - ones @ aslinearoperator(matrix.mean(axis=0)[None])


def _from_distances(space: CondensedMatrix, count: int) -> Floats:
    """Landmark MDS (de Silva and Tenenbaum, 2004), which is PCA if the distances are Euclidean."""
    landmarks = sample_rows(len(space), _LANDMARKS)
    squares = space.rows(landmarks).T ** 2
    squares -= squares.mean(axis=1, keepdims=True)
    squares -= squares[landmarks].mean(axis=0)
    strengths, axes = leading_spectrum(squares[landmarks], count)
    return project(squares, axes / strengths[:, None] ** 0.25, count)
