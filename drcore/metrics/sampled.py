"""Evaluating an embedding on random pairs and rows, when all pairs would not fit in memory."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from drcore.metrics.evaluation import PairStatistic
from drcore.metrics.neighbourhoods import (
    DataNeighbours,
    DistanceOrder,
    Neighbourhoods,
    SinglePrecisionOrder,
    nearest_others,
)
from drcore.metrics.options import Options
from drcore.metrics.pairs import PairSet, random_pairs
from drcore.metrics.ranks import rank_distances
from drcore.metrics.sampled_bands import SampledBands
from drcore.metrics.shepard import spearman
from drcore.metrics.spaces import CoordinateSpace, Space, chord_space
from drcore.metrics.values import (
    BATCHES,
    NO_CORRELATION,
    MetricValue,
    MetricValues,
    batch_means_estimate,
    batch_replicates,
)
from drcore.numerics.arrays import Floats, Ints
from drcore.support.progress import Progress

# The sizes of the samples trade the width of the intervals against time.
# The pairs for ρ in all bands. The narrowest default band gets a twentieth of them.
_BAND_PAIRS = 1 << 21
# The pairs for ρ over one set of pairs, such as those with an outlier.
_SUBSET_PAIRS = 1 << 19
# The pairs for a median distance.
_MEDIAN_PAIRS = 1 << 16
# Per-point ρ pools the pairs from this many random subsets of this many rows.
_PER_POINT_SUBSETS = 4 * BATCHES
_PER_POINT_ROWS = 400
# Each query row is measured against all rows, so the number of queries follows from a budget of
# distances, within these bounds.
_QUERY_DISTANCES = 250_000_000
_FEWEST_QUERIES = 256
_MOST_QUERIES = 2048


class SampledData:
    """What is sampled and measured once in the data and the truth, for all embeddings."""

    def __init__(self, data: Space, truth: Space | None, options: Options) -> None:
        self.options = options
        self.data = data
        self.lengths = chord_space(data) or data
        self.truth = truth
        n_rows = len(data)
        rng = np.random.default_rng(options.seed)
        n_queries = min(max(_QUERY_DISTANCES // n_rows, _FEWEST_QUERIES), _MOST_QUERIES, n_rows)
        self.queries = rng.choice(n_rows, n_queries, replace=False)
        self.order = SinglePrecisionOrder(data)
        self.neighbours = DataNeighbours(self.order, self.queries, n_rows, options.largest_k)
        self.pairs = random_pairs(n_rows, _BAND_PAIRS, rng)
        self.bands = {
            prefix: SampledBands(space, self.pairs, options.bands, rng)
            for prefix, space in [("", data), ("truth_", truth)]
            if space is not None
        }
        """Those of the data and of the truth, by the prefix of their metrics' names."""

    def evaluate(self, embedding: CoordinateSpace, progress: Progress) -> SampledEvaluation:
        return SampledEvaluation(self, embedding, progress)


class SampledEvaluation:
    """An `Evaluation` over random samples, whose values come with intervals."""

    exact = False

    def __init__(self, shared: SampledData, embedding: CoordinateSpace, progress: Progress) -> None:
        self.options = shared.options
        self.data = shared.data
        self.lengths = shared.lengths
        self.truth = shared.truth
        self.embedding = embedding
        self.near_band = shared.bands[""].near_band
        self.queries = shared.queries
        self.data_order: DistanceOrder = shared.order
        self.embedding_order: DistanceOrder = SinglePrecisionOrder(embedding)
        self._neighbours = shared.neighbours
        self._d = shared.bands[""].distances
        self._e = embedding.pairs(*shared.pairs)
        self.band_metrics: MetricValues = {}
        for prefix, bands in shared.bands.items():
            values = bands.near_band_metrics()
            if "shepard" in self.options.measured:
                values |= bands.correlations(self._e, embedding.magnitude)
            progress(0.5)
            if "stress" in self.options.measured:
                values |= bands.stresses(embedding, self._rng())
            self.band_metrics |= {prefix + name: value for name, value in values.items()}

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return self._neighbours.beside(self.embedding_order)

    def over_pairs(self, statistic: PairStatistic) -> MetricValue:
        def measure(d: Floats, e: Floats) -> float:
            return statistic(d, e, rank_distances(d, self.data.magnitude).ranks)

        values = batch_replicates(measure, self._d, self._e, sampled=True)
        # A fit to few pairs is too close, so the batches' mean shows how large that bias can be.
        return batch_means_estimate(values, NO_CORRELATION, abs(values[1:].mean() - values[0]))

    def correlation(self, pairs: PairSet) -> MetricValue:
        sample = pairs.sample(_SUBSET_PAIRS, self._rng())
        d = self.data.pairs(*sample)
        e = self.embedding.pairs(*sample)
        return self._correlation(d, e, sampled=len(d) < len(pairs))

    def per_point_correlation(self, percent: float) -> MetricValue:
        # A row's nearest share of a random subset stands for its nearest share of all rows.
        rng = self._rng()
        size = min(_PER_POINT_ROWS, len(self.data))
        count = max(1, round(percent / 100 * (size - 1)))
        slots = np.arange(size)
        d = []
        e = []
        for _ in range(_PER_POINT_SUBSETS):
            rows = rng.choice(len(self.data), size, replace=False)
            data = self.data.subset(rows)
            others = nearest_others(SinglePrecisionOrder(data), slots, size, count)
            pairs = (slots.repeat(count), others.ravel())
            d.append(data.pairs(*pairs))
            e.append(self.embedding.subset(rows).pairs(*pairs))
        # In a subset, the end of a row's share is uncertain by about one row in `count`.
        bias = 0.5 / count
        return self._correlation(np.concatenate(d), np.concatenate(e), sampled=True, bias=bias)

    def median(self, space: Space, rows: Ints) -> Floats:
        pairs = PairSet.among(rows)
        distances = space.pairs(*pairs.sample(_MEDIAN_PAIRS, self._rng()))
        medians = batch_replicates(np.median, distances, sampled=len(distances) < len(pairs))
        return np.resize(medians, BATCHES + 1)

    def distances(self) -> Iterator[tuple[Floats, Floats]]:
        yield self._d, self._e

    def _correlation(self, d: Floats, e: Floats, sampled: bool, bias: float = 0.0) -> MetricValue:
        magnitudes = self.data.magnitude, self.embedding.magnitude
        rhos = batch_replicates(lambda d, e: spearman(d, e, *magnitudes), d, e, sampled=sampled)
        return batch_means_estimate(rhos, NO_CORRELATION, bias)

    def _rng(self) -> np.random.Generator:
        # A fresh generator each time, so that no estimate depends on which others are measured.
        return np.random.default_rng([self.options.seed, 1])
