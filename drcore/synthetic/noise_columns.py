"""Three clusters in a few columns, among many columns of pure noise."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from drcore.numerics.arrays import Floats
from drcore.synthetic.recipe import BELL_COLUMNS, Rows, Seed, SyntheticSet, recipe, stream

_WILD_VALUE = 1000.0

Form = Annotated[
    Literal["plain", "wide", "wild", "bell"],
    Field(
        description="`wide` blurs the clusters, `wild` puts one huge value in each column, and "
        "`bell` hides the clusters in the correlations of 20 bell-shaped columns."
    ),
]


@recipe
def noise_dims(
    *,
    n_rows: Rows = 1000,
    n_columns: Annotated[int, Field(ge=3, description="Signal and noise columns together.")] = 200,
    form: Form = "plain",
    seed: Seed = 42,
) -> SyntheticSet:
    """Three clusters in a few columns, among many columns of pure noise."""
    from sklearn.datasets import make_blobs

    rng = stream(seed, n_columns)
    if form == "bell":
        data, labels = rng.standard_normal((n_rows, n_columns)), np.arange(n_rows) % 3
        phases = labels[:, None] / 3 - np.arange(BELL_COLUMNS) / BELL_COLUMNS
        signal = np.sqrt(0.6) * np.cos(2 * np.pi * phases)
        data[:, :BELL_COLUMNS] = np.sqrt(0.7) * data[:, :BELL_COLUMNS] + signal
    else:
        width = 0.2 if form == "wide" else 0.005
        signal, labels = make_blobs(n_rows, centers=np.eye(3), cluster_std=width, random_state=seed)
        data = np.hstack([signal, rng.standard_normal((n_rows, n_columns - 3))])
    data = _standardised(data)
    truth = data[:, : signal.shape[1]].copy()
    if form == "wild":
        data[rng.integers(0, n_rows, n_columns), np.arange(n_columns)] = _WILD_VALUE
    return SyntheticSet(data, truth, labels)


def _standardised(data: Floats) -> Floats:
    data -= data.mean(axis=0)
    data /= data.std(axis=0)
    return data
