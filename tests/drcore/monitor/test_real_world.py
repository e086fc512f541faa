"""What recorded data does to a detector: it wanders, is rounded, has habits, and has gaps."""

import numpy as np
import pytest

from drcore import Basemap, NoveltyDetector, synthetic
from drcore.synthetic.pump import pump
from tests.support.data import blobs, published_arrays

SEEDS = range(4)


def fit(rows, **options):
    return Basemap.fit(rows, method="pca", **options)


def scores(basemap, points):
    return np.array([result.score for result in basemap.addplot(points)])


def flagged(basemap, points):
    return np.mean(scores(basemap, points) > 1)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def wander(kind, n_rows, seed):
    if kind == "walk":
        return normal(n_rows, seed=seed + 100).cumsum() + normal(n_rows, seed=seed + 200)
    if kind == "creep":
        return np.arange(n_rows) / 100 + normal(n_rows, seed=seed + 100)
    return np.abs(normal(n_rows, seed=seed + 100)).cumsum()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["walk", "creep", "counter"])
def test_a_column_that_wanders_is_named_and_flags_little(kind, seed):
    rows = np.c_[normal(2500, 4, seed=seed), wander(kind, 2500, seed)]
    basemap = fit(rows[:1000], roles={"4": "number"})
    assert basemap.wandering == ["4"]
    assert "wander" in " ".join(basemap.notes)
    assert flagged(basemap, rows[1000:]) < 0.05
    assert flagged(basemap, rows[1000:] + 8 * np.eye(5)[0]) > 0.95
    assert flagged(basemap, rows[1000:] + 100 * rows[:1000, 4].std() * np.eye(5)[4]) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sole_column_that_creeps_flags_little(seed):
    rows = wander("creep", 2000, seed)[:, None]
    assert flagged(fit(rows[:1000]), rows[1000:]) < 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_a_relation_between_columns_that_wander_stays_tight(seed):
    level = wander("walk", 2500, seed)
    rows = np.c_[level, 2 * level + 0.1 * normal(2500, seed=seed + 9), normal(2500, 2, seed=seed)]
    basemap = fit(rows[:1000])
    assert flagged(basemap, rows[1000:]) < 0.05
    assert flagged(basemap, rows[1000:] + np.eye(4)[1]) > 0.95


@pytest.mark.parametrize("key", ["a column", "overlapping groups"])
def test_a_sorted_table_is_not_taken_for_one_that_wanders(key):
    groups = np.random.default_rng(0).integers(0, 3, 1500)
    rows = normal(1500, 5) + 3 * np.eye(5)[groups]
    basemap = fit(rows[np.argsort(rows[:, 4] if key == "a column" else groups, kind="stable")])
    points = 1.5 * rows[:300]
    assert basemap.wandering == []
    assert scores(basemap, points) == pytest.approx(scores(fit(rows), points), rel=0.15)


def thermometers(n_rows, seed, spread=2.0):
    celsius = 20 + spread * normal(n_rows, seed=seed)
    return np.c_[celsius, 1.8 * celsius + 32, 50 + 5 * normal(n_rows, seed=seed + 1)]


ROUNDINGS = {
    "one decimal": lambda rows: rows.round(1),
    "whole numbers": np.round,
    "one column only": lambda rows: np.c_[rows[:, 0].round(1), rows[:, 1:]],
    "one decimal in single precision": lambda rows: rows.round(1).astype(np.float32),
    "half precision": lambda rows: rows.astype(np.float16),
    "three digits": np.vectorize(lambda value: float(f"{value:.3g}")),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounded_points_are_normal_and_a_broken_relation_still_shows(rounding):
    basemap = fit(thermometers(2000, 0))
    points = thermometers(2000, 2)
    assert flagged(basemap, ROUNDINGS[rounding](points)) <= 0.03
    error = 4 if rounding == "whole numbers" else 0.6
    assert flagged(basemap, ROUNDINGS[rounding](points + np.array([0, error, 0]))) > 0.95


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_points_finer_than_the_normal_rows_are_normal(rounding):
    assert flagged(fit(ROUNDINGS[rounding](thermometers(2000, 0))), thermometers(2000, 2)) <= 0.03


def test_a_dead_sensor_is_not_taken_for_a_rounded_one():
    rows = np.array([50, 0.03, 70]) + np.array([5, 0.001, 2]) * normal(1000, 3)
    assert flagged(fit(rows), [[50, 0, 70]]) == 1
    exported = np.c_[rows[:, 0].round(1), rows[:, 1].round(4), rows[:, 2].round(1)]
    assert flagged(fit(exported), exported * [1, 0, 1]) == 1


@pytest.mark.parametrize("preprocess", ["none", "cosine"])
@pytest.mark.parametrize("store", [np.float16, lambda rows: rows.astype(float).round(6)])
def test_a_column_that_vanishes_in_storage_raises_no_alarm_either_way(store, preprocess):
    vectors = (0.05 * normal(2000, 24)).astype(np.float32)
    vectors[:, 7] = 1e-33 * (9 + normal(2000, seed=1))
    rows, points = np.split(vectors, 2)
    for fitted, added in (store(rows), points), (rows, store(points)):
        results = fit(fitted, preprocess=preprocess).addplot(added)
        assert np.mean([result.anomaly for result in results]) <= 0.03
        assert np.mean([result.contributions[0].column == "7" for result in results]) < 0.1


@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_the_water_networks_own_rows_are_normal_when_rounded(decimals):
    rows = published_arrays("batadal", "streams")["town.train"]
    assert flagged(fit(rows[:6000]), rows[6000:].round(decimals)) <= 0.03


def test_a_real_sensor_has_no_holes_in_its_range():
    basemap = fit(published_arrays("nab", "streams")["cpu.train"])
    assert scores(basemap, [[42.4], [45.9], [49.5]]).max() < 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", [(100, 1), (3000, 1), (3000, 2), (1000, 8)], ids=str)
def test_clean_gaussian_rows_are_all_kept_and_leave_no_holes(shape, seed):
    basemap = fit(normal(*shape, seed=seed))
    assert [note for note in basemap.notes if "fidelity" not in note] == []
    assert scores(basemap, np.linspace(-1.9, 1.9, 501)[:, None] * np.eye(shape[1])[0]).max() < 1


def server(n_days, seed, minutes):
    rows = np.array([20, 40, 5]) + np.array([2, 3, 1]) * normal(1440 * n_days, 3, seed=seed)
    job = np.arange(len(rows)) % 1440 < minutes
    rows[job] = np.array([90, 75, 5]) + np.array([5, 4, 1]) * normal(job.sum(), 3, seed=seed + 1)
    return rows, job


@pytest.mark.parametrize(("n_days", "minutes"), [(14, 1), (7, 1), (14, 5)])
def test_a_job_that_runs_once_a_day_is_normal_and_blinds_nothing(n_days, minutes):
    basemap = fit(server(n_days, 0, minutes)[0])
    points, job = server(1, 2, 400)
    assert [note for note in basemap.notes if "fidelity" not in note] == []
    assert flagged(basemap, points[job]) < 0.15
    assert flagged(basemap, points[~job]) < 0.02
    assert flagged(basemap, points[~job] + [16, 0, 0]) > 0.95


@pytest.mark.parametrize("n_rows", [300, 2000, 20_000])
@pytest.mark.parametrize("length", [6, 20])
def test_a_trip_among_the_normal_rows_is_named(n_rows, length):
    flow = 50 + 3 * normal(n_rows)
    flow[200 : 200 + length] = 0
    rows = np.c_[flow, flow / 10 + 0.1 * normal(n_rows, seed=1), 70 + 2 * normal(n_rows, seed=2)]
    assert f"rows 200 to {199 + length} are unlike the rest" in " ".join(fit(rows).notes)


def sensors(n_rows, seed=0):
    flow = 50 + 5 * normal(n_rows, seed=seed)
    pressure = flow / 10 + 0.03 * normal(n_rows, seed=seed + 1)
    return np.c_[flow, pressure, 70 + 2 * normal(n_rows, seed=seed + 2)]


@pytest.mark.parametrize("heat", [55, 68, 85, 1e6])
def test_an_independent_column_is_expected_at_its_mean_with_its_range(heat):
    (result,) = fit(sensors(2000)).addplot([[50.01, 5.001, heat]])
    (part,) = (part for part in result.contributions if part.column == "2")
    assert part.expected == pytest.approx(70, abs=0.3)
    assert [part.low, part.high] == pytest.approx([70 - 2.58 * 2, 70 + 2.58 * 2], abs=0.5)


def test_a_related_column_is_expected_where_the_others_put_it():
    (result,) = fit(sensors(2000)).addplot([[47.01, 6.301, 70.1]])
    (part,) = (part for part in result.contributions if part.column == "1")
    assert part.expected == pytest.approx(4.7, abs=0.01)
    assert part.high - part.low == pytest.approx(2 * 2.58 * 0.03, rel=0.15)


def test_a_curved_relation_is_followed():
    speed = np.random.default_rng(0).uniform(-2, 2, 3000)
    rows = np.c_[speed, speed + 0.02 * normal(3000, seed=1), speed**2 + 0.02 * normal(3000, seed=2)]
    (result,) = fit(rows).addplot([[0.1001, 0.1002, -1.3003]])
    first = result.contributions[0]
    assert result.anomaly
    assert first.column == "2"
    assert first.expected == pytest.approx(0.01, abs=0.05)
    assert first.high - first.low < 0.3


@pytest.mark.parametrize("n_columns", [1, 3, 10])
def test_a_score_says_how_many_times_farther_than_the_line(n_columns):
    basemap = fit(normal(2000, n_columns))
    sizes = np.linspace(0, 40, 401)
    along = scores(basemap, sizes[:, None] * np.eye(n_columns)[0])
    line = sizes[np.argmax(along > 1)]
    assert along[[100, 400]] == pytest.approx([10 / line, 40 / line], rel=0.35)


@pytest.mark.parametrize("quantum", [1, 0.5])
def test_a_coarse_sensor_is_normal_one_step_from_its_usual_value(quantum):
    heat = np.full(1000, 70.0)
    heat[[100, 700]] += [-quantum, quantum]
    basemap = fit(np.c_[normal(1000, 2), heat])
    near, far = scores(basemap, [[0.1, 0.1, 70 + quantum], [0.1, 0.1, 70 + 5 * quantum]])
    assert near < 1 < far < 10


@pytest.mark.parametrize("outage", [False, True])
def test_a_row_of_empty_cells_is_an_anomaly(outage):
    rows = sensors(1000)
    rows[[10, 20, 30], [0, 1, 2]] = np.nan
    rows[500 : 500 + 20 * outage] = np.nan
    one, every = fit(rows).addplot([[50, 5, np.nan], 3 * [np.nan]])
    assert not one.anomaly
    assert every.anomaly


def test_an_empty_cell_does_not_take_the_blame_from_a_real_fault():
    basemap = fit(np.c_[sensors(1000), normal(1000, seed=5)])
    fault, calm = basemap.addplot([[50, 5, 90, np.nan], [50, 5, 70, np.nan]])
    assert [part.column for part in fault.contributions[:2]] == ["2", "3"]
    assert fault.contributions[0].share > 0.6
    assert calm.contributions[0].column == "3"


@pytest.mark.parametrize("n_clusters", [1, 3])
def test_like_faults_share_an_angle_and_unlike_ones_do_not(n_clusters):
    basemap = fit(blobs(900, n_clusters=n_clusters)[0])
    calm = blobs(20, n_clusters=1, seed=1)[0]

    def angles(shift):
        places = np.array([[r.x, r.y] for r in basemap.addplot(calm + shift)])
        return np.degrees(np.angle((places - basemap.coordinates.mean(axis=0)) @ [1, 1j]))

    faults = [angles(sign * 12 * np.eye(8)[column]) for column in (4, 5, 6) for sign in (1, -1)]
    least_gap = np.diff(np.sort(np.median(faults, axis=1))).min()
    assert least_gap > 0.5
    assert np.ptp(faults, axis=1).max() < least_gap / 3


def test_an_anomaly_stays_within_ten_degrees_of_its_source():
    made = synthetic.addplot().parts()
    basemap = Basemap.fit(made["data"], labels=made["labels"])
    places = (basemap.coordinates - basemap.coordinates.mean(axis=0)) @ [1, 1j]
    centroid = basemap.coordinates.mean(axis=0) @ [1, 1j]
    for result, source in zip(
        basemap.addplot(made["added"][:10]), made["added_source"], strict=False
    ):
        turn = (complex(result.x, result.y) - centroid) / places[made["labels"] == source].mean()
        assert result.anomaly
        assert abs(np.angle(turn, deg=True)) < 10


def test_the_estimator_gives_the_basemaps_scores():
    rows = thermometers(500, 0).repeat(2, axis=0)
    points = thermometers(200, 2, spread=4).round(1)
    detector = NoveltyDetector(false_alarm_rate=0.05).fit(rows)
    expected = scores(fit(rows, false_alarm_rate=0.05), points)
    np.testing.assert_array_equal(-detector.score_samples(points), expected)
    np.testing.assert_array_equal(detector.predict(points) < 0, expected > 1)


def test_a_wandering_column_that_is_far_out_is_blamed_and_lies_outside_its_range():
    creep = np.linspace(50, 55, 1000) + np.random.default_rng(1).normal(0, 0.05, 1000)
    basemap = fit(np.c_[sensors(1000), creep])
    results = basemap.addplot(np.c_[sensors(100, seed=1), np.full(100, 75.01)])
    firsts = [result.contributions[0] for result in results if result.anomaly]
    assert np.mean([part.column == "3" and part.value > part.high for part in firsts]) > 0.9


def test_a_setpoint_that_is_rounded_with_its_row_has_not_moved():
    basemap = fit(np.c_[sensors(1000), np.full(1000, 72.46)])
    points = np.c_[sensors(200, seed=1), np.full(200, 72.46)].round()
    assert flagged(basemap, points) <= 0.03
    assert basemap.addplot([[50, 5, 70, 74]])[0].anomaly


def test_a_long_trip_is_named_too():
    rows = sensors(1000)
    rows[400:600, :2] = 0
    assert "rows 400 to 599" in " ".join(fit(rows).notes)


def test_a_fault_along_the_way_to_another_mode_is_found():
    rows, points = pump()
    results = fit(rows).addplot(points[90:102])
    assert {(r.anomaly, r.contributions[0].column) for r in results} == {(True, "pressure bar")}


def test_a_rare_habit_that_all_modes_share_is_normal():
    def with_flag(n_rows, seed):
        return np.c_[blobs(n_rows, seed=seed)[0], np.arange(n_rows) % 29 == 0]

    basemap = fit(with_flag(300, seed=0))
    assert not len(basemap.derived.left_out)
    assert flagged(basemap, with_flag(1160, seed=1)[::29]) <= 0.25


def test_an_empty_cell_is_filled_from_its_own_mode():
    rows, points = pump()
    rows[0]["bearing °C"] = None
    results = fit(rows).addplot([point | {"bearing °C": None} for point in points[30:90]])
    assert np.mean([result.anomaly for result in results]) <= 0.05


@pytest.mark.parametrize("n_columns", [1, 2, 8])
def test_the_p_values_of_normal_points_are_even(n_columns):
    results = fit(normal(2000, n_columns)).addplot(normal(2000, n_columns, seed=1))
    assert np.median([result.p_value for result in results]) == pytest.approx(0.5, abs=0.05)
