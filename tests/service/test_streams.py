import csv
import io
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

import numpy as np
import pytest

import drcore
from drcore.tables.matrices import as_table
from drmap import Client, ServiceError
from drmap_backend.common.settings import StoreSettings
from drmap_backend.points.schemas import AddplotRequest
from drmap_backend.store import Store
from tests.support.data import blobs
from tests.support.processes import Server, wait_for
from tests.support.stores import addplot
from tests.support.streams import COLUMNS, fit, machine, minutes

ROWS, POINTS = blobs(300)[0], 1.3 * blobs(60, seed=1)[0]
LOCAL = drcore.Basemap.fit(ROWS, method="pca")


@pytest.fixture
def basemap_id(client):
    return client.fit_basemap(ROWS, method="pca").id


def test_a_stream_drifts_as_in_the_library_however_it_is_cut(client, basemap_id):
    points = 1.1 * blobs(2300, seed=2)[0]
    results = []
    for part in np.split(points, [1, 2, 40]):
        results += client.addplot(basemap_id, part, stream="line 1")
        client.addplot(basemap_id, 2 * POINTS[:2], stream="line 2")
        client.addplot(basemap_id, 2 * POINTS[:2], stream="line 1", record=False)
    assert results == LOCAL.addplot(points, stream=drcore.Stream())


def test_replicas_share_a_stream_and_record_each_id_once(service, client, basemap_id):
    with Server("api", DRMAP_REDIS_URL=service.redis_url) as replica, Client(replica.url) as other:

        def send(turn):
            number = turn // 2
            return (client, other)[turn % 2].addplot(
                basemap_id, POINTS[[number]], stream="s", ids=[number]
            )

        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(send, range(2 * len(POINTS))))
    assert answers[::2] == answers[1::2]
    history = list(client.history(basemap_id))
    order = [int(record.id) for record in history]
    assert sorted(order) == list(range(len(POINTS)))
    assert [r.result for r in history] == LOCAL.addplot(POINTS[order], stream=drcore.Stream())


def test_an_id_cannot_name_two_points(client, basemap_id):
    first, again = client.addplot(basemap_id, POINTS[[0, 0]], ids=["a", "a"], stream="s")
    assert first == again
    with pytest.raises(ServiceError, match="'a' already names a different point"):
        client.addplot(basemap_id, POINTS[1:3], ids=["b", "a"], stream="s")
    with pytest.raises(ServiceError, match="ids has 1 values, for 2 points"):
        client.addplot(basemap_id, POINTS[:2], ids=["c"])
    assert [record.id for record in client.history(basemap_id)] == ["a"]


def test_a_job_that_runs_twice_records_once_and_old_records_go_with_their_ids(
    service, client, redis, basemap_id
):
    store = Store(StoreSettings(redis_url=service.redis_url, history_limit=100))
    request = AddplotRequest(basemap_id=basemap_id, points=as_table(POINTS, "points"), stream="s")
    assert addplot(store, request, "job") == addplot(store, request, "job")
    assert len(list(client.history(basemap_id))) == 60
    addplot(store, request, "another job")
    assert len(list(client.history(basemap_id))) == redis.hlen(f"drmap:seen:{basemap_id}") == 100


def test_the_history_is_filtered(client, http, basemap_id):
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(60)]
    results = client.addplot(basemap_id, POINTS, stream="a", timestamps=times)
    client.addplot(basemap_id, POINTS[:5], stream="b")
    flagged = [record.result for record in client.history(basemap_id, stream="a", anomaly=True)]
    assert flagged == [result for result in results if result.anomaly] != []
    window = client.history(basemap_id, since=times[10], until="2026-01-01T13:00")
    assert [record.timestamp for record in window] == times[10:13]
    page = http.get(f"/basemap/{basemap_id}/addplots", params={"stream": "b", "limit": 3}).json()
    assert len(list(client.history(basemap_id, after=page["next"]))) == 2


def test_the_csv_keeps_text_as_text(client, http):
    basemap = client.fit_basemap(ROWS[:, :2], columns=["=1+1", "-b"], labels=300 * ["@x"])
    (result,) = client.addplot(basemap.id, [[-99, 0]], stream='+a,"b"\nc', ids=["=cmd()"])
    (row,) = csv.DictReader(io.StringIO(http.get(f"/basemap/{basemap.id}/addplots.csv").text))
    texts = [row[name] for name in ("stream", "id", "label", "column_1", "column_3")]
    assert texts == ['\'+a,"b"\nc', "'=cmd()", "'@x", "'=1+1", ""]
    assert float(row["score"]) == result.score
    assert row["value_1"] == "-99.0"


def test_the_feed_delivers_new_results_resumes_and_ends(client, http, basemap_id):
    client.addplot(basemap_id, POINTS[:1], ids=["before"])
    with http.stream("GET", f"/basemap/{basemap_id}/events") as feed:
        client.addplot(basemap_id, POINTS[1:4], ids=["a", "b\u2028", "c"])
        assert '"id":"a"' in next(line for line in feed.iter_lines() if line.startswith("data:"))
    resumed = client.events(basemap_id, after=list(client.history(basemap_id))[1].cursor)
    assert [record.id for record in islice(resumed, 2)] == ["b\u2028", "c"]
    client.delete_basemap(basemap_id)
    assert list(resumed) == []
    with pytest.raises(ServiceError, match="no basemap"):
        next(client.events(basemap_id))


def test_one_file_serves_the_library_and_another_service(client, basemap_id, tmp_path):
    client.export_basemap(basemap_id, tmp_path / "map")
    imported = client.import_basemap(tmp_path / "map", name="copy")
    expected = client.addplot(basemap_id, POINTS)
    assert drcore.Basemap.load(tmp_path / "map").addplot(POINTS) == expected
    assert client.addplot(imported.id, POINTS) == expected
    (tmp_path / "map").write_bytes(b"PK")
    with pytest.raises(ServiceError, match="not a whole drmap basemap"):
        client.import_basemap(tmp_path / "map")


def test_a_large_batch_is_recorded_whole_or_not_at_all(client, http, redis, basemap_id):
    client.addplot(basemap_id, POINTS[:1], ids=["x"])
    points = blobs(6000, seed=3)[0]
    with pytest.raises(ServiceError, match="'x' already names"):
        client.addplot(basemap_id, points[:1100], ids=[*range(1099), "x"])
    assert redis.xlen(f"drmap:history:{basemap_id}") == 1
    body = {"basemap_id": basemap_id, "points": points.tolist()}
    job_id = http.post("/addplot", json=body, headers={"Prefer": "respond-async"}).json()["id"]
    wait_for(lambda: redis.xlen(f"drmap:history:{basemap_id}") > 1)
    client.cancel(job_id)
    assert client.job(job_id, wait=60).status == "done"
    assert redis.xlen(f"drmap:history:{basemap_id}") == 6001


def test_a_batch_gets_its_turn_while_single_points_keep_arriving(service, client, basemap_id):
    batch, done = blobs(3000, seed=4)[0], threading.Event()

    def send_singles():
        with Client(service.url) as own:
            while not done.is_set():
                own.addplot(basemap_id, POINTS[:1], stream="s", ids=[secrets.token_hex()])

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(send_singles) for _ in range(3)]
        try:
            wait_for(lambda: next(client.history(basemap_id), None))
            results = client.addplot(basemap_id, batch, stream="s", ids=range(len(batch)))
        finally:
            done.set()
    assert [sender.exception() for sender in senders] == 3 * [None]
    history = list(client.history(basemap_id))
    sent = [batch[int(r.id)] if len(r.id) < 5 else POINTS[0] for r in history]
    assert [r.result for r in history if len(r.id) < 5] == results
    assert [r.result for r in history] == LOCAL.addplot(np.array(sent), stream=drcore.Stream())


def test_an_id_stands_for_its_points_levels_and_time_too(client):
    rows = [{"flow": flow, "state": "run"} for flow in ROWS[:150, 0]]
    rows += [{"flow": flow, "state": "idle"} for flow in ROWS[150:, 0]]
    basemap_id = client.fit_basemap(rows, method="pca").id
    send = partial(client.addplot, basemap_id, ids=["a"], timestamps=["2026-01-01T12:00Z"])
    first = send([{"flow": 1, "state": "jam"}])
    assert send([{"flow": 1, "state": "jam"}], timestamps=["2026-01-01T13:00+01:00"]) == first
    with pytest.raises(ServiceError, match="already names a different point"):
        send([{"flow": 1, "state": "fire"}])
    with pytest.raises(ServiceError, match="already names a different point"):
        send([{"flow": 1, "state": "jam"}], timestamps=["2026-01-01T12:01Z"])


@pytest.mark.parametrize("prefer", ["", "respond-async"])
@pytest.mark.parametrize("change", [{"points": POINTS[2:4].tolist()}, {"ids": ["c", "d"]}])
def test_an_idempotency_key_stands_for_one_call(client, http, basemap_id, prefer, change):
    body = {"basemap_id": basemap_id, "points": POINTS[:2].tolist(), "ids": ["a", "b"]}
    key = {"Idempotency-Key": secrets.token_hex()}
    first = http.post("/addplot", json=body, headers=key)
    assert http.post("/addplot", json=body, headers=key).json() == first.json()
    other = http.post("/addplot", json=body | change, headers=key | {"Prefer": prefer})
    assert other.status_code == 409
    assert [record.id for record in client.history(basemap_id)] == ["a", "b"]


def test_a_reader_whose_cursor_was_trimmed_is_told_of_the_gap(service, client, http, basemap_id):
    store = Store(StoreSettings(redis_url=service.redis_url, history_limit=10))

    def add(ids):
        points = as_table(POINTS[ids], "points")
        addplot(store, AddplotRequest(basemap_id=basemap_id, points=points, ids=ids))

    add([0, 1, 2, 3, 4])
    cursors = [record.cursor for record in client.history(basemap_id)]
    add(list(range(5, 14)))
    kept = [str(number) for number in range(4, 14)]
    assert [record.id for record in client.history(basemap_id)] == kept
    assert [record.id for record in client.history(basemap_id, after=cursors[3])] == kept
    for path in "addplots", "addplots.csv":
        reply = http.get(f"/basemap/{basemap_id}/{path}", params={"after": cursors[2]})
        assert reply.status_code == 410
        assert reply.json()["code"] == "history_gap"
    with pytest.raises(ServiceError, match=cursors[3]):
        next(client.events(basemap_id, after=cursors[2]))
    gaps = []
    resumed = client.events(basemap_id, after=cursors[2], on_gap=gaps.append)
    assert [record.id for record in islice(resumed, 10)] == kept
    assert [gap.code for gap in gaps] == ["history_gap"]


def test_a_columns_name_cannot_spoil_the_stored_basemap(client, tmp_path):
    names = {"columns": ["$array", "b"], "weights": {"$array": 2}}
    stored = client.fit_basemap(ROWS[:, :2], method="pca", **names)
    client.export_basemap(stored.id, tmp_path / "map")
    loaded = drcore.Basemap.load(tmp_path / "map")
    assert loaded.weights["$array"] == 2
    assert client.addplot(stored.id, POINTS[:, :2]) == loaded.addplot(POINTS[:, :2])


def test_alarms_are_the_librarys_through_faults_late_rows_and_stops(client):
    normal = machine(600)
    basemap = client.fit_basemap(normal, method="pca", columns=COLUMNS, running="speed > 100")
    rows = machine(300, seed=1)
    rows[40:70, 0] = rows[40, 0]
    rows[100:200, 2] += 16
    rows[250:270] = 0
    times = minutes(300)
    times[130:150] = 20 * times[:1]
    results = []
    for part in np.split(np.arange(300), [1, 50, 51, 130, 150]):
        stamps = [times[row] for row in part]
        results += client.addplot(basemap.id, rows[part], stream="s", timestamps=stamps)
    local = fit(normal, columns=COLUMNS, running="speed > 100")
    assert results == local.addplot(rows, stream=drcore.Stream(), timestamps=times)
    assert all(result.alarm.on for result in results[101:200])
    assert all(result.stopped for result in results[250:270])
