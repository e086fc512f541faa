"""The first step of a fit: which rows count as normal, in which modes, and in what order."""

from dataclasses import dataclass, replace

import numpy as np

from drcore.monitor.detector.covariance import Covariance
from drcore.monitor.detector.modes import (
    N_FOLDS,
    assign_folds,
    find_far_rows,
    merge_clusters,
    renumber,
)
from drcore.monitor.detector.rounding import Resolution, Written
from drcore.monitor.detector.standardiser import Standardiser
from drcore.monitor.detector.time_order import is_sorted
from drcore.numerics.arrays import Flags, Floats, Ints, sample_rows
from drcore.numerics.clusters import find_clusters
from drcore.numerics.magnitudes import WILD, wild_cells

FEWEST_ROWS = 3
# The covariance and the alarm line come from a sample. This is enough to place the line for a
# false-alarm rate of 1% to within a tenth of that rate.
_SAMPLE_ROWS = 20_000
# It consists of runs of consecutive rows, so that it keeps their memory.
_RUN_ROWS = 100
# A mode is rare if it has less than the first share of the rows, and small below the second.
_RARE_SHARE = 0.03
_EPISODE_SHARE = 0.3
# A table with more small modes of one stretch each was sorted into groups.
_MOST_EPISODES = 4


@dataclass(frozen=True)
class NormalRows:
    """Arrays by row cover all rows that were given, unless they say otherwise."""

    standardiser: Standardiser
    resolution: Resolution
    rows: Floats
    """Standardised."""
    clusters: Ints
    """By HDBSCAN. A mode consists of one or more."""
    numbers: Ints
    """The numbers of the rows that count as normal."""
    modes: Ints
    is_rare: Flags
    """By mode."""
    folds: Ints
    sample: Ints
    """The numbers of the sampled normal rows: in time order, or shuffled if they were sorted."""
    covariance: Covariance
    """Of the sample, with the ridge under which held-out rows are most likely."""

    def episodes(self) -> Ints:
        """The first and last row of each stretch in a small mode that has only one or two.

        Such rows count as normal, but they may as well be a trip that was left in by mistake.
        """
        modes = self.modes[self.numbers]
        firsts = np.flatnonzero(np.r_[True, modes[1:] != modes[:-1]])
        lasts = np.r_[firsts[1:], len(modes)] - 1
        is_small = np.bincount(modes) < _EPISODE_SHARE * len(modes)
        is_episode = (is_small & (np.bincount(modes[firsts]) <= 2))[modes[firsts]]
        is_episode &= lasts - firsts + 1 >= N_FOLDS
        is_episode &= len(set(modes[firsts[is_episode]])) <= _MOST_EPISODES
        return np.asarray(self.numbers[np.c_[firsts, lasts][is_episode]])


def run_starts(values: Floats) -> Ints:
    """The numbers of the rows to fit on: those that do not just repeat the row before.

    A historian holds its values. Each row would be judged by its own copy, and every new point
    would be an anomaly.
    """
    starts = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]).any(axis=1)])
    return starts if len(starts) >= FEWEST_ROWS else np.arange(len(values))


def select_normal_rows(values: Floats, written: Written) -> NormalRows:
    """Leave out rows with a wild cell and strays, and make a mode of each group of far rows."""
    numbers = np.flatnonzero(~wild_cells(values).any(axis=1))
    if len(numbers) < max(FEWEST_ROWS, len(values) / 2):  # Then wild cells are normal here.
        numbers = np.arange(len(values))
    normal = _describe(values, written, numbers, [])
    far = find_far_rows(_take(normal.rows, numbers), normal.modes[numbers], normal.covariance)
    if not far.groups and not len(far.strays):
        return normal
    groups = [numbers[group] for group in far.groups]
    return _describe(values, written, np.delete(numbers, far.strays), groups)


def _describe(values: Floats, written: Written, numbers: Ints, groups: list[Ints]) -> NormalRows:
    """`values[numbers]` as the normal rows, with each of `groups` a mode of its own."""
    standardiser, resolution, quanta = _units(values, written, numbers)
    rows = standardiser.transform(values)
    rows[np.abs(rows) > WILD] = 0.0  # A row that is left out still gets a cluster by its others.
    clusters = find_clusters(rows)

    modes = np.zeros(len(rows), np.int64)
    modes[numbers] = merge_clusters(_take(rows, numbers), renumber(clusters[numbers]), quanta)
    for group in groups:
        modes[group] = modes.max() + 1
    modes[numbers] = renumber(modes[numbers])
    is_rare = np.bincount(modes[numbers]) < _RARE_SHARE * len(numbers)
    is_rare &= ~is_rare.all()

    order = numbers
    if is_sorted(rows[_sample(numbers, modes)]):
        order = np.random.default_rng(0).permutation(numbers)
    folds = np.zeros(len(rows), np.int64)
    folds[order] = assign_folds(modes[order])
    sample = _sample(order, modes)

    sampled = rows[sample]
    plain = Covariance.fit(sampled, modes[sample], np.ones(rows.shape[1]))
    varies = standardiser.deviation > 0
    ridge = plain.best_ridge(folds[sample], int(varies.sum()))
    # What the rows lack of a standardised column's variance is the quantum's, or a constant's.
    lacking = 1 - np.einsum("ij,ij->j", sampled, sampled) / len(sample)
    lacking *= ~varies | (quanta >= 2)
    if lacking.max() > 0:
        covariance = Covariance.fit(sampled, modes[sample], ridge + np.maximum(lacking, 0))
    else:
        covariance = plain.with_noise(ridge)
    return NormalRows(
        standardiser, resolution, rows, clusters, numbers, modes, is_rare, folds, sample, covariance
    )


def _units(
    values: Floats, written: Written, numbers: Ints
) -> tuple[Standardiser, Resolution, Floats]:
    """A standardiser, the resolution, and the sensors' quanta in standard deviations."""
    standardiser = Standardiser.fit(_take(values, numbers))
    resolution = Resolution.fit(
        _take(written.rows, numbers), standardiser.deviation * written.length
    )
    # A sensor that nearly always shows one value may be anywhere within half a quantum of it.
    quanta = resolution.quanta / written.length * (standardiser.deviation > 0)
    quanta = np.maximum(quanta, 2 * written.least_deviation)
    standardiser = replace(standardiser, deviation=np.maximum(standardiser.deviation, quanta / 2))
    return standardiser, resolution, standardiser.sizes(quanta)


def _sample(order: Ints, modes: Ints) -> Ints:
    """All of these row numbers, or runs of them together with some of each mode."""
    n_runs = -(-len(order) // _RUN_ROWS)
    runs = sample_rows(n_runs, _SAMPLE_ROWS // _RUN_ROWS)
    chosen = np.isin(np.arange(len(order)) // _RUN_ROWS, runs)
    for mode in np.unique(modes[order]):
        members = np.flatnonzero(modes[order] == mode)
        if chosen[members].sum() < _RUN_ROWS:
            chosen[members[sample_rows(len(members), _RUN_ROWS)]] = True
    return np.asarray(order[chosen])


def _take(rows: Floats, numbers: Ints) -> Floats:
    """`rows[numbers]` for rising numbers, without a copy if they are all."""
    return rows if len(numbers) == len(rows) else rows[numbers]
