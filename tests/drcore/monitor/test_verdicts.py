from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from drcore import Basemap, Stream, synthetic
from drcore.numerics import index
from tests.support.data import blobs


def fit(rows, **options):
    return Basemap.fit(rows, method="pca", **options)


def scores(basemap, points):
    return np.array([result.score for result in basemap.addplot(points)])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_verdicts_depend_on_neither_units_nor_offset_nor_method_nor_labels():
    (rows, labels), points, units = blobs(300), 1.2 * blobs(50, seed=1)[0], np.logspace(-4, 5, 8)
    expected = scores(fit(rows), points)
    assert scores(fit(rows * units), points * units) == pytest.approx(expected, rel=1e-4)
    assert scores(fit(rows + 1e6), points + 1e6) == pytest.approx(expected, rel=1e-4)
    assert np.array_equal(scores(Basemap.fit(rows, labels=labels % 2), points), expected)


def test_the_rate_holds_with_more_columns_than_rows():
    assert np.mean(scores(fit(normal(300, 768)), normal(1000, 768, seed=1)) > 1) <= 0.02


def test_a_broken_relation_is_flagged_and_its_column_named():
    mix = normal(3, 9)
    rows = normal(600, 3, seed=1) @ mix + 0.01 * normal(600, 9, seed=2)
    point = np.array([0.3, -0.2, 0.1]) @ mix
    (result,) = fit(rows).addplot([point + 0.3 * np.eye(9)[4]])
    assert result.anomaly
    assert result.contributions[0].column == "4"
    assert result.contributions[0].expected == pytest.approx(point[4], abs=0.05)


@pytest.mark.parametrize("constant", [0.0, 0.1, 5e8])
def test_a_constant_column_that_moves_is_flagged(constant):
    basemap = fit(np.c_[normal(200, 3), np.full(200, constant)])
    still, moved = basemap.addplot(
        [[0, 0, 0, np.float32(constant)], [0, 0, 0, 1.001 * constant + 1e-6]]
    )
    assert not still.anomaly
    assert moved.anomaly
    assert moved.contributions[0].column == "3"
    assert moved.contributions[0].expected == constant


def test_a_row_beside_many_copies_is_normal():
    rows = np.r_[normal(300, 2), np.zeros((200, 2))]
    assert scores(fit(rows), [[0.03, 0.03]]) < 1


def test_anomalies_left_in_the_training_data_are_set_aside():
    rows, wild = normal(500, 6), 15 * normal(8, 6, seed=1)
    rows[::63] = wild
    basemap = fit(rows)
    assert basemap.left_out.tolist() == list(range(0, 500, 63))
    assert "0, 63" in basemap.notes[0]
    assert (scores(basemap, np.r_[wild, 7 * np.eye(6)]) > 1).all()


@pytest.mark.parametrize("order", ["mixed", "sorted", "a late mode"])
def test_modes_stay_normal_and_faults_visible_in_any_order(order):
    rows, labels = blobs(900)
    if order != "mixed":
        rows = rows[np.argsort(labels if order == "sorted" else labels == 2, kind="stable")]
    basemap, points = fit(rows[:660] if order == "a late mode" else rows), blobs(600, seed=1)[0]
    assert np.mean(scores(basemap, points) > 1) < 0.04
    assert np.mean(scores(basemap, points + 8 * np.eye(8)[6]) > 1) > 0.95


def test_a_large_basemap_agrees_with_an_exact_search_and_keeps_a_tiny_mode(monkeypatch):
    rows, points = blobs(30_000, 20)[0], 1.1 * blobs(500, 20, seed=1)[0]
    rows[5000:5030] = normal(30, 20) + 30 * np.eye(20)[9]
    basemap = fit(rows)
    assert np.mean(scores(basemap, normal(50, 20, seed=2) + 30 * np.eye(20)[9]) > 1) < 0.1
    quick = scores(basemap, points) > 1
    monkeypatch.setattr(index, "_budget", lambda _: len(rows))
    assert np.mean(quick == (scores(basemap, points) > 1)) >= 0.98


def test_under_cosine_a_points_length_changes_nothing():
    basemap, points = fit(blobs(200)[0], preprocess="cosine"), blobs(9, seed=1)[0]
    assert basemap.addplot(8 * points) == basemap.addplot(points)


def test_the_score_and_the_radius_keep_growing():
    results = fit(blobs(200)[0]).addplot(
        np.logspace(2, 50, 9)[:, None] * np.eye(8)[7] + 12 * np.eye(8)[1]
    )
    assert (np.diff([[r.score, r.radius_ratio] for r in results], axis=0) > 0).all()
    assert len({result.source for result in results}) == 1
    assert {result.contributions[0].column for result in results} == {"7"}


def test_too_few_rows_for_the_rate_are_reported():
    assert "too few" in fit(normal(40, 3)).notes[0]
    assert fit(normal(40, 3), false_alarm_rate=0.05).notes == []


def test_drift_catches_a_small_lasting_shift_but_not_one_spike():
    basemap, calm = fit(normal(1000, 10)), normal(2000, 10, seed=1)
    assert np.mean([r.drift.alarm for r in basemap.addplot(calm, stream=Stream())]) < 0.02
    shifted = basemap.addplot(calm[:300] + 0.8, stream=Stream())[30:]
    assert np.mean([r.anomaly for r in shifted]) < 0.3
    assert np.mean([r.drift.alarm for r in shifted]) > 0.8
    assert not basemap.addplot([[1e6] * 10], stream=Stream())[0].drift.alarm


def test_fresh_rows_spread_over_a_cluster_as_its_own_rows_do():
    made = synthetic.clusters(n_rows=1400, n_columns=200)
    basemap = Basemap.fit(made.data[:900], labels=made.labels[:900])
    centroids = np.array(
        [basemap.coordinates[basemap.clusters == k].mean(axis=0) for k in range(7)]
    )
    results = basemap.addplot(made.data[900:])
    assert [result.source.label for result in results] == made.labels[900:].tolist()
    own = np.linalg.norm(basemap.coordinates - centroids[made.labels[:900]], axis=1)
    fresh = np.linalg.norm([[r.x, r.y] for r in results] - centroids[made.labels[900:]], axis=1)
    assert np.mean(fresh) / np.mean(own) == pytest.approx(1, abs=0.3)
    (copy,) = basemap.addplot(made.data[:1])
    assert [copy.x, copy.y] == pytest.approx(basemap.coordinates[0], rel=1e-6)


def test_parallel_calls_give_the_serial_results():
    basemap, batches = fit(blobs(200)[0]), np.split(blobs(400, seed=1)[0], 40)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(basemap.addplot, batches)) == list(map(basemap.addplot, batches))
