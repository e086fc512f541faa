"""Estimating from random pairs and random rows, when all pairs would not fit in memory."""

from collections.abc import Iterator

import numpy as np

from drcore.metrics.comparison import Order
from drcore.metrics.neighbours import nearest_others
from drcore.metrics.options import Options
from drcore.metrics.pairs import PairSet
from drcore.metrics.ranking import Ranks
from drcore.metrics.readings import BATCHES, NO_ORDER, Reading, Readings, reading_of, replicate
from drcore.metrics.remoteness import mean_distances
from drcore.metrics.sampled_bands import SampledReference, correlation, sortable_bits
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.numerics.arrays import Floats, Ints
from drcore.support.progress import Progress

_BAND_PAIRS = 1 << 21
_SUBSET_PAIRS = 1 << 19
_MEDIAN_PAIRS = 1 << 16
_PER_POINT_ROWS = 400
# Each asked row is measured against all rows; this many distances bound the work.
_ROW_DISTANCES = 250_000_000
_FEWEST_ROWS, _MOST_ROWS = 256, 2048


class _RoundedOrder:
    """Single precision is enough to order a sampled row's distances."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def rows(self, rows: Ints) -> Ranks:
        return sortable_bits(self._space.rows(rows), self._space.magnitude)


class SampledData:
    """The data's share of the work."""

    def __init__(self, data: Space, truth: Space | None, options: Options) -> None:
        self.data, self.truth, self.options = data, truth, options
        n_rows, rng = len(data), np.random.default_rng(options.seed)
        n_asked = min(max(_ROW_DISTANCES // n_rows, _FEWEST_ROWS), _MOST_ROWS, n_rows)
        self.asked, self.order = rng.choice(n_rows, n_asked, replace=False), _RoundedOrder(data)
        self.neighbours: dict[int, Ints] = {}
        first = rng.integers(0, n_rows, _BAND_PAIRS)
        self.pairs = first, (first + rng.integers(1, n_rows, _BAND_PAIRS)) % n_rows
        self.references = {
            prefix: SampledReference(space, self.pairs, options.bands, rng)
            for prefix, space in [("", data), ("truth_", truth)]
            if space is not None
        }

    def compare(self, embedding: CoordinateSpace, progress: Progress) -> "SampledComparison":
        return SampledComparison(self, embedding, progress)


class SampledComparison:
    def __init__(self, shared: SampledData, embedding: CoordinateSpace, progress: Progress) -> None:
        self.data, self.truth, self.embedding = shared.data, shared.truth, embedding
        self.profile, self.asked = shared.references[""].profile, shared.asked
        self.data_order: Order = shared.order
        self.embedding_order: Order = _RoundedOrder(embedding)
        self.data_neighbours = shared.neighbours
        self._shared, self._e = shared, embedding.pairs(*shared.pairs)
        self.bands: Readings = {}
        for prefix, known in shared.references.items():
            readings = known.near_band()
            if "shepard" in shared.options.measured:
                readings |= known.correlations(self._e, embedding.magnitude)
            progress(0.5)
            if "stress" in shared.options.measured:
                readings |= known.stresses(embedding, mean_distances(embedding), self._rng())
            self.bands |= {prefix + name: reading for name, reading in readings.items()}

    def correlation(self, pairs: PairSet) -> Reading:
        drawn = pairs.sample(_SUBSET_PAIRS, self._rng())
        d, e = self.data.pairs(*drawn), self.embedding.pairs(*drawn)
        return self._correlation(d, e, sampled=len(d) < len(pairs))

    def per_point_correlation(self, percent: float) -> Reading:
        # A row's nearest share of a random subset stands for its nearest share of all rows.
        rng, size = self._rng(), min(_PER_POINT_ROWS, len(self.data))
        count, d, e = max(1, round(percent / 100 * (size - 1))), [], []
        for _ in range(4 * BATCHES):
            rows = rng.choice(len(self.data), size, replace=False)
            data, embedding, slots = (
                self.data.subset(rows),
                self.embedding.subset(rows),
                np.arange(size),
            )
            others = nearest_others(_RoundedOrder(data), slots, size, count)
            d.append(data.pairs(slots.repeat(count), others.ravel()))
            e.append(embedding.pairs(slots.repeat(count), others.ravel()))
        # The edge of a row's share is blurred by about one row in `count`.
        return self._correlation(np.concatenate(d), np.concatenate(e), True, slack=0.5 / count)

    def median(self, space: Space, rows: Ints) -> Floats:
        pairs = PairSet.among(rows)
        distances = space.pairs(*pairs.sample(_MEDIAN_PAIRS, self._rng()))
        medians = replicate(np.median, distances, sampled=len(distances) < len(pairs))
        return np.resize(medians, BATCHES + 1)

    def distances(self) -> Iterator[tuple[Floats, Floats]]:
        yield self._shared.references[""].distances, self._e

    def _correlation(self, d: Floats, e: Floats, sampled: bool, slack: float = 0.0) -> Reading:
        magnitudes = self.data.magnitude, self.embedding.magnitude
        rhos = replicate(lambda d, e: correlation(d, e, *magnitudes), d, e, sampled=sampled)
        return reading_of(rhos, NO_ORDER, slack)

    def _rng(self) -> np.random.Generator:
        # Fresh each time, so that no estimate depends on which others were asked for.
        return np.random.default_rng([self._shared.options.seed, 1])
