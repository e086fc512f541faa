"""Compile the kernels, or load them from numba's cache, before anyone waits for an answer."""

from typing import get_args

import numpy as np
from scipy.sparse import csr_array

import drcore
from drcore.metrics.approximate_neighbourhoods import (
    approximate_neighbourhoods,
    approximate_neighbours,
)
from drcore.metrics.options import Group
from drcore.metrics.sorting import sort_keys
from drcore.metrics.spaces import CoordinateSpace
from drcore.metrics.sparse_space import SparseSpace
from drcore.numerics.distances import distance_matrix


def warm_up_addplot() -> None:
    """Only the kernels that fitting a detector and judging points need."""
    rows = np.random.default_rng(0).normal(size=(15, 4))
    points = np.where(rows > 1, np.nan, 9 * rows).round(1)  # Empty, rounded, and far out.
    drcore.Basemap.fit(rows, embedding=rows[:, :2]).addplot(points, stream=drcore.Stream(settle=1))
    vectors = [{"vector": row} for row in np.r_[rows + 9, 2 * rows + 9, rows - 9, 2 * rows - 9]]
    topics = drcore.Basemap.fit(vectors, embedding=np.tile(rows[:, :2], (4, 1)))
    topics.addplot(vectors, stream=drcore.Stream())


def warm_up() -> None:
    """All kernels, with every type of argument that they are called with."""
    warm_up_addplot()
    rows = np.random.default_rng(0).normal(size=(60, 4))
    groups = np.arange(60) % 3 - 1
    drcore.BandMap(steps=10).fit(rows).transform(rows + 1)
    drcore.score(
        distance_matrix(rows),
        drcore.Basemap.fit(rows).coordinates,
        distance="precomputed",
        labels=groups,
        series=groups > 0,
        position=np.linspace(0, 1, 60),
        groups=get_args(Group),
        plots=True,
    )
    drcore.score(csr_array(rows), rows[:, :2])
    sparse = SparseSpace.of(csr_array(rows), unit_rows=False, cosine=False)
    approximate_neighbourhoods(sparse, CoordinateSpace.of(rows), approximate_neighbours(sparse, 5))
    sort_keys(np.arange(1 << 18, dtype=np.uint64))
