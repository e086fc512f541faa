"""Fit the detector: the cloud of normal rows, and its calibration on held-out rows."""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.calibration import PLAIN, VIEWS, Calibration, views_of
from drcore.monitor.cloud import RIDGES, Shape, build_cloud, search
from drcore.monitor.scaling import Scaling
from drcore.monitor.search import Cloud, Found
from drcore.monitor.span import Span
from drcore.numerics.arrays import Flags, Floats, Ints, check_shapes, sample_rows
from drcore.numerics.clusters import find_clusters
from drcore.numerics.kernels import kernel
from drcore.numerics.magnitudes import WILD, wild_cells
from drcore.parallel import parallel_map

FEWEST_ROWS = 3
_FOLDS = 5
_ASKED_ROWS, _RUN_ROWS = 10_000, 100
# With this many rows for each column, a fold's absence no longer changes the covariance.
_AMPLE_ROWS_PER_COLUMN, _AMPLE_ROWS = 100, 20_000
# A row this many times farther out than 95% of the others was not normal.
_GROSS = 3.0
_COMPANIONS = 10
_RARE_SHARE, _LARGEST_ALLOWANCE = 0.03, 3.0
_SMALLEST_GAP = 0.7
_LEAST_EXTREME, _LEAST_MARGIN, _BEYOND_SHARE = 5.0, 1.5, 0.001


@dataclass(frozen=True)
class Detector:
    scaling: Scaling
    cloud: Cloud
    gaps: Floats
    """For each row of the cloud, the mean distance to its neighbours."""
    allowances: Floats
    """For each row of the cloud, what each view is divided by for a point next to it."""
    calibration: Calibration
    limits: Floats
    """How far out a column may be. Among thousands, one alone barely moves a distance."""

    def __post_init__(self) -> None:
        check_shapes(np.float64, self.scaling.centre.shape, self.limits)
        check_shapes(np.float64, (len(self.cloud.rows),), self.gaps)
        check_shapes(np.float64, (len(self.cloud.rows), len(VIEWS)), self.allowances)


@dataclass(frozen=True)
class Training:
    """A detector, and what else was learnt on the way."""

    detector: Detector
    modes: Ints
    asked: Ints
    found: Found
    """The neighbours of the asked rows among all others."""


def train(readings: Floats) -> Training:
    """Rows with a wild cell are left out. So are those that turn out to be gross anomalies,
    after which all is fitted again."""
    kept = np.flatnonzero(~wild_cells(readings).any(axis=1))
    if len(kept) < max(FEWEST_ROWS, len(readings) / 2):  # Then wild cells are normal here.
        kept = np.arange(len(readings))
    training, gross = _train(readings, kept)
    if len(gross):
        training, _ = _train(readings, np.setdiff1d(kept, gross))
    return training


def _standardised(readings: Floats, kept: Ints) -> tuple[Scaling, Floats]:
    """A row that is left out still gets a cluster, by those of its cells that are not wild."""
    if len(kept) == len(readings):
        scaling = Scaling.fit(readings)
        return scaling, scaling.apply(readings)
    scaling = Scaling.fit(readings[kept])
    rows = scaling.apply(readings)
    rows[np.abs(rows) > WILD] = 0.0
    return scaling, rows


def _train(readings: Floats, kept: Ints) -> tuple[Training, Ints]:
    scaling, standardised = _standardised(readings, kept)
    span, n_columns = Span.of(standardised), standardised.shape[1]
    rows = span.rows
    modes, folds, asked = find_clusters(rows), np.full(len(rows), -2), _runs(kept)
    folds[kept] = _folds(modes[kept])
    tested = [asked[folds[asked] == fold] for fold in np.unique(folds[asked])]
    ample = len(kept) > max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * n_columns)
    knowns = [kept] + ([] if ample else [kept[folds[kept] != folds[part[0]]] for part in tested])
    shapes = parallel_map(lambda known: Shape.fit(rows, known, modes), knowns)
    fold_shapes = shapes * len(tested) if ample else shapes[1:]
    surprises = [
        s.surprise(rows[part], modes[part], n_columns)
        for s, part in zip(fold_shapes, tested, strict=True)
    ]
    ridge = RIDGES[_trimmed_mean(np.concatenate(surprises)).argmin()]

    cloud = build_cloud(rows, kept, shapes[0], ridge)
    found = search(cloud, rows[asked], cloud.numbers, asked)
    gaps = _gaps(cloud, asked, found, len(rows))
    allowances = _allowances(cloud, rows, modes, gaps[cloud.numbers], found)

    def held_out(fold: int) -> Floats:
        part = tested[fold]
        others = cloud if ample else build_cloud(rows, knowns[fold + 1], shapes[fold + 1], ridge)
        near = search(others, rows[part], folds[others.numbers], folds[part])
        return views_of(near, gaps[others.numbers], allowances[others.numbers])

    views = np.concatenate(parallel_map(held_out, range(len(tested))))[
        np.argsort(np.concatenate(tested))
    ]
    usable = ~_lost_their_mode(views, found)
    calibration = Calibration.fit(views[usable], wide=n_columns > len(kept))
    gross = calibration.held_out > np.quantile(
        calibration.held_out, 0.95, method="higher"
    ) + np.log(_GROSS)
    own, limits = cloud.numbers, _limits(standardised, kept)
    detector = Detector(
        scaling, span.lifted(cloud, kept), gaps[own], allowances[own], calibration, limits
    )
    return Training(detector, modes, asked, found), asked[usable][gross]


def overshoot(points: Floats, limits: Floats) -> Floats:
    """For each point, the largest ratio of a column to its limit."""
    ratios = np.zeros(len(points))
    _raise_ratios(points, limits, ratios)
    return ratios


@kernel
def _raise_ratios(points: Floats, limits: Floats, ratios: Floats) -> None:
    for i in range(len(points)):
        for k in range(len(limits)):
            ratios[i] = max(ratios[i], abs(points[i, k]) / limits[k])


def _limits(rows: Floats, kept: Ints) -> Floats:
    """Past each column's extreme, by a margin that one stretch of rows seldom has on the rest."""
    stretches = np.array_split(kept, min(2 * _FOLDS, len(kept)))
    extremes = np.sort(parallel_map(lambda part: np.abs(rows[part]).max(axis=0), stretches), axis=0)
    second, first = np.maximum(extremes[[-min(2, len(extremes)), -1]], _LEAST_EXTREME)
    margins = np.sort(np.r_[1.0, first / second])[::-1]
    margin = margins[min(int(_BEYOND_SHARE * len(kept)), len(margins) - 1)]
    return np.asarray(max(margin, _LEAST_MARGIN) * first)


def _runs(rows: Ints) -> Ints:
    """The rows to calibrate on: all, or runs of consecutive ones, which show how they drift."""
    starts = sample_rows(-(-len(rows) // _RUN_ROWS), _ASKED_ROWS // _RUN_ROWS) * _RUN_ROWS
    positions = (starts[:, None] + np.arange(_RUN_ROWS)).ravel()
    return np.asarray(rows[positions[positions < len(rows)]])


def _folds(modes: Ints) -> Ints:
    """Consecutive blocks of each mode: rows close in time leave together, but no mode does."""
    folds = np.empty_like(modes)
    for mode in np.unique(modes):
        members = np.flatnonzero(modes == mode)
        folds[members] = (np.arange(len(members)) * _FOLDS // len(members) + mode) % _FOLDS
    return folds


def _trimmed_mean(surprises: Floats) -> Floats:
    """So that a few odd rows do not choose the ridge."""
    return np.asarray(
        np.sort(surprises, axis=0)[: len(surprises) - len(surprises) // 100].mean(axis=0)
    )


def _gaps(cloud: Cloud, asked: Ints, found: Found, n_rows: int) -> Floats:
    """By row number. A row that was not asked gets the mean of its cell's asked rows."""
    own = found.distances[:, 0].mean(axis=1)
    cells, sizes = np.zeros(n_rows, np.int64), np.diff(cloud.cell_starts)
    cells[cloud.numbers] = np.repeat(np.arange(len(sizes)), sizes)
    sums, counts = (np.bincount(cells[asked], w, len(sizes)) for w in (own, np.ones(len(own))))
    gaps = np.where(counts > 0, sums / np.maximum(counts, 1), own.mean())[cells]
    gaps[asked] = own
    # Beside a heap of copies the gaps are 0, and every other point would be infinitely strange.
    return np.asarray(np.maximum(gaps, _SMALLEST_GAP * own.mean() + 1e-3))


def _allowances(cloud: Cloud, rows: Floats, modes: Ints, gaps: Floats, found: Found) -> Floats:
    """By row number. A rare mode's rows lie farther apart only because they are few."""
    sizes = np.bincount(modes[cloud.numbers], minlength=modes.max() + 1)
    by_mode, ones = np.ones((len(sizes), len(VIEWS))), np.ones((len(gaps), len(VIEWS)))
    usual = np.median(views_of(found, gaps, ones), axis=0) + 1e-3
    for mode in np.flatnonzero((sizes > 0) & (sizes < _RARE_SHARE * sizes.sum())):
        members = cloud.numbers[modes[cloud.numbers] == mode]
        members = members[sample_rows(len(members), _RUN_ROWS)]
        own = views_of(search(cloud, rows[members], cloud.numbers, members), gaps, ones)
        by_mode[mode] = np.clip(np.median(own, axis=0) / usual, 1, _LARGEST_ALLOWANCE)
    return np.asarray(by_mode[modes])


def _lost_their_mode(views: Floats, found: Found) -> Flags:
    """Rows with close company, all of which left with their fold: a mode too small to be found."""
    distances = found.distances[:, 0]
    lost: Flags = views[:, PLAIN] > _GROSS * np.maximum(
        distances[:, _COMPANIONS - 1], np.median(views[:, PLAIN])
    )
    return lost
