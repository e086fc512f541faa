import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from drcore.errors import LimitError
from drcore.tables.matrices import as_table
from drmap.launcher.embedded_redis import embedded_redis
from drmap_backend.basemaps.schemas import BasemapRequest
from drmap_backend.common.settings import StoreSettings
from drmap_backend.jobs.store import Call
from drmap_backend.points.recorder_scripts import MAX_STREAMS
from drmap_backend.points.schemas import AddplotRequest, HistoryFilter
from drmap_backend.store import Store
from tests.support.data import blobs
from tests.support.processes import environment
from tests.support.stores import addplot

ROWS = blobs(80)[0]


def open_store(url, **settings):
    (store := Store(StoreSettings(redis_url=url, **settings))).open()
    return store


def test_a_repeated_fit_with_one_key_is_one_fit(http, client):
    body = {"data": ROWS.tolist(), "method": "pca", "name": "fitted nightly"}
    headers = {"Idempotency-Key": "nightly"}
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: http.post("/basemap", json=body, headers=headers), range(4))
        (basemap_id,) = {reply.json()["id"] for reply in replies}
    assert [info.id for info in client.basemaps() if info.name == body["name"]] == [basemap_id]
    assert http.post("/basemap", json=body | {"seed": 1}, headers=headers).status_code == 409
    headers = {"Idempotency-Key": "two points"}
    point = {"basemap_id": basemap_id, "points": ROWS[:2].tolist()}
    assert len({http.post("/addplot", json=point, headers=headers).text for _ in range(2)}) == 1
    job = http.post("/addplot", json=point, headers=headers | {"Prefer": "respond-async"}).json()
    assert client.job(job["id"], wait=60).status == "done"
    assert http.post("/addplot", json=point | {"stream": "b"}, headers=headers).status_code == 409
    assert len(list(client.history(basemap_id))) == 2


def test_metrics_count_calls_and_points(http, client):
    def readings():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    basemap, before = client.fit_basemap(ROWS, method="pca"), readings()
    client.addplot(basemap.id, [8 * [1000]])
    after = readings()
    for name in [
        ("drmap_points_total", "anomaly"),
        ("drmap_requests_total", "POST", "/addplot", "200"),
    ]:
        assert after[name] == before.get(name, 0) + 1
    assert after["drmap_workers",] == after["drmap_redis_up",] == 1
    assert (
        http.get("/health", headers={"X-Request-ID": "mine-1"}).headers["X-Request-ID"] == "mine-1"
    )


def test_a_history_is_bounded_in_bytes_and_its_streams_in_number(service, client, redis):
    basemap, store = (
        client.fit_basemap(ROWS, method="pca"),
        open_store(service.redis_url, history_bytes=2500),
    )
    request = AddplotRequest(
        basemap_id=basemap.id, points=as_table(ROWS, "points"), ids=list(range(80))
    )
    addplot(store, request)
    kept = [record.id for record in client.history(basemap.id)]
    assert 10 < len(kept) == redis.hlen(f"drmap:seen:{basemap.id}") < 25
    assert kept[-1] == "79"
    redis.hset(f"drmap:levels:{basemap.id}", mapping=dict.fromkeys(range(MAX_STREAMS), 0))
    with pytest.raises(LimitError, match="10,000 streams"):
        addplot(store, request.model_copy(update={"stream": "one more"}))


def test_a_job_past_its_time_fails(tmp_path):
    with embedded_redis(tmp_path) as (_, url):
        store = open_store(url, job_seconds=5)
        job_id = store.jobs.submit("basemap", BasemapRequest(data=as_table(ROWS, "data")), Call())
        assert store.leases.start(job_id, "me")
        assert not store.leases.start(job_id, "other")
        store.redis.hincrby(f"drmap:job:{job_id}", "started", -6)
        assert [store.leases.renew({"me": job_id}) for _ in range(2)] == [set(), {"me"}]
        assert "over 5 seconds" in store.jobs.get(job_id)[0].error.detail
        assert store.redis.keys("drmap:chunk:*") == []


def test_a_backup_of_a_running_service_restores_elsewhere(service, client, tmp_path):
    basemap = client.fit_basemap(ROWS, method="pca", name="kept")
    results = client.addplot(basemap.id, 1.3 * ROWS[:9], stream="s", ids=range(9))
    for command, folder in [("backup", service.data_dir), ("restore", tmp_path / "new")]:
        arguments = ["drmap", command, tmp_path / "all.zip", "--data-dir", folder]
        subprocess.run(arguments, env=environment(), check=True)
    with embedded_redis(tmp_path / "new") as (_, url):
        store = open_store(url)
        assert list(store.basemaps.everything()) == list(client.basemaps())
        assert list(
            store.history.records(store.basemaps.journal(basemap.id), HistoryFilter())
        ) == list(client.history(basemap.id))
        again = AddplotRequest(
            basemap_id=basemap.id, points=as_table(1.3 * ROWS[8:10], "p"), stream="s", ids=[8, 9]
        )
        expected = [results[8], *client.addplot(basemap.id, 1.3 * ROWS[9:10], stream="s")]
        assert addplot(store, again).results == expected
