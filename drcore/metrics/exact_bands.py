"""The data's bands, found from all of its pairs. A band is the pairs up to some distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from drcore.metrics.near_band import FALLBACK_PERCENT, N_BINS, NearBand, valley_radius
from drcore.metrics.ranks import LOW_HALF, Ranks, rank_distances, tie_tolerance
from drcore.metrics.sorting import Keys
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import kernel


@dataclass(frozen=True)
class ExactBands:
    distances: Floats
    """The condensed distances: one for each pair, in the order of SciPy's `pdist`."""
    ranks: Ranks
    limits: dict[str, int]
    """The highest rank in each band, by the band's name."""
    near_band: NearBand

    @classmethod
    def of(
        cls, distances: Floats, largest_coordinate: float, percents: Sequence[float]
    ) -> ExactBands:
        tolerance = tie_tolerance(float(distances.max()), largest_coordinate)
        ranked = rank_distances(distances, largest_coordinate)
        last = len(distances) - 1

        def percentile(percent: float) -> float:
            below, share = divmod(percent * last / 100, 1)
            low, high = (distances[ranked.index_at(min(int(below) + i, last))] for i in (0, 1))
            return float(low + share * (high - low))

        count_up_to = partial(_count_up_to, distances, ranked.order)
        edges = np.linspace(percentile(0), percentile(100), N_BINS + 1)
        # A distance on an edge belongs to the upper bin, however it was rounded.
        counts = np.diff([0, *map(count_up_to, edges[1:-1] - tolerance), last + 1])
        valley = valley_radius(edges, counts, percentile(50))
        radius = percentile(FALLBACK_PERCENT) if valley is None else valley
        n_near = count_up_to(radius + tolerance)
        limits = {"full": ranked.rank_at(last), "near": ranked.rank_at(n_near - 1)}
        limits |= {f"p{p:g}": ranked.rank_at(int(p * last / 100)) for p in percents}
        near_band = NearBand(edges, counts, radius, 100 * n_near / (last + 1), valley is None)
        return cls(distances, ranked.ranks, limits, near_band)


@kernel
def _count_up_to(values: Floats, order: Keys, limit: float) -> int:
    """How many values are at most the limit, by binary search. A tie counts whole or not at all."""
    low = 0
    high = len(order)
    while low < high:
        middle = (low + high) // 2
        if values[order[middle] & LOW_HALF] <= limit:
            low = middle + 1
        else:
            high = middle
    if low == 0:
        return 0
    return int(np.searchsorted(order, order[low - 1] | LOW_HALF, "right"))
