"""What the map should show: distances to the landmarks, their ranks, and what stands out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drcore.metrics.near_band import FALLBACK_PERCENT, N_BINS, first_valley
from drcore.metrics.remoteness import RemoteThreshold
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.distances import RowIndex, distance_matrix, select_smallest
from drcore.numerics.kernels import vector_kernel
from drcore.parallel import chunk_slices, parallel_map

NEIGHBOURS = 15
_RANK_BINS = 1 << 14
_LEAST_SPREAD = 0.01
_FARTHEST = 1e6
_ROWS_PER_TASK = 64


class Targets(NamedTuple):
    """Some rows, against every landmark. The median distance between landmarks is 1."""

    distance: Singles
    rank: Singles
    """The share of pairs that are closer."""
    neighbours: Ints
    remote: Singles
    """From 0 for an ordinary row to 1 for a remote one."""


@dataclass(frozen=True)
class Yardstick:
    """The landmarks' own distances, by which any row's distances to them are judged."""

    index: RowIndex
    shares: Singles
    n_rows: int
    """How many rows the landmarks stand for."""
    unit: float
    ranks_by_bin: Floats
    remote_threshold: RemoteThreshold
    bands: dict[float, float]
    """Near bands, by their share of the pairs, with weights that add up to 1."""

    @classmethod
    def of(cls, landmarks: Floats, shares: Floats, n_rows: int) -> tuple["Yardstick", Targets]:
        index, singles = RowIndex(landmarks), shares.astype(np.float32)
        blocks = chunk_slices(len(landmarks), _ROWS_PER_TASK)
        distances = distance_matrix(landmarks)
        sample = distances[:: max(1, len(landmarks) // 50)]
        # Where most pairs lie within very tight clusters, the rest must still be in reach.
        unit = max(float(np.median(sample[sample > 0])), float(sample.max()) / _FARTHEST)
        counts = np.zeros(_RANK_BINS - 1)
        _count_pairs(distances, unit, shares, counts)
        below = np.r_[0, np.cumsum(counts)]
        below /= below[-1]
        remoteness = distances @ shares / (1 - shares) / unit
        threshold = RemoteThreshold.of(remoteness, shares, least_spread=_LEAST_SPREAD)
        yardstick = cls(index, singles, n_rows, unit, below, threshold, _near_bands(below))
        parts = parallel_map(lambda span: yardstick._judge(distances[span]), blocks)
        return yardstick, Targets(*map(np.concatenate, zip(*parts, strict=True)))

    def measure(self, rows: Floats) -> Targets:
        return self._judge(self.index.distances(rows))

    def _judge(self, distances: Floats) -> Targets:
        distance, rank = np.empty_like(distances, np.float32), np.empty_like(distances, np.float32)
        remoteness = np.empty(len(distances))
        _scale_and_rank(
            distances, self.unit, self.ranks_by_bin, self.shares, distance, rank, remoteness
        )
        remote = self.remote_threshold.ramp(remoteness).astype(np.float32)
        # A landmark is its own nearest, which does no harm: it pulls on itself with no force.
        neighbours = select_smallest(distances, min(NEIGHBOURS + 1, distances.shape[1]))
        return Targets(distance, rank, neighbours, remote)


def _near_bands(below: Floats) -> dict[float, float]:
    """The first mode's band, which fades into the fallback as its valley grows faint."""
    filled = np.flatnonzero(np.diff(below))
    warped = np.arange(len(below)) / len(below)
    distances = warped / (1 - warped)
    edges = np.linspace(distances[filled[0]], distances[filled[-1] + 1], N_BINS + 1)
    shares = np.interp(edges, distances, below)
    bands = {FALLBACK_PERCENT / 100: 1.0}
    if valley := first_valley(np.round(np.diff(shares) * 1e9).astype(np.int64)):
        share = float(shares[valley.bin : valley.bin + 2].mean())
        weight = valley.clarity * float(np.interp(share, (0.45, 0.5), (1, 0)))
        bands = {FALLBACK_PERCENT / 100: 1 - weight, share: weight}
    return {share: weight for share, weight in sorted(bands.items()) if weight > 0}


@vector_kernel
def _count_pairs(distances: Floats, unit: float, shares: Floats, counts: Floats) -> None:
    """The bins are even in d / (d + 1), which is fine around the median and still covers all."""
    for i in range(len(distances)):
        for j in range(i):
            d = distances[i, j]
            counts[min(int(_RANK_BINS * d / (d + unit)), _RANK_BINS - 2)] += shares[i] * shares[j]


@vector_kernel
def _scale_and_rank(
    distances: Floats,
    unit: float,
    below: Floats,
    shares: Singles,
    scaled: Singles,
    ranks: Singles,
    remoteness: Floats,
) -> None:
    places = np.empty(distances.shape[1])
    for i in range(len(distances)):
        total = others = 0.0
        for j in range(len(places)):
            d = min(distances[i, j] / unit, _FARTHEST)
            scaled[i, j], places[j] = d, min(_RANK_BINS * d / (d + 1), _RANK_BINS - 1.001)
            total += shares[j] * d
            others += shares[j] * (d > 0)
        remoteness[i] = total / others
        for j, place in enumerate(places):
            slot = np.uint32(place)
            ranks[i, j] = below[slot] + (place - slot) * (below[slot + np.uint32(1)] - below[slot])
