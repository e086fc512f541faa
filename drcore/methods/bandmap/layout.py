"""Minimise two correlation terms and a relative stress over all pairs of landmark rows."""

import numpy as np

from drcore.arrays import Floats, sample_rows
from drcore.distances import RowIndex, condensed_distances, distance_matrix
from drcore.kernels import vector_kernel
from drcore.linalg import principal_axes, project
from drcore.metrics.reference import Reference
from drcore.parallel import spans, spread
from drcore.progress import Progress

_LANDMARKS = 1500
_NEAR_WEIGHT, _STRESS_WEIGHT = 0.3, 0.1


def lay_out(rows: Floats, steps: int, seed: int, progress: Progress) -> Floats:
    landmarks = rows[sample_rows(len(rows), _LANDMARKS, seed)]
    layout = _optimise(landmarks - landmarks.mean(axis=0), steps, progress)
    nearest, distances = RowIndex(landmarks).nearest(rows, 3)
    weights = 1 / (distances / (distances.max() or 1.0) + 1e-9) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(np.einsum("ik,ikc->ic", weights, layout[nearest]))


def _optimise(rows: Floats, steps: int, progress: Progress) -> Floats:
    variances, axes = principal_axes(rows)
    layout = project(rows, axes, 2)
    if len(axes) <= 2:
        return layout
    d = distance_matrix(rows)
    radius = Reference.of(condensed_distances(rows), 0.0, ()).profile.near_radius
    floor = 0.9 * np.quantile(d[d > 0], 0.01) ** 2
    rate = 0.05 * np.sqrt(variances[0])
    momentum, power = np.zeros_like(layout), np.zeros((len(layout), 1))
    for step in range(steps):
        gradient = _gradient(d, layout, radius, floor, min(1.0, step / (0.3 * steps)))
        momentum += 0.1 * (gradient - momentum)
        power += max(0.01, 1 / (step + 1)) * ((gradient**2).sum(axis=1, keepdims=True) - power)
        layout -= rate * np.cos(np.pi / 2 * step / steps) ** 2 * momentum / np.sqrt(power + 1e-300)
        progress((step + 1) / steps)
    return layout


def _gradient(d: Floats, layout: Floats, radius: float, floor: float, ramp: float) -> Floats:
    x, y = layout.T.copy()
    blocks = spans(len(d), 256)
    sums = np.sum(spread(lambda s: _moments(d, x, y, s.start, s.stop, radius), blocks), axis=0)
    far, near = _pearson_slopes(sums[0]), _NEAR_WEIGHT * ramp * _pearson_slopes(sums[1])
    stress = _STRESS_WEIGHT / sums[1, 0]
    return np.concatenate(
        spread(
            lambda s: _forces(d, x, y, s.start, s.stop, radius, floor, far, near, stress), blocks
        )
    )


def _pearson_slopes(sums: Floats) -> Floats:
    """The slope of 1 − Pearson(t, e) in one pair's e is a + b·t + c·e. Returns a, b and c."""
    t, e, tt, ee, te = sums[1:] / sums[0]
    t_variance, e_variance = tt - t * t, ee - e * e
    if t_variance <= 1e-12 * tt or e_variance <= 1e-12 * ee:
        return np.zeros(3)
    b = -1 / (sums[0] * np.sqrt(t_variance * e_variance))
    c = -b * (te - t * e) / e_variance
    return np.array([-b * t - c * e, b, c])


@vector_kernel
def _moments(d: Floats, x: Floats, y: Floats, start: int, stop: int, radius: float) -> Floats:
    sums = np.zeros((2, 6))
    for i in range(start, stop):
        for j in range(i):
            e = np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2)
            for term in range(2 if d[i, j] <= radius else 1):
                t = d[i, j] if term else d[i, j] ** 2
                for slot, value in enumerate((1.0, t, e, t * t, e * e, t * e)):
                    sums[term, slot] += value
    return sums


@vector_kernel
def _forces(
    d: Floats,
    x: Floats,
    y: Floats,
    start: int,
    stop: int,
    radius: float,
    floor: float,
    far: Floats,
    near: Floats,
    stress: float,
) -> Floats:
    out = np.empty((stop - start, 2))
    for i in range(start, stop):
        along_x = along_y = 0.0
        for j in range(len(x)):
            dx, dy, t = x[i] - x[j], y[i] - y[j], d[i, j]
            e = np.sqrt(dx * dx + dy * dy) + 1e-100
            wanted = np.sqrt(max(t * t - floor, 0.1 * floor))
            slope = far[0] + far[1] * t * t + far[2] * e
            inside = near[0] + near[1] * t + near[2] * e + 2 * stress * (e - wanted) / wanted**2
            slope += inside if t <= radius else 0.0
            along_x += slope * dx / e
            along_y += slope * dy / e
        out[i - start] = along_x, along_y
    return out
