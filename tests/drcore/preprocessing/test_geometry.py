import numpy as np
import pandas as pd
import pytest

import drcore
from drcore import Basemap, InputError, read_table, synthetic
from drcore.preprocessing.geometry import Geometry
from drcore.tables.matrices import as_table
from tests.support.data import blobs, npy

RNG = np.random.default_rng(0)
N = 200


def geometry_of(data, preprocess="auto", **options):
    return Geometry.fit(as_table(data, "data"), preprocess, **options)[0]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", np.arange(N) + 500, "id"),
        ("n", np.delete(np.arange(N + 9), range(3, 90, 10))[::-1], "id"),
        ("hours", np.arange(N) / 6, "trend"),
        ("unit_id", np.arange(N) // 50, "id"),
        ("at", 1.7e9 + RNG.exponential(60, N).cumsum(), "time"),
        ("Timestamp", 46000 + RNG.random(N), "time"),
        ("seen", pd.date_range("2026-01-01", periods=N), "time"),
        ("sorted reading", np.sort(RNG.normal(size=N)), "number"),
        ("fluid", RNG.integers(0, 9, N), "number"),
        ("pipe ID", RNG.normal(size=N), "number"),
        ("valve", np.arange(N) > 90, "number"),
        ("shift", RNG.choice(["early", "late"], N), "category"),
        ("lot", [f"L{n // 10}" for n in range(N)], "id"),
        ("name", [f"s{n}x" for n in RNG.permutation(N)], "id"),
        ("Remarks", RNG.choice(["", "checked"], N), "ignored"),
        ("total", RNG.uniform(1, 3, N).cumsum(), "trend"),
        ("tank", np.linspace(90, 40, N), "trend"),
        ("water", (RNG.uniform(1, 3, N) * (np.arange(N) % 50 < 20)).cumsum(), "trend"),
        ("sorted weight", np.sort(RNG.normal(size=N)).round(1), "number"),
        ("machine", np.arange(N) // 25, "number"),
        ("machine", [f"M{n // 25}" for n in range(N)], "category"),
        ("wind_dir", RNG.uniform(0, 360, N), "angle"),
        ("valve angle", RNG.uniform(0, 90, N), "number"),
        ("stamp", pd.date_range("2014-01-06", periods=N, freq="h").strftime("%d/%m/%y %H"), "time"),
        ("set speed", RNG.choice(["50 Hz", "60 Hz"], N), "number"),
        ("feeder", RNG.choice(["1A", "2A"], N), "category"),
        ("quality", RNG.choice(["Good", "Bad"], N), "category"),
        ("hash", [f"{n:x}" for n in RNG.integers(2**60, 2**61, N)], "id"),
        ("batch", 1000 + np.arange(N) // 20, "id"),
        ("batch", [f"B{n // 25}" for n in range(N)], "id"),
        ("Datum", 46000 + RNG.exponential(0.01, N).cumsum(), "time"),
        ("date_diff", RNG.normal(100, 5, N), "number"),
        ("cycle time", pd.to_timedelta(RNG.normal(60, 2, N), "s"), "number"),
        ("sorted grade", np.sort(RNG.binomial(12, 0.5, N)), "number"),
        ("tank", 5000 - np.arange(N), "trend"),
        ("tank", 5000 - (RNG.random(N) < 0.8).cumsum(), "trend"),
        ("番号", 1 + np.arange(N), "id"),
        ("state_of_charge", 100 - np.arange(N) // 5, "trend"),
        ("energy_Wh", 1.5e9 + RNG.uniform(1, 3, N).cumsum(), "trend"),
        ("run_hours", 5000 + np.arange(N) // 100, "trend"),
        ("FQ", 5000 + np.arange(N) // 30, "trend"),
        ("damp", [f"{x:.1f} %RH" for x in RNG.normal(50, 2, N)], "number"),
        ("alarm", N * ["None"], "category"),
        ("spare", np.full(N, np.nan), "ignored"),
    ],
)
def test_a_role_is_inferred(name, values, role):
    frame = pd.DataFrame({"level": np.random.default_rng(1).normal(size=N), name: values})
    assert geometry_of(frame).roles == {"level": "number", name: role}
    assert geometry_of(frame, roles={f" {name.upper()}": "ignored"}).roles[name] == "ignored"


@pytest.mark.parametrize("form", ["{:.1f} (Good)", "{:.1f}±0.1", "T={:.1f}"])
def test_numbers_with_words_around_them_are_refused(form):
    frame = pd.DataFrame({"a": RNG.normal(size=N), "b": map(form.format, RNG.normal(50, 2, N))})
    with pytest.raises(InputError, match=r"column 'b' is .*; expected a number"):
        geometry_of(frame)


def test_raw_data_keeps_an_even_column():
    geometry = geometry_of(np.c_[np.arange(N), RNG.normal(size=N)], "none")
    assert geometry.roles == {"0": "number", "1": "number"}


def test_auto_takes_table_for_units_gaps_categories_or_weights():
    rows, labels = blobs()
    assert geometry_of(rows).kind == "none"
    units = [rows * np.r_[7 * [1], factor] for factor in (1000, 0.001)]
    mixed = pd.DataFrame(rows).assign(mode=np.array(list("abc"))[labels])
    for data in (*units, np.where(rows > 14, np.nan, rows), mixed):
        assert geometry_of(data).kind == "table"
    assert geometry_of(rows, weights={"7": 2}).weights["7"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roles": {"nope": "id"}}, "roles: no column is called 'nope'"),
        ({"roles": {"0": "prose"}}, "roles: expected one of"),
        ({"weights": {"0": -1}}, "weights: '0' is -1"),
        ({"weights": {"0": 0, "1": 0}}, "at least one column"),
        ({"weights": {"0": 1}, "roles": {"0": "id"}}, "has the role id"),
        ({"weights": {"0": 1}, "preprocess": "none"}, "expected preprocess=table"),
    ],
)
def test_a_bad_choice_is_named(options, message):
    with pytest.raises(InputError, match=message):
        geometry_of(RNG.normal(size=(50, 2)), **options)


def test_the_same_numbers_give_the_same_map_in_any_format_or_unit():
    rows = blobs(150)[0] * np.logspace(-2, 3, 8)
    rows[::17, 2] = np.nan
    frame = pd.DataFrame(rows).add_prefix("x")
    files = npy(rows), frame.to_csv(sep=";", decimal=",").encode(), frame.to_parquet()
    expected = Basemap.fit(rows).coordinates
    for data in (*map(read_table, files), frame, rows.tolist(), rows * np.logspace(3, -4, 8) + 32):
        assert np.array_equal(Basemap.fit(data).coordinates, expected)


NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy": lambda rng, shape: rng.standard_cauchy(shape),
    "flags": lambda rng, shape: rng.random(shape) < np.geomspace(0.002, 0.5, shape[1]),
    "grades": lambda rng, shape: rng.integers(1, 6, shape),
}


@pytest.mark.parametrize("noise", NOISES)
def test_structure_is_kept_and_noise_of_any_shape_is_not(noise):
    rng = np.random.default_rng(3)
    modes = rng.normal(size=800) + 6 * rng.integers(0, 2, 800)
    related = rng.normal(size=(800, 1)) + rng.normal(size=(800, 2))
    data = np.c_[modes, related, NOISES[noise](rng, (800, 400))]
    weights = np.array(list(geometry_of(data, "table").weights.values()))
    assert weights[:3].tolist() == [1, 1, 1]
    assert np.sum(weights[3:] ** 2) < 1


@pytest.mark.parametrize("form", ["plain", "wide", "wild", "bell"])
def test_clusters_show_among_noise_columns(form):
    made = synthetic.noise_dims(n_columns=1000, form=form, seed=7)
    xy = drcore.embed(made.data, preprocess="table")
    assert drcore.score(made.truth, xy, labels=made.labels).metrics["label_accuracy"] > 0.95


def test_rows_are_matched_by_id_and_labels_may_name_a_column():
    rows, labels = blobs(60)
    ids = [f"s{n}" for n in range(60)]
    data = pd.DataFrame(rows).assign(sample=ids, kind=np.array(list("abc"))[labels])
    embedding = pd.DataFrame({"Sample": ids, "x": rows[:, 0], "y": rows[:, 1]})
    expected = drcore.score(rows, rows[:, :2], labels=labels).metrics
    shuffled = embedding.sample(frac=1, random_state=0)
    for other in shuffled, shuffled.rename(columns={"Sample": "name"}), rows[:, :2]:
        assert drcore.score(data, other, labels="kind").metrics == expected
    assert np.array_equal(Basemap.fit(data, embedding=shuffled).coordinates, rows[:, :2])
    with pytest.raises(InputError, match="lacks data's ids 's7'"):
        drcore.score(data, shuffled.replace("s7", "other"), labels="kind")
