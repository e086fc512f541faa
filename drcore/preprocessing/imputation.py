"""Imputation: a missing value becomes its conditional mean, given the rest of its row.

The model is a Gaussian with the covariance of probabilistic PCA. As in iterative PCA imputation,
fitting the model and imputing from it alternate, starting from the columns' centres.
"""

from typing import NamedTuple

import numpy as np

from drcore.numerics.arrays import Floats, Singles, sample_rows
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.linalg import leading_spectrum
from drcore.numerics.whitening import precision_product
from drcore.parallel import chunk_slices, parallel_map
from drcore.preprocessing.weighting import Weighting

# The model is fitted on a sample of about this many cells, to bound the time.
_SAMPLE_CELLS = 500_000
_MIN_SAMPLE_ROWS = 1000
# A table up to this wide gets a full covariance. A wider one gets only its leading axes.
_MAX_FULL_RANK_WIDTH = 128
_LEADING_AXES = 16
# With fewer rows than this for each axis, the axes would fit the noise.
_ROWS_PER_AXIS = 10
# The variance that each round adds to every axis. It falls from round to round, because the first
# estimates blur any relation that is tighter than their errors.
_RIDGES = np.logspace(-1, -6, 11)
# A model of the leading axes has the residual variance as its ridge, so more rounds gain little.
_LOW_RANK_ROUNDS = 3

# Conditional means lie closer together than real values. Where they are a large share of a column,
# a real value would look anomalous among them, so above this share they get residual noise.
_NOISY_MISSING_SHARE = 0.2
# The size of that noise is measured by hiding this many known values and imputing them.
_HELD_OUT_ROWS = 50

# Conjugate gradients stop after this many steps, or once the squared residual has fallen by this
# factor, which is the limit of the single precision that the axes are kept in.
_MAX_STEPS = 40
_TOLERANCE = 1e-14
# Known values are clipped to this many standard deviations, so that single precision holds them.
_MAX_DEVIATIONS = 1e6
_CHUNK_ROWS = 64


class _Gaussian(NamedTuple):
    mean: Floats
    axes: Singles
    precisions: Singles
    """The inverse of the variance along each axis."""
    ridge: float
    """The variance in every direction that the axes do not span."""

    @classmethod
    def fit(cls, rows: Floats, n_axes: int, added_variance: float) -> _Gaussian:
        n_rows, width = rows.shape
        mean = rows.mean(axis=0)
        centred = rows - mean
        squares, axes = leading_spectrum(centred, n_axes)
        residual = (np.vdot(centred, centred) - squares.sum()) / max(width - len(axes), 1) / n_rows
        ridge = float(max(residual, added_variance))
        precisions = 1 / np.maximum(squares / n_rows + added_variance, ridge)
        return cls(mean, axes.astype(np.float32, order="C"), precisions.astype(np.float32), ridge)

    def impute(self, rows: Floats, bounds: Floats) -> Floats:
        """A copy of the rows without NaN, clipped to each column's lower and upper bound."""
        out = rows - self.mean
        parallel_map(
            lambda chunk: impute_rows(out[chunk], self.axes, self.precisions, self.ridge),
            chunk_slices(len(out), _CHUNK_ROWS),
        )
        out += self.mean
        return np.clip(out, bounds[0], bounds[1], out=out)


def fill_gaps(features: Floats, weighting: Weighting) -> Floats:
    """The features in their own units, with an estimate in place of each NaN."""
    estimates = weighting.centre + weighting.scale * impute(weighting.standardise(features))
    return np.where(np.isnan(features), estimates, features)


def impute(rows: Floats) -> Floats:
    """A copy of standardised rows in which each NaN is estimated from the rest of its row."""
    bounds = np.array([np.fmin.reduce(rows, initial=0), np.fmax.reduce(rows, initial=0)])
    model = _fit_with_missing(rows, bounds)
    imputed = model.impute(rows, bounds)
    missing = np.isnan(rows)
    rng = np.random.default_rng(0)
    for column in np.flatnonzero(missing.mean(axis=0) > _NOISY_MISSING_SHARE).tolist():
        error = _imputation_error(model, rows, column, bounds)
        imputed[missing[:, column], column] += rng.normal(0, error, missing[:, column].sum())
    return imputed


def _fit_with_missing(rows: Floats, bounds: Floats) -> _Gaussian:
    width = rows.shape[1]
    sample = rows[sample_rows(len(rows), max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // width))]
    wanted_axes = width if width <= _MAX_FULL_RANK_WIDTH else _LEADING_AXES
    n_axes = max(min(wanted_axes, len(sample) // _ROWS_PER_AXIS), 1)
    first_ridge, *later_ridges = _RIDGES if n_axes == width else _RIDGES[:_LOW_RANK_ROUNDS]
    model = _Gaussian.fit(np.nan_to_num(sample), n_axes, first_ridge)
    for ridge in later_ridges:
        model = _Gaussian.fit(model.impute(sample, bounds), n_axes, ridge)
    return model


def _imputation_error(model: _Gaussian, rows: Floats, column: int, bounds: Floats) -> float:
    """The root mean square error with which the model estimates a column's known values."""
    known = np.flatnonzero(~np.isnan(rows[:, column]))
    if not len(known):
        return 0.0
    held_out = rows[known[sample_rows(len(known), _HELD_OUT_ROWS)]]
    truth = held_out[:, column].copy()
    held_out[:, column] = np.nan
    errors = truth - model.impute(held_out, bounds)[:, column]
    return float(np.sqrt(np.mean(errors**2)))


@vector_kernel
def impute_rows(rows: Floats, axes: Singles, precisions: Singles, ridge: float) -> None:
    """Replace the NaNs of centred rows with the values that minimise the Mahalanobis distance.

    Those are the conditional means. They solve a linear system in the block of the precision
    matrix that the missing values span, here by conjugate gradients.
    """
    for row in rows:
        missing = np.flatnonzero(np.isnan(row))
        if not len(missing):
            continue
        row[missing] = 0.0
        clipped = np.minimum(np.maximum(row, -_MAX_DEVIATIONS), _MAX_DEVIATIONS)
        residual = -precision_product(clipped, axes, precisions, ridge)[missing]
        squared_norm = np.sum(residual * residual)
        converged = _TOLERANCE * squared_norm
        direction = np.zeros(len(row))
        direction[missing] = residual
        for _ in range(min(len(missing) + 1, _MAX_STEPS)):
            product = precision_product(direction, axes, precisions, ridge)[missing]
            curvature = np.sum(direction[missing] * product)
            if squared_norm <= converged or curvature <= 0:
                break
            row += squared_norm / curvature * direction
            residual -= squared_norm / curvature * product
            previous = squared_norm
            squared_norm = np.sum(residual * residual)
            direction[missing] = residual + squared_norm / previous * direction[missing]
