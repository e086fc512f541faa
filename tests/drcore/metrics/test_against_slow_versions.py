import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import trustworthiness
from sklearn.metrics import silhouette_score

import drcore
from drcore import synthetic
from tests.support import slow_metrics as slow
from tests.support.cases import KINDS, make_case

kinds, seeds = st.sampled_from(KINDS), st.integers(0, 1000)
cases = st.builds(make_case, kinds, st.sampled_from([3, 4, 7, 30, 120]), seeds)
larger_cases = st.builds(make_case, kinds, st.sampled_from([66, 130]), seeds)


def assert_agrees(report, expected):
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-7)


@given(cases)
def test_bands(case):
    assert_agrees(drcore.score(*case), slow.band_metrics(*case))


@pytest.mark.parametrize("kind", KINDS)
def test_bands_when_the_pairs_fill_several_pieces(kind):
    case = make_case(kind, 800, 0)
    assert_agrees(drcore.score(*case, bands=[0.5, 100]), slow.band_metrics(*case, [0.5, 100]))


@given(cases)
def test_bands_against_the_truth(case):
    truth, embedding = case
    expected = {f"truth_{name}": value for name, value in slow.band_metrics(*case).items()}
    assert_agrees(drcore.score(truth[::-1], embedding, truth=truth), expected)


@given(cases)
def test_neighbours(case):
    sizes = [1, 3, 5, 30]
    assert_agrees(drcore.score(*case, k=sizes), slow.neighbour_metrics(*case, sizes))


def test_trustworthiness_is_scikit_learns_on_rows_longer_than_the_cache():
    data, embedding = make_case("plain", 4200, 0)
    expected = {"trustworthiness_k5": trustworthiness(data, embedding, n_neighbors=5)}
    assert_agrees(drcore.score(data, embedding, groups=["neighbours"]), expected)


@given(cases)
def test_per_point_bands(case):
    report = drcore.score(*case, groups=["per_point"], bands=[5, 50, 100])
    assert_agrees(report, slow.per_point_metrics(*case, [5, 50, 100]))


@given(cases, seeds)
def test_subsets_of_pairs(case, seed):
    rng, n_rows = np.random.default_rng(seed), len(case[0])
    inputs = {
        "outlier_kind": rng.integers(-5, 2, n_rows),
        "population": rng.integers(0, 2, n_rows),
        "series": rng.integers(0, 3, n_rows),
    }
    assert_agrees(drcore.score(*case, **inputs), slow.subset_metrics(*case, **inputs))


@given(larger_cases)
def test_labels_and_saw_tooth(case):
    data, embedding = case
    labels = np.arange(len(data)) % 3
    expected = {
        "label_accuracy": slow.label_accuracy(embedding, labels),
        "label_silhouette": silhouette_score(
            squareform(pdist(embedding)), labels, metric="precomputed"
        ),
        "tight_cluster_compression": slow.compression(data, embedding, labels),
        "saw_tooth": slow.saw_tooth(data, embedding, labels),
    }
    names = np.array(["a", "b", "c"])[labels]
    assert_agrees(drcore.score(data, embedding, labels=names, series=names), expected)


@given(seeds, st.sampled_from([1, 2, 3]))
def test_bridges(seed, n_columns):
    made = synthetic.transition(n_rows=120, n_columns=20, seed=seed)
    embedding, inputs = made.data[:, :n_columns], {"labels": made.labels, "position": made.position}
    gaps = slow.bridge_gaps(embedding, **inputs)
    expected = {"bridge_gap_max": gaps.max(), "bridges_torn": np.sum(gaps > 1 / 3)}
    assert_agrees(drcore.score(made.data, embedding, **inputs), expected)


@given(seeds)
def test_cosine_and_precomputed_distances(seed):
    data, embedding = make_case("clusters", 60, seed)
    d = pdist(data, "cosine")
    report = drcore.score(data, embedding, distance="cosine")
    e = pdist(embedding)
    assert_agrees(report, {"shepard_full": slow.rho(d, e), "stress_full": slow.stress(d, e)})
    assert_agrees(drcore.score(squareform(d), embedding, distance="precomputed"), report.metrics)
