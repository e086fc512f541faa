import re
import tracemalloc
from inspect import getdoc, signature

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from drcore import InputError, synthetic
from drcore.errors import LimitError
from tests.support.data import published_arrays


@pytest.mark.parametrize("name", synthetic.GENERATORS)
def test_the_defaults_give_the_published_arrays(name):
    published = published_arrays("noise_dims_200" if name == "noise_dims" else name)
    parts = synthetic.generate(name).parts()
    for part in published.keys() - {"toorpia", "toorpia_added"}:
        # The published truth is rotated, which leaves only its distances to compare.
        view = pdist if part == "truth" else np.asarray
        slack = 2e-6 if part == "truth" else 1e-12
        np.testing.assert_allclose(view(parts[part]), view(published[part]), 2.0**-23, slack)


@pytest.mark.parametrize("name", synthetic.GENERATORS)
def test_the_seed_and_the_size_are_honoured(name):
    size = {"n_columns": 25} | ({"n_steps": 11} if name == "random_walk" else {"n_rows": 88})
    first, again, other = (synthetic.generate(name, size | {"seed": s}) for s in (1, 1, 2))
    assert first.data.shape == (82 if name == "addplot" else 88, 25)
    assert np.array_equal(first.data, again.data)
    assert not np.allclose(first.data, other.data)


@pytest.mark.parametrize("generator", synthetic.GENERATORS.values())
def test_every_parameter_is_documented(generator):
    documented = re.findall(r"^    (\w+): ", getdoc(generator), re.MULTILINE)
    assert documented == list(signature(generator).parameters)


def test_the_noise_has_the_variance_asked_for():
    made = synthetic.clusters(snr=4)
    assert made.data.var(axis=0).sum() / made.truth.var(axis=0).sum() == pytest.approx(1.25, 0.01)


def test_the_harder_noise_forms():
    wide, wild, bell = (synthetic.noise_dims(form=form) for form in ("wide", "wild", "bell"))
    assert wide.data[wide.labels == 0, 0].std() == pytest.approx(0.2 / np.sqrt(2 / 9 + 0.04), 0.15)
    assert (wild.data == 1000).sum(axis=0).tolist() == 200 * [1]
    assert np.corrcoef(bell.data[:, 0], bell.data[:, 10])[0, 1] == pytest.approx(-0.3, abs=0.08)
    assert abs(np.corrcoef(bell.data[:, 0], bell.data[:, 30])[0, 1]) < 0.1


def test_bad_parameters_are_named():
    with pytest.raises(InputError, match=r"params\.snr"):
        synthetic.density(snr=0)
    with pytest.raises(InputError, match=r"params\.size"):
        synthetic.generate("density", {"size": 5})
    with pytest.raises(LimitError):
        synthetic.density(n_rows=10_000, n_columns=100_000)


@pytest.mark.parametrize("name", synthetic.GENERATORS)
@pytest.mark.parametrize("call", [synthetic.check_recipe, synthetic.generate])
def test_too_large_a_set_is_refused_before_it_takes_memory(name, call):
    length = {"n_steps": 100_000} if name == "random_walk" else {"n_rows": 5_000_000}
    synthetic.check_recipe(name)
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="more than 200,000,000 values"):
            call(name, length | {"n_columns": 100_000})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("name", "params", "cause"),
    [
        ("spiral", None, "name: expected one of"),
        ("clusters", {"spacing": float("nan")}, r"params\.spacing"),
        ("noise_dims", {"form": "bell", "n_columns": 10}, "bell form needs at least 20"),
    ],
)
def test_a_recipe_can_be_checked_without_running_it(name, params, cause):
    with pytest.raises(InputError, match=cause):
        synthetic.check_recipe(name, params)
