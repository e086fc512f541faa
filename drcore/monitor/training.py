"""Fitting the detector on normal rows, among which a few anomalies may hide.

The constants were tuned on the data sets in docs/monitoring.md and on synthetic ones.
"""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.calibration import Calibration
from drcore.monitor.cross_validation import CrossValidation
from drcore.monitor.detector import Detector
from drcore.monitor.distance_statistics import KNN, N_STATISTICS, distance_statistics
from drcore.monitor.index import build_index, find_other_rows
from drcore.monitor.row_space import RowSpace
from drcore.monitor.search import EUCLIDEAN, InvertedFileIndex, Neighbours
from drcore.monitor.standardiser import Standardiser
from drcore.numerics.arrays import Flags, Floats, Ints, sample_rows
from drcore.numerics.clusters import find_clusters
from drcore.numerics.magnitudes import WILD, wild_cells
from drcore.parallel import parallel_map

FEWEST_ROWS = 3

# A row that is this factor farther out than this quantile of the rows is a gross anomaly.
_GROSS_FACTOR = 3.0
_GROSS_QUANTILE = 0.95
# A row with this many close neighbours belongs to a mode instead.
_SMALLEST_MODE = 10

# A mode with less than this share of the rows is judged by its own spacing, which is measured on a
# sample of it and may count for at most this factor.
_RARE_SHARE = 0.03
_RARE_SAMPLE_ROWS = 100
_LARGEST_MODE_FACTOR = 3.0

# A local scale is at least this share of the mean one. Beside a heap of copies it would be 0, and
# every point near them an anomaly.
_LEAST_LOCAL_SHARE = 0.7
# Added to a distance that is divided by, in case all rows are alike.
_TINY_DISTANCE = 1e-3

# A column's limit is its largest z-score, taken as at least this, times a margin of at least this.
_LEAST_EXTREME = 5.0
_LEAST_MARGIN = 1.5
# The margin is measured between this many blocks of rows, and lets this share of the rows past.
_LIMIT_BLOCKS = 10
_SHARE_PAST_LIMITS = 0.001


@dataclass(frozen=True)
class Training:
    """A detector, and the by-products of its fit."""

    detector: Detector
    modes: Ints
    """Each row's cluster."""
    calibration_rows: Ints
    neighbours: Neighbours
    """Of the calibration rows, among all other normal rows."""


def train_detector(values: Floats) -> Training:
    """Fit without the rows that have a wild cell, and again without any gross anomalies found."""
    normal = np.flatnonzero(~wild_cells(values).any(axis=1))
    if len(normal) < max(FEWEST_ROWS, len(values) / 2):  # Then wild cells are normal here.
        normal = np.arange(len(values))
    training, gross = _fit(values, normal)
    if len(gross):
        training, _ = _fit(values, np.setdiff1d(normal, gross))
    return training


def _fit(values: Floats, normal: Ints) -> tuple[Training, Ints]:
    """The fit on `values[normal]`, and the numbers of the gross anomalies among those rows."""
    standardiser, standardised = _standardise(values, normal)
    n_columns = standardised.shape[1]
    space = RowSpace.of(standardised)
    rows = space.rows
    modes = find_clusters(rows)
    validation = CrossValidation.fit(rows, normal, modes, n_columns)
    judged = validation.calibration_rows

    index = build_index(rows, normal, validation.covariance, validation.ridge)
    neighbours = find_other_rows(index, rows, judged)
    local_scales = _local_scales(index, judged, neighbours, len(rows))
    mode_factors = _mode_factors(index, rows, modes, local_scales[index.row_numbers], neighbours)

    statistics = validation.held_out_statistics(index, local_scales, mode_factors)
    usable = ~_lost_their_mode(statistics, neighbours)
    calibration = Calibration.fit(statistics[usable], wide=n_columns > len(normal))
    usual = np.quantile(calibration.held_out, _GROSS_QUANTILE, method="higher")
    gross = judged[usable][calibration.held_out > usual + np.log(_GROSS_FACTOR)]

    detector = Detector(
        standardiser=standardiser,
        index=space.in_original_columns(index, normal),
        local_scales=local_scales[index.row_numbers],
        mode_factors=mode_factors[index.row_numbers],
        calibration=calibration,
        column_limits=_column_limits(standardised, normal),
    )
    return Training(detector, modes, judged, neighbours), gross


def _standardise(values: Floats, normal: Ints) -> tuple[Standardiser, Floats]:
    """Wild cells become 0, so that a row that is left out still gets a cluster by its others."""
    if len(normal) == len(values):
        standardiser = Standardiser.fit(values)
        return standardiser, standardiser.transform(values)
    standardiser = Standardiser.fit(values[normal])
    rows = standardiser.transform(values)
    rows[np.abs(rows) > WILD] = 0.0
    return standardiser, rows


def _column_limits(rows: Floats, normal: Ints) -> Floats:
    """Each column's largest z-score, times a margin that all columns share.

    The rows are cut into blocks. The ratio of a column's extreme to that of its second most extreme
    block shows how far new rows may pass the old ones. The margin is one of the largest of these
    ratios, so data with spikes gets wider limits.
    """
    blocks = np.array_split(normal, min(_LIMIT_BLOCKS, len(normal)))
    extremes = np.sort(parallel_map(lambda block: np.abs(rows[block]).max(axis=0), blocks), axis=0)
    second, first = np.maximum(extremes[[-min(2, len(extremes)), -1]], _LEAST_EXTREME)
    ratios = np.sort(np.r_[1.0, first / second])[::-1]
    margin = ratios[min(int(_SHARE_PAST_LIMITS * len(normal)), len(ratios) - 1)]
    return np.asarray(max(margin, _LEAST_MARGIN) * first)


def _local_scales(
    index: InvertedFileIndex, judged: Ints, neighbours: Neighbours, n_rows: int
) -> Floats:
    """By row number. A row that was not judged gets the mean of the judged rows in its cell."""
    measured = neighbours.distances[:, EUCLIDEAN].mean(axis=1)
    sizes = np.diff(index.cell_starts)
    cells = np.zeros(n_rows, np.int64)
    cells[index.row_numbers] = np.repeat(np.arange(len(sizes)), sizes)
    sums = np.bincount(cells[judged], measured, len(sizes))
    counts = np.bincount(cells[judged], minlength=len(sizes))
    scales = np.where(counts > 0, sums / np.maximum(counts, 1), measured.mean())[cells]
    scales[judged] = measured
    return np.asarray(np.maximum(scales, _LEAST_LOCAL_SHARE * measured.mean() + _TINY_DISTANCE))


def _mode_factors(
    index: InvertedFileIndex,
    rows: Floats,
    modes: Ints,
    local_scales: Floats,
    neighbours: Neighbours,
) -> Floats:
    """By row number: how much larger the median statistics of a rare mode are than those of all."""
    ones = np.ones((len(local_scales), N_STATISTICS))

    def medians(found: Neighbours) -> Floats:
        return np.asarray(np.median(distance_statistics(found, local_scales, ones), axis=0))

    usual = medians(neighbours) + _TINY_DISTANCE
    sizes = np.bincount(modes[index.row_numbers], minlength=modes.max() + 1)
    factors = np.ones((len(sizes), N_STATISTICS))
    for mode in np.flatnonzero((sizes > 0) & (sizes < _RARE_SHARE * sizes.sum())):
        members = index.row_numbers[modes[index.row_numbers] == mode]
        sample = members[sample_rows(len(members), _RARE_SAMPLE_ROWS)]
        own = medians(find_other_rows(index, rows, sample))
        factors[mode] = np.clip(own / usual, 1, _LARGEST_MODE_FACTOR)
    return np.asarray(factors[modes])


def _lost_their_mode(held_out: Floats, neighbours: Neighbours) -> Flags:
    """The rows that have close neighbours, but had none once their fold was held out.

    They form a mode too small for the clustering to find, and would only inflate the threshold.
    """
    with_fold = neighbours.distances[:, EUCLIDEAN, _SMALLEST_MODE - 1]
    without = held_out[:, KNN]
    return np.asarray(without > _GROSS_FACTOR * np.maximum(with_fold, np.median(without)))
