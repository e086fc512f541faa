"""Three clusters in a few columns, among many columns of pure noise."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from drcore.numerics.arrays import Floats
from drcore.synthetic.recipe import BELL_COLUMNS, Rows, Seed, SyntheticSet, recipe, seeded

# The benchmark has three clusters of this deviation, each at 1 along a column of its own.
_CLUSTERS = 3
_PLAIN_DEVIATION = 0.005
# The other forms are ours. Each takes away one clue by which the signal columns could be found.
_WIDE_DEVIATION = 0.2
_WILD_VALUE = 1000.0
# In a bell column, the clusters' means have this share of the variance, which is too little to
# give the column more than one mode.
_BELL_SIGNAL_SHARE = 0.3

AllColumns = Annotated[int, Field(ge=_CLUSTERS, description="Signal and noise columns together.")]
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
    n_columns: AllColumns = 200,
    form: Form = "plain",
    seed: Seed = 42,
) -> SyntheticSet:
    """Three clusters in a few columns, among many columns of pure noise.

    Args:
        n_rows: The number of rows, at least 60.
        n_columns: The number of signal and noise columns together.
        form: `plain` is the benchmark's. `wide` blurs the clusters, `wild` puts one value of 1,000
            in each column, and `bell` hides the clusters in the correlations of 20 bell-shaped
            columns.
        seed: The seed of all random draws.

    Returns:
        `data`, `labels`, and `truth`, which is the signal columns.
    """
    from sklearn.datasets import make_blobs

    rng = seeded(seed, n_columns)
    if form == "bell":
        data = rng.standard_normal((n_rows, n_columns))
        labels = np.arange(n_rows) % _CLUSTERS
        phases = labels[:, None] / _CLUSTERS - np.arange(BELL_COLUMNS) / BELL_COLUMNS
        signal = np.sqrt(2 * _BELL_SIGNAL_SHARE) * np.cos(2 * np.pi * phases)
        data[:, :BELL_COLUMNS] = np.sqrt(1 - _BELL_SIGNAL_SHARE) * data[:, :BELL_COLUMNS] + signal
    else:
        deviation = _WIDE_DEVIATION if form == "wide" else _PLAIN_DEVIATION
        signal, labels = make_blobs(
            n_rows, centers=np.eye(_CLUSTERS), cluster_std=deviation, random_state=seed
        )
        data = np.hstack([signal, rng.standard_normal((n_rows, n_columns - _CLUSTERS))])
    data = _standardised(data)
    truth = data[:, : signal.shape[1]].copy()
    if form == "wild":
        data[rng.integers(0, n_rows, n_columns), np.arange(n_columns)] = _WILD_VALUE
    return SyntheticSet(data, truth, labels)


def _standardised(data: Floats) -> Floats:
    data -= data.mean(axis=0)
    data /= data.std(axis=0)
    return data
