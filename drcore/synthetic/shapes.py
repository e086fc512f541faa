"""Sets that test a map's shapes: densities, clusters, bridges, minorities and trajectories."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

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
    observed,
    recipe,
    seeded,
)

# These numbers are the published benchmark's, which is their only reason.
# density
_DENSITY_AXES = 10
_CUBE_SHARE = 0.4
_CUBE_HALF_WIDTH = 3
_CORE_SHARE = 0.45
_CORE_DEVIATION = 0.15
_SHELL_RADIUS = 6
_SHELL_DEVIATION = 0.1
# transition: a bridge is blurred in a few axes, and its middle is wider than its ends by the bulge.
_STATE_AXES = 9
_STATE_SHARE = 0.6
_STATE_RADIUS = 5
_STATE_DEVIATION = 0.138
_BRIDGE_AXES = 3
_BRIDGE_DEVIATION = 0.22
_BRIDGE_BULGE = 3
# random_walk
_LONGEST_STEP = 0.001

Clusters = Annotated[int, Field(ge=1, le=CLUSTER_AXES, description="How many clusters.")]
Spacing = Annotated[
    float, Field(ge=0, le=1e6, description="Their distance, in neighbour distances.")
]
States = Annotated[int, Field(ge=3, le=_STATE_AXES, description="The states in the ring.")]
MinorityShare = Annotated[float, Field(gt=0, le=0.5, description="Its share of rows.")]
Gap = Annotated[float, Field(ge=1, le=1e6, description="Its distance, in cluster distances.")]
Walks = Annotated[int, Field(ge=1, le=10_000, description="How many walks.")]
Steps = Annotated[int, Field(ge=1, description="The rows of each.")]
WalkColumns = Annotated[int, Field(ge=1, description="The number of columns.")]


@recipe
def density(
    *, n_rows: Rows = 1000, n_columns: Columns = 768, snr: Snr = 1.0, seed: Seed = 0
) -> SyntheticSet:
    """A uniform cube, a tight core inside it, and a sparse shell around it.

    Args:
        n_rows: The number of rows, at least 60.
        n_columns: The number of columns, at least 20.
        snr: The variance of the signal over that of the noise.
        seed: The seed of all random draws.

    Returns:
        `data`, `truth`, and `labels`: 0 for the cube, 1 for the core and 2 for the shell.
    """
    rng = np.random.default_rng(seed)
    n_cube = round(_CUBE_SHARE * n_rows)
    n_core = round(_CORE_SHARE * n_rows)
    n_shell = n_rows - n_cube - n_core
    cube = rng.uniform(-_CUBE_HALF_WIDTH, _CUBE_HALF_WIDTH, (n_cube, _DENSITY_AXES))
    core = rng.normal(0, _CORE_DEVIATION, (n_core, _DENSITY_AXES))
    shell = rng.standard_normal((n_shell, _DENSITY_AXES))
    radii = _SHELL_RADIUS + rng.normal(0, _SHELL_DEVIATION, (n_shell, 1))
    shell *= radii / np.linalg.norm(shell, axis=1, keepdims=True)
    truth = np.concatenate([cube, core, shell])
    labels = np.repeat(np.arange(3), [n_cube, n_core, n_shell])
    return observed(rng, truth, n_columns, snr, seed, labels=labels)[0]


@recipe
def clusters(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    n_clusters: Clusters = 7,
    spacing: Spacing = 20.0,
) -> SyntheticSet:
    """Dense clusters, all equally far apart.

    Args:
        n_rows: The number of rows, at least 60.
        n_columns: The number of columns, at least 20.
        snr: The variance of the signal over that of the noise.
        seed: The seed of all random draws.
        n_clusters: The number of clusters, from 1 to 8.
        spacing: The distance between their centres, over that between nearest neighbours.

    Returns:
        `data`, `truth` and `labels`.
    """
    rng = np.random.default_rng(seed)
    labels = equal_groups(n_rows, n_clusters)
    truth = rng.normal(0, 1, (n_rows, CLUSTER_AXES))
    truth += centre_radius(truth, labels, spacing) * np.eye(CLUSTER_AXES)[labels]
    return observed(rng, truth, n_columns, snr, seed, labels=labels)[0]


@recipe
def transition(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    n_states: States = 7,
) -> SyntheticSet:
    """Dense states joined into a ring by sparse bridges, whose rows have the label -1.

    Args:
        n_rows: The number of rows, at least 60.
        n_columns: The number of columns, at least 20.
        snr: The variance of the signal over that of the noise.
        seed: The seed of all random draws.
        n_states: The number of states in the ring, from 3 to 9.

    Returns:
        `data`, `truth`, `labels` and `position`.
    """
    rng = np.random.default_rng(seed)
    centres = _STATE_RADIUS * np.eye(_STATE_AXES)[:n_states]
    states = equal_groups(round(_STATE_SHARE * n_rows), n_states)
    rows = [centres[states] + rng.normal(0, _STATE_DEVIATION, (len(states), _STATE_AXES))]
    positions = [states.astype(float)]
    for start, size in enumerate(np.bincount(equal_groups(n_rows - len(states), n_states))):
        along = rng.uniform(0, 1, (size, 1))
        bridge = (1 - along) * centres[start] + along * centres[(start + 1) % n_states]
        blur = rng.standard_normal((size, _BRIDGE_AXES)) * _BRIDGE_DEVIATION
        bridge[:, :_BRIDGE_AXES] += blur * (1 + _BRIDGE_BULGE * np.sin(np.pi * along))
        rows.append(bridge)
        positions.append(start + along[:, 0])
    truth = np.concatenate(rows)
    labels = np.concatenate([states, np.full(n_rows - len(states), -1)])
    position = np.concatenate(positions) / n_states
    return observed(rng, truth, n_columns, snr, seed, labels=labels, position=position)[0]


@recipe
def populations(
    *,
    n_rows: Rows = 1000,
    n_columns: Columns = 768,
    snr: Snr = 1.0,
    seed: Seed = 0,
    minority_share: MinorityShare = 0.05,
    gap: Gap = 2.0,
) -> SyntheticSet:
    """A majority and a distant minority, of five clusters each.

    Args:
        n_rows: The number of rows, at least 60.
        n_columns: The number of columns, at least 20.
        snr: The variance of the signal over that of the noise.
        seed: The seed of all random draws.
        minority_share: The minority's share of the rows, up to 0.5.
        gap: The distance between clusters of the two populations, over that within one.

    Returns:
        `data`, `truth`, `population`, and `labels`: 0 to 4 in the majority, 5 to 9 in the minority.
    """
    rng = np.random.default_rng(seed)
    n_minor = max(1, round(minority_share * n_rows))
    n_major = n_rows - n_minor
    major = equal_groups(n_major, N_CLUSTERS)
    minor = equal_groups(n_minor, N_CLUSTERS)
    offsets = rng.normal(0, 1, (n_rows, CLUSTER_AXES))
    radius = centre_radius(offsets[:n_major], major, CLUSTER_SPACING)
    centres = radius * np.eye(CLUSTER_AXES)
    # Each population has axes of its own, and one more axis parts the two.
    truth = np.zeros((n_rows, 2 * CLUSTER_AXES + 1))
    truth[:n_major, :CLUSTER_AXES] = offsets[:n_major] + centres[major]
    truth[n_major:, CLUSTER_AXES:-1] = offsets[n_major:] + centres[minor]
    truth[n_major:, -1] = radius * np.sqrt(2 * (gap**2 - 1))
    labels = np.concatenate([major, N_CLUSTERS + minor])
    population = labels // N_CLUSTERS
    return observed(rng, truth, n_columns, snr, seed, labels=labels, population=population)[0]


@recipe
def random_walk(
    *,
    n_series: Walks = 8,
    n_steps: Steps = 500,
    n_columns: WalkColumns = 50,
    seed: Seed = 0,
) -> SyntheticSet:
    """Random walks from one origin, without noise: a star of jagged spokes.

    Args:
        n_series: The number of walks.
        n_steps: The number of rows in each.
        n_columns: The number of columns.
        seed: The seed of all random draws.

    Returns:
        `data` and `series`. The rows are in the order of the steps, walk by walk.
    """
    steps = [
        seeded(seed, s).uniform(-_LONGEST_STEP, _LONGEST_STEP, (n_steps, n_columns))
        for s in range(n_series)
    ]
    data = np.cumsum(steps, axis=1).reshape(-1, n_columns)
    return SyntheticSet(data, series=np.repeat(np.arange(n_series), n_steps))
