"""The data's side of a comparison: its pair distances, their ranks and their bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from drcore.metrics.near_band import FALLBACK_PERCENT, N_BINS, Profile, valley_radius
from drcore.metrics.ranking import LOW_HALF, Ranks, rank_distances, tie_tolerance
from drcore.metrics.sorting import Keys
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import kernel


@dataclass(frozen=True)
class Reference:
    distances: Floats
    ranks: Ranks
    bands: dict[str, int]
    """The highest rank in each band. A band holds all pairs up to it."""
    profile: Profile

    @classmethod
    def of(
        cls, distances: Floats, largest_coordinate: float, percents: Sequence[float]
    ) -> "Reference":
        tolerance = tie_tolerance(float(distances.max()), largest_coordinate)
        ranking = rank_distances(distances, largest_coordinate)
        last = len(distances) - 1

        def percentile(percent: float) -> float:
            below, share = divmod(percent * last / 100, 1)
            low, high = (distances[ranking.index_at(min(int(below) + i, last))] for i in (0, 1))
            return float(low + share * (high - low))

        count_up_to = partial(_count_up_to, distances, ranking.order)
        edges = np.linspace(percentile(0), percentile(100), N_BINS + 1)
        # A distance on an edge belongs to the upper bin, however it was rounded.
        counts = np.diff([0, *map(count_up_to, edges[1:-1] - tolerance), last + 1])
        valley = valley_radius(edges, counts, percentile(50))
        radius = percentile(FALLBACK_PERCENT) if valley is None else valley
        n_near = count_up_to(radius + tolerance)
        bands = {"full": ranking.rank_at(last), "near": ranking.rank_at(n_near - 1)}
        bands |= {f"p{p:g}": ranking.rank_at(int(p * last / 100)) for p in percents}
        profile = Profile(edges, counts, radius, 100 * n_near / (last + 1), valley is None)
        return cls(distances, ranking.ranks, bands, profile)


@kernel
def _count_up_to(values: Floats, order: Keys, limit: float) -> int:
    """How many values are at most the limit. A tie goes by its smallest member."""
    low, high = 0, len(order)
    while low < high:
        middle = (low + high) // 2
        if values[order[middle] & LOW_HALF] <= limit:
            low = middle + 1
        else:
            high = middle
    if low == 0:
        return 0
    return int(np.searchsorted(order, order[low - 1] | LOW_HALF, "right"))
