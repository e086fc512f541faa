import numpy as np
import pandas as pd
import pytest

import drcore
from drcore.monitor.batches.resampling import Resampled
from tests.support.data import blobs, published_arrays
from tests.support.streams import COLUMNS, fit, machine

NAMES = list("abcdefgh")


# Rows that take turns among the clusters count as a record in time.
@pytest.fixture(scope="module", params=["shuffled", "in turns"])
def basemap(request):
    order = np.random.default_rng(0).permutation(900) if request.param == "shuffled" else slice(900)
    rows, labels = (part[order] for part in blobs(900))
    return fit(rows, columns=NAMES, labels=np.array(["idle", "run", "wash"])[labels])


def batch(n_rows=120, seed=1, shares=(1, 1, 1)):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, n_rows, p=np.divide(shares, sum(shares)))
    return rng.normal(size=(n_rows, 8)) + 12 * np.eye(8)[labels]


@pytest.mark.parametrize("n_rows", [2, 30, 2000])
def test_normal_batches_seldom_drift(basemap, n_rows):
    reports = [basemap.drift(batch(n_rows, seed), false_alarm_rate=0.05) for seed in range(1, 41)]
    assert sum(report.drifted for report in reports) <= 6
    assert not any(report.groups for report in reports)


def test_another_mix_of_normal_points_names_the_clusters(basemap):
    report = basemap.drift(batch(300, shares=(1, 1, 3)))
    first = report.clusters[0]
    assert report.drifted
    assert (first.label, first.normal_share) == ("wash", pytest.approx(1 / 3))
    assert first.share == pytest.approx(0.6, abs=0.06)
    assert report.effect == pytest.approx(0.6 - 1 / 3, abs=0.08)
    assert "cluster 'wash' grew from 33%" in report.summary


@pytest.mark.parametrize(("shift", "spread", "words"), [(-0.6, 1, "fell"), (0, 0.3, "varies")])
def test_a_column_that_moved_is_named(basemap, shift, spread, words):
    points = batch(200)
    points[:, 6] = points[:, 6] * spread + shift
    report = basemap.drift(points)
    change = report.columns[0]
    assert (change.column, change.shift, change.spread) == pytest.approx(
        ("g", shift, spread), abs=0.2
    )
    assert f"'g' {words}" in report.summary


def test_a_new_kind_of_point_comes_back_as_one_group(basemap):
    points = batch(330)
    points[:30] = np.random.default_rng(0).normal(size=(30, 8)) + 7 * np.eye(8)[5]
    frame = pd.DataFrame(points, columns=NAMES).assign(id=[f"p{n}" for n in range(330)])
    (group,) = basemap.drift(frame).groups
    assert sorted(group.rows) == list(range(30))
    assert group.ids == [f"p{row}" for row in group.rows]


def test_one_wild_or_unreadable_point_is_no_drift(basemap):
    points = batch(200).tolist()
    points[3][2], points[7] = 1e50, [1]
    report = basemap.drift(points)
    assert (report.drifted, report.n_rows) == (False, 199)
    assert "1 row(s) are unreadable" in report.notes[0]
    with pytest.raises(drcore.InputError, match="at least 2 points"):
        basemap.drift(points[:1])


def test_a_table_with_gaps_categories_and_constants():
    def table(n_rows, seed, share):
        rng = np.random.default_rng(seed)
        flow = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
        on = rng.random(n_rows) < share
        heat = 9 * on + rng.normal(size=n_rows)
        return pd.DataFrame({"flow": flow, "heat": heat, "mode": np.where(on, "a", "b"), "k": 1})

    basemap = fit(table(600, 0, 0.5))
    assert not basemap.drift(table(150, 1, 0.5)).drifted
    assert {c.column for c in basemap.drift(table(150, 1, 0.85)).columns} == {"heat", "mode"}
    assert "'k' is no longer constant" in basemap.drift(table(150, 1, 0.5).assign(k=2)).summary


def test_a_stretch_of_a_healthy_machine_is_set_against_other_stretches():
    basemap = fit(machine(3000, memory=0.9), columns=COLUMNS)
    stretches = [machine(150, seed=seed, memory=0.9) for seed in range(1, 41)]
    assert sum(basemap.drift(stretch).drifted for stretch in stretches) <= 3
    moved = stretches[0] + 3 * basemap.table.values.std(axis=0) * np.eye(4)[2]
    assert basemap.drift(moved).columns[0].column == COLUMNS[2]


@pytest.mark.parametrize("size", [5, 150, 450, 590])
def test_stand_ins_of_any_size_vary_as_a_single_row_does(size):
    rows = np.random.default_rng(0).exponential(size=(600, 3))
    resampled = Resampled.of(rows[size:], rows[:size], 2000, None)
    assert resampled.stand_ins[0].std(axis=0) == pytest.approx(1, abs=0.08)


def test_out_of_scope_queries_among_real_embeddings_are_a_drift():
    arrays = published_arrays("intents", "embeddings")
    train, test, strange = (arrays["X"][arrays["split"] == s] for s in ("train", "test", "oos"))
    basemap = fit(train, preprocess="cosine")
    assert not basemap.drift(test).drifted
    assert "are anomalies" in basemap.drift(np.r_[test[::7], strange[:10]]).summary
