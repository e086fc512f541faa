"""Daily and weekly rhythms: what a column usually is at this time, where the rows show that."""

from typing import NamedTuple

import numpy as np

from drcore.monitor.streams.clock import DAY, SINCE_MONDAY
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.clusters import cluster_means
from drcore.numerics.kernels import kernel

_MOST_BINS_A_DAY = 48
_WEEKDAYS = 5
# Whole days are held out in this many folds. It shares no factor with 7, so that each weekday is
# in every fold. A rhythm must be seen on at least as many days.
_N_FOLDS = 3
# A rhythm must leave less than this share of the error that the next simpler one leaves.
_GAIN = 0.7
_LEAST_ERROR = 1e-4
_MOST_COLUMNS = 1000


class Rhythms(NamedTuple):
    columns: Ints
    """The columns that have one."""
    profiles: Floats
    """By bin of the week, from Monday, and by such column: its mean z-score."""
    deviations: Floats
    """Of those columns about their profiles."""


def fit_rhythms(rows: Floats, local_times: Floats, interval: float, widenings: Floats) -> Rhythms:
    """From standardised rows. A column that wanders keeps its `widenings`, as in `Detector`."""
    timed = np.isfinite(local_times)
    days = (local_times[timed] + SINCE_MONDAY) / DAY
    dates = np.floor(days).astype(np.int64)
    if not interval or len(np.unique(dates)) < _N_FOLDS or rows.shape[1] > _MOST_COLUMNS:
        return Rhythms(np.empty(0, np.int64), np.empty((7, 0)), np.empty(0))
    rows = rows[timed]
    per_day = int(np.clip(DAY / interval, 1, _MOST_BINS_A_DAY))
    bins = np.rint(days * per_day).astype(np.int64) % (7 * per_day)

    errors = np.zeros((4, rows.shape[1]))
    for fold in np.unique(dates % _N_FOLDS):
        test = dates % _N_FOLDS == fold
        if not test.all():
            for error, profile in zip(
                errors, _profiles(rows[~test], bins[~test], per_day), strict=True
            ):
                error += np.sum((rows[test] - profile[bins[test]]) ** 2, axis=0) / len(rows)
    best = (errors / _GAIN ** np.arange(4)[:, None]).argmin(axis=0)
    columns = np.flatnonzero(best)
    profiles = _profiles(rows, bins, per_day)[best[columns], :, columns].T
    variances = errors[best[columns], columns] + _LEAST_ERROR + widenings[columns] - 1
    return Rhythms(columns, np.ascontiguousarray(profiles), np.sqrt(variances))


def check_rhythms(rhythms: Rhythms, width: int) -> None:
    count = len(rhythms.deviations)
    check_shapes(np.int64, (count,), rhythms.columns)
    check_shapes(np.float64, (max(len(rhythms.profiles), 1), count), rhythms.profiles)
    check_shapes(np.float64, (count,), rhythms.deviations)
    if ((rhythms.columns < 0) | (rhythms.columns >= width)).any():
        raise ValueError("a rhythm has no column")


def with_rhythms(rhythms: Rhythms, z_scores: Floats, points: Floats, local_times: Floats) -> Floats:
    """The z-scores, followed by each rhythmic column's departure from its profile.

    A departure is 0 if the cell is NaN or the point has no time.
    """
    if not len(rhythms.columns):
        return z_scores
    departures = np.zeros((len(points), len(rhythms.columns)))
    _fill_departures(rhythms, points, np.ascontiguousarray(local_times), departures)
    return np.hstack([z_scores, departures])


def _profiles(rows: Floats, bins: Ints, per_day: int) -> Floats:
    """By bin and column: flat, daily, daily but for the weekend, and weekly.

    Where one has no rows for a bin, it takes the value of the one before.
    """
    week = np.arange(7 * per_day)
    daily = week % per_day
    profiles = [np.zeros((len(week), rows.shape[1]))]
    for groups in 0 * week, daily, daily + per_day * (week >= _WEEKDAYS * per_day), week:
        means = cluster_means(rows, groups[bins], len(week))
        seen = np.isin(groups, groups[bins])
        profiles.append(np.where(seen[:, None], means[groups], profiles[-1]))
    return np.array(profiles[1:])


@kernel
def _fill_departures(rhythms: Rhythms, points: Floats, local_times: Floats, out: Floats) -> None:
    n_bins = len(rhythms.profiles)
    for i in np.flatnonzero(np.isfinite(local_times)):
        place = (local_times[i] + SINCE_MONDAY) / (7 * DAY) % 1 * n_bins
        before = rhythms.profiles[int(place) % n_bins]
        after = rhythms.profiles[(int(place) + 1) % n_bins]
        for r, column in enumerate(rhythms.columns):
            expected = before[r] + place % 1 * (after[r] - before[r])
            if not np.isnan(points[i, column]):
                out[i, r] = (points[i, column] - expected) / rhythms.deviations[r]
