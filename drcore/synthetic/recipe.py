"""What the recipes share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from inspect import signature
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, create_model

from drcore.errors import InputError, as_input_errors
from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.tables.limits import check_cells

# A Gaussian cluster has so many dimensions, and each cluster's centre lies along one of them.
CLUSTER_AXES = 8
# In `outliers`, `addplot` and `populations`: so many clusters, so many neighbour distances apart.
N_CLUSTERS = 5
CLUSTER_SPACING = 10
# The `bell` form of `noise_dims` has its signal in so many columns.
BELL_COLUMNS = 20

Rows = Annotated[int, Field(ge=60, le=5_000_000, description="The number of rows.")]
Columns = Annotated[int, Field(ge=20, le=100_000, description="The number of columns.")]
Snr = Annotated[float, Field(ge=0.001, le=1e9, description="Signal variance over noise variance.")]
Seed = Annotated[int, Field(ge=0, lt=2**31, description="The seed of all draws.")]


@dataclass(frozen=True)
class SyntheticSet:
    """`data`, and whichever other parts the recipe has."""

    data: Floats
    """The rows."""
    truth: Floats | None = None
    """The rows without noise, in few columns."""
    labels: Ints | None = None
    """Each row's cluster, or -1 for a row on a bridge or an outlier."""
    position: Floats | None = None
    """Each row's position along the ring of states, from 0 to 1."""
    outlier_kind: Ints | None = None
    """The direction that each outlier lies in, or -1 for an ordinary row."""
    population: Ints | None = None
    """0 for a row of the majority, and 1 for one of the minority."""
    series: Ints | None = None
    """The walk that each row belongs to."""
    added: Floats | None = None
    """Points to add to a basemap of `data`."""
    added_source: Ints | None = None
    """The cluster that each added point came from."""
    added_is_anomaly: Ints | None = None
    """1 for an added anomaly, and 0 for a normal control."""

    def parts(self) -> dict[str, Numbers]:
        """The parts that this set has.

        Returns:
            Each attribute that is not None, by its name.
        """
        return {name: part for name, part in vars(self).items() if part is not None}


def recipe[**Params](function: Callable[Params, SyntheticSet]) -> Callable[Params, SyntheticSet]:
    """Check a generator's arguments, which are all keywords, before it takes any memory."""

    @wraps(function)
    def generator(*args: Params.args, **kwargs: Params.kwargs) -> SyntheticSet:
        return function(*args, **checked_params(generator, kwargs))

    return generator


def checked_params(generator: Callable[..., SyntheticSet], params: Mapping[str, object]) -> Any:
    """All of a generator's arguments by name, if they fit their annotations and the limits."""
    with as_input_errors("params"):
        checked = dict(_model_of(generator).model_validate(params))
    n_rows = checked.get("n_rows") or checked["n_series"] * checked["n_steps"]
    # This bounds the memory too, since no recipe makes an array much larger than its data.
    check_cells(n_rows, checked["n_columns"])
    if checked.get("form") == "bell" and checked["n_columns"] < BELL_COLUMNS:
        raise InputError(f"params.n_columns: the bell form needs at least {BELL_COLUMNS}")
    return checked


@cache
def _model_of(generator: Callable[..., SyntheticSet]) -> type[BaseModel]:
    parameters = signature(generator, eval_str=True).parameters.values()
    fields: dict[str, Any] = {each.name: (each.annotation, each.default) for each in parameters}
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return create_model(generator.__name__, __config__=config, **fields)


def seeded(*seeds: int) -> np.random.Generator:
    """A random generator that is independent of those for any other sequence of seeds."""
    return np.random.default_rng(np.random.SeedSequence(seeds))


def snr_seed(snr: float) -> int:
    """The benchmark seeds its noise with the signal-to-noise ratio too, in thousandths."""
    return round(1000 * snr)


def equal_groups(n_rows: int, n_groups: int) -> Ints:
    """A group number for each row, in runs of nearly equal length."""
    sizes = n_rows // n_groups + (np.arange(n_groups) < n_rows % n_groups)
    return np.repeat(np.arange(n_groups), sizes)


def centre_radius(offsets: Floats, labels: Ints, spacing: float) -> float:
    """How far along its own axis each cluster's centre must lie.

    Any two centres are then `spacing` times as far apart as the median nearest neighbours.
    """
    from scipy.spatial import KDTree

    clusters = [offsets[labels == label] for label in np.unique(labels)]
    nearest = [np.ravel(KDTree(rows).query(rows, k=[2])[0]) for rows in clusters]
    return float(spacing * np.median(np.concatenate(nearest)) / np.sqrt(2))


def noise_deviation(clean: Floats, snr: float) -> float:
    return float(np.sqrt(clean.var(axis=0).mean() / snr))


def observed(
    rng: np.random.Generator, truth: Floats, n_columns: int, snr: float, seed: int, **parts: Numbers
) -> tuple[SyntheticSet, Floats]:
    """Shuffle the true rows, rotate them into many columns and add Gaussian noise.

    Returns:
        The set, and the orthonormal rows that carry the true axes into its columns.
    """
    order = rng.permutation(len(truth))
    rotation = np.linalg.qr(rng.standard_normal((n_columns, truth.shape[1]))).Q.T
    clean = truth[order] @ rotation
    data = clean + seeded(seed, snr_seed(snr)).normal(0, noise_deviation(clean, snr), clean.shape)
    shuffled = {name: part[order] for name, part in parts.items()}
    return SyntheticSet(data, truth[order], **shuffled), rotation
