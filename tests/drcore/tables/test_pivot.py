import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drcore import Basemap, InputError, read_table
from drcore.errors import LimitError
from drcore.tables.times import parse_times
from tests.support.exports import START, csv, long, wide

WIDE = wide()
LONG = long(WIDE)
STEP = {"pivot": "tag", "every": "1min"}


def assert_is_wide(table, frame=WIDE):
    assert set(table.columns) == set(frame)
    assert [t.replace(tzinfo=None) for t in parse_times(table.cells(0))] == list(frame["time"])
    np.testing.assert_array_equal(table.values[:, 1:], frame[list(table.columns[1:])])


def with_times(form):
    return LONG.assign(time=LONG["time"].dt.strftime(form))


def records(frame):
    return frame.astype({"time": str}).to_dict("records")


DAYS = ((LONG["time"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(6)
MILLISECONDS = LONG["time"].astype("datetime64[ms]").astype(int)
PARTS = {p: getattr(LONG["time"].dt, p) for p in ("year", "month", "day", "hour", "minute")}
SAVED = pd.date_range("2026-04-01", periods=len(LONG), freq="ms")
IS_FLOW = LONG["tag"] == "flow"
TYPED = LONG[["time", "tag"]].assign(
    intvalue=LONG["value"].where(IS_FLOW), floatvalue=LONG["value"].mask(IS_FLOW), stringvalue=None
)
ANNOTATED = b"\n".join(
    b"#group,false,true,false\n#datatype,dateTime:RFC3339,string,double\n#default,,,\n"
    + csv(part.assign(**{"": None})[["", *LONG]])
    for _, part in LONG.groupby("tag")
)
FORMS = {
    "by tag": csv(LONG),
    "by time": csv(LONG.sort_values("time")),
    "shuffled": csv(LONG.sample(frac=1, random_state=0)),
    "German": csv(LONG, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"),
    "American": csv(with_times("%m/%d/%Y %I:%M:%S %p")),
    "month names": csv(with_times("%d-%b-%y %H:%M:%S.250")),
    "UTC": csv(with_times("%Y-%m-%dT%H:%M:%S.000Z")),
    "a zone": csv(with_times("%Y-%m-%dT%H:%M:%S+05:30")),
    "Unix milliseconds": csv(LONG.assign(time=LONG["time"].astype("datetime64[ms]").astype(int))),
    "a date and a clock": csv(with_times("%H:%M:%S").assign(date="2026-03-16")),
    "units": csv(LONG.assign(value=LONG["value"].astype(str) + " " + LONG["tag"].str[0] + "/s")),
    "more columns": csv(LONG.assign(start=START, quality=192, host="north", unit="m")),
    "no telling names": csv(LONG.set_axis(["時刻", "tag", "値"], axis=1)),
    "a spreadsheet's days": csv(LONG.assign(time=DAYS).rename(columns={"time": "Timestamp"})),
    "digits": csv(with_times("%Y%m%d%H%M%S")),
    "a date and a clock in digits": csv(with_times("%H%M%S").assign(date=20260316)),
    "points in the clock": csv(with_times("%Y-%m-%d %H.%M.%S")),
    "a column for each part": csv(LONG.drop(columns="time").assign(**PARTS)),
    "Unix nanoseconds": csv(LONG.assign(time=MILLISECONDS * 10**6)),
    "a stamp": csv(LONG.drop(columns="time").assign(t_stamp=MILLISECONDS)),
    "the time of saving": csv(LONG.assign(inserted_at=SAVED)[["inserted_at", *LONG]]),
    "flags": csv(LONG.assign(status=0, questionable=False, substituted=False, annotated=False)),
    "a code and no telling name": csv(LONG.rename(columns={"value": "PV"}).assign(quality=192)),
    "a column for each type": csv(TYPED),
    "annotations": ANNOTATED,
    "a logger's notes": csv(LONG[["tag", "time", "value"]]) + b"$RT_COUNT$,720,\n",
    "a list for each tag": json.dumps([records(part) for _, part in LONG.groupby("tag")]).encode(),
    "an envelope": json.dumps({"Items": records(LONG), "Links": {}}).encode(),
    "an index of time and tag": LONG.set_index(["time", "tag"]),
    "a file without rows": [csv(LONG[:300]), csv(LONG[:0]), csv(LONG[300:])],
    "files that overlap": [csv(LONG.assign(export="a")), csv(LONG[100:].assign(export="b"))],
    "Parquet": LONG.to_parquet(),
    "JSON": LONG.to_json(orient="records", date_format="iso").encode(),
    "a data frame": LONG,
    "a file for each tag": [csv(part) for _, part in LONG.groupby("tag")],
    "a file for each hour": [csv(part) for _, part in LONG.groupby(LONG["time"].dt.hour)][::-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_long_form_gives_the_wide_table(form):
    assert_is_wide(read_table(FORMS[form], **STEP))


@pytest.mark.parametrize("form", [form for form in FORMS if "file" not in form])
def test_no_long_form_is_fitted_as_it_stands(form):
    with pytest.raises(InputError, match=r"long table.*pivot='tag'"):
        Basemap.fit(read_table(FORMS[form]), method="pca")


def test_one_sensor_with_modes_or_machines_is_no_long_table():
    modes = WIDE[["time", "flow"]].assign(mode=np.where(WIDE["flow"] > 50, "high", "low"))
    assert Basemap.fit(modes, method="pca").roles["mode"] == "category"
    fleet = LONG.set_axis(["time", "machine", "flow"], axis=1)
    assert Basemap.fit(fleet, method="pca").roles["machine"] == "category"
    assert Basemap.fit(LONG, method="pca", roles={"tag": "category"}).roles["value"] == "number"


NUMBERED = LONG.assign(tag=40_001 + pd.factorize(LONG["tag"])[0])


@pytest.mark.parametrize("order", ["time", "tag"])
@pytest.mark.parametrize(
    ("rows", "names", "tag"),
    [
        (NUMBERED, ["time", "address", "data"], "address"),
        (NUMBERED.assign(quality=128), ["Zeit", "Messpunkt", "Messwert", "Güte"], "Messpunkt"),
        (LONG.assign(a=LONG["value"] * 0.9, b=LONG["value"] * 1.1), list("tpxab"), "p"),
        (LONG.assign(quality=192), None, "1"),
    ],
)
def test_a_long_table_shows_in_its_form(rows, names, tag, order):
    rows = rows.assign(time=rows["time"].dt.floor("min")).sort_values(order, kind="stable")
    with pytest.raises(InputError, match=f"long table.*pivot='{tag}'"):
        Basemap.fit(read_table(csv(rows, header=names or False)), method="pca")


def test_a_fleet_of_large_and_small_machines_is_no_long_table():
    large = wide(seed=1).set_index("time").mul(50).reset_index()
    fleet = pd.concat([WIDE.assign(WTG="small"), large.assign(WTG="large")])
    assert Basemap.fit(fleet, method="pca").roles["WTG"] == "category"


def test_annotations_far_below_a_given_header_are_skipped():
    assert_is_wide(read_table(ANNOTATED, **STEP, header=4))


def test_options_name_the_times_and_the_values():
    rows = LONG.rename(columns={"time": "taken", "value": "x"}).assign(sent=SAVED, battery=3.3)
    with pytest.raises(InputError, match=r"'taken', 'sent' each hold times.*`time_column`"):
        read_table(rows, **STEP)
    assert_is_wide(read_table(rows, **STEP, time_column="taken", value_column="x"))


def test_times_that_are_plain_numbers_need_their_unit():
    with pytest.raises(InputError, match="`time_unit`"):
        read_table(LONG.assign(time=DAYS), **STEP)
    assert_is_wide(read_table(LONG.assign(time=DAYS), **STEP, time_unit="d"))
    elapsed = LONG.drop(columns="time").assign(time_ms=MILLISECONDS - START.value // 10**6)
    assert read_table(elapsed, **STEP).cells(0) == list(range(0, 240 * 60, 60))


def test_a_reading_whose_name_speaks_of_time_is_kept():
    rows = LONG.rename(columns={"value": "runtime"}).assign(hr=7)
    assert read_table(rows, **STEP).columns[1:3] == ("flow runtime", "flow hr")


NORTH = long(WIDE, jitter=False)
SOUTH = long(wide(seed=1), jitter=False)


@pytest.mark.parametrize("name", ["machine", "Ort"])
@pytest.mark.parametrize("kept", [slice(None), slice(None, None, 11), slice(8)])
def test_a_second_series_is_noticed_in_any_file_and_however_sparse(name, kept):
    parts = [NORTH.assign(**{name: "north"}), SOUTH.assign(**{name: "south"})[kept]]
    for source in pd.concat(parts), list(map(csv, parts)):
        with pytest.raises(InputError, match=f"several series, by '{name}'"):
            read_table(source, **STEP)


def test_files_that_disagree_are_refused():
    with pytest.raises(InputError, match="different readings of 'flow' at the same times"):
        read_table([csv(NORTH), csv(SOUTH)], **STEP)


@pytest.mark.parametrize("jitter", [True, False])
def test_the_hour_that_repeats_in_autumn_is_noted(jitter):
    times = pd.date_range("2026-10-25", periods=240, freq="min", tz="UTC")
    rows = WIDE.assign(time=times.tz_convert("Europe/Berlin").tz_localize(None))
    assert "summer time" in read_table(long(rows, jitter), **STEP).origin.notes[-1]
    assert len(read_table(LONG, **STEP).origin.notes) == 1


def test_tags_need_a_step_only_if_they_have_times_of_their_own():
    assert_is_wide(read_table(long(WIDE, jitter=False), pivot="tag"))
    with pytest.raises(InputError, match="`every`"):
        read_table(LONG, pivot="tag")


@settings(deadline=None, max_examples=30)
@given(st.integers(0, 2**32 - 1), st.sampled_from(["20s", "1min", "5min"]))
def test_readings_hold_as_in_pandas(seed, every):
    rng = np.random.default_rng(seed)
    times = START + pd.to_timedelta(rng.choice(3600, 300, replace=False), "s")
    readings = pd.DataFrame({"time": times, "tag": rng.choice(list("abc"), 300)})
    readings["value"] = rng.normal(size=300)
    table = read_table(csv(readings), pivot="tag", every=every, max_age=3 * pd.Timedelta(every))
    expected = readings.pivot(index="time", columns="tag", values="value").resample(every).last()
    np.testing.assert_array_equal(
        table.values[:, 1:], expected.ffill(limit=3)[[*table.columns[1:]]]
    )


def test_a_slow_tag_holds_and_a_dead_one_does_not():
    minute = (LONG["time"] - START).dt.seconds // 60
    kept = np.select(
        [LONG["tag"] == "flow", LONG["tag"] == "pressure"], [minute < 100, minute % 60 == 0], True
    )
    table = read_table(LONG[kept], **STEP)
    assert np.isfinite(table.numbers(2)).all()
    assert np.isfinite(table.numbers(1)[:105]).all()
    assert np.isnan(table.numbers(1)[120:]).all()
    assert "'flow' fell silent" in table.origin.notes[-1]


def test_a_pause_of_all_tags_gives_no_rows():
    both = pd.concat([WIDE, wide(start=START + pd.Timedelta(days=3))])
    assert_is_wide(read_table(long(both), **STEP), both)


def test_a_bad_reading_is_empty_and_a_state_is_text():
    readings = LONG.astype({"value": object}).assign(quality="Good")
    readings.loc[5, "quality"] = "Bad: sensor failure"
    readings.loc[7, "value"] = "unavailable"
    states = pd.DataFrame({"time": WIDE["time"][[0, 100]], "tag": "pump", "value": ["on", "off"]})
    table = read_table(csv(pd.concat([readings, states])), **STEP)
    assert np.flatnonzero(np.isnan(table.numbers(1))).tolist() == [5, 7]
    assert table.cells(4) == 100 * ["on"] + 140 * ["off"]


def test_the_same_tag_of_two_machines_is_not_mixed():
    fleet = pd.concat([LONG.assign(host="north"), long(wide(seed=1), seed=1).assign(host="south")])
    with pytest.raises(InputError, match="several series, by 'host'"):
        read_table(fleet, **STEP)
    table = read_table(fleet, pivot=["host", "tag"], every=60)
    assert table.numbers(table.columns.index("north flow")).tolist() == WIDE["flow"].tolist()


def test_the_clocks_going_forward_makes_no_gap():
    times = pd.date_range("2026-03-29 01:00", periods=240, freq="min", tz="Europe/Berlin")
    table = read_table(csv(long(WIDE.assign(time=times))), **STEP)
    assert table.cells(0)[59:61] == ["2026-03-29 01:59:00+01:00", "2026-03-29 03:00:00+02:00"]


def test_an_ambiguous_date_needs_its_option():
    content = csv(with_times("03/04/2026 %H:%M:%S"))
    with pytest.raises(InputError, match=r"line 2 has the time '03/04/2026.*day_first"):
        read_table(content, **STEP)
    assert read_table(content, **STEP, day_first=True).cell(0, 0) == "2026-04-03 08:00:00"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pivot": "sensor"}, "pivot: no column is called 'sensor'"),
        ({"every": "1min"}, "expected `pivot`"),
        ({"pivot": "tag", "every": "1M"}, "every.*expected seconds, or a length"),
        ({"pivot": "tag", "every": 0}, "every"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        read_table(csv(LONG), **options)


def test_a_tiny_step_is_refused_before_its_rows_are_made():
    with pytest.raises(LimitError):
        read_table(LONG, pivot="tag", every="1ms")


def test_a_file_for_each_tag_is_named_by_its_file(tmp_path):
    paths = [tmp_path / f"{tag}.csv" for tag in WIDE.columns[1:]]
    for path in paths:
        path.write_bytes(csv(LONG[LONG["tag"] == path.stem].drop(columns="tag")))
    with pytest.raises(InputError, match=r"pivot='\(file\)'"):
        Basemap.fit(read_table(paths))
    assert_is_wide(read_table(paths, pivot="(file)", every="1min"))
