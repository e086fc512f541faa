"""Empty cells get the values that the rest of their row makes most likely."""

import numpy as np

from drcore.numerics.arrays import Floats, Singles, sample_rows
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.linalg import leading_spectrum
from drcore.numerics.whitening import precision_product
from drcore.parallel import chunk_slices, parallel_map

_SAMPLE_CELLS = 500_000
_ALL_AXES, _LEADING_AXES, _ROWS_PER_AXIS = 128, 16, 10
# Lowered round by round, since the first guesses blur any relation tighter than their errors.
_RIDGES = np.logspace(-1, -6, 11)
_MOST_STEPS = 40
_SPARSE, _PROBES = 0.2, 50


def filled(rows: Floats) -> Floats:
    """Scaled rows with their NaNs filled in, by a bell-shaped model that is fitted in turns."""
    sample = rows[sample_rows(len(rows), max(1000, _SAMPLE_CELLS // rows.shape[1]))]
    guess, width = np.nan_to_num(sample), rows.shape[1]
    bounds = np.array([np.fmin.reduce(rows, initial=0), np.fmax.reduce(rows, initial=0)])
    count = max(
        min(width if width <= _ALL_AXES else _LEADING_AXES, len(sample) // _ROWS_PER_AXIS), 1
    )
    for least in _RIDGES if count == width else _RIDGES[:3]:
        centred = guess - (mean := guess.mean(axis=0))
        squares, axes = leading_spectrum(centred, count)
        rest = (np.vdot(centred, centred) - squares.sum()) / max(width - len(axes), 1) / len(sample)
        ridge = float(max(rest, least))
        weights = 1 / np.maximum(squares / len(sample) + least, ridge)
        model = axes.astype(np.float32, order="C"), weights.astype(np.float32), ridge
        guess = _completed(sample, mean, *model, bounds)
    out, empty = _completed(rows, mean, *model, bounds), np.isnan(rows)
    # Likeliest values lie closer together than real ones. Where they are many, a real one would
    # look strange among them, so they get the scatter that the model leaves unexplained.
    rng = np.random.default_rng(0)
    for column in np.flatnonzero(empty.mean(axis=0) > _SPARSE):
        known = np.flatnonzero(~empty[:, column])
        probes = rows[known[sample_rows(len(known), _PROBES)]]
        truth, probes[:, column] = probes[:, column].copy(), np.nan
        misses = truth - _completed(probes, mean, *model, bounds)[:, column]
        scatter = np.sqrt(np.mean(misses**2)) if len(misses) else 0.0
        out[empty[:, column], column] += rng.normal(0, scatter, len(rows) - len(known))
    return out


def _completed(
    rows: Floats, mean: Floats, axes: Singles, weights: Singles, ridge: float, bounds: Floats
) -> Floats:
    out = rows - mean
    parallel_map(
        lambda span: impute_rows(out[span], axes, weights, ridge), chunk_slices(len(out), 64)
    )
    out += mean
    return np.clip(out, bounds[0], bounds[1], out=out)


@vector_kernel
def impute_rows(points: Floats, axes: Singles, weights: Singles, ridge: float) -> None:
    """Give each NaN the value that makes its point's whitened length least: conjugate gradients."""
    for point in points:
        gaps = np.flatnonzero(np.isnan(point))
        if not len(gaps):
            continue
        point[gaps] = 0.0
        residual = -precision_product(
            np.minimum(np.maximum(point, -1e6), 1e6), axes, weights, ridge
        )[gaps]
        direction, size = np.zeros(len(point)), np.sum(residual * residual)
        direction[gaps], enough = residual, 1e-14 * size
        for _ in range(min(len(gaps) + 1, _MOST_STEPS)):
            response = precision_product(direction, axes, weights, ridge)[gaps]
            curvature = np.sum(direction[gaps] * response)
            if size <= enough or curvature <= 0:
                break
            point += size / curvature * direction
            residual -= size / curvature * response
            previous, size = size, np.sum(residual * residual)
            direction[gaps] = residual + size / previous * direction[gaps]
