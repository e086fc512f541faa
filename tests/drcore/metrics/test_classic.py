import numpy as np
import pytest
from scipy.linalg import svdvals
from scipy.spatial.distance import cdist, pdist
from scipy.stats import rankdata
from sklearn.cluster import HDBSCAN
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestCentroid

import drcore
from drcore.numerics.communities import find_communities
from drcore.numerics.hdbscan import hdbscan
from tests.support.data import blobs

DATA, LABELS = blobs(300, 8, 5)
XY = DATA[:, :2] * [1, 3]


def by_the_definitions(data, xy, labels, k):
    n = len(data)
    d, e = pdist(data), pdist(xy)
    ranks = [rankdata(cdist(rows, rows) - np.eye(n), "ordinal", axis=1) - 1 for rows in (data, xy)]
    in_data, in_map = (own.argsort()[:, 1 : k + 1] for own in ranks)
    places = np.arange(1, k + 1)

    def mrre(own, neighbours):
        errors = np.abs(np.take_along_axis(own, neighbours, 1) - places) / places
        return 1 - errors.sum() / (n * np.sum(np.abs(n - 2 * places + 1) / places))

    def procrustes(a, b):
        a, b = a - a.mean(axis=0), b - b.mean(axis=0)
        return 1 + (np.sum(b**2) - 2 * svdvals(a.T @ b).sum()) / np.sum(a**2)

    fit = IsotonicRegression().fit_transform(d, e)
    return {
        "pearson": np.corrcoef(d, e)[0, 1],
        "non_metric_stress": np.linalg.norm(e - fit) / np.linalg.norm(e),
        f"mrre_false_k{k}": mrre(ranks[0], in_map),
        f"mrre_missing_k{k}": mrre(ranks[1], in_data),
        f"procrustes_k{k}": np.mean(list(map(procrustes, data[in_data], xy[in_map], strict=True))),
        f"neighbourhood_hit_k{k}": np.mean(labels[in_map] == labels[:, None]),
        "distance_consistency": NearestCentroid().fit(xy, labels).score(xy, labels),
    }


@pytest.mark.parametrize("scale", [1, 1e-40])
@pytest.mark.parametrize("rounded", [False, True], ids=["distinct", "tied"])
@pytest.mark.parametrize("k", [3, 20])
def test_the_classic_measures_follow_their_definitions(k, rounded, scale):
    data = DATA.round() if rounded else DATA
    expected = by_the_definitions(data, XY, LABELS, k)
    metrics = drcore.score(data * scale, XY * scale, labels=LABELS, groups="classic", k=k).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-7)


def test_they_are_off_by_default():
    assert not {"pearson", "steadiness"} & drcore.score(DATA, XY).metrics.keys()


def test_steadiness_and_cohesiveness_lie_within_zadus_spread():
    # ZADU 0.5.4's mean and standard deviation over the seeds 0 to 19.
    zadus = {"steadiness": (0.3687, 0.0209), "cohesiveness": (0.4258, 0.0176)}
    runs = [drcore.score(DATA, XY, groups="steadiness", seed=seed).metrics for seed in range(8)]
    for name, (mean, deviation) in zadus.items():
        assert np.mean([run[name] for run in runs]) == pytest.approx(mean, abs=1.5 * deviation)
    true = drcore.score(XY, XY, groups="steadiness").metrics
    assert (true["steadiness"], true["cohesiveness"]) == (1, 1)


@pytest.mark.parametrize("n_rows", [3, 4, 12])
@pytest.mark.parametrize("factors", [(1, 1), (0, 1), (1, 0), (0, 0), (1e50, 1e-50), (1e-200, 1e50)])
def test_few_or_equal_rows_give_a_number_or_a_reason(n_rows, factors):
    data, xy = DATA[:n_rows] * factors[0], XY[:n_rows] * factors[1]
    report = drcore.score(data, xy, labels=LABELS[:n_rows], groups="classic,steadiness")
    for name, value in report.metrics.items():
        assert np.isfinite(value) if value is not None else name in " ".join(report.notes)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_hdbscan_finds_scikit_learns_clusters(seed, single):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(150, 3)) + rng.integers(0, 4, (150, 1)) * seed / 2
    options = {"metric": "precomputed", "allow_single_cluster": single, "copy": True}
    expected = HDBSCAN(8, 5, **options).fit_predict(cdist(rows, rows))
    found = hdbscan(cdist(rows, rows), 8, 4, single=single)
    assert adjusted_rand_score(expected, found) == 1
    assert ((found < 0) == (expected < 0)).all()


def test_communities_are_the_clusters_of_the_graph():
    neighbours = cdist(DATA, DATA).argsort()[:, 1:16]
    assert adjusted_rand_score(LABELS, find_communities(neighbours)) == 1
