"""The global model: a Gaussian for each mode, with one covariance that all modes share.

It sees a broken relation between columns, and says what a column should be given the others. Each
point is worked on alone and without BLAS, so it gets the same answer in any batch.
"""

from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Ints, Singles, check_shapes
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.whitening import combine, rotate
from drcore.preprocessing.imputation import impute_rows

# Rounding below this share of a column's conditional deviation is not worth undoing.
_NEGLIGIBLE_WIDTH = 0.25
# Coordinate descent mends the tightest relations in its first sweeps, and those are what matter.
_SWEEPS = 6


class Gaussian(NamedTuple):
    """The model of standardised rows times `scales`, whose noise then has a variance of 1."""

    scales: Floats
    axes: Singles
    """The principal axes, one to a row. Directions that they do not cover hold only noise."""
    precisions: Singles
    """The inverse of the variance along each axis."""
    centres: Singles
    """Each mode's centre, along the axes."""
    conditional_deviations: Floats
    """Each column's standard deviation, given all the others."""


class Residuals(NamedTuple):
    """Arrays by point."""

    modes: Ints
    """The nearest mode."""
    distances: Floats
    """The Mahalanobis distance from its centre."""
    z_scores: Floats
    """By column too: its excess over what the others imply, in conditional deviations."""


def check_gaussian(model: Gaussian, n_columns: int, n_modes: int) -> None:
    """The kernels trust these shapes, so a damaged file must not get past here."""
    rank = len(model.axes)
    check_shapes(np.float64, (n_columns,), model.scales, model.conditional_deviations)
    check_shapes(np.float32, (rank, n_columns), model.axes)
    check_shapes(np.float32, (rank,), model.precisions)
    check_shapes(np.float32, (max(n_modes, 1), rank), model.centres)


def residuals(model: Gaussian, points: Floats) -> Residuals:
    """How standardised points stand to the model."""
    out = Residuals(np.zeros(len(points), np.int64), np.empty(len(points)), np.empty_like(points))
    _fill_residuals(points, model, out)
    return out


def impute(model: Gaussian, points: Floats) -> None:
    """Replace each NaN with its most likely value, given the rest of its point and its mode."""
    missing = np.isnan(points)
    scaled = points * model.scales
    centres = np.empty_like(points)
    _fill_likely_centres(scaled, model, centres)
    scaled -= centres
    impute_rows(scaled, model.axes, model.precisions, 1.0)
    points[missing] = ((scaled + centres) / model.scales)[missing]


@vector_kernel
def _fill_likely_centres(scaled: Floats, model: Gaussian, out: Floats) -> None:
    """The centre nearest to each point's filled cells, in conditional deviations."""
    least = np.full(len(scaled), np.inf)
    for mode in range(len(model.centres)):
        centre = combine(model.centres[mode], model.axes)
        for i, point in enumerate(scaled):
            square = np.nansum(((point - centre) / model.conditional_deviations) ** 2)
            if square < least[i] or not mode:
                least[i] = square
                out[i] = centre


@vector_kernel
def _from_nearest_centre(point: Floats, model: Gaussian) -> tuple[int, float, Singles, Singles]:
    """The mode, and the offset from it: its size, its part along the axes, and the rest."""
    scaled = point * model.scales
    size = max(np.abs(scaled).max(), 1.0)  # Dividing by it lets single precision hold any point.
    along, outside = rotate((scaled / size).astype(np.float32), model.axes)
    shrink = np.float32(1 / size)
    nearest = 0
    least = np.float32(np.inf)
    for mode in range(len(model.centres)):
        square = np.float32(0)
        for a in range(len(along)):
            square += model.precisions[a] * (along[a] - shrink * model.centres[mode, a]) ** 2
        if square < least:
            nearest = mode
            least = square
    for a in range(len(along)):
        along[a] -= shrink * model.centres[nearest, a]
    return nearest, size, along, outside


@vector_kernel
def _fill_residuals(points: Floats, model: Gaussian, out: Residuals) -> None:
    for i, point in enumerate(points):
        mode, size, along, outside = _from_nearest_centre(point, model)
        square = 0.0
        for a in range(len(along)):
            square += model.precisions[a] * along[a] * along[a]
            along[a] *= model.precisions[a]
        gradient = combine(along, model.axes)
        for k in range(len(point)):
            square += outside[k] * outside[k]
            deviation = model.conditional_deviations[k]
            out.z_scores[i, k] = size * (gradient[k] + outside[k]) * deviation
        out.modes[i] = mode
        out.distances[i] = size * np.sqrt(square)


@vector_kernel
def undo_rounding(model: Gaussian, points: Floats, half_widths: Floats) -> None:
    """Move each point's cells within their intervals, to where the point is most likely.

    This is a quadratic programme with bounds, solved by coordinate descent.
    """
    for i, point in enumerate(points):
        widths = half_widths[i]
        loose = np.flatnonzero(
            widths * model.scales > _NEGLIGIBLE_WIDTH * model.conditional_deviations
        )
        if not len(loose):
            continue
        lows = point - widths
        highs = point + widths
        for k in loose:  # An interval may be so wide that its middle would drown the other columns.
            point[k] = min(max(0.0, lows[k]), highs[k])
        _, size, along, outside = _from_nearest_centre(point, model)
        gradient = size * (combine(along * model.precisions, model.axes) + outside)
        shifts = np.zeros(len(point))
        shift_along = np.zeros(len(along))
        for _ in range(_SWEEPS):
            for k in loose:
                slope = gradient[k] + shifts[k]
                for a in range(len(along)):
                    slope -= model.axes[a, k] * (1.0 - model.precisions[a]) * shift_along[a]
                best = point[k] - slope * model.conditional_deviations[k] ** 2 / model.scales[k]
                best = min(max(best, lows[k]), highs[k])
                step = (best - point[k]) * model.scales[k]
                point[k] = best
                shifts[k] += step
                for a in range(len(along)):
                    shift_along[a] += step * model.axes[a, k]
