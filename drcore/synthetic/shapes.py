"""Sets that test a map's shapes: densities, clusters, bridges, minorities and trajectories."""

from typing import Annotated

import numpy as np
from pydantic import Field

from drcore.synthetic.recipe import (
    BLOB_AXES,
    Columns,
    Rows,
    Seed,
    Snr,
    SyntheticSet,
    blob_reach,
    recipe,
    scatter,
    split,
    stream,
)


@recipe
def density(
    *, n_rows: Rows = 1000, n_columns: Columns = 768, snr: Snr = 1.0, seed: Seed = 0
) -> SyntheticSet:
    """A uniform cube, a tight core inside it, and a sparse shell around it."""
    rng, n_axes = np.random.default_rng(seed), 10
    sizes = [round(0.4 * n_rows), round(0.45 * n_rows)]
    sizes.append(n_rows - sum(sizes))
    cube = rng.uniform(-3, 3, (sizes[0], n_axes))
    core = rng.normal(0, 0.15, (sizes[1], n_axes))
    shell = rng.standard_normal((sizes[2], n_axes))
    shell *= (6 + rng.normal(0, 0.1, (sizes[2], 1))) / np.linalg.norm(shell, axis=1, keepdims=True)
    truth, labels = np.concatenate([cube, core, shell]), np.repeat(np.arange(3), sizes)
    return scatter(rng, truth, n_columns, snr, seed, labels=labels)[0]


@recipe
def clusters(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    n_clusters: Annotated[int, Field(ge=1, le=BLOB_AXES, description="How many clusters.")] = 7,
    spacing: Annotated[
        float, Field(ge=0, le=1e6, description="Their distance, in neighbour distances.")
    ] = 20.0,
) -> SyntheticSet:
    """Dense clusters, all equally far apart."""
    rng, labels = np.random.default_rng(seed), split(n_rows, n_clusters)
    truth = rng.normal(0, 1, (n_rows, BLOB_AXES))
    truth += blob_reach(truth, labels, spacing) * np.eye(BLOB_AXES)[labels]
    return scatter(rng, truth, n_columns, snr, seed, labels=labels)[0]


@recipe
def transition(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    n_states: Annotated[int, Field(ge=3, le=9, description="The states in the ring.")] = 7,
) -> SyntheticSet:
    """Dense states joined into a ring by sparse bridges, whose rows have the label -1."""
    rng, centres = np.random.default_rng(seed), 5 * np.eye(9)[:n_states]
    states = split(round(0.6 * n_rows), n_states)
    rows = [centres[states] + rng.normal(0, 0.138, (len(states), 9))]
    steps = [states.astype(float)]
    for start, size in enumerate(np.bincount(split(n_rows - len(states), n_states))):
        way = rng.uniform(0, 1, (size, 1))
        bridge = (1 - way) * centres[start] + way * centres[(start + 1) % n_states]
        bridge[:, :3] += rng.standard_normal((size, 3)) * 0.22 * (1 + 3 * np.sin(np.pi * way))
        rows.append(bridge)
        steps.append(start + way[:, 0])
    labels = np.concatenate([states, np.full(n_rows - len(states), -1)])
    truth, position = np.concatenate(rows), np.concatenate(steps) / n_states
    return scatter(rng, truth, n_columns, snr, seed, labels=labels, position=position)[0]


@recipe
def populations(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    minority_share: Annotated[float, Field(gt=0, le=0.5, description="Its share of rows.")] = 0.05,
    gap: Annotated[
        float, Field(ge=1, le=1e6, description="Its distance, in cluster distances.")
    ] = 2.0,
) -> SyntheticSet:
    """A majority and a distant minority, of five clusters each."""
    rng, n_minor = np.random.default_rng(seed), max(1, round(minority_share * n_rows))
    major, minor = split(n_rows - n_minor, 5), split(n_minor, 5)
    offsets, axes = rng.normal(0, 1, (n_rows, BLOB_AXES)), np.eye(BLOB_AXES)
    reach = blob_reach(offsets[: len(major)], major, 10)
    truth = np.zeros((n_rows, 2 * BLOB_AXES + 1))
    truth[: len(major), :BLOB_AXES] = offsets[: len(major)] + reach * axes[major]
    truth[len(major) :, BLOB_AXES:-1] = offsets[len(major) :] + reach * axes[minor]
    truth[len(major) :, -1] = reach * np.sqrt(2 * (gap**2 - 1))
    labels = np.concatenate([major, 5 + minor])
    return scatter(rng, truth, n_columns, snr, seed, labels=labels, population=labels // 5)[0]


@recipe
def random_walk(
    *,
    n_series: Annotated[int, Field(ge=1, le=10_000, description="How many walks.")] = 8,
    n_steps: Annotated[int, Field(ge=1, description="The rows of each.")] = 500,
    n_columns: Annotated[int, Field(ge=1, description="The number of columns.")] = 50,
    seed: Seed = 0,
) -> SyntheticSet:
    """Random walks from one origin, without noise: a star of jagged spokes."""
    steps = [stream(seed, s).uniform(-0.001, 0.001, (n_steps, n_columns)) for s in range(n_series)]
    data = np.cumsum(steps, axis=1).reshape(-1, n_columns)
    return SyntheticSet(data, series=np.repeat(np.arange(n_series), n_steps))
