"""What the map should show: each row's distances to the landmarks, and their ranks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drcore.metrics.near_band import FALLBACK_PERCENT, N_BINS, first_valley
from drcore.metrics.remoteness import RemoteThreshold
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.distances import RowIndex, distance_matrix, select_smallest
from drcore.numerics.kernels import vector_kernel
from drcore.parallel import chunk_slices, parallel_map

# The neighbour terms see so many nearest rows. It is also the default of UMAP and of recall.
N_NEIGHBOURS = 15
# Ranks are read from a histogram, which needs no sorting and also serves for new rows.
_RANK_BINS = 1 << 14
# The median distance is estimated from the distances of about so many landmarks to all others.
_MEDIAN_ROWS = 50
# Distances are capped at so many units, so that their powers fit single precision.
_LONGEST_DISTANCE = 1e6
# Where all rows have nearly the same mean distance, a tiny excess must not make one remote.
_LEAST_SPREAD = 0.01
# Scoring takes no valley above the median pair. Its band fades out between these shares of the
# pairs, so that the map does not jump at that limit.
_VALLEY_FADE = (0.45, 0.5)
# The search for the valley takes whole counts, so shares are counted out of so many pairs.
_NOMINAL_PAIRS = 1e9
_ROWS_PER_TASK = 64


class Targets(NamedTuple):
    """Some rows, against every landmark."""

    distance: Singles
    """In units of the median distance between landmarks."""
    rank: Singles
    """The share of the pairs of landmarks that are closer."""
    remote: Singles
    """From 0 for an ordinary row to 1 for a remote one."""


@dataclass(frozen=True)
class LandmarkDistances:
    """The distribution of distances between landmarks, which scales and ranks those of any row."""

    index: RowIndex
    shares: Singles
    """The share of all rows that each landmark stands for."""
    neighbours: Ints
    """For each landmark: itself, and then its nearest others."""
    nearest_distance: float
    """The median distance from a landmark to the nearest other, in units."""
    unit: float
    """The median distance between landmarks."""
    cdf: Floats
    """Their cumulative distribution, at the edges of bins that are even in d / (d + 1)."""
    remote_threshold: RemoteThreshold
    near_bands: dict[float, float]
    """One or two near bands, by their share of the pairs, with weights that add up to 1."""

    @classmethod
    def of(cls, landmarks: Floats, shares: Floats) -> tuple[LandmarkDistances, Targets]:
        """The distribution, and the landmarks' own targets."""
        distances = distance_matrix(landmarks)
        sample = distances[:: max(1, len(landmarks) // _MEDIAN_ROWS)]
        # If most pairs lie within very tight clusters, the median would put the rest over the cap.
        unit = max(float(np.median(sample[sample > 0])), float(sample.max()) / _LONGEST_DISTANCE)
        counts = np.zeros(_RANK_BINS - 1)
        _count_pairs(distances, unit, shares, counts)
        cdf = np.r_[0, np.cumsum(counts)]
        cdf /= cdf[-1]
        means = distances @ shares / (1 - shares) / unit
        neighbours = select_smallest(distances, min(N_NEIGHBOURS + 1, len(landmarks)))
        nearest = np.take_along_axis(distances, neighbours[:, 1:2], axis=1)
        made = cls(
            index=RowIndex(landmarks),
            shares=shares.astype(np.float32),
            neighbours=neighbours,
            nearest_distance=float(np.median(nearest)) / unit,
            unit=unit,
            cdf=cdf,
            remote_threshold=RemoteThreshold.of(means, shares, least_spread=_LEAST_SPREAD),
            near_bands=_near_bands(cdf),
        )
        spans = chunk_slices(len(landmarks), _ROWS_PER_TASK)
        parts = parallel_map(lambda span: made._targets_from(distances[span]), spans)
        return made, Targets(*map(np.concatenate, zip(*parts, strict=True)))

    def targets(self, rows: Floats) -> Targets:
        return self._targets_from(self.index.distances(rows))

    def _targets_from(self, distances: Floats) -> Targets:
        scaled = np.empty_like(distances, np.float32)
        ranks = np.empty_like(distances, np.float32)
        means = np.empty(len(distances))
        _scale_and_rank(distances, self.unit, self.cdf, self.shares, scaled, ranks, means)
        remote = self.remote_threshold.ramp(means).astype(np.float32)
        return Targets(scaled, ranks, remote)


def _near_bands(cdf: Floats) -> dict[float, float]:
    """The band up to the first valley, which fades into the fallback as that valley grows faint."""
    filled = np.flatnonzero(np.diff(cdf))
    warped = np.arange(len(cdf)) / len(cdf)
    distances = warped / (1 - warped)
    edges = np.linspace(distances[filled[0]], distances[filled[-1] + 1], N_BINS + 1)
    shares = np.interp(edges, distances, cdf)
    bands = {FALLBACK_PERCENT / 100: 1.0}
    if valley := first_valley(np.round(np.diff(shares) * _NOMINAL_PAIRS).astype(np.int64)):
        share = float(shares[valley.bin : valley.bin + 2].mean())
        weight = valley.clarity * float(np.interp(share, _VALLEY_FADE, (1, 0)))
        bands = {FALLBACK_PERCENT / 100: 1 - weight, share: weight}
    return {share: weight for share, weight in sorted(bands.items()) if weight > 0}


@vector_kernel
def _count_pairs(distances: Floats, unit: float, shares: Floats, counts: Floats) -> None:
    """Bins that are even in d / (d + 1) are narrow around the median, and still cover any d."""
    for i in range(len(distances)):
        for j in range(i):
            d = distances[i, j]
            counts[min(int(_RANK_BINS * d / (d + unit)), _RANK_BINS - 2)] += shares[i] * shares[j]


@vector_kernel
def _scale_and_rank(
    distances: Floats,
    unit: float,
    cdf: Floats,
    shares: Singles,
    scaled: Singles,
    ranks: Singles,
    means: Floats,
) -> None:
    """Fill in the distances in units, their ranks, and each row's mean distance to the others."""
    positions = np.empty(distances.shape[1])
    for i in range(len(distances)):
        total = others = 0.0
        for j in range(len(positions)):
            d = min(distances[i, j] / unit, _LONGEST_DISTANCE)
            scaled[i, j] = d
            # It stays just short of the last edge, since the next edge is read too.
            positions[j] = min(_RANK_BINS * d / (d + 1), _RANK_BINS - 1.001)
            total += shares[j] * d
            others += shares[j] * (d > 0)
        means[i] = total / others
        for j, position in enumerate(positions):
            edge = np.uint32(position)
            ranks[i, j] = cdf[edge] + (position - edge) * (cdf[edge + np.uint32(1)] - cdf[edge])
