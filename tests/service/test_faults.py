import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

import drcore
from drmap import Client, ServiceError
from tests.support.cluster import Cluster, fault_run
from tests.support.data import blobs, npy
from tests.support.fleet_faults import FleetUnderFaults
from tests.support.jobs import attempts, start_long_fit, wait_until_running
from tests.support.processes import Server, wait_for
from tests.support.receivers import Receiver

ROWS = blobs(100)[0]


@pytest.fixture(scope="module")
def receiver():
    """It is down until a test starts it."""
    yield (down := Receiver())
    down.stop()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, receiver):
    settings = {"DRMAP_DATASET_RETENTION_SECONDS": "3", "DRMAP_MAX_OPEN_JOBS": "12"}
    settings["DRMAP_THREADS"] = "1"  # A long fit stays long on a machine with many cores.
    settings["DRMAP_DESTINATIONS"] = json.dumps({"hook": receiver.destination})
    with Cluster(tmp_path_factory.mktemp("redis"), 2, 2, **settings) as running:
        yield running


@pytest.fixture
def client(cluster):
    for name in set(cluster.names) - set(cluster.parts):  # So that one failure stays one.
        cluster.start(name)
    cluster.await_ready()
    with Client(cluster.urls[0]) as session:
        yield session
        for job_id in cluster.redis.zrange("drmap:open_jobs", 0, -1):
            session.cancel(job_id.decode())
        for basemap in session.basemaps():
            session.delete_basemap(basemap.id)


def test_nothing_is_lost_or_doubled_while_each_part_is_killed(cluster, client, receiver, tmp_path):
    with FleetUnderFaults(cluster, receiver, tmp_path) as fleet:
        counts = fault_run(cluster, 700, pause=0.01)
        monitored = fleet.finish()
    assert monitored.pop("messages due") == monitored.pop("distinct messages received")
    assert all(map(monitored.pop, ["rows", "incidents", "acknowledgements"]))
    assert set(monitored.values()) == {0}
    assert counts.pop("retried") > 0
    assert counts == {
        "acknowledged": 700,
        "lost or changed": 0,
        "recorded twice": 0,
        "drift as in the library": True,
        **dict.fromkeys(["jobs", "jobs done", "basemaps made"], 10),
    }


def test_a_fit_whose_worker_is_killed_is_done_once_by_another(cluster, client):
    job_id = start_long_fit(cluster.urls[0], steps=3000, n_rows=1200)
    wait_until_running(client, job_id)
    name, _ = cluster.running(job_id)
    cluster.kill(name)
    assert client.job(job_id, wait=60).status == "done"
    assert attempts(cluster.redis, job_id) == 2
    assert len(list(client.basemaps())) == 1
    cluster.start(name)


def test_a_job_that_keeps_killing_its_process_fails_and_says_why(cluster, client):
    job_id = start_long_fit(cluster.urls[0])
    for attempt in (1, 2, 3):
        wait_for(
            lambda n=attempt: (
                attempts(cluster.redis, job_id) == n and client.job(job_id).progress > 0
            )
        )
        cluster.running(job_id)[1].kill()
    assert "died 3 times" in client.job(job_id, wait=60).error.detail
    assert list(client.basemaps()) == []


def test_a_long_job_runs_once_and_keeps_its_dataset(cluster, client):
    idle, dataset = client.upload(ROWS), client.upload(blobs(2000)[0])
    body = {"data": dataset.id, "params": {"steps": 10_000}}
    job_id = post(cluster, "/basemap", json=body, headers={"Prefer": "respond-async"}).json()["id"]
    wait_until_running(client, job_id)
    assert client.job(job_id, wait=7).status == "running"
    assert attempts(cluster.redis, job_id) == 1
    assert idle not in client.datasets()
    assert dataset in client.datasets()
    client.cancel(job_id)
    wait_for(lambda: not list(client.datasets()))


def test_cancelling_stops_a_method_that_never_asks(cluster, client):
    form = {"method": "tsne", "params": '{"library": "sklearn"}'}
    files, headers = {"data": npy(blobs(30_000)[0])}, {"Prefer": "respond-async"}
    job_id = post(cluster, "/basemap", files=files, data=form, headers=headers).json()["id"]
    child = cluster.running(job_id)[1]
    # Until the method itself runs, the job would notice the cancelling and end by itself.
    before = child.cpu_times().user
    wait_for(lambda: child.cpu_times().user > before + 3)
    client.cancel(job_id)
    wait_for(lambda: not child.is_running(), 60)


def test_a_job_whose_message_is_lost_is_queued_again_and_the_queue_has_a_limit(cluster, client):
    busy = [start_long_fit(cluster.urls[0]) for _ in range(2)]
    wait_for(lambda: all(client.job(job_id).status == "running" for job_id in busy))
    waiting = [start_long_fit(cluster.urls[0], steps=10, n_rows=20) for _ in range(10)]
    refused = post(cluster, "/basemap", json={"data": ROWS.tolist()})
    assert refused.status_code == 429
    assert refused.headers["Retry-After"] == "10"
    assert cluster.redis.delete("drmap:queue:bandmap")
    for job_id in busy:
        client.cancel(job_id)
    assert {client.job(job_id, wait=60).status for job_id in waiting} == {"done"}


def on_disk(cluster, rows):
    logs = cluster.folder.glob("appendonlydir/*.aof")
    return any(rows.tobytes()[-4000:] in log.read_bytes() for log in logs)


@contextmanager
def restarting_redis_before_a_worker_is_free(cluster, client, until=lambda: True):
    busy = [start_long_fit(cluster.urls[0]) for _ in range(2)]
    wait_for(lambda: all(client.job(job_id).status == "running" for job_id in busy))
    yield
    cluster.kill("redis")
    cluster.start("redis")
    cluster.await_ready()
    wait_for(until)
    for job_id in busy:
        client.cancel(job_id)


def test_the_data_of_a_score_that_is_answered_at_once_never_reaches_the_disk(cluster, client):
    rows = blobs(300, seed=11)[0]
    assert client.score(rows, rows[:, :2]) == drcore.score(rows, rows[:, :2])
    assert not on_disk(cluster, rows)


@pytest.mark.parametrize("prefer", ["respond-async", ""])
def test_a_score_that_got_a_202_outlives_redis(cluster, client, prefer):
    rows = blobs(300, 500, seed=12 + len(prefer))[0]
    parts = {"files": {"data": npy(rows), "embedding": npy(rows[:, :2])}, "trust_env": False}
    with (
        Server("api", **cluster.variables, DRMAP_WAIT_SECONDS="0.2") as hasty,
        restarting_redis_before_a_worker_is_free(cluster, client),
    ):
        reply = httpx.post(f"{hasty.url}/score", **parts, headers={"Prefer": prefer}, timeout=60)
        assert reply.status_code == 202
        assert on_disk(cluster, rows)
    job = client.job(reply.json()["id"], wait=60)
    assert job.result["metrics"] == drcore.score(rows, rows[:, :2]).metrics


def test_the_client_sends_a_score_again_whose_data_redis_lost(cluster, client):
    rows = blobs(300, seed=13)[0]

    def newest_job():
        return max(cluster.redis.zrange("drmap:open_jobs", 0, -1)).decode()

    with ThreadPoolExecutor() as pool:
        with restarting_redis_before_a_worker_is_free(
            cluster, client, until=lambda: newest_job() > first
        ):
            report = pool.submit(client.score, rows, rows[:, :2])
            wait_for(lambda: cluster.redis.zcard("drmap:open_jobs") == 3)
            first = newest_job()
        assert report.result() == drcore.score(rows, rows[:, :2])
    assert client.job(first).error.code == "unavailable"


def post(cluster, path, **parts):
    return httpx.post(cluster.urls[0] + path, **parts, trust_env=False, timeout=60)


def test_a_full_redis_refuses_whole_and_recovers(cluster, client):
    basemap, redis = client.fit_basemap(ROWS, method="pca"), cluster.redis
    chunks, large = set(redis.keys("drmap:chunk:*")), npy(blobs(50_000)[0])
    try:
        # Room for a part of an upload; then for a fit's input, but not for its basemap; then none.
        for room, path, field in [(1.5e6, "/datasets", "file"), (7e6, "/basemap", "data")]:
            redis.config_set("maxmemory", int(redis.info()["used_memory"] + room))
            form = {"method": "pca"} if field == "data" else {}
            reply = post(cluster, path, files={field: large}, data=form)
            assert reply.status_code == 503
            assert reply.headers["Retry-After"] == "2"
            assert set(redis.keys("drmap:chunk:*")) <= chunks
        redis.config_set("maxmemory", 1)
        with (
            Client(cluster.urls[0], patience=0) as hasty,
            pytest.raises(ServiceError, match="Redis"),
        ):
            hasty.addplot(basemap.id, ROWS[:1])
        assert [listed.id for listed in client.basemaps()] == [basemap.id]
        client.delete_basemap(basemap.id)
    finally:
        redis.config_set("maxmemory", 0)
    assert client.addplot(client.fit_basemap(ROWS, method="pca").id, ROWS[:1])


@pytest.mark.parametrize("trouble", ["killed", "frozen"])
def test_while_redis_is_away_calls_get_503_and_the_feed_resumes(cluster, client, trouble):
    basemap = client.fit_basemap(ROWS, method="pca")
    client.addplot(basemap.id, ROWS[:1], ids=["before"])
    feed = client.events(basemap.id, after="0-0")
    assert next(feed).id == "before"
    if trouble == "killed":
        cluster.kill("redis")
    else:
        cluster.parts["redis"].popen.send_signal(signal.SIGSTOP)
    reply = post(
        cluster,
        "/addplot",
        json={"basemap_id": basemap.id, "points": ROWS[:1].tolist(), "record": False},
    )
    for_toorpia = post(cluster, "/toorpia/data/basemap_csvform", files={"files": npy(ROWS)})
    if trouble == "killed":
        cluster.start("redis")
    else:
        cluster.parts["redis"].popen.send_signal(signal.SIGCONT)
    assert reply.status_code == 503
    assert reply.headers["Retry-After"] == "2"
    assert for_toorpia.status_code == 503
    assert for_toorpia.headers["Retry-After"] == "2"
    client.addplot(basemap.id, ROWS[:1], ids=["after"])
    assert next(feed).id == "after"
