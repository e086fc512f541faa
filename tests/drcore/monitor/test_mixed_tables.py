import io

import numpy as np
import pandas as pd
import pytest

from drcore import Basemap, InputError, RowError, Stream, read_table, synthetic
from tests.support.data import published_arrays


def plant(n_rows, seed):
    rng = np.random.default_rng(seed)
    running = rng.random(n_rows) < 0.6
    flow = np.where(running, 900, 200) + rng.normal(0, 30, n_rows)
    return pd.DataFrame(
        {
            "time": pd.date_range("2026-01-01", periods=n_rows, freq="min"),
            "mode": np.where(running, "run", "idle"),
            "shift": rng.choice(["early", "late", "night"], n_rows),
            "Flow": flow,
            "pressure": np.where(
                rng.random(n_rows) < 0.1, np.nan, flow / 100 + rng.normal(0, 0.02, n_rows)
            ),
            "heat": rng.normal(70, 2, n_rows),
        }
    )


POINT = {"mode": "run", "shift": "late", "Flow": 900, "pressure": 9.0, "heat": 70}


@pytest.fixture(scope="module")
def basemap():
    Basemap.fit(plant(1000, 0)).save(file := io.BytesIO())
    return Basemap.load(io.BytesIO(file.getvalue()))


def test_the_fit_says_how_it_treated_the_columns(basemap):
    assert list(basemap.roles.values()) == ["time", "category", "category", *3 * ["number"]]
    assert basemap.weights["mode"] == basemap.weights["Flow"] == 1 > basemap.weights["shift"]
    assert "in 'pressure' were estimated" in " ".join(basemap.notes)
    assert basemap.table.row(0)[:2] == ["2026-01-01 00:00:00", plant(1000, 0)["mode"][0]]


def test_normal_rows_hold_the_rate_with_and_without_gaps(basemap):
    results = basemap.addplot(plant(3000, 1))
    assert np.mean([result.anomaly for result in results]) < 0.02
    assert np.mean([result.anomaly for result in results if result.empty]) < 0.02


def test_columns_match_in_any_order_case_or_padding(basemap):
    other = {f" {name.upper()} ": value for name, value in reversed(POINT.items())}
    expected = basemap.addplot([POINT])
    assert basemap.addplot([other | {"extra": "x"}]) == expected
    assert basemap.addplot([POINT | {"mode": " RUN"}])[0].score == expected[0].score
    assert basemap.addplot([list(POINT.values())]) == expected
    with pytest.raises(InputError, match="columns 'heat' are absent"):
        basemap.addplot(plant(5, 1).drop(columns="heat"))


@pytest.mark.parametrize(
    ("change", "anomaly", "first", "empty", "unseen"),
    [
        ({}, False, None, [], []),
        ({"pressure": None}, False, None, ["pressure"], []),
        ({"heat": "n/a"}, True, ["heat"], ["heat"], []),
        ({"shift": ""}, True, ["shift"], ["shift"], []),
        ({"shift": "weekend"}, True, ["shift"], [], ["shift"]),
        ({"mode": "wash"}, True, ["mode"], [], ["mode"]),
        ({"mode": "idle"}, True, ["mode", "Flow", "pressure"], [], []),
        ({"pressure": 9.3}, True, ["Flow", "pressure"], [], []),
        ({"heat": 85}, True, ["heat"], [], []),
    ],
)
def test_a_verdict_on_one_changed_cell(basemap, change, anomaly, first, empty, unseen):
    (result,) = basemap.addplot([POINT | change])
    assert result.anomaly == anomaly
    assert result.empty == empty
    assert result.unseen == unseen
    assert first is None or result.contributions[0].column in first
    assert len({part.column for part in result.contributions}) == len(result.contributions)
    assert sum(part.share for part in result.contributions) <= 1 + 1e-9


def test_contributions_are_in_the_users_own_terms(basemap):
    dead, new = basemap.addplot([POINT | {"Flow": None}, POINT | {"mode": "Wash"}])
    assert dead.contributions[0].value is None
    assert round(dead.contributions[0].expected, -1) == 900
    assert new.contributions[0].value == "Wash"
    assert new.contributions[0].expected == "run"


def test_an_unreadable_row_gets_its_own_error_and_leaves_the_rest_alone(basemap):
    lacking = {name: value for name, value in POINT.items() if name != "heat"}
    results = basemap.addplot([POINT | {"Flow": "oops"}, POINT, lacking, 5, POINT], stream=Stream())
    assert [results[1], results[4]] == basemap.addplot([POINT, POINT], stream=Stream())
    assert [results[n] for n in (0, 2, 3)] == [
        RowError("row 0, column 'Flow' is 'oops'; expected a number"),
        RowError("row 2 lacks the column 'heat'"),
        RowError("row 3 is not a record"),
    ]
    text = b"mode,shift,Flow,pressure,heat\nrun,late,900\n\nrun,late,900,9,70\nrun,late,900,9,70\n"
    assert basemap.addplot(read_table(text))[:2] == [
        RowError("line 2 has 3 values; expected 5"),
        *basemap.addplot([POINT]),
    ]


def test_a_point_with_gaps_gets_the_same_answer_in_any_batch(basemap):
    points = plant(60, 2)
    assert [basemap.addplot(points[n : n + 1])[0] for n in range(60)] == basemap.addplot(points)


def sensors(n_rows, seed):
    return np.random.default_rng(seed).normal([50, 70, 5], [5, 2, 0.3], (n_rows, 3))


@pytest.mark.parametrize("trouble", ["held values", "a sparse column", "sentinels"])
def test_a_historians_habits_neither_blind_nor_alarm(trouble):
    rows = sensors(600, 0)
    if trouble == "held values":
        rows = rows[:200].repeat(10, axis=0)
    else:
        sparse = trouble == "a sparse column"
        rows[(np.arange(600) % 12 > 0) == sparse, 1] = np.nan if sparse else -9999
    basemap = Basemap.fit(rows, method="pca")
    assert np.mean([result.anomaly for result in basemap.addplot(sensors(2000, 1))]) < 0.025
    assert basemap.addplot([[50, 90, 5]])[0].anomaly
    assert not len(basemap.left_out)


def test_a_doubtful_point_is_refused_where_the_normal_rows_had_decimal_commas():
    text = pd.DataFrame(sensors(50, 0)).add_prefix("x").to_csv(sep="\t", decimal=",", index=False)
    with pytest.raises(InputError, match=r"decimal commas, so '1\.250'"):
        Basemap.fit(read_table(text.encode())).addplot(read_table(b"1.250\t70\t5\n"))


def test_weights_and_a_label_column_change_no_verdict():
    data, points = plant(300, 0), plant(30, 1).drop(columns="mode")
    plain = Basemap.fit(data.drop(columns="mode"), method="pca").addplot(points)
    other = Basemap.fit(data, method="pca", labels="mode", weights={"heat": 0}).addplot(points)
    weighted = Basemap.fit(data.drop(columns="mode"), method="pca", weights={"heat": 0})
    assert [result.score for result in weighted.addplot(points)] == [r.score for r in plain]
    assert [result.anomaly for result in other] == [result.anomaly for result in plain]
    assert [result.source.label for result in other] == plant(30, 1)["mode"].tolist()


@pytest.mark.parametrize("n_columns", [200, 4000])
def test_a_noise_column_is_left_out_of_the_picture_but_watched(n_columns):
    made = synthetic.noise_dims(n_rows=600, n_columns=n_columns)
    basemap = Basemap.fit(made.data[:500], preprocess="table", labels=made.labels[:500])
    points = made.data[500:].copy()
    calm = basemap.addplot(points)
    assert [result.source.label for result in calm] == made.labels[500:].tolist()
    assert sum(result.anomaly for result in calm) <= 3
    points[np.arange(100), np.arange(100) + 50] += 12
    named = [r.anomaly and r.contributions[0].column for r in basemap.addplot(points)]
    assert np.mean(np.equal(named, list(map(str, range(50, 150))))) >= 0.95


def test_an_export_of_the_tennessee_plant_gives_the_verdicts_of_its_arrays():
    arrays = published_arrays("tep", "monitoring")

    def export(rows):
        frame = pd.DataFrame(rows.astype(float), columns=arrays["columns"])
        frame.insert(0, "Nr", np.arange(len(rows)))
        frame.insert(0, "Zeit", pd.date_range("2026-01-01", periods=len(rows), freq="3min"))
        text = frame.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M")
        return read_table(text.encode())

    plain, saved = (
        Basemap.fit(form(arrays["train"])).addplot(form(arrays["test11"]))
        for form in (np.asarray, export)
    )
    assert [(r.score, r.x) for r in saved] == [(r.score, r.x) for r in plain]
