"""Sets with points that leave a bulk of five clusters in directions that it never takes."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from drcore.numerics.arrays import Floats
from drcore.synthetic.recipe import (
    BLOB_AXES,
    Columns,
    Rows,
    Seed,
    Snr,
    SyntheticSet,
    blob_reach,
    noise_level,
    recipe,
    scatter,
    split,
    stream,
)

_CLUSTERS, _KINDS, _CONTROLS = 5, 3, 50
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
    distance: Radii = 3.0,
) -> SyntheticSet:
    """Five clusters and three pairs of outliers, each pair in a direction of its own."""
    return _draw(np.random.default_rng(seed), n_rows, n_columns, snr, seed, distance).whole


@recipe
def addplot(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    deviation: Radii = 3.0,
) -> SyntheticSet:
    """The bulk of `outliers`, and points to add: two anomalies per cluster, then 50 controls."""
    rng = np.random.default_rng(seed)
    drawn = _draw(rng, n_rows, n_columns, snr, seed, 3.0)
    parts, bulk_axes = drawn.whole.parts(), drawn.turn[:BLOB_AXES]
    in_bulk = parts["labels"] >= 0
    truth, labels = parts["truth"][in_bulk, :BLOB_AXES], parts["labels"][in_bulk]

    homes = rng.integers(0, _CLUSTERS, _CONTROLS)
    controls = rng.normal(0, 1, (_CONTROLS, BLOB_AXES)) + drawn.reach * np.eye(BLOB_AXES)[homes]

    sources = np.repeat(np.arange(_CLUSTERS), len(_PAIR))
    centroids = np.array([truth[labels == source].mean(axis=0) for source in sources])
    lengths = np.tile(deviation + _PAIR, _CLUSTERS)[:, None] * drawn.radius
    anomalies = centroids @ bulk_axes + lengths * _ways_out(bulk_axes, seed)[sources]

    added = np.concatenate([anomalies, controls @ bulk_axes])
    level = noise_level(parts["truth"] @ drawn.turn, snr)
    return SyntheticSet(
        parts["data"][in_bulk],
        truth,
        labels,
        added=added + stream(seed, round(1000 * snr), 777).normal(0, level, added.shape),
        added_source=np.concatenate([sources, homes]),
        added_is_anomaly=np.repeat([1, 0], [len(sources), _CONTROLS]),
    )


@dataclass(frozen=True)
class _Drawn:
    whole: SyntheticSet
    turn: Floats
    reach: float
    radius: float


def _draw(
    rng: np.random.Generator, n_rows: int, n_columns: int, snr: float, seed: int, distance: float
) -> _Drawn:
    kinds = np.repeat(np.arange(_KINDS), len(_PAIR))
    homes, axes = split(n_rows - len(kinds), _CLUSTERS), np.eye(BLOB_AXES + _KINDS)
    offsets = rng.normal(0, 1, (len(homes), BLOB_AXES))
    reach = blob_reach(offsets, homes, 10)
    bulk = np.pad(offsets, ((0, 0), (0, _KINDS))) + reach * axes[homes]
    radius = float(np.sqrt(bulk.var(axis=0).sum()))
    lengths = np.tile(distance + _PAIR, _KINDS)[:, None] * radius
    truth = np.concatenate([bulk, bulk.mean(axis=0) + lengths * axes[BLOB_AXES + kinds]])
    labels = np.concatenate([homes, np.full(len(kinds), -1)])
    kind = np.concatenate([np.full(len(homes), -1), kinds])
    whole, turn = scatter(rng, truth, n_columns, snr, seed, labels=labels, outlier_kind=kind)
    return _Drawn(whole, turn, reach, radius)


def _ways_out(bulk_axes: Floats, seed: int) -> Floats:
    """For each cluster, a direction at right angles to the whole bulk."""
    rng = stream(seed, 424242)
    free = rng.normal(size=(bulk_axes.shape[1], 8))
    basis = np.linalg.qr(free - bulk_axes.T @ (bulk_axes @ free)).Q
    mixes = rng.normal(size=(_CLUSTERS, 8))
    mixes /= np.linalg.norm(mixes, axis=1, keepdims=True)
    return np.asarray(mixes @ basis.T)
