"""Forecasting each column from its own past, and whitening the errors across columns.

The errors, or innovations, show a sudden step, a broken rhythm and a changed variance, even where
every value is ordinary.
"""

from typing import Any, NamedTuple

import numpy as np

from drcore.monitor.detector.modes import N_FOLDS
from drcore.monitor.streams.sensors import FRESH, LIVE, STOPPED, SWITCHED
from drcore.numerics.arrays import Flags, Floats, Ints, Numbers, Singles, check_shapes
from drcore.numerics.kernels import kernel, vector_kernel
from drcore.numerics.linalg import principal_axes
from drcore.numerics.whitening import precision_product
from drcore.preprocessing.imputation import impute_rows

# A forecast is a linear function of the last two values, and of two EWMAs with these weights.
_WEIGHTS = (0.1, 0.01)
_N_LAGS = 2
_N_INPUTS = 4
# After so many rows, neither EWMA shows where it started.
_STARTED_ROWS = 1000
# In standard deviations.
_USUAL_RANGE = 2.0
# The regression's ridge, as a share of the column's variance.
_RIDGE = 0.01
# Each column's innovations get noise of their own: this share of their variance, and this much.
_NOISE_SHARE = 0.01
_LEAST_NOISE = 1e-4
# Whitening needs this many rows for each column, and takes cubic time in the columns.
_ROWS_PER_COLUMN = 4
_MOST_WHITENED = 256
# A column's unit is a third of this quantile of its sizes, so that habitual spikes are ordinary.
_SPIKE_QUANTILE = 0.997
_LEAST_UNIT = 0.7
LARGEST_Z = 1e6
"""Z-scores are clipped to this, so that their squares fit the state's single precision."""

PAST = np.dtype([
    ("last", "f4"),
    ("before_last", "f4"),
    ("recent", "f4"),
    ("long_run", "f4"),
    ("n_seen", "f4"),
    ("is_stale", "f4"),
])  # fmt: skip
"""One column's. It is stale after an empty cell."""


class Forecaster(NamedTuple):
    coefficients: Floats
    """By column and input."""
    start_errors: Floats
    """By column and EWMA, the share by which its want of a past raises an error's variance."""
    scales: Floats
    """What each column's error is multiplied by, so that its noise has a variance of 1."""
    axes: Singles
    """The principal axes of the scaled errors, as in `Gaussian`; none if they are not whitened."""
    precisions: Singles
    units: Floats
    """What each whitened column is divided by."""


def fit_forecaster(rows: Floats, roles: Ints) -> tuple[Forecaster, Floats]:
    """From standardised rows in time order. Also gives their innovations, as if held out.

    `roles` are `LIVE` or `SWITCHED`.
    """
    n_rows, width = rows.shape
    past = np.zeros(width, PAST)
    moments = np.zeros((width, _N_INPUTS + 1, _N_INPUTS + 1))
    _add_moments(rows, roles, past, moments)
    ridges = _RIDGE * moments[:, -1, -1, None, None] * np.eye(_N_INPUTS) + np.eye(_N_INPUTS) * 1e-9
    solved = np.linalg.solve(moments[:, :-1, :-1] + ridges, moments[:, :-1, -1:])
    coefficients = np.ascontiguousarray(solved[..., 0])

    ones = np.ones(width)
    plain = Forecaster(coefficients, np.zeros((width, 2)), ones, *_no_axes(width), ones)
    errors = innovations(plain, np.zeros(width, PAST), rows, roles)
    variances = np.einsum("ij,ij->j", errors, errors) / n_rows
    noise = np.where(np.ptp(rows, axis=0) > 0, _NOISE_SHARE * variances + _LEAST_NOISE, 1)
    lagging = np.einsum("kaa->ka", moments)[:, 2:4] - 2 * moments[:, 2:4, -1] + moments[:, -1:, -1]
    start_errors = (
        coefficients[:, 2:] ** 2 * np.abs(lagging) / n_rows / (variances + noise)[:, None]
    )
    plain = plain._replace(start_errors=np.ascontiguousarray(start_errors))
    if width > min(n_rows / _ROWS_PER_COLUMN, _MOST_WHITENED):
        fitted = plain._replace(scales=(variances + noise) ** -0.5)
        errors *= fitted.scales
    else:
        fitted = plain._replace(scales=noise**-0.5)
        scaled = errors * fitted.scales
        for block in np.array_split(np.arange(n_rows), min(N_FOLDS, n_rows)):
            spread, axes = principal_axes(np.delete(scaled, block, axis=0))
            shrunk = scaled[block] @ axes.T * (1 - (spread + 1) ** -0.5)
            errors[block] = scaled[block] - shrunk @ axes
        spread, axes = principal_axes(scaled)
        precisions = (1 / (spread + 1)).astype(np.float32)
        fitted = fitted._replace(axes=axes.astype(np.float32, order="C"), precisions=precisions)
    units = np.maximum(np.quantile(np.abs(errors), _SPIKE_QUANTILE, axis=0) / 3, _LEAST_UNIT)
    errors /= units
    return fitted._replace(units=units), errors


def check_forecaster(model: Forecaster, width: int) -> None:
    check_shapes(np.float64, (width, _N_INPUTS), model.coefficients)
    check_shapes(np.float64, (width, len(_WEIGHTS)), model.start_errors)
    check_shapes(np.float64, (width,), model.scales, model.units)
    check_shapes(np.float32, (len(model.precisions), width), model.axes)
    check_shapes(np.float32, (len(model.axes),), model.precisions)


def innovations(
    model: Forecaster,
    past: Numbers,
    points: Floats,
    roles: Ints,
    unknown: Flags | None = None,
    offsets: Floats | None = None,
) -> Floats:
    """Each live point's whitened forecast errors.

    `unknown` marks cells that were filled in. `offsets` are those of the points' taught stages.
    """
    out = np.zeros_like(points)
    unknown = np.zeros((0, 0), np.bool_) if unknown is None else unknown
    if offsets is not None:  # A forecast falls back toward a stage's level, and not toward 0.
        out += offsets * (1 - model.coefficients.sum(axis=1)) * (roles <= SWITCHED)[:, None]
    _fill_innovations(points, roles, unknown, model, past, out)
    return out


@kernel
def mark_switches(roles: Ints, modes: Ints, is_steady: Flags, streams: Numbers) -> None:
    """Give the role `SWITCHED` to each row that is in another steady mode than the last such."""
    stream = streams[0]
    for i, role in enumerate(roles):
        if role <= FRESH and is_steady[modes[i]]:
            if role == LIVE and modes[i] != stream.mode:
                roles[i] = SWITCHED
            stream.mode = modes[i]


def _no_axes(width: int) -> tuple[Singles, Singles]:
    return np.empty((0, width), np.float32), np.empty(0, np.float32)


@kernel
def _inputs(past: Any, value: float) -> tuple[float, float, float, float]:
    """What the value is forecast from. A column without a past is taken to have been still."""
    if not past.n_seen:
        past.recent = value
        past.long_run = value
    if not past.n_seen or past.is_stale:
        past.last = value
        past.before_last = value
    return past.last, past.before_last, past.recent, past.long_run


@kernel
def _remember(past: Any, value: float) -> None:
    past.is_stale = 0
    past.n_seen += 1
    past.before_last = past.last
    past.last = value
    recent = past.recent + max(_WEIGHTS[0], 1 / past.n_seen) * (value - past.recent)
    long_run = past.long_run + max(_WEIGHTS[1], 1 / past.n_seen) * (value - past.long_run)
    # An average may not stay far out once the values are back, or a large fault would linger.
    low = min(value, past.before_last, 0) - _USUAL_RANGE
    high = max(value, past.before_last, 0) + _USUAL_RANGE
    past.recent = min(max(recent, low), high)
    past.long_run = min(max(long_run, low), high)


@kernel
def _add_moments(rows: Floats, roles: Ints, past: Numbers, moments: Floats) -> None:
    """For each column, the sums of products of its inputs and, last, its value."""
    for i, row in enumerate(rows):
        for k, value in enumerate(row):
            past[k].n_seen *= roles[i] == LIVE
            inputs = _inputs(past[k], value)
            for a in range(_N_INPUTS):
                moments[k, a, -1] += inputs[a] * value
                for b in range(_N_INPUTS):
                    moments[k, a, b] += np.float64(inputs[a]) * inputs[b]
            moments[k, -1, -1] += value * value
            _remember(past[k], value)


@vector_kernel
def _fill_innovations(
    points: Floats, roles: Ints, unknown: Flags, model: Forecaster, past: Numbers, out: Floats
) -> None:
    """`out` comes with each forecast's intercept."""
    roots = np.sqrt(model.precisions)
    for i, point in enumerate(points):
        if roles[i] in (FRESH, SWITCHED, STOPPED):
            for column in past:
                column.n_seen = 0
        if roles[i] > SWITCHED:
            continue
        errors = out[i]
        for k in range(len(point)):
            column = past[k]
            intercept = errors[k]
            errors[k] = np.nan
            if len(unknown) and unknown[i, k]:
                column.is_stale = 1
                continue
            value = min(max(point[k], -LARGEST_Z), LARGEST_Z)
            inputs = _inputs(column, value)
            if not column.is_stale and column.n_seen >= _N_LAGS:
                forecast = intercept
                for a in range(_N_INPUTS):
                    forecast += model.coefficients[k, a] * inputs[a]
                variance = 1.0
                if column.n_seen < _STARTED_ROWS:
                    for a, weight in enumerate(_WEIGHTS):
                        variance += model.start_errors[k, a] * (1 - weight) ** column.n_seen
                errors[k] = (value - forecast) * model.scales[k] / np.sqrt(variance)
            _remember(column, value)
        impute_rows(out[i : i + 1], model.axes, model.precisions, 1.0)
        # ZCA whitening keeps each coordinate close to its own column.
        errors[:] = precision_product(errors, model.axes, roots, 1.0) / model.units
