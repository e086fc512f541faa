"""The numbers behind three plots."""

import numpy as np

from drcore.metrics.comparison import Comparison
from drcore.metrics.ranking import SHORTEST
from drcore.metrics.readings import ratio
from drcore.metrics.report import DistanceProfile, Plots, ShepardDiagram
from drcore.metrics.spaces import Space
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.kernels import kernel
from drcore.parallel import chunk_slices

_BINS = 64
_ANCHORS = 256


def plot_data(comparison: Comparison) -> Plots:
    profile, data = comparison.profile, comparison.data
    (near_radius,) = _true_lengths(np.array([profile.near_radius]), data)
    return Plots(
        _shepard_diagram(comparison),
        DistanceProfile(_true_lengths(profile.edges, data), profile.counts.tolist(), near_radius),
        [
            None if np.isnan(value) else value
            for value in row_fidelity(comparison.data, comparison.embedding).tolist()
        ],
    )


def row_fidelity(data: Space, embedding: Space, n_anchors: int = _ANCHORS) -> Floats:
    """For each row, Pearson's correlation of its distances to a fixed sample of rows."""
    anchors, sums = sample_rows(len(embedding), n_anchors), np.zeros((6, len(embedding)))
    for span in chunk_slices(len(anchors), 8):
        _add_moments(data.rows(anchors[span]), embedding.rows(anchors[span]), anchors[span], sums)
    d, e, dd, ee, de = sums[1:] / sums[0]
    d_variance, e_variance = dd - d * d, ee - e * e
    varied = (d_variance > 1e-12 * dd) & (e_variance > 1e-12 * ee)
    scale = np.sqrt(np.where(varied, d_variance * e_variance, np.nan))
    return ratio(de - d * e, scale).clip(-1, 1)


def _shepard_diagram(comparison: Comparison) -> ShepardDiagram:
    d_top = float(comparison.profile.edges[-1]) or 1.0
    e_top = max(float(e.max()) for _, e in comparison.distances()) or 1.0
    counts = np.zeros((_BINS, _BINS), np.int64)
    for d, e in comparison.distances():
        _count(d, e, _BINS / max(d_top, SHORTEST), _BINS / max(e_top, SHORTEST), counts)
    return ShepardDiagram(
        _true_lengths(np.linspace(0, d_top, _BINS + 1), comparison.data),
        _true_lengths(np.linspace(0, e_top, _BINS + 1), comparison.embedding),
        counts.tolist(),
    )


def _true_lengths(distances: Floats, space: Space) -> list[float]:
    """Distances of this space in the caller's units."""
    lengths: list[float] = np.ldexp(distances, -space.exponent).tolist()
    return lengths


@kernel
def _count(d: Floats, e: Floats, d_scale: float, e_scale: float, counts: Ints) -> None:
    for i in range(len(d)):
        counts[min(int(d[i] * d_scale), _BINS - 1), min(int(e[i] * e_scale), _BINS - 1)] += 1


@kernel
def _add_moments(d: Floats, e: Floats, anchors: Ints, sums: Floats) -> None:
    for row in range(d.shape[1]):
        for slot, anchor in enumerate(anchors):
            if anchor != row:
                x, y = d[slot, row], e[slot, row]
                for moment, value in enumerate((1.0, x, y, x * x, y * y, x * y)):
                    sums[moment, row] += value
