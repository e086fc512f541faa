"""Fitting a lesson: cutting taught rows into stages, and measuring how they lie about those."""

from itertools import pairwise

import numpy as np

from drcore.monitor.detector.gaussian import Residuals, residuals
from drcore.monitor.detector.lessons import Lesson, Spread, as_residuals, from_nearest, whitened
from drcore.monitor.detector.model import LOCAL, N_NEIGHBOURS, WORST_COLUMN, Detector, statistics
from drcore.monitor.detector.modes import N_FOLDS
from drcore.monitor.detector.training import usual_sizes
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.clusters import cluster_means
from drcore.numerics.distances import distance_matrix
from drcore.numerics.index import find_neighbours

# This bounds what a lesson adds to the cost of a point.
_MOST_STRETCHES = 64
# Up to this share of the changes from row to row may be steps, and not noise.
_STEP_SHARE = 0.05
# Noise cuts a stretch with the first chance, and sets two stretches apart with the second.
_CUT_CHANCE = 1e-5
_APART_CHANCE = 0.05
# So many consecutive rows count as one independent row, where means are compared.
_MEMORY = 8
# A shorter stretch is on the way between its neighbours. The next time, rows may lie anywhere on
# that way, so it gets a stage every so many standard deviations, up to this many.
_PASSING_ROWS = 10
_STEP = 2.0
_MOST_STEPS = 8
# A row that was normal before counts for this much when the rows are cut into folds.
_NORMAL_SHARE = 0.05
# A stage is more than normal rows if over this share of its rows are odd.
_ODD_SHARE = 0.02
# A stage with this many times the rows of another, within so many deviations, takes its place. The
# lesser would draw off one tail of its rows, and the rest would seem to have shifted.
_GREATER = 8
_REACH = 3.0


def fit_lesson(detector: Detector, rows: Floats, numbers: Ints, usual: Floats) -> Lesson:
    """From standardised rows in time order, which are in the detector's index as `numbers`.

    `usual` is as in `Training`.
    """
    gaussian = detector.gaussian
    white = whitened(gaussian, rows)
    even = _noise(white).narrowed(white)
    stretches = _stretches(even)
    stages = _stages(even, stretches)
    centres = _centres(rows, stretches, stages, even)
    is_odd = _are_odd(detector, rows)
    folds = _folds(is_odd)

    # Each fold is measured from the stages that the others show, as a recurrence will be.
    errors = np.empty_like(rows)
    for fold in np.unique(folds):
        rest = folds != fold
        others = whitened(gaussian, _centres(rows[rest], stretches[rest], stages[rest], even[rest]))
        errors[~rest] = from_nearest(white[~rest], others)[1]
    spread = Spread.fit(errors)

    held_out = as_residuals(gaussian, stages, spread.narrowed(errors))
    measured = np.empty((len(rows), len(usual)))
    for fold in np.unique(folds):
        test = folds == fold
        allowed = ~np.isin(detector.index.row_numbers, numbers[test])
        scaled = rows[test] * detector.index_scales
        neighbours = find_neighbours(detector.index, scaled, N_NEIGHBOURS, allowed)
        found = Residuals(*(array[test] for array in held_out))
        measured[test] = statistics(found, neighbours, detector.spacings)
    leniency = np.maximum(usual_sizes(measured) / usual, 1)
    if is_odd.any():  # If they are few, they have no near neighbours.
        leniency[LOCAL] = np.maximum(leniency, usual_sizes(measured[is_odd]) / usual)[LOCAL]

    offsets = centres - detector.mode_centres[residuals(gaussian, centres).modes]
    needed = _are_needed(whitened(gaussian, offsets), stages, is_odd)
    return Lesson(
        centres=spread.narrowed(whitened(gaussian, centres[needed])),
        offsets=offsets[needed],
        spread=spread,
        weights=detector.weights / leniency,
        column_weight=float(detector.column_weight / leniency[WORST_COLUMN]),
    )


def _noise(rows: Floats) -> Spread:
    """From the changes between consecutive rows, without the largest, which may be steps."""
    changes = np.diff(rows, axis=0) / 2**0.5
    n_kept = max(int((1 - _STEP_SHARE) * len(changes)) - 1, 1)
    return Spread.fit(changes[np.argsort(np.square(changes).sum(axis=1), stable=True)[:n_kept]])


def _stretches(rows: Floats) -> Ints:
    """Number the rows by stretch of one level: Ward's clustering, of neighbours in time alone."""
    from scipy.sparse import eye_array
    from scipy.special import chdtri
    from sklearn.cluster import ward_tree

    n_rows, width = rows.shape
    chain = eye_array(n_rows, k=1, format="csr")
    children, *_, distances = ward_tree(rows, connectivity=chain, return_distance=True)
    firsts = list(range(n_rows))
    cuts = []
    for one, other in children.tolist():
        firsts.append(min(firsts[one], firsts[other]))
        cuts.append(max(firsts[one], firsts[other]))
    gains = distances**2 / 2
    best = np.argsort(-gains, stable=True)[: _MOST_STRETCHES - 1]
    chosen = np.array(cuts)[best[gains[best] > chdtri(width, _CUT_CHANCE)]]
    return np.searchsorted(np.sort(chosen), np.arange(n_rows), side="right")


def _stages(rows: Floats, stretches: Ints) -> Ints:
    """Each row's stage. A stretch joins a longer one from which chance could set it apart."""
    means = cluster_means(rows, stretches)
    sizes = np.bincount(stretches)
    gaps = _chance_gaps(sizes, rows.shape[1])
    stage_of = np.arange(len(sizes))
    longest, *others = np.argsort(-sizes, stable=True).tolist()
    kept = [longest]
    for stretch in others:
        squares = np.square(means[kept] - means[stretch]).sum(axis=1)
        if squares.min() <= gaps[stretch]:
            stage_of[stretch] = kept[squares.argmin()]
        else:
            kept.append(stretch)
    return stage_of[stretches]


def _centres(rows: Floats, stretches: Ints, stages: Ints, even: Floats) -> Floats:
    """The stages' means, and points on the ways between them. `even` are the whitened rows."""
    stages = np.unique(stages, return_inverse=True)[1]
    means, even_means = cluster_means(rows, stages), cluster_means(even, stages)
    _, firsts, sizes = np.unique(stretches, return_index=True, return_counts=True)
    is_passing = sizes < _PASSING_ROWS
    is_passing[[0, -1]] = False
    ways = {
        tuple(sorted(stages[firsts[[one, other]]].tolist()))
        for one, other in pairwise(range(len(sizes)))
        if is_passing[one] or is_passing[other]
    }
    centres = [means]
    for start, end in sorted(ways):
        n_steps = min(np.linalg.norm(even_means[end] - even_means[start]) // _STEP, _MOST_STEPS)
        centres.append(np.linspace(means[start], means[end], int(n_steps) + 2)[1:-1])
    return np.vstack(centres)


def _are_needed(places: Floats, stages: Ints, is_odd: Flags) -> Flags:
    """For each centre, whether it adds to the fitted model. `places` are their whitened offsets.

    A stage of normal rows, such as those before an onset, would lend them the lesson's spread.
    """
    _, stages, sizes = np.unique(stages, return_inverse=True, return_counts=True)
    needed = np.ones(len(places), np.bool_)
    is_apart = np.square(places[: len(sizes)]).sum(axis=1) > _chance_gaps(sizes, places.shape[1])
    needed[: len(sizes)] = is_apart | (np.bincount(stages, is_odd) > _ODD_SHARE * sizes)
    sizes = np.maximum(np.pad(sizes, (0, len(places) - len(sizes))), _MEMORY)
    is_lesser = _GREATER * sizes[:, None] <= sizes * needed
    needed &= ~(is_lesser & (distance_matrix(places) < _REACH)).any(axis=1)
    return needed if needed.any() else ~needed


def _chance_gaps(sizes: Ints, width: int) -> Floats:
    """The squared distance by which the mean of so many whitened rows may miss its level."""
    from scipy.special import chdtri

    return np.asarray(chdtri(width, _APART_CHANCE) * np.minimum(_MEMORY / sizes, 1))


def _are_odd(detector: Detector, rows: Floats) -> Flags:
    """For each row, whether some column alone makes it an anomaly to the fitted model."""
    found = residuals(detector.gaussian, rows)
    worst = np.abs(found.z_scores).max(axis=1) * detector.column_weight
    return np.asarray(worst > detector.calibration.threshold(0.01))


def _folds(is_odd: Flags) -> Ints:
    """Of consecutive rows, each with about as many odd ones."""
    shares = np.where(is_odd, 1, _NORMAL_SHARE)
    return np.asarray((np.cumsum(shares) - shares / 2) * N_FOLDS / shares.sum(), np.int64)
