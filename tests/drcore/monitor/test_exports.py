"""What an export's form and its columns' roles must not change about a verdict."""

import io

import numpy as np
import pandas as pd
import pytest

import drcore
from drcore import Basemap, InputError, RowError, Stream, read_table
from tests.support.exports import START, csv, long, wide

N = 600
BOTH = wide(2 * N)
NORMAL, LATER = BOTH[:N], BOTH[N:]
RNG = np.random.default_rng(0)


def fit(data, **options):
    """Through a file, so that every test also shows that what it needs is stored."""
    Basemap.fit(data, method="pca", **options).save(file := io.BytesIO())
    return Basemap.load(io.BytesIO(file.getvalue()))


def flagged(basemap, points):
    return np.mean([result.anomaly for result in basemap.addplot(points)])


def scores(basemap, points):
    return [result.score for result in basemap.addplot(points)]


TRENDS = {
    "a rising temperature": np.linspace(20, 140, 2 * N),
    "a draining tank": 100 - RNG.uniform(0.02, 0.08, 2 * N).cumsum(),
    "a meter that pauses": (RNG.uniform(0, 0.2, 2 * N) * (np.arange(2 * N) % 200 < 120)).cumsum(),
}


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("kind", TRENDS)
def test_a_trend_goes_on_quietly_and_is_watched_for_the_impossible(kind, timed):
    rows = BOTH.assign(x=TRENDS[kind]).drop(columns=[] if timed else "time")
    basemap = fit(rows[:N])
    assert basemap.roles["x"] == "trend"
    assert flagged(basemap, rows[N:]) < 0.03
    points = rows[N:].copy()
    points.loc[N + 100 : N + 120, "x"] = 900
    results = basemap.addplot(points, stream=(stream := Stream()))
    blamed = results[100].contributions[0]
    assert (results[100].anomaly, blamed.column, blamed.value) == (True, "x", 900)
    assert blamed.low < rows["x"][N + 100] < blamed.high
    assert [(i.start, i.contributions[0].column) for i in stream.incidents] == [(100, "x")]
    assert flagged(basemap, rows[N:].drop(columns="x")) < 0.03


def test_a_meter_with_times_may_run_for_a_year():
    basemap = fit(NORMAL.assign(kwh=np.arange(N) * 0.5))
    next_year = wide(N, 1, START + pd.Timedelta(days=365))
    assert flagged(basemap, next_year.assign(kwh=(525_600 + np.arange(N)) * 0.5)) < 0.03


def test_the_parts_of_a_date_are_a_time():
    times = pd.date_range("2025-12-10", periods=2 * N, freq="h")
    parts = {part: getattr(times, part) for part in ("year", "month", "day", "hour")}
    rows = BOTH.drop(columns="time").assign(**parts)
    basemap = fit(rows[:N])
    assert {basemap.roles[part] for part in parts} == {"time"}
    assert flagged(basemap, rows[N:]) < 0.03
    basemap.addplot(rows[N:].assign(flow=500), stream=(stream := Stream()))
    assert stream.incidents[0].start_time.replace(tzinfo=None) == times[N]


@pytest.mark.parametrize("name", ["machine", "Anlagenteil", "machine_id"])
@pytest.mark.parametrize("spell", ["M{}".format, int])
def test_a_fleet_is_watched_in_any_order(name, spell):
    def machine(k, seed):
        rows = wide(100, seed).assign(**{name: spell(k)})
        return rows.assign(vibration=rows["vibration"] + 0.05 * k)

    by_machine = pd.concat([machine(k, k) for k in range(8)])
    points = machine(2, 99)
    faulty = points.assign(vibration=points["vibration"] + 0.14)
    for rows in by_machine, by_machine.sort_values("time", kind="stable"):
        basemap = fit(rows)
        assert flagged(basemap, points) < 0.05
        assert flagged(basemap, faulty) > 0.95


def test_a_new_batch_is_no_anomaly():
    rows = BOTH.assign(order_ref=[f"K{n // 60}" for n in range(2 * N)])
    assert flagged(fit(rows[:N]), rows[N:]) < 0.03


def test_a_label_column_is_watched_if_points_carry_it():
    loaded = RNG.random(2 * N) < 0.5
    rows = BOTH.assign(mode=np.where(loaded, "load", "idle"), flow=BOTH["flow"] + 40 * loaded)
    basemap = fit(rows[:N], labels="mode")
    plain = fit(rows[:N].drop(columns="mode"))
    np.testing.assert_array_equal(basemap.coordinates, plain.coordinates)
    assert flagged(basemap, rows[N:]) < 0.03
    assert scores(basemap, rows[N:].drop(columns="mode")) == scores(basemap, rows[N:])
    idle = rows[N:][~loaded[N:]][:1]
    for mode, unseen in ("jam", ["mode"]), ("load", []):
        (result,) = basemap.addplot(idle.assign(mode=mode))
        blamed = result.contributions[0]
        assert (result.anomaly, result.unseen) == (True, unseen)
        assert (blamed.column, blamed.value, blamed.expected) == ("mode", mode, "idle")


def test_an_empty_label_stops_neither_a_fit_nor_a_score():
    rows = NORMAL.assign(mode=np.where(NORMAL["flow"] > 50, "high", "low"))
    rows.loc[7, "mode"] = None
    assert fit(rows, labels="mode").labels == ("high", "low", None)
    xy = np.c_[rows["flow"] > 50, np.zeros(N)]
    assert drcore.score(rows, xy, labels="mode").metrics["label_accuracy"] == 1


def test_359_degrees_lie_next_to_1():
    rows = BOTH.assign(vane=RNG.normal(0, 8, 2 * N) % 360)
    basemap = fit(rows[:N], roles={"vane": "angle"})
    assert flagged(basemap, rows[N:]) < 0.03
    point = LATER[:1]
    assert scores(basemap, point.assign(vane=-1)) == scores(basemap, point.assign(vane=359))
    for degrees in 90, 180, 270:
        (result,) = basemap.addplot(point.assign(vane=degrees))
        assert result.anomaly
        assert (result.contributions[0].column, result.contributions[0].value) == ("vane", degrees)


def test_an_id_reaches_its_result():
    points = LATER[:2].assign(sample_id=["a", None])
    with_ids = NORMAL.assign(sample_id=[f"s{n}" for n in range(N)])
    for basemap in fit(NORMAL), fit(with_ids):
        assert [result.id for result in basemap.addplot(points)] == ["a", None]
        assert basemap.addplot(LATER[:1])[0].id is None


@pytest.mark.parametrize("order", [np.arange(N)[::-1], RNG.permutation(N)])
def test_the_order_of_rows_with_times_changes_no_verdict(order):
    rows = BOTH.assign(heat=RNG.normal(size=2 * N).cumsum(), kwh=RNG.random(2 * N).cumsum())
    expected = fit(rows[:N])
    basemap = fit(rows[:N].iloc[order])
    assert (basemap.roles, basemap.wandering) == (expected.roles, expected.wandering)
    points = rows[N:].copy()
    points.loc[N + 50 : N + 90, "flow"] += 20
    in_turn = expected.addplot(points, stream=Stream())
    newest_first = basemap.addplot(points[::-1], stream=Stream())[::-1]
    assert [r.alarm for r in newest_first] == [r.alarm for r in in_turn]


def test_missing_holds_for_points_in_every_form():
    normal = NORMAL.astype({"flow": object})
    normal.loc[3, "flow"] = "Stuck"
    basemap = fit(read_table(csv(normal), missing=["Stuck", "-1"]))
    points = LATER[:2].astype({"flow": object}).assign(flow=["STUCK", -1.0])
    for form in points, points.to_dict("records"), points.to_numpy(), read_table(csv(points)):
        assert [result.empty for result in basemap.addplot(form)] == 2 * [["flow"]]


def test_the_options_of_the_fit_settle_an_ambiguous_file_of_points():
    rows = BOTH.rename(columns={"flow": "流量"})
    normal, points = (csv(part).decode().encode("cp932") for part in (rows[:N], rows[N:]))
    basemap = fit(read_table(normal, encoding="cp932"))
    for content in points, csv(rows[N:]):
        assert scores(basemap, basemap.read_table(content)) == scores(basemap, rows[N:])


def test_long_points_are_pivoted_as_the_normal_rows_were():
    basemap = fit(read_table(csv(long(NORMAL)), pivot="tag", every="1min"))
    expected = scores(fit(NORMAL), LATER)
    for points in long(LATER), read_table(csv(long(LATER))), LATER:
        assert scores(basemap, points) == expected
    # The export begins just after a reading of `flow`, which later falls silent.
    results = basemap.addplot(long(LATER[:40]).drop([0, *range(10, 40)]))
    assert (results[0].empty, results[0].anomaly) == (["flow"], False)
    assert (results[-1].empty, results[-1].anomaly) == (["flow"], True)


def test_a_point_in_another_unit_is_refused():
    basemap = fit(NORMAL.assign(flow=NORMAL["flow"].astype(str) + " l/min"))
    assert basemap.units == {"flow": "l/min"}
    results = basemap.addplot(LATER[:3].assign(flow=["50 l/min", 50, "3 m³/h"]))
    assert [isinstance(result, RowError) for result in results] == [False, False, True]
    with pytest.raises(InputError, match="'flow' in 'm³/h'; expected 'l/min'"):
        basemap.addplot(LATER.assign(flow=LATER["flow"].astype(str) + " m³/h"))


def test_an_empty_row_keeps_its_place_among_points_and_in_an_embedding():
    points = LATER[:4].drop(columns="time")
    points.iloc[1] = np.nan
    results = fit(NORMAL).addplot(read_table(csv(points) + b"oops,1,1\n,,\n"))
    assert [len(result.empty) for result in results[:4]] == [0, 3, 0, 0]
    assert [result.error[:6] for result in results[4:]] == ["line 6"]
    data = NORMAL[:50].drop(columns="time")
    xy = pd.DataFrame({"x": data["flow"], "y": data["pressure"]})
    data.iloc[30] = xy.iloc[5] = np.nan
    with pytest.raises(InputError, match="embedding: row 5 is empty"):
        drcore.score(read_table(csv(data)), read_table(csv(xy)))


@pytest.mark.parametrize("name", ["T", "cycle_time", "Runtime", "counts"])
def test_beside_a_real_time_a_rising_number_is_a_trend(name):
    rows = BOTH.assign(**{name: (1.5e9 if name == "counts" else 20) + 0.1 * np.arange(2 * N)})
    basemap = fit(rows[:N])
    assert flagged(basemap, rows[N:]) < 0.03
    assert flagged(basemap, rows[N:].assign(**{name: -900})) == 1


def one_after_another(name, n_machines, n_rows):
    rows = wide(n_machines * n_rows).assign(**{name: 1 + np.arange(n_machines * n_rows) // n_rows})
    return rows.assign(vibration=rows["vibration"] + 0.07 * rows[name])


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("name", ["machine_id", "id", "WTG"])
def test_machines_that_were_logged_one_after_another_are_told_apart(name, timed):
    rows = one_after_another(name, 8, 75).drop(columns=[] if timed else "time")
    assert flagged(fit(rows), rows[:75].assign(vibration=rows["vibration"] + 0.14)) > 0.95


def test_a_new_engine_of_a_large_fleet_is_no_anomaly():
    rows = one_after_another("unit_id", 30, 30)
    basemap = fit(rows)
    assert basemap.roles["unit_id"] == "category"
    assert flagged(basemap, rows[300:600].assign(unit_id=31)) < 0.05


@pytest.mark.parametrize("order", ["machine", "time"])
def test_each_machine_may_have_a_meter_of_its_own(order):
    rows = pd.concat(
        wide(3000, k).assign(machine=name, FQ=start + np.arange(3000) * (k + 1) / 2)
        for k, (name, start) in enumerate([("A", 1300), ("B", 1000), ("C", 1100)])
    ).sort_values(order, kind="stable")
    basemap = fit(rows[rows.index < 100])
    assert basemap.roles["FQ"] == "trend"
    assert flagged(basemap, later := rows[rows.index > 2800]) < 0.05
    assert flagged(basemap, later.assign(FQ=0)) == 1


HOURS = pd.date_range("2026-03-01", periods=2 * N, freq="h")


@pytest.mark.parametrize(
    "forms",
    [
        {"YY": "%y", "MM": "%m", "DD": "%d"},
        {"ts_year": "%Y", "ts_month": "%m", "ts_day": "%d"},
        {"día": "%d", "mes": "%m", "año": "%Y"},
        {"Year": "%Y", "Month": "%b", "Day": "%d"},
        {"time": "%F %T", "weekday": "%A"},
    ],
)
def test_the_calendar_raises_no_alarm(forms):
    parts = {
        name: [time.strftime(form).lstrip("0") for time in HOURS] for name, form in forms.items()
    }
    rows = BOTH.drop(columns="time").assign(**parts)
    basemap = fit(rows[:120])
    assert {basemap.roles[name] for name in forms} <= {"time", "ignored"}
    assert flagged(basemap, rows[120:]) < 0.05
    basemap.addplot(rows[960:].assign(flow=500), stream=(stream := Stream()))
    assert stream.incidents[0].start_time.replace(tzinfo=None) == HOURS[960]


def test_a_trend_needs_dates_that_are_clear():
    rows = BOTH.assign(time=HOURS.strftime("%d/%m/%Y %H:%M"), kwh=np.arange(2 * N) / 2)
    with pytest.raises(InputError, match=r"the trend 'kwh' needs times.*day_first"):
        fit(rows[:100])
    assert flagged(fit(read_table(rows[:100], day_first=True)), rows[100:]) < 0.05


@pytest.mark.parametrize("degrees", [7200, -9999, 999])
def test_an_angle_far_beyond_the_circle_is_an_anomaly(degrees):
    basemap = fit(NORMAL.assign(wind_dir=np.random.default_rng(1).uniform(0, 360, N)))
    (result,) = basemap.addplot(LATER[:1].assign(wind_dir=degrees))
    assert (result.anomaly, result.contributions[0].value) == (True, degrees)


def test_long_points_must_have_the_tags_of_the_fit():
    basemap = fit(read_table(long(NORMAL), pivot="tag", every="1min"))
    points = long(LATER[:8])
    shouted = points.assign(tag=points["tag"].str.upper())
    assert scores(basemap, shouted) == scores(basemap, LATER[:8])
    with pytest.raises(InputError, match=r"basemap's tags 'flow'.*got 'PLC.flow'"):
        basemap.addplot(points.assign(tag="PLC." + points["tag"]))
    table = basemap.read_table(points.replace("flow", "flux"))
    assert [result.anomaly for result in basemap.addplot(table)] == 5 * [False] + 3 * [True]
    assert "'flux' are not among" in table.origin.notes[1]
    assert table.origin.notes[2] == "'flow' have no reading"
