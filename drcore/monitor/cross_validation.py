"""Blocked cross-validation: normal rows are judged as if they were unseen.

Rows that are close in time resemble each other more than new points will resemble them. So each
fold is a block of consecutive rows, taken from every mode so that no mode is missing from the rest.
"""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.covariance import Covariance, best_ridge
from drcore.monitor.distance_statistics import distance_statistics
from drcore.monitor.index import build_index, find_neighbours
from drcore.monitor.search import InvertedFileIndex
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.parallel import parallel_map

_N_FOLDS = 5
# Enough to place the threshold for a false-alarm rate of 1% to about a tenth of that rate.
_CALIBRATION_ROWS = 10_000
# They are sampled in runs that are long beside the memory of the EWMA, which they calibrate too.
_RUN_ROWS = 100
# With more rows than both of these ask for, a fold's absence no longer changes the covariance.
_AMPLE_ROWS = 20_000
_AMPLE_ROWS_PER_COLUMN = 100
_NO_FOLD = -2


@dataclass(frozen=True)
class _Split:
    """The numbers of one fold's rows, and of the rows that they are judged by."""

    test: Ints
    train: Ints | None
    """None if the index of all rows serves, with the fold excluded from the search."""
    covariance: Covariance


@dataclass(frozen=True)
class CrossValidation:
    rows: Floats
    folds: Ints
    """Each row's fold."""
    calibration_rows: Ints
    """The numbers of the rows that are judged, in rising order."""
    covariance: Covariance
    """Of all normal rows."""
    ridge: float
    """The one under which held-out rows are most likely."""
    splits: list[_Split]

    @classmethod
    def fit(cls, rows: Floats, normal: Ints, modes: Ints, n_columns: int) -> "CrossValidation":
        """Split `rows[normal]`. They had `n_columns` before any change of basis."""
        folds = np.full(len(rows), _NO_FOLD)
        folds[normal] = _assign_folds(modes[normal])
        judged = _sample_runs(normal)
        used = np.unique(folds[judged])
        ample = len(normal) > max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * n_columns)
        trains = [] if ample else [normal[folds[normal] != fold] for fold in used]
        whole, *partial = parallel_map(
            lambda train: Covariance.fit(rows, train, modes), [normal, *trains]
        )
        tests = [judged[folds[judged] == fold] for fold in used]
        if ample:
            splits = [_Split(test, None, whole) for test in tests]
        else:
            splits = list(map(_Split, tests, trains, partial))
        losses = [
            split.covariance.negative_log_likelihood(rows[split.test], modes[split.test], n_columns)
            for split in splits
        ]
        return cls(rows, folds, judged, whole, best_ridge(np.concatenate(losses)), splits)

    def held_out_statistics(
        self, index: InvertedFileIndex, local_scales: Floats, mode_factors: Floats
    ) -> Floats:
        """The calibration rows' statistics. `index` holds all normal rows; the rest is by row."""

        def judge(split: _Split) -> Floats:
            others = index
            if split.train is not None:
                others = build_index(self.rows, split.train, split.covariance, self.ridge)
            numbers = others.row_numbers
            found = find_neighbours(
                others, self.rows[split.test], self.folds[numbers], self.folds[split.test]
            )
            return distance_statistics(found, local_scales[numbers], mode_factors[numbers])

        order = np.argsort(np.concatenate([split.test for split in self.splits]))
        return np.concatenate(parallel_map(judge, self.splits))[order]


def _assign_folds(modes: Ints) -> Ints:
    """Each mode starts at another fold, so that modes of very few rows do not share one."""
    folds = np.empty_like(modes)
    for mode in np.unique(modes):
        members = np.flatnonzero(modes == mode)
        folds[members] = (np.arange(len(members)) * _N_FOLDS // len(members) + mode) % _N_FOLDS
    return folds


def _sample_runs(row_numbers: Ints) -> Ints:
    """All of the rows, or if they are too many, runs of consecutive ones."""
    n_runs = -(-len(row_numbers) // _RUN_ROWS)
    starts = sample_rows(n_runs, _CALIBRATION_ROWS // _RUN_ROWS) * _RUN_ROWS
    positions = (starts[:, None] + np.arange(_RUN_ROWS)).ravel()
    return np.asarray(row_numbers[positions[positions < len(row_numbers)]])
