import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drcore
from tests.support import slow_metrics
from tests.support.cases import KINDS, make_case


@given(st.sampled_from(KINDS), st.sampled_from([3, 4, 7, 30, 120]), st.integers(0, 1000))
def test_bands_agree_with_the_slow_version(kind, n_rows, seed):
    data, embedding = make_case(kind, n_rows, seed)
    expected = slow_metrics.band_metrics(data, embedding)
    metrics = drcore.score(data, embedding).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_bands_agree_when_the_pairs_fill_several_pieces(kind):
    data, embedding = make_case(kind, 800, 0)
    expected = slow_metrics.band_metrics(data, embedding)
    metrics = drcore.score(data, embedding).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-7)


def test_an_undefined_value_is_null_with_its_reason():
    report = drcore.score(np.eye(5), np.random.default_rng(0).random((5, 2)))
    assert report.metrics["shepard_full"] is None
    assert any("shepard_full" in note and "equal" in note for note in report.notes)
