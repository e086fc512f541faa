"""A property of all finite input, run as a program so that numba can be told to check bounds.

The argument is the number of examples.
"""

import dataclasses
import json
import sys
import warnings
from typing import get_args

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

import drcore
from drcore.metrics.options import Group
from drcore.numerics.arrays import LARGEST_VALUE
from drcore.numerics.distances import pair_distances

EXPONENTS = [
    -323,
    -310,
    -300,
    -200,
    -170,
    -160,
    -100,
    -40,
    -20,
    -11,
    -8,
    0,
    4,
    6,
    9,
    20,
    38,
    55,
    60,
]
SIZES = st.builds(
    lambda exponent, sign: sign * 10.0**exponent,
    st.sampled_from(EXPONENTS) | st.integers(-323, 60),
    st.sampled_from([1, -1]),
)


@st.composite
def matrices(draw, n_rows, n_columns):
    """Noise of any scale, in which blocks of cells are rescaled, shifted or overwritten."""
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    rows = rng.normal(size=(n_rows, n_columns))
    rows = (rows.round() if draw(st.booleans()) else rows) * draw(st.just(1.0) | SIZES)
    for _ in range(draw(st.integers(0, 3))):
        share = draw(st.sampled_from([0, 0.05, 0.2, 0.5, 0.8, 1]))
        height, width = max(1, int(share * n_rows)), draw(st.sampled_from([1, n_columns]))
        block = np.ix_(rng.permutation(n_rows)[:height], rng.permutation(n_columns)[:width])
        size = draw(SIZES)
        changes = {
            "overwrite": size,
            "shift": rows[block] + size,
            "rescale": size * rng.normal(size=(height, width)),
            "scatter": 10 ** rng.uniform(-323, 60, (height, width)),
        }
        rows[block] = changes[draw(st.sampled_from(list(changes)))]
    return rows.clip(-LARGEST_VALUE, LARGEST_VALUE)


def assert_strict_json(document):
    json.dumps(document, allow_nan=False, default=dataclasses.asdict)


def check_embed(rows, points, choose):
    model = drcore.BandMap(steps=30, landmarks=100).fit(rows)
    for coordinates in model.embedding_, drcore.embed(rows, "pca"):
        assert np.abs(coordinates).max() <= LARGEST_VALUE
    assert np.isfinite(model.transform(points)).all()


def check_score(rows, points, choose):
    distance = choose(st.sampled_from(["euclidean", "cosine", "precomputed"]))
    if distance == "precomputed":
        rows = squareform(pdist(rows, "chebyshev")).clip(max=LARGEST_VALUE)
    hypothesis.assume(distance != "cosine" or rows.any(axis=1).all())
    numbers = np.arange(len(rows))
    report = drcore.score(
        rows,
        choose(matrices(len(rows), 2)),
        distance=distance,
        truth=choose(st.none() | matrices(len(rows), 3)),
        labels=numbers % 4 - 1,
        outlier_kind=np.where(numbers < 2, 0, -1),
        population=numbers % 3 == 0,
        series=numbers % 2,
        position=numbers / len(rows),
        groups=get_args(Group),
        plots=True,
    )
    assert_strict_json(report)


def check_basemap(rows, points, choose):
    preprocess = choose(st.sampled_from(["auto", "none", "table", "cosine"]))
    hypothesis.assume(
        preprocess != "cosine" or (rows.any(axis=1).all() and points.any(axis=1).all())
    )
    if preprocess == "table" and choose(st.booleans()):
        rows[1::7, 0] = np.nan
    basemap = drcore.Basemap.fit(
        rows,
        params={"steps": 30, "landmarks": 100},
        preprocess=preprocess,
        roles={str(column): "number" for column in range(rows.shape[1])},
        embedding=choose(st.none() | matrices(len(rows), 2)),
    )
    assert_strict_json([basemap.fidelity, basemap.weights, basemap.row_fidelity.tolist()])
    points[0, 0] = np.nan if rows.shape[1] > 1 and preprocess != "cosine" else points[0, 0]
    assert_strict_json(basemap.addplot(np.r_[points, rows[:1]], stream=drcore.Stream()))


def run(check, n_examples):
    @hypothesis.settings(
        max_examples=n_examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(
        st.sampled_from([3, 5, 12, 60, 130]), st.sampled_from([1, 3, 8, 30]), st.data()
    )
    def holds(n_rows, n_columns, data):
        rows = data.draw(matrices(n_rows, n_columns))
        check(rows, data.draw(matrices(4, n_columns)), data.draw)

    holds()


def check_that_bounds_are_checked():
    """The row past the end of the view is still our own memory, so this is safe unchecked too."""
    with pytest.raises(IndexError):
        pair_distances(np.zeros((3, 2))[:2], np.array([0]), np.array([2]))


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    check_that_bounds_are_checked()
    for check in check_embed, check_score, check_basemap:
        run(check, int(sys.argv[1]))
        print(check.__name__, "holds")
