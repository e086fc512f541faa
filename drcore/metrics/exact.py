"""Evaluating an embedding on every pair of rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from drcore.metrics.evaluation import PairStatistic
from drcore.metrics.exact_bands import ExactBands
from drcore.metrics.neighbourhoods import DataNeighbours, DistanceOrder, Neighbourhoods
from drcore.metrics.options import Options
from drcore.metrics.pairs import PairSet, condensed_index
from drcore.metrics.ranks import Ranks, rank_distances
from drcore.metrics.shepard import band_correlations, subset_correlation
from drcore.metrics.spaces import (
    CondensedMatrix,
    CoordinateSpace,
    Space,
    chord_space,
    median_distance,
)
from drcore.metrics.stress import band_stresses
from drcore.metrics.values import NO_CORRELATION, MetricValue, MetricValues, batch_means_estimate
from drcore.numerics.arrays import Floats, Ints
from drcore.parallel import chunk_slices
from drcore.support.progress import Progress

# A pair takes 8 bytes for its distance and 4 for its rank, in each space.
BYTES_PER_PAIR = 12
# The group `classic` takes up to this much more.
CLASSIC_BYTES_PER_PAIR = 24
# The most cells of the square matrix of ranks that are unfolded at once.
_BLOCK_CELLS = 1 << 20
# The memory limit keeps exact scoring below 65,536 rows, so a row's number fits in these bits.
_ROW_BITS = 16


class ExactData:
    """What is measured once in the data and the truth, for all embeddings."""

    def __init__(self, data: Space, truth: Space | None, options: Options) -> None:
        self.options = options
        self.n_rows = len(data)
        self.bands: dict[str, ExactBands] = {}
        """Those of the data and of the truth, by the prefix of their metrics' names."""
        self.data = self._measure("", data)
        self.lengths = chord_space(data) or self.data
        self.truth = None if truth is None else self._measure("truth_", truth)
        self.order = CondensedMatrix(self.bands[""].ranks, self.n_rows)
        rows = np.arange(self.n_rows)
        self.neighbours = DataNeighbours(self.order, rows, self.n_rows, options.largest_k)

    def _measure(self, prefix: str, space: Space) -> Space:
        distances = space.all_pairs()
        self.bands[prefix] = ExactBands.of(distances, space.magnitude, self.options.bands)
        return CondensedMatrix(distances, self.n_rows, space.magnitude, space.exponent)

    def evaluate(self, embedding: CoordinateSpace, progress: Progress) -> ExactEvaluation:
        return ExactEvaluation(self, embedding, progress)


class ExactEvaluation:
    """An `Evaluation` over all pairs."""

    exact = True

    def __init__(self, shared: ExactData, embedding: CoordinateSpace, progress: Progress) -> None:
        self.options = shared.options
        self.data = shared.data
        self.lengths = shared.lengths
        self.truth = shared.truth
        self.embedding = embedding
        self.near_band = shared.bands[""].near_band
        self.queries = np.arange(shared.n_rows)
        self._neighbours = shared.neighbours
        self.band_metrics: MetricValues = {}
        e_ranks = self._measure_bands(shared, progress)
        self._ranks = (shared.order.values, e_ranks)
        self.data_order: DistanceOrder = shared.order
        self.embedding_order: DistanceOrder = CondensedMatrix(e_ranks, shared.n_rows)

    def _measure_bands(self, shared: ExactData, progress: Progress) -> Ranks:
        """Fill `band_metrics`, and return the ranks of the embedding's distances."""
        metrics = self.band_metrics
        e = self.embedding.all_pairs()
        # Stress comes first, because ranking overwrites the distances to save memory.
        if "stress" in self.options.measured:
            for prefix, bands in shared.bands.items():
                stresses = band_stresses(bands.distances, bands.ranks, bands.limits, e)
                metrics |= {f"{prefix}stress_{band}": value for band, value in stresses.items()}
        progress(0.2)
        e_order = rank_distances(e, self.embedding.magnitude, overwrite=True)
        progress(0.7)
        for prefix, bands in shared.bands.items():
            if "shepard" in self.options.measured:
                rhos = band_correlations(bands.ranks, bands.limits, e_order)
                metrics |= {f"{prefix}shepard_{band}": rho for band, rho in rhos.items()}
            metrics[f"{prefix}near_band_percent"] = bands.near_band.percent
            metrics[f"{prefix}near_band_fallback"] = bands.near_band.fallback
        return e_order.ranks

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return self._neighbours.beside(self.embedding_order)

    def over_pairs(self, statistic: PairStatistic) -> MetricValue:
        value = statistic(self.data.all_pairs(), self.embedding.all_pairs(), self._ranks[0])
        return batch_means_estimate(np.array([value]), NO_CORRELATION)

    def correlation(self, pairs: PairSet) -> MetricValue:
        n_rows = len(self.queries)
        return subset_correlation(
            *self._ranks, lambda: (condensed_index(n_rows, *chunk) for chunk in pairs.chunks())
        )

    def per_point_correlation(self, percent: float) -> MetricValue:
        n_rows = len(self.queries)
        count = round(percent / 100 * (n_rows - 1))

        def chunks() -> Iterator[Ints]:
            for span in chunk_slices(n_rows, _BLOCK_CELLS // n_rows):
                rows = self.queries[span]
                # The row number in the low bits settles ties, and a row itself sorts first.
                keys = (
                    (self.data_order.rows(rows).astype(np.int64) + 1) << _ROW_BITS
                ) | self.queries
                keys[np.arange(len(rows)), rows] = 0
                keys.partition((0, count), axis=1)
                others = keys[:, 1 : count + 1] & ((1 << _ROW_BITS) - 1)
                yield condensed_index(n_rows, rows.repeat(count), others.ravel())

        return subset_correlation(*self._ranks, chunks)

    def median(self, space: Space, rows: Ints) -> Floats:
        return np.array([median_distance(space, rows)])

    def distances(self) -> Iterator[tuple[Floats, Floats]]:
        for chunk in PairSet.among(self.queries).chunks():
            yield self.data.pairs(*chunk), self.embedding.pairs(*chunk)
