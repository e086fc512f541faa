"""One embedding beside its data. Metrics are written against this, and so work at any size."""

from collections.abc import Iterator
from typing import Protocol

from drcore.metrics.near_band import Profile
from drcore.metrics.pairs import PairSet
from drcore.metrics.ranking import Ranks
from drcore.metrics.readings import Reading, Readings
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.numerics.arrays import Floats, Ints


class Order(Protocol):
    def rows(self, rows: Ints) -> Ranks:
        """For each of these rows, numbers that sort all rows as their distances from it do."""


class Comparison(Protocol):
    data: Space
    truth: Space | None
    embedding: CoordinateSpace
    profile: Profile
    bands: Readings
    """Shepard's ρ and stress in each band, against the data and against the truth."""
    asked: Ints
    """The rows that a mean over rows is taken from: all, or a random sample."""
    data_order: Order
    embedding_order: Order
    data_neighbours: dict[int, Ints]
    """By k, each asked row's nearest in the data. One embedding fills it for those after it."""

    def correlation(self, pairs: PairSet) -> Reading:
        """Shepard's ρ over some of the pairs."""

    def per_point_correlation(self, percent: float) -> Reading:
        """Shepard's ρ over each row's nearest `percent` of the others, pooled."""

    def median(self, space: Space, rows: Ints) -> Floats:
        """Replicates of the median distance among these rows."""

    def distances(self) -> Iterator[tuple[Floats, Floats]]:
        """The pairs' distances in the data and in the embedding, some at a time."""
