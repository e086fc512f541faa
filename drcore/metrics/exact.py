"""Measuring every pair."""

from collections.abc import Iterator

import numpy as np

from drcore.metrics.comparison import Order
from drcore.metrics.options import Options
from drcore.metrics.pairs import PairSet, condensed_index
from drcore.metrics.ranking import rank_distances
from drcore.metrics.readings import Reading, Readings
from drcore.metrics.reference import Reference
from drcore.metrics.shepard import band_correlations, subset_correlation
from drcore.metrics.spaces import Condensed, CoordinateSpace, Space, median_distance
from drcore.metrics.stress import band_stresses
from drcore.numerics.arrays import Floats, Ints
from drcore.parallel import chunk_slices
from drcore.support.progress import Progress

# A distance and its rank, in each space.
BYTES_PER_PAIR = 12
_BLOCK_CELLS = 1 << 20


class ExactData:
    """The data's share of the work."""

    def __init__(self, data: Space, truth: Space | None, options: Options) -> None:
        self.options, self.n_rows = options, len(data)
        self.references: dict[str, Reference] = {}
        self.data = self._measure("", data)
        self.truth = None if truth is None else self._measure("truth_", truth)
        self.order = Condensed(self.references[""].ranks, self.n_rows)
        self.neighbours: dict[int, Ints] = {}

    def _measure(self, prefix: str, space: Space) -> Space:
        distances = space.all_pairs()
        self.references[prefix] = Reference.of(distances, space.magnitude, self.options.bands)
        return Condensed(distances, self.n_rows, space.magnitude, space.exponent)

    def compare(self, embedding: CoordinateSpace, progress: Progress) -> "ExactComparison":
        return ExactComparison(self, embedding, progress)


class ExactComparison:
    def __init__(self, shared: ExactData, embedding: CoordinateSpace, progress: Progress) -> None:
        self.data: Space = shared.data
        self.truth, self.embedding = shared.truth, embedding
        self.profile, self.asked = shared.references[""].profile, np.arange(shared.n_rows)
        self.bands: Readings = {}
        groups, e = shared.options.measured, embedding.all_pairs()
        if "stress" in groups:
            for prefix, known in shared.references.items():
                stresses = band_stresses(known.distances, known.ranks, known.bands, e)
                self.bands |= {f"{prefix}stress_{band}": value for band, value in stresses.items()}
        progress(0.2)
        embedded = rank_distances(e, embedding.magnitude, overwrite=True)
        progress(0.7)
        for prefix, known in shared.references.items():
            if "shepard" in groups:
                rhos = band_correlations(known.ranks, known.bands, embedded)
                self.bands |= {f"{prefix}shepard_{band}": rho for band, rho in rhos.items()}
            self.bands[f"{prefix}near_band_percent"] = known.profile.near_percent
            self.bands[f"{prefix}near_band_fallback"] = known.profile.fallback
        self._ranks, self.data_neighbours = (shared.order.values, embedded.ranks), shared.neighbours
        self.data_order: Order = shared.order
        self.embedding_order: Order = Condensed(embedded.ranks, shared.n_rows)

    def correlation(self, pairs: PairSet) -> Reading:
        n_rows = len(self.asked)
        return subset_correlation(
            *self._ranks, lambda: (condensed_index(n_rows, *chunk) for chunk in pairs.chunks())
        )

    def per_point_correlation(self, percent: float) -> Reading:
        n_rows = len(self.asked)
        count = round(percent / 100 * (n_rows - 1))

        def chunks() -> Iterator[Ints]:
            for span in chunk_slices(n_rows, _BLOCK_CELLS // n_rows):
                rows = self.asked[span]
                # The row number in the low bits settles ties, and a row itself sorts first.
                keys = ((self.data_order.rows(rows).astype(np.int64) + 1) << 16) | self.asked
                keys[np.arange(len(rows)), rows] = 0
                keys.partition((0, count), axis=1)
                others = keys[:, 1 : count + 1] & 0xFFFF
                yield condensed_index(n_rows, rows.repeat(count), others.ravel())

        return subset_correlation(*self._ranks, chunks)

    def median(self, space: Space, rows: Ints) -> Floats:
        return np.array([median_distance(space, rows)])

    def distances(self) -> Iterator[tuple[Floats, Floats]]:
        for chunk in PairSet.among(self.asked).chunks():
            yield self.data.pairs(*chunk), self.embedding.pairs(*chunk)
