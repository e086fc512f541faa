from datetime import UTC, timedelta

import httpx
import numpy as np
import pandas as pd
import pytest

import drcore
from drmap import Client
from tests.support.exports import wide
from tests.support.fleet import NORMAL, with_fault
from tests.support.processes import Service, run_drmap, wait_for
from tests.support.streams import COLUMNS, MONDAY, machine, minutes


def test_every_kind_of_point_comes_back_as_it_was_answered(client, new_monitor):
    rows = wide(700).assign(kwh=np.arange(700) * 0.5, vane=np.arange(700) * 77.0 % 360)
    rows = rows.assign(
        shift=np.resize(["early", "late"], 700), mode=np.where(rows["flow"] > 50, "a", "b")
    )
    rows = rows.assign(sample_id=[f"s{n}" for n in range(700)])
    options = {"roles": {"vane": "angle"}, "labels": "mode", "running": "flow > 44"}
    basemap = client.fit_basemap(rows[:600], method="pca", **options)
    name = new_monitor(basemap_id=basemap.id, false_alarm_rate=0.02)
    points = rows[600:].copy()
    points.loc[605, "vibration"], points.loc[610, "shift"] = np.nan, "night"
    batches = points[:50], points[50:].drop(columns=["kwh", "mode", "time"])
    results = [result for batch in batches for result in client.send(name, batch)]
    assert any(result.stopped for result in results)
    history = list(client.monitor_history(name))
    assert [record.result for record in history] == results
    assert history[0].values == points.drop(columns=["time", "sample_id"]).iloc[0].to_dict()
    results = [result for batch in batches for result in client.addplot(basemap.id, batch)]
    assert [record.result for record in client.history(basemap.id)] == results


@pytest.mark.parametrize("step", [1 / 60, 1, 97])
def test_a_trend_is_bounded_and_keeps_the_peaks_of_any_range(client, new_monitor, step):
    name, rows = new_monitor(), machine(6000, seed=1)
    rows[4321, 2], rows[1234, 2] = 170, -30
    times = [time.replace(tzinfo=UTC) for time in minutes(6000, step=step)]
    client.send(name, rows, timestamps=times)
    for points in 1, 7, 500:
        trend = client.trend(name, points=points, column=["Heat"])
        (heat,) = trend.series
        assert points / 3 < len(trend.times) <= points
        assert (sum(trend.rows), max(heat.high), min(heat.low)) == (6000, 170, -30)
        assert np.average(heat.mean, weights=trend.rows) == pytest.approx(
            rows[:, 2].mean(), abs=0.01
        )
    near = client.trend(name, since=times[4300], until=times[4340])
    assert (near.step, near.times) == (0, times[4300:4340])
    assert near.series[2].mean == rows[4300:4340, 2].tolist()
    assert near.series[2].expected[21] == pytest.approx(70, abs=3)
    assert np.argmax(near.score) == 21
    assert client.trend(name, until=MONDAY - timedelta(days=1)).times == []


def test_incidents_their_rows_and_trends_outlive_the_history_and_a_backup(tmp_path):
    def everything(client):
        incidents = list(client.incidents())
        return {
            "monitor": client.monitor("pump"),
            "versions": client.versions("pump"),
            "incidents": incidents,
            "rows": [list(client.incident_rows(incident.id)) for incident in incidents],
            "history": list(client.monitor_history("pump")),
            "trend": client.trend("pump"),
        }

    rows, times = np.r_[with_fault(), machine(1700, seed=5), with_fault()], minutes(2100)
    stream = drcore.Stream()
    expected = drcore.Basemap.fit(NORMAL, method="pca", columns=COLUMNS).addplot(
        rows, stream=stream, timestamps=times
    )
    with (
        Service(tmp_path / "a", 1, DRMAP_HISTORY_LIMIT="300") as service,
        Client(service.url) as client,
    ):
        client.put_monitor("pump", client.fit_basemap(NORMAL, method="pca", columns=COLUMNS).id)
        client.shelve("pump", "1d")
        client.send("pump", rows[:1970], timestamps=times[:1970], ids=range(1970))
        # A longer page could be overtaken by the trimming that this waits for.
        oldest = f"{service.url}/monitors/pump/addplots?limit=1"
        wait_for(lambda: httpx.get(oldest, timeout=60).json()["items"][0]["position"] > 1000)
        first = list(client.incidents())[-1]
        client.review(first.id, acknowledged=True, label="hot")
        before = everything(client)
        assert [r.result for r in before["rows"][-1]] == expected[first.start : first.end + 1]
        assert sum(before["trend"].rows) == 1970
        assert sum(client.trend("pump", since=times[49], until=times[52]).rows) == 3
        assert before["incidents"][-1].label == "hot"
        run_drmap("backup", tmp_path / "backup.zip", "--data-dir", tmp_path / "a")
    assert (
        "1 monitor"
        in run_drmap("restore", tmp_path / "backup.zip", "--data-dir", tmp_path / "b").stdout
    )
    with Service(tmp_path / "b", 1) as service, Client(service.url) as client:
        assert everything(client) == before
        sent = client.send("pump", rows[1960:], timestamps=times[1960:], ids=range(1960, 2100))
        assert sent == expected[1960:]
        assert [(i.start, i.end) for i in client.incidents()][::-1] == [
            (i.start, i.end) for i in stream.incidents
        ]


def test_a_normal_row_of_twenty_columns_takes_at_most_400_bytes(client, http, redis, new_monitor):
    rows = np.random.default_rng(0).normal(size=(8000, 20))
    name = new_monitor(basemap_id=client.fit_basemap(rows[:2000], method="pca").id)
    times = list(pd.date_range(MONDAY, periods=6000, freq="min").astype(str))
    body = {"monitor": name, "points": rows[2000:].tolist(), "timestamps": times}
    for start in range(0, 6000, 500):
        part = {key: body[key][start : start + 500] for key in ("points", "timestamps")}
        http.post("/addplot", json=body | part).raise_for_status()
    client.trend(name)
    owner = redis.hget("drmap:monitors", name).decode().split('"')[3]
    assert sum(redis.memory_usage(key, samples=0) for key in redis.keys(f"*{owner}*")) <= 400 * 6000
