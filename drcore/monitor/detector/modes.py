"""Modes, which are groups of normal rows that lie well apart, and rows that belong to none."""

from typing import NamedTuple

import numpy as np

from drcore.monitor.detector.covariance import Covariance
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.clusters import cluster_means
from drcore.numerics.distances import distance_matrix
from drcore.parallel import chunk_slices

N_FOLDS = 5
# Two clusters are one mode unless their centres are this many times the sum of their deviations
# apart. Slices of one even spread, which HDBSCAN makes in few dimensions, are 1.7 apart.
_SEPARATION = 2.5
# A row is far if it lies this many times as far out as this quantile of the rows.
_FAR = 3.0
_USUAL_QUANTILE = 0.95
# The first far row must also be this many times as far out as the row before it.
_GAP = 1.5
# Links between far rows need a full distance matrix, whose cost grows with the square of this.
_MOST_LINKED = 2000
# A mode is tiny if it has less than this share of the largest one's rows.
_TINY_SHARE = 0.005
_BLOCK_VALUES = 1 << 21


class FarRows(NamedTuple):
    """Row numbers."""

    groups: list[Ints]
    """Groups that are each a mode, such as the rows of a job that runs once a day."""
    strays: Ints
    """Rows with too few like them to be a mode."""


def merge_clusters(rows: Floats, clusters: Ints, quanta: Floats) -> Ints:
    """Each row's mode. `quanta` blur the rows, so that a coarse sensor's levels are not modes."""
    from scipy.sparse.csgraph import connected_components

    centres = cluster_means(rows, clusters)
    gaps = np.zeros((len(centres), len(centres)))
    deviations = np.zeros_like(gaps)
    for cluster, centre in enumerate(centres):
        members = np.flatnonzero(clusters == cluster)
        members = members[sample_rows(len(members), _MOST_LINKED)]
        lines = centres - centre
        gaps[cluster] = np.linalg.norm(lines, axis=1)
        lines /= np.where(gaps[cluster] > 0, gaps[cluster], 1)[:, None]
        along = (rows[members] - centre) @ lines.T
        variances = np.sum(along**2, axis=0) / max(len(members), 1)
        deviations[cluster] = np.sqrt(variances + lines**2 @ quanta**2 / 12)
    _, modes = connected_components(gaps <= _SEPARATION * (deviations + deviations.T))
    return renumber(modes[clusters].astype(np.int64))


def renumber(modes: Ints) -> Ints:
    """The same modes, numbered from 0 without gaps."""
    return np.asarray(np.unique(modes, return_inverse=True)[1])


def assign_folds(modes: Ints) -> Ints:
    """Cross-validation folds of consecutive rows, within each mode so that no fold holds one alone.

    Rows that are close in time resemble each other more than new points will resemble them.
    """
    folds = np.empty_like(modes)
    for mode in np.unique(modes):
        members = np.flatnonzero(modes == mode)
        # Each mode starts at another fold, so that modes of very few rows do not share one.
        folds[members] = (np.arange(len(members)) * N_FOLDS // len(members) + mode) % N_FOLDS
    return folds


def find_far_rows(rows: Floats, modes: Ints, covariance: Covariance) -> FarRows:
    """The rows that lie far from their modes, beyond a gap.

    Two of them belong together if they are nearer to each other than half as far as either is out.
    """
    from scipy.sparse.csgraph import connected_components

    centres = cluster_means(rows, modes)
    # Clustering may find only a part of a tiny mode, so its rows are measured as the rest would be.
    sizes = np.bincount(modes)
    large = np.flatnonzero(sizes >= _TINY_SHARE * sizes.max())
    modes = large[distance_matrix(centres)[:, large].argmin(axis=1)][modes]

    def whitened(numbers: Ints | slice) -> tuple[Floats, Floats]:
        """The rows' offsets from their modes, as they are and in units of the covariance."""
        offsets = rows[numbers] - centres[modes[numbers]]
        along = offsets * covariance.scales @ covariance.axes.T
        return offsets, along * np.sqrt(covariance.precisions)

    def measure(block: slice) -> Floats:
        offsets, white = whitened(block)
        gradients = white * np.sqrt(covariance.precisions) @ covariance.axes
        worst = np.abs(gradients * covariance.conditional_deviations).max(axis=1)
        lengths = [np.linalg.norm(form, axis=1) for form in (offsets, white)]
        return np.stack([*lengths, worst], axis=1)

    blocks = chunk_slices(len(rows), _BLOCK_VALUES // rows.shape[1])
    measured = np.concatenate(list(map(measure, blocks)))
    usual = np.quantile(measured, _USUAL_QUANTILE, axis=0, method="higher")
    # A size below one standard deviation is never far, however still the other rows are.
    ratios = (measured / np.maximum(usual, 1)).max(axis=1)
    far = np.flatnonzero(ratios > _end_of_tail(ratios))
    far = np.sort(far[np.argsort(-ratios[far], kind="stable")[:_MOST_LINKED]])
    if not len(far):
        return FarRows([], far[:0])
    _, white = whitened(far)
    radii = np.linalg.norm(white, axis=1)
    links = 2 * distance_matrix(white) < np.minimum.outer(radii, radii)
    _, components = connected_components(links & np.equal.outer(modes[far], modes[far]))
    sizes = np.bincount(components)
    groups = [far[components == k] for k in np.flatnonzero(sizes >= N_FOLDS)]
    # A habit that all modes share may have only a few rows in each. They stay in their modes.
    _, habits = connected_components(links)
    return FarRows(groups, far[np.bincount(habits)[habits] < N_FOLDS])


def _end_of_tail(ratios: Floats) -> float:
    """The last ratio before a gap among the far ones. Up to it, spikes are the process's habit."""
    ordered = np.r_[np.sort(ratios), np.inf]
    return float(ordered[np.argmax((ordered[1:] > _FAR) & (ordered[1:] > _GAP * ordered[:-1]))])
