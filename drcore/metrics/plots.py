"""The numbers behind three plots: the Shepard diagram, the histogram of d, and row fidelity."""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.ranks import SMALLEST_DIVISOR
from drcore.metrics.report import DistanceProfile, Plots, ShepardDiagram
from drcore.metrics.spaces import Space
from drcore.metrics.values import ratio
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.kernels import kernel
from drcore.parallel import chunk_slices

# The bins along each axis of the Shepard diagram, which is enough for a picture.
_BINS = 64
# Each row's fidelity is measured against this many rows, at a cost that is linear in the rows.
_ANCHORS = 256
_ANCHORS_AT_ONCE = 8
# A variance below this share of the mean square is rounding error, so the distances are equal.
_NO_VARIANCE = 1e-12


def plot_data(evaluation: Evaluation) -> Plots:
    near_band = evaluation.near_band
    edges = _in_original_units(near_band.edges, evaluation.data)
    (near_radius,) = _in_original_units(np.array([near_band.radius]), evaluation.data)
    return Plots(
        _shepard_diagram(evaluation),
        DistanceProfile(edges, near_band.counts.tolist(), near_radius),
        [
            None if np.isnan(value) else value
            for value in row_fidelity(evaluation.data, evaluation.embedding).tolist()
        ],
        np.ldexp(evaluation.embedding.coordinates[:, :2], -evaluation.embedding.exponent).tolist(),
    )


def row_fidelity(data: Space, embedding: Space, n_anchors: int = _ANCHORS) -> Floats:
    """For each row, Pearson's correlation of its distances to a fixed sample of rows."""
    anchors = sample_rows(len(embedding), n_anchors)
    sums = np.zeros((6, len(embedding)))
    for span in chunk_slices(len(anchors), _ANCHORS_AT_ONCE):
        _add_moments(data.rows(anchors[span]), embedding.rows(anchors[span]), anchors[span], sums)
    d, e, dd, ee, de = sums[1:] / sums[0]
    d_variance = dd - d * d
    e_variance = ee - e * e
    varied = (d_variance > _NO_VARIANCE * dd) & (e_variance > _NO_VARIANCE * ee)
    scale = np.sqrt(np.where(varied, d_variance * e_variance, np.nan))
    return ratio(de - d * e, scale).clip(-1, 1)


def _shepard_diagram(evaluation: Evaluation) -> ShepardDiagram:
    d_top = float(evaluation.near_band.edges[-1]) or 1.0
    e_top = max(float(e.max()) for _, e in evaluation.distances()) or 1.0
    counts = np.zeros((_BINS, _BINS), np.int64)
    for d, e in evaluation.distances():
        _count(
            d, e, _BINS / max(d_top, SMALLEST_DIVISOR), _BINS / max(e_top, SMALLEST_DIVISOR), counts
        )
    return ShepardDiagram(
        _in_original_units(np.linspace(0, d_top, _BINS + 1), evaluation.data),
        _in_original_units(np.linspace(0, e_top, _BINS + 1), evaluation.embedding),
        counts.tolist(),
    )


def _in_original_units(distances: Floats, space: Space) -> list[float]:
    """Undo the rescaling of this space."""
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
                x = d[slot, row]
                y = e[slot, row]
                for moment, value in enumerate((1.0, x, y, x * x, y * y, x * y)):
                    sums[moment, row] += value
