"""Lessons: what the detector has learnt from rows that were taught after its fit.

A lesson leaves the fitted model as it is, and stands beside it as another way to be normal. It has
stages, the levels at which its rows stayed or through which they passed, and a spread about them.
Both are in whitened units, in which the fitted rows have a variance of 1 in every direction.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drcore.monitor.detector.gaussian import Gaussian, Residuals
from drcore.numerics.arrays import Floats, Ints, Singles, check_shapes
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.linalg import principal_axes
from drcore.numerics.whitening import precision_product

LARGEST = 1e12
"""Values are clipped to this many standard deviations, so that single precision holds squares."""
# A direction is wide if its variance is this many times the largest that chance would give.
_WIDE = 1.5
# The excess is multiplied by this, since behaviour never recurs exactly. Tuned.
_MARGIN = 3.0
# A wide model must explain a point better by this share of its log determinant. Tuned.
_WIDTH_COST = 0.5


class Spread(NamedTuple):
    """The directions in which whitened rows vary more than the fitted ones did."""

    axes: Singles
    factors: Singles
    """What brings each back to a variance of at most 1."""

    @classmethod
    def fit(cls, rows: Floats, extra: Floats | None = None) -> Spread:
        """About 0. `extra` has further directions, each as long as its standard deviation."""
        n_rows, width = rows.shape
        stacked = rows if extra is None else np.vstack([rows, extra * n_rows**0.5])
        variances, axes = principal_axes(stacked)
        variances *= len(stacked) / n_rows
        # The largest eigenvalue of noise, by Marchenko and Pastur.
        chance = _WIDE * (1 + (width / n_rows) ** 0.5) ** 2
        variances = 1 + _MARGIN * (variances - chance)
        wide = variances > 1
        factors = variances[wide] ** -0.5
        return cls(axes[wide].astype(np.float32, order="C"), factors.astype(np.float32))

    def narrowed(self, rows: Floats) -> Floats:
        return _scaled_along(rows, self.axes, self.factors)

    @property
    def cost(self) -> float:
        """What is added to a squared distance, where models compete for a point."""
        return float(-2 * _WIDTH_COST * np.log(self.factors).sum())

    def check_fits(self, width: int) -> None:
        check_shapes(np.float32, (len(self.axes), width), self.axes)
        check_shapes(np.float32, (len(self.axes),), self.factors)


@dataclass(frozen=True)
class Lesson:
    centres: Floats
    """By stage: whitened, and narrowed by the spread."""
    offsets: Floats
    """By stage, its standardised columns less those of the nearest mode."""
    spread: Spread
    weights: Floats
    """As in `Detector`, for the points that this lesson explains."""
    column_weight: float

    def check_fits(self, width: int, n_statistics: int) -> None:
        check_shapes(np.float64, (max(len(self.centres), 1), width), self.centres, self.offsets)
        check_shapes(np.float64, (n_statistics,), self.weights)
        self.spread.check_fits(width)

    def residuals(self, gaussian: Gaussian, white: Floats) -> Residuals:
        """How whitened points stand to the lesson. Their modes are its stages."""
        return as_residuals(gaussian, *from_nearest(self.spread.narrowed(white), self.centres))


def whitened(gaussian: Gaussian, points: Floats) -> Floats:
    """Of standardised points. The whitening is symmetric, so each coordinate is still a column."""
    return _scaled_along(points * gaussian.scales, gaussian.axes, np.sqrt(gaussian.precisions))


def as_residuals(gaussian: Gaussian, stages: Ints, errors: Floats) -> Residuals:
    """From points' whitened offsets from their stages."""
    gradients = _scaled_along(errors, gaussian.axes, np.sqrt(gaussian.precisions))
    distances = np.sqrt(np.square(errors).sum(axis=1))
    return Residuals(stages, distances, gradients * gaussian.conditional_deviations)


def from_nearest(points: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """Each point's nearest centre, and its offset from that."""
    nearest = np.zeros(len(points), np.int64)
    _fill_nearest(points, centres, nearest)
    return nearest, points - centres[nearest]


def _scaled_along(rows: Floats, axes: Singles, factors: Singles) -> Floats:
    out = rows.clip(-LARGEST, LARGEST)
    if len(axes):
        _scale_rows(out, axes, factors)
    return out


@vector_kernel
def _scale_rows(rows: Floats, axes: Singles, factors: Singles) -> None:
    for i in range(len(rows)):
        for k, value in enumerate(precision_product(rows[i], axes, factors, 1.0)):
            rows[i, k] = value


@vector_kernel
def _fill_nearest(points: Floats, centres: Floats, out: Ints) -> None:
    for i in range(len(points)):
        least = np.inf
        for centre in range(len(centres)):
            square = 0.0
            for k in range(points.shape[1]):
                square += (points[i, k] - centres[centre, k]) ** 2
            if square < least:
                least = square
                out[i] = centre
