import numpy as np
import pytest
from scipy.spatial import procrustes
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import drcore
from drcore import synthetic
from tests.support.data import blobs

DIGITS = load_digits().data


def rhos(data, embedding):
    metrics = drcore.score(data, embedding, groups=["shepard"], bands=[]).metrics
    return np.array([metrics["shepard_full"], metrics["shepard_near"]])


def disparity(first, second):
    return procrustes(first, second)[2]


def test_walks_keep_their_order_and_their_roughness():
    made = synthetic.random_walk(seed=11)
    metrics = drcore.score(made.data, drcore.embed(made.data), series=made.series).metrics
    assert metrics["shepard_full"] > 0.85
    assert metrics["within_series_shepard"] > 0.9
    assert metrics["saw_tooth"] > 0.55


@pytest.mark.parametrize("landmarks", [2000, 300], ids=["all pairs", "landmarks"])
def test_the_map_depends_on_neither_threads_nor_order_nor_offset(monkeypatch, landmarks):
    rows = DIGITS[:700]
    params = {"landmarks": landmarks}
    maps = []
    for threads in "1", "5":
        monkeypatch.setenv("DRMAP_THREADS", threads)
        maps.append(drcore.embed(rows, params=params))
    assert np.array_equal(*maps)
    assert disparity(drcore.embed(rows[::-1], params=params)[::-1], maps[0]) < 1e-3
    assert disparity(drcore.embed(rows + 1e6, params=params), maps[0]) < 1e-3


@pytest.mark.parametrize(
    "rows",
    [DIGITS[:1001], synthetic.clusters(n_rows=1001, seed=5).data],
    ids=["digits", "clusters"],
)
def test_one_more_row_leaves_the_map_nearly_as_it_was(rows):
    assert disparity(drcore.embed(rows[:1000]), drcore.embed(rows)[:1000]) < 0.02


def test_both_sides_of_the_switch_to_landmarks_agree():
    rows = DIGITS[:801]
    whole, most = (drcore.embed(rows, params={"landmarks": count}) for count in (801, 800))
    assert disparity(whole, most) < 0.02
    assert rhos(rows, most) == pytest.approx(rhos(rows, whole), abs=0.01)


def test_a_rare_kind_and_lone_outliers_stay_visible_among_many_rows():
    rows, _ = blobs(30_000, 20, n_clusters=5)
    rows[:30] = blobs(30, 20, 1)[0] + 25 * np.eye(20)[9]
    rows[30:33] += 40 * np.eye(20)[[12, 13, 14]]
    coordinates = drcore.embed(rows, params={"landmarks": 600})
    gaps = np.linalg.norm(coordinates[:33, None] - coordinates, axis=2)
    assert np.mean(np.argsort(gaps[:30])[:, 1:11] < 30) > 0.9
    assert gaps[30:, 33:].min() > np.median(np.linalg.norm(coordinates, axis=1))


def test_a_wild_row_does_not_spoil_the_rest():
    rows = np.r_[DIGITS[:400], 1e9 * np.eye(64)[:1]]
    coordinates = drcore.embed(rows)
    lost = rhos(rows[:400], drcore.embed(rows[:400])) - rhos(rows[:400], coordinates[:400])
    assert lost.max() < 0.03
    assert np.linalg.norm(coordinates[400] - coordinates[0]) > 5 * np.ptp(coordinates[:400])


def test_a_large_remote_group_keeps_its_own_proportions():
    made = synthetic.populations(n_rows=2000, n_columns=100, minority_share=0.1, seed=3)
    report = drcore.score(made.data, drcore.embed(made.data), truth=made.truth, labels=made.labels)
    codes = {finding.code for finding in report.findings}
    assert "cluster_inflated" not in codes
    assert "cluster_crushed" not in codes


def test_very_tight_clusters_keep_their_inner_layout():
    rng = np.random.default_rng(0)
    rows = 1000 * np.eye(5)[np.arange(400) % 4] + rng.normal(size=(400, 5)) * [1, 1, 0.1, 0.1, 0.1]
    assert rhos(rows, drcore.embed(rows))[1] > 0.9


def test_balance_trades_far_distances_for_neighbours():
    scorer = drcore.Scorer(DIGITS[:600])
    reports = [scorer.score(drcore.embed(DIGITS[:600], params={"balance": b})) for b in (0, 0.5, 1)]
    full, recall = np.transpose(
        [[r.metrics["shepard_full"], r.metrics["recall_k15"]] for r in reports]
    )
    assert np.diff(full).max() < 0
    assert np.diff(recall).min() > 0.02


def test_an_exception_from_the_callback_cancels():
    def stop_halfway(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drcore.BandMap().fit(DIGITS[:100], progress=stop_halfway)


def test_it_works_in_a_pipeline_and_places_new_rows_as_well_as_old_ones():
    rows = blobs(800, 4)[0]
    pipeline = make_pipeline(StandardScaler(), drcore.BandMap()).set_output(transform="pandas")
    old = pipeline.fit_transform(rows[:400])
    new = pipeline.transform(rows[400:])
    assert list(new.columns) == ["bandmap0", "bandmap1"]
    scaled = pipeline[0].transform(rows)
    assert rhos(scaled[400:], new) == pytest.approx(rhos(scaled[:400], old), abs=0.08)


@parametrize_with_checks([drcore.BandMap(steps=20)])
def test_scikit_learns_checks(estimator, check):
    if "array_api" not in str(check):  # It would skip itself: bandmap takes NumPy arrays only.
        check(estimator)
