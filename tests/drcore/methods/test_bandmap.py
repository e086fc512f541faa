import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import drcore
from drcore import synthetic
from tests.support.data import blobs

DIGITS, DIGIT_LABELS = load_digits(return_X_y=True)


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
    [DIGITS[:1001], synthetic.density(n_rows=1001, seed=5).data],
    ids=["digits", "density"],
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
    scorer = drcore.Scorer(DIGITS)
    reports = [scorer.score(drcore.embed(DIGITS, params={"balance": b})) for b in (0, 0.25, 0.5, 1)]
    full, recall = np.transpose(
        [[r.metrics["shepard_full"], r.metrics["recall_k15"]] for r in reports]
    )
    assert np.diff(full).max() < 0
    assert np.diff(recall).min() > 0.02


@pytest.mark.parametrize("landmarks", [2000, 600])
def test_groups_lie_apart_in_a_truer_layout_than_pcas(landmarks):
    coordinates = drcore.embed(DIGITS, params={"landmarks": landmarks})
    metrics = drcore.score(DIGITS, coordinates, labels=DIGIT_LABELS).metrics
    assert metrics["label_accuracy"] > 0.96
    assert metrics["label_silhouette"] > 0.35
    assert metrics["recall_k15"] > 0.5
    assert (rhos(DIGITS, coordinates) > rhos(DIGITS, drcore.embed(DIGITS, "pca"))).all()


def test_new_rows_land_among_their_own_kind_and_fitted_ones_where_they_are():
    model = drcore.BandMap().fit(DIGITS[::2])
    voters = KNeighborsClassifier(10).fit(model.embedding_, DIGIT_LABELS[::2])
    fitted = np.mean(voters.predict(None) == DIGIT_LABELS[::2])
    assert voters.score(model.transform(DIGITS[1::2]), DIGIT_LABELS[1::2]) > fitted - 0.03
    assert np.array_equal(model.transform(DIGITS[:100:2]), model.embedding_[:50])


@pytest.mark.parametrize("n_outliers", [1, 50])
def test_outliers_of_crowded_data_stay_outside(n_outliers):
    outliers = DIGITS[:n_outliers] + np.random.default_rng(0).normal(0, 20, (n_outliers, 64))
    rows = np.r_[outliers, DIGITS[:900]]
    radii = np.hypot(*drcore.embed(rows, params={"landmarks": 300}).T)
    assert radii[:n_outliers].min() > 1.5 * radii[n_outliers:].max()


def test_a_new_row_far_from_all_is_placed_outside():
    model = drcore.BandMap().fit(DIGITS[:500])
    (placed,) = model.transform(DIGITS[:1] + 40)
    assert np.hypot(*placed) > 2 * np.hypot(*model.embedding_.T).max()


@pytest.mark.parametrize("n_columns", [10, 50, 200])
def test_noise_is_drawn_as_one_cloud_without_false_outliers(n_columns):
    radii = np.hypot(*drcore.embed(np.random.default_rng(0).normal(size=(1200, n_columns))).T)
    assert radii.max() < 5 * np.median(radii)


def test_data_without_groups_keeps_its_distances_as_well_as_by_pca():
    rows = np.random.default_rng(0).uniform(size=(800, 5))
    assert (rhos(rows, drcore.embed(rows)) > rhos(rows, drcore.embed(rows, "pca")) - 0.02).all()


@pytest.mark.parametrize("n_far", [30, 200])
def test_a_distant_minority_crushes_neither_itself_nor_the_rest(n_far):
    rows = np.random.default_rng(0).normal(size=(1000 + n_far, 10))
    rows[1000:] += 6
    coordinates = drcore.embed(rows)
    for group in slice(1000), slice(1000, None):
        assert np.median(pdist(coordinates[group])) > 0.15 * np.median(pdist(rows[group]))


def test_many_noisy_clusters_are_told_apart():
    rows, labels = make_blobs(1200, 120, centers=24, cluster_std=8, random_state=0)
    assert drcore.score(rows, drcore.embed(rows), labels=labels).metrics["label_accuracy"] > 0.97


def test_clusters_in_three_columns_among_many_of_noise_are_found():
    made = synthetic.noise_dims(n_columns=150, seed=1)
    report = drcore.score(made.data, drcore.embed(made.data), labels=made.labels)
    assert report.metrics["label_accuracy"] > 0.92


def test_the_map_of_many_rows_is_the_same_on_any_number_of_threads(monkeypatch):
    rows, _ = blobs(6000, 10)
    maps = []
    for threads in "1", "3":
        monkeypatch.setenv("DRMAP_THREADS", threads)
        maps.append(drcore.embed(rows, params={"steps": 30, "landmarks": 300}))
    assert np.array_equal(*maps)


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


def test_a_chain_of_noisy_clusters_keeps_its_distances_without_a_valley_between_them():
    made = synthetic.transition(seed=5)
    assert rhos(made.data, drcore.embed(made.data))[0] > 0.68


def test_a_basemap_draws_normal_points_among_their_own_kind():
    basemap = drcore.Basemap.fit(DIGITS[::2])
    voters = KNeighborsClassifier(10).fit(basemap.coordinates, DIGIT_LABELS[::2])
    results = basemap.addplot(DIGITS[1::2])
    normal = np.array([not result.anomaly for result in results])
    placed = np.array([[result.x, result.y] for result in results])
    fitted = np.mean(voters.predict(None) == DIGIT_LABELS[::2])
    assert voters.score(placed[normal], DIGIT_LABELS[1::2][normal]) > fitted - 0.03
