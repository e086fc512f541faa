"""One embedding beside its data: the interface against which metrics are written.

`exact` implements it over all pairs and `sampled` over random ones, so a metric works at any size.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

from drcore.metrics.near_band import NearBand
from drcore.metrics.neighbourhoods import DistanceOrder, Neighbourhoods
from drcore.metrics.options import Options
from drcore.metrics.pairs import PairSet
from drcore.metrics.ranks import Ranks
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.metrics.values import MetricValue, MetricValues
from drcore.numerics.arrays import Floats, Ints

PairStatistic = Callable[[Floats, Floats, Ranks], float]
"""Takes d, e and the ranks of d. Gives NaN if it is undefined."""


class Evaluation(Protocol):
    options: Options
    exact: bool
    """Whether every pair is measured."""
    data: Space
    lengths: Space
    """The data's distances as lengths, which can be added up. See `spaces.chord_space`."""
    truth: Space | None
    embedding: CoordinateSpace
    near_band: NearBand
    band_metrics: MetricValues
    """ρ and stress in each band, and the near band's own figures, for the data and the truth."""
    queries: Ints
    """The rows over which a score for each row is averaged: all of them, or a random sample."""
    data_order: DistanceOrder
    embedding_order: DistanceOrder

    @property
    def neighbourhoods(self) -> Neighbourhoods:
        """Those of the query rows, of the largest size that any metric needs."""

    def over_pairs(self, statistic: PairStatistic) -> MetricValue:
        """A statistic of the measured pairs."""

    def correlation(self, pairs: PairSet) -> MetricValue:
        """ρ over some of the pairs."""

    def per_point_correlation(self, percent: float) -> MetricValue:
        """ρ over the pairs that each row forms with its nearest `percent` of the others."""

    def median(self, space: Space, rows: Ints) -> Floats:
        """The median distance among these rows, as `values.batch_replicates` gives it."""

    def distances(self) -> Iterator[tuple[Floats, Floats]]:
        """The measured pairs' distances in the data and in the embedding, a chunk at a time."""
