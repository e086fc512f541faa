"""Sets with points that leave a bulk of five clusters in directions that it never takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from drcore.numerics.arrays import Floats
from drcore.synthetic.recipe import (
    CLUSTER_AXES,
    CLUSTER_SPACING,
    N_CLUSTERS,
    Columns,
    Rows,
    Seed,
    Snr,
    SyntheticSet,
    centre_radius,
    equal_groups,
    noise_deviation,
    observed,
    recipe,
    seeded,
    snr_seed,
)

# These numbers are the published benchmark's, which is their only reason.
_KINDS = 3
_CONTROLS = 50
_DEFAULT_RADII = 3.0
# The anomalies' directions are drawn from a space of so many dimensions.
_ANOMALY_AXES = 8
# These seed the added points' noise and the anomalies' directions apart from all other draws.
_ADDED_NOISE_SEED = 777
_DIRECTION_SEED = 424242
# The second member of each pair lies this many radii beyond the first.
_PAIR = np.array([0.0, 0.1])

Radii = Annotated[float, Field(ge=0, le=1e6, description="How far out, in RMS radii of the bulk.")]


@recipe
def outliers(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    distance: Radii = _DEFAULT_RADII,
) -> SyntheticSet:
    """Five clusters and three pairs of outliers, each pair in a direction of its own.

    Args:
        n_rows: The number of rows, at least 60.
        n_columns: The number of columns, at least 20.
        snr: The variance of the signal over that of the noise.
        seed: The seed of all random draws.
        distance: How far the outliers lie from the centre of the bulk, in its RMS radii.

    Returns:
        `data`, `truth`, `labels` and `outlier_kind`.
    """
    rng = np.random.default_rng(seed)
    return _bulk_with_outliers(rng, n_rows, n_columns, snr, seed, distance).whole


@recipe
def addplot(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    deviation: Radii = _DEFAULT_RADII,
) -> SyntheticSet:
    """The bulk of `outliers`, and points to add: two anomalies per cluster, then 50 controls.

    Args:
        n_rows: The number of rows, at least 60, before the six outliers are taken out.
        n_columns: The number of columns, at least 20.
        snr: The variance of the signal over that of the noise.
        seed: The seed of all random draws.
        deviation: How far an anomaly lies from its cluster's centre, in RMS radii of the bulk.

    Returns:
        `data`, `truth`, `labels`, `added`, `added_source` and `added_is_anomaly`.
    """
    rng = np.random.default_rng(seed)
    base = _bulk_with_outliers(rng, n_rows, n_columns, snr, seed, _DEFAULT_RADII)
    parts = base.whole.parts()
    bulk_axes = base.rotation[:CLUSTER_AXES]
    in_bulk = parts["labels"] >= 0
    truth = parts["truth"][in_bulk, :CLUSTER_AXES]
    labels = parts["labels"][in_bulk]

    control_sources = rng.integers(0, N_CLUSTERS, _CONTROLS)
    centres = base.centre_radius * np.eye(CLUSTER_AXES)
    controls = rng.normal(0, 1, (_CONTROLS, CLUSTER_AXES)) + centres[control_sources]

    sources = np.repeat(np.arange(N_CLUSTERS), len(_PAIR))
    centroids = np.array([truth[labels == source].mean(axis=0) for source in sources])
    lengths = np.tile(deviation + _PAIR, N_CLUSTERS)[:, None] * base.rms_radius
    anomalies = centroids @ bulk_axes + lengths * _orthogonal_directions(bulk_axes, seed)[sources]

    added = np.concatenate([anomalies, controls @ bulk_axes])
    sigma = noise_deviation(parts["truth"] @ base.rotation, snr)
    noise = seeded(seed, snr_seed(snr), _ADDED_NOISE_SEED).normal(0, sigma, added.shape)
    return SyntheticSet(
        parts["data"][in_bulk],
        truth,
        labels,
        added=added + noise,
        added_source=np.concatenate([sources, control_sources]),
        added_is_anomaly=np.repeat([1, 0], [len(sources), _CONTROLS]),
    )


@dataclass(frozen=True)
class _BulkWithOutliers:
    """The set, and what `addplot` needs to draw more points like it."""

    whole: SyntheticSet
    rotation: Floats
    centre_radius: float
    rms_radius: float


def _bulk_with_outliers(
    rng: np.random.Generator, n_rows: int, n_columns: int, snr: float, seed: int, distance: float
) -> _BulkWithOutliers:
    kinds = np.repeat(np.arange(_KINDS), len(_PAIR))
    clusters = equal_groups(n_rows - len(kinds), N_CLUSTERS)
    axes = np.eye(CLUSTER_AXES + _KINDS)
    offsets = rng.normal(0, 1, (len(clusters), CLUSTER_AXES))
    radius = centre_radius(offsets, clusters, CLUSTER_SPACING)
    bulk = np.pad(offsets, ((0, 0), (0, _KINDS))) + radius * axes[clusters]
    rms_radius = float(np.sqrt(bulk.var(axis=0).sum()))
    lengths = np.tile(distance + _PAIR, _KINDS)[:, None] * rms_radius
    truth = np.concatenate([bulk, bulk.mean(axis=0) + lengths * axes[CLUSTER_AXES + kinds]])
    labels = np.concatenate([clusters, np.full(len(kinds), -1)])
    kind = np.concatenate([np.full(len(clusters), -1), kinds])
    whole, rotation = observed(rng, truth, n_columns, snr, seed, labels=labels, outlier_kind=kind)
    return _BulkWithOutliers(whole, rotation, radius, rms_radius)


def _orthogonal_directions(bulk_axes: Floats, seed: int) -> Floats:
    """For each cluster, a direction at right angles to the whole bulk."""
    rng = seeded(seed, _DIRECTION_SEED)
    free = rng.normal(size=(bulk_axes.shape[1], _ANOMALY_AXES))
    basis = np.linalg.qr(free - bulk_axes.T @ (bulk_axes @ free)).Q
    mixes = rng.normal(size=(N_CLUSTERS, _ANOMALY_AXES))
    mixes /= np.linalg.norm(mixes, axis=1, keepdims=True)
    return np.asarray(mixes @ basis.T)
