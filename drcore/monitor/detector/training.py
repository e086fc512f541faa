"""Fitting the detector on normal rows, among which a few anomalies may hide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from drcore.monitor.detector.calibration import Calibration
from drcore.monitor.detector.covariance import Covariance
from drcore.monitor.detector.model import (
    LOCAL,
    MAHALANOBIS,
    N_NEIGHBOURS,
    WORST_COLUMN,
    Detector,
    index_scales,
    statistics,
)
from drcore.monitor.detector.normal_rows import NormalRows, select_normal_rows
from drcore.monitor.detector.rounding import Written
from drcore.monitor.detector.time_order import MOST_WIDENING, Wandering
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.clusters import cluster_means
from drcore.numerics.index import build_index, find_neighbours, find_other_rows
from drcore.numerics.index_search import PANEL, InvertedFileIndex, Neighbours

# Each statistic counts in units of this quantile of the held-out rows' values plus this many
# standard deviations. Without those, the chance gaps between rows in few dimensions would be holes.
_USUAL_QUANTILE = 0.9
_LEAST_DISTANCE = 0.5
# The squares of the statistics then get these weights, in the order of `model`. Tuned.
_WEIGHTS = (1.0, 1.0, 0.2, 0.2)
# A row's spacing is at least this share of the mean one. Beside a heap of copies it would be 0, and
# every point near them an anomaly.
_LEAST_SPACING = 0.7
# A column's noise is widened until no more than this many of its rows are farther out than a normal
# distribution's would be. Otherwise a column with spikes would decide every alarm.
_SPIKES = 2
# A tail may be this many times a normal distribution's, in variance, by chance.
_CHANCE_TAIL = 2.0
# A column is an anomaly by itself once its conditional z-score is this many times the largest among
# the held-out rows, and at least this. In few dimensions the neighbours would otherwise outvote it.
_COLUMN_MARGIN = 1.1
_LEAST_COLUMN_LIMIT = 4.5
# Neighbours are measured in units of the variance within modes, which may be 0 for want of this.
_LEAST_VARIANCE = 1e-4
# Where only vectors vary, the other statistics could only blur the order of their strangeness,
# which so gets this much more weight.
_VECTORS_ALONE = 3.0


@dataclass(frozen=True)
class Training:
    """A detector, and the by-products of its fit."""

    detector: Detector
    normal: NormalRows
    neighbours: Neighbours
    """Of the sampled rows, among all other normal rows."""
    held_out_z_scores: Floats
    """Of the sampled rows, as in `Residuals`."""
    is_ordered: bool
    usual: Floats
    """The unit of each statistic."""


def train_detector(values: Floats, written: Written, strangeness: Sequence[int] = ()) -> Training:
    """Fit on rows without NaNs, in time order if they have one.

    The `strangeness` columns each stand for a vector, and count as much as all others together.
    """
    normal = select_normal_rows(values, written)
    rows = normal.rows[normal.sample]
    modes = normal.modes[normal.sample]
    folds = normal.folds[normal.sample]
    wandering = Wandering.fit(rows, normal.covariance)
    covariance = Covariance.fit(rows, modes, _noise(normal, wandering), wandering.directions)

    offsets = rows - cluster_means(rows, modes)[modes]
    mode_variance = float(np.mean(offsets**2)) + _LEAST_VARIANCE
    scales = index_scales(wandering.factors, mode_variance)
    index = build_index(normal.rows, normal.numbers, scales)
    rows *= scales
    neighbours = find_other_rows(index, rows, normal.sample, N_NEIGHBOURS)
    spacings = _spacings(index, normal, neighbours)

    residuals = covariance.held_out(folds)
    # Rows without an order cannot vouch for each other, so each need only be held out by itself.
    others = _held_out_neighbours(index, rows, folds, normal) if wandering.ordered else neighbours
    held_out = statistics(residuals, others, spacings)
    usual = usual_sizes(held_out)
    weights = np.sqrt(_WEIGHTS) / usual
    weights[LOCAL] *= wandering.trust**0.5
    # Where columns outnumber rows, all rows are about equally far from a point. What tells is the
    # part of it outside their span.
    weights[LOCAL] *= min(1, len(rows) / rows.shape[1]) ** 2
    nonconformity = np.linalg.norm(held_out * weights, axis=1)
    mode_factors = _mode_factors(nonconformity, normal)

    radii = np.linalg.norm(offsets * scales, axis=1)
    calibration = Calibration(
        held_out=nonconformity / mode_factors[modes],
        least_threshold=_least_threshold(weights, wandering),
        unit=_unit(radii, held_out, float(spacings.mean()), weights),
    )
    column_limit = max(_COLUMN_MARGIN * held_out[:, WORST_COLUMN].max(), _LEAST_COLUMN_LIMIT)
    column_weight = float(calibration.threshold(0.01) / column_limit)
    # This raises no row to the line, but p-values and drift need the rows below it as points are.
    raised = np.maximum(nonconformity, held_out[:, WORST_COLUMN] * column_weight)
    calibration = replace(calibration, held_out=raised / mode_factors[modes])
    strangeness_weights = np.zeros(rows.shape[1])
    if strangeness:
        strangeness_weights, calibration = _with_vectors(
            values[normal.sample], strangeness, calibration
        )
    detector = Detector(
        standardiser=normal.standardiser,
        resolution=normal.resolution,
        gaussian=covariance.model(),
        index=index,
        bounds=index.bounds / scales,
        widenings=wandering.factors,
        mode_variance=mode_variance,
        spacings=spacings,
        weights=weights,
        column_weight=column_weight,
        strangeness_weights=strangeness_weights,
        mode_factors=mode_factors,
        calibration=calibration,
    )
    return Training(detector, normal, neighbours, residuals.z_scores, wandering.ordered, usual)


def _with_vectors(
    rows: Floats, columns: Sequence[int], calibration: Calibration
) -> tuple[Floats, Calibration]:
    """Weights that put each column's line where the calibration has its own, and a new one."""
    line = calibration.threshold(0.01)
    if not np.ptp(np.delete(rows, columns, axis=1), axis=0).any():
        line *= _VECTORS_ALONE
    weights = np.zeros(rows.shape[1])
    for column in columns:
        own = replace(calibration, held_out=rows[:, column].copy(), least_threshold=1)
        weights[column] = line / own.threshold(0.01)
    held_out = np.maximum(calibration.held_out, (rows * weights).max(axis=1))
    return weights, replace(calibration, held_out=held_out)


def usual_sizes(held_out: Floats) -> Floats:
    """The unit of each statistic, from held-out rows' values."""
    return np.asarray(np.quantile(held_out, _USUAL_QUANTILE, axis=0) + _LEAST_DISTANCE)


def _noise(normal: NormalRows, wandering: Wandering) -> Floats:
    """Each column's variance of its own, in addition to what the rows show.

    It is added in proportion to the column's conditional variance, so a tight relation stays tight.
    """
    covariance = normal.covariance
    sizes = np.abs(covariance.z_scores[~normal.is_rare[covariance.modes]])
    spikes = min(_SPIKES, len(sizes) // 4)
    tails = np.partition(sizes, -spikes - 1, axis=0)[-spikes - 1]
    gaussian_tail = -NormalDist().inv_cdf((spikes + 0.5) / len(sizes) / 2)
    added = wandering.alone - 1 + np.maximum((tails / gaussian_tail) ** 2 - _CHANCE_TAIL, 0)
    return np.asarray((1 + added * covariance.conditional_deviations**2) / covariance.scales**2)


def _held_out_neighbours(
    index: InvertedFileIndex, rows: Floats, folds: Ints, normal: NormalRows
) -> Neighbours:
    shape = (len(rows), N_NEIGHBOURS)
    found = Neighbours(np.empty(shape, np.int64), np.empty(shape))
    for fold in np.unique(folds):
        test = folds == fold
        allowed = normal.folds[index.row_numbers] != fold
        found.slots[test], found.distances[test] = find_neighbours(
            index, rows[test], N_NEIGHBOURS, allowed
        )
    return found


def _spacings(index: InvertedFileIndex, normal: NormalRows, neighbours: Neighbours) -> Floats:
    """By slot. A row that was not sampled gets the mean of the sampled rows in its cell."""
    measured = neighbours.distances.mean(axis=1)
    n_cells = len(index.cell_sizes)
    cells = np.zeros(len(normal.rows), np.int64)
    cells[index.row_numbers] = np.repeat(np.arange(n_cells), np.diff(index.cell_starts) * PANEL)
    spacings = cluster_means(measured, cells[normal.sample], n_cells)[cells]
    spacings[normal.sample] = measured
    least = max(_LEAST_SPACING * measured.mean(), _LEAST_DISTANCE)
    return np.asarray(np.maximum(spacings[index.row_numbers], least))


def _mode_factors(nonconformity: Floats, normal: NormalRows) -> Floats:
    """A rare mode is judged by its own rows, which have little say in the covariance."""
    modes = normal.modes[normal.sample]
    quantiles = [0.5, _USUAL_QUANTILE]
    usual = np.maximum(np.quantile(nonconformity, quantiles), _LEAST_DISTANCE)
    factors = np.ones(len(normal.is_rare))
    for mode in np.flatnonzero(normal.is_rare):
        factors[mode] = max(1, *np.quantile(nonconformity[modes == mode], quantiles) / usual)
    return factors


def _least_threshold(weights: Floats, wandering: Wandering) -> float:
    """As in `Calibration`. At its highest, every statistic is one widened deviation."""
    everywhere = (wandering.factors.min() - 1) / MOST_WIDENING
    return float(max(_LEAST_DISTANCE * weights[MAHALANOBIS], everywhere * np.linalg.norm(weights)))


def _unit(radii: Floats, held_out: Floats, spacing: float, weights: Floats) -> float:
    """As in `Calibration`. The normal rows' radius is taken where 1% of them lie beyond it."""
    gains = np.quantile(held_out, 0.99, axis=0)
    gains[LOCAL] = np.quantile(radii, 0.99) / np.array([1, spacing])
    return float(np.linalg.norm(np.maximum(gains, _LEAST_DISTANCE) * weights))
