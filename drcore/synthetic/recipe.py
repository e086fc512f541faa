"""What the recipes share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from inspect import signature
from typing import Annotated, Any, ParamSpec

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, create_model

from drcore.errors import InputError, as_input_errors
from drcore.numerics.arrays import Floats, Ints, Numbers
from drcore.tables.limits import check_cells

BLOB_AXES = 8
BELL_COLUMNS = 20

Rows = Annotated[int, Field(ge=60, le=5_000_000, description="The number of rows.")]
Columns = Annotated[int, Field(ge=20, le=100_000, description="The number of columns.")]
Snr = Annotated[float, Field(ge=0.001, le=1e9, description="Signal variance over noise variance.")]
Seed = Annotated[int, Field(ge=0, lt=2**31, description="The seed of all draws.")]
Params = ParamSpec("Params")


@dataclass(frozen=True)
class SyntheticSet:
    """`data`, and whichever other parts the recipe has."""

    data: Floats
    truth: Floats | None = None
    """The rows without noise, in few columns."""
    labels: Ints | None = None
    position: Floats | None = None
    outlier_kind: Ints | None = None
    population: Ints | None = None
    series: Ints | None = None
    added: Floats | None = None
    """Points to add to a basemap of `data`."""
    added_source: Ints | None = None
    added_is_anomaly: Ints | None = None

    def parts(self) -> dict[str, Numbers]:
        return {name: part for name, part in vars(self).items() if part is not None}


def recipe(function: Callable[Params, SyntheticSet]) -> Callable[Params, SyntheticSet]:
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
    # No recipe makes an array that is much larger than its data.
    check_cells(n_rows, checked["n_columns"])
    if checked.get("form") == "bell" and checked["n_columns"] < BELL_COLUMNS:
        raise InputError(f"params.n_columns: the bell form needs at least {BELL_COLUMNS}")
    return checked


@cache
def _model_of(generator: Callable[..., SyntheticSet]) -> type[BaseModel]:
    parameters = signature(generator).parameters.values()
    fields: dict[str, Any] = {each.name: (each.annotation, each.default) for each in parameters}
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return create_model(generator.__name__, __config__=config, **fields)


def stream(*seeds: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seeds))


def split(n_rows: int, n_groups: int) -> Ints:
    """A group number for each row, in runs of nearly equal length."""
    sizes = n_rows // n_groups + (np.arange(n_groups) < n_rows % n_groups)
    return np.repeat(np.arange(n_groups), sizes)


def blob_reach(offsets: Floats, labels: Ints, spacing: float) -> float:
    """How far along its own axis each blob goes, to lie `spacing` neighbour distances apart."""
    from scipy.spatial import KDTree

    blobs = [offsets[labels == label] for label in np.unique(labels)]
    gaps = [np.ravel(KDTree(blob).query(blob, k=[2])[0]) for blob in blobs]
    return float(spacing * np.median(np.concatenate(gaps)) / np.sqrt(2))


def rotation(rng: np.random.Generator, n_axes: int, n_columns: int) -> Floats:
    """Orthonormal rows that carry a few axes into many columns."""
    return np.linalg.qr(rng.standard_normal((n_columns, n_axes))).Q.T


def noise_level(clean: Floats, snr: float) -> float:
    return float(np.sqrt(clean.var(axis=0).mean() / snr))


def with_noise(clean: Floats, snr: float, seed: int) -> Floats:
    return clean + stream(seed, round(1000 * snr)).normal(0, noise_level(clean, snr), clean.shape)


def scatter(
    rng: np.random.Generator, truth: Floats, n_columns: int, snr: float, seed: int, **parts: Numbers
) -> tuple[SyntheticSet, Floats]:
    """Shuffle the rows, rotate them into many columns and add noise. Also gives the rotation."""
    order = rng.permutation(len(truth))
    turn = rotation(rng, truth.shape[1], n_columns)
    data = with_noise(truth[order] @ turn, snr, seed)
    return SyntheticSet(data, truth[order], **{k: part[order] for k, part in parts.items()}), turn
