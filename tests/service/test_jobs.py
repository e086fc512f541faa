import base64
import json
from functools import partial

import httpx
import pytest

from drmap import Client
from drmap_backend.common.settings import StoreSettings
from drmap_backend.storage.blobs import CHUNK_BYTES
from drmap_backend.store import Store
from tests.support.data import blobs, npy
from tests.support.jobs import start_long_fit, wait_until_running
from tests.support.processes import Server

ROWS, _ = blobs(60)


def test_a_finished_job_holds_the_reply(http):
    body = {"data": ROWS.tolist(), "embedding": ROWS[:, :2].tolist()}
    accepted = http.post("/score", json=body, headers={"Prefer": "respond-async"})
    assert accepted.status_code == 202
    job = http.get(accepted.headers["Location"], params={"wait": 60}).json()
    assert job["status"] == "done"
    assert job["progress"] == 1
    assert job["error"] is None
    assert job["result"] == http.post("/score", json=body).json()


def test_a_failed_job_holds_the_problem(http, client):
    accepted = http.post("/basemap", json={"data": [[1]]}, headers={"Prefer": "respond-async"})
    job = client.job(accepted.json()["id"], wait=60)
    assert job.status == "failed"
    assert job.error.status == 422


def test_only_ids_cross_the_broker_and_a_cancelled_fit_leaves_nothing(service, client, redis):
    before, job_ids = list(client.basemaps()), [start_long_fit(service.url) for _ in range(3)]
    wait_until_running(client, job_ids[1])
    (message,) = map(json.loads, redis.lrange("drmap:queue:bandmap", 0, -1))
    assert message["content-type"] == "application/json"
    assert json.loads(base64.b64decode(message["body"]))[:2] == [[job_ids[2]], {}]
    for job_id in job_ids:
        client.cancel(job_id)
        assert client.job(job_id).status == "cancelled"
    client.score(ROWS, ROWS)
    assert list(client.basemaps()) == before


def test_the_client_follows_a_job_that_outlasts_the_wait(service):
    settings = {"DRMAP_REDIS_URL": service.redis_url, "DRMAP_WAIT_SECONDS": "0"}
    with Server("api", DRMAP_MAX_BODY_BYTES="500000", **settings) as hasty:
        post = partial(httpx.post, trust_env=False, timeout=60)
        assert post(f"{hasty.url}/basemap", files={"data": npy(blobs(500)[0])}).status_code == 202
        with Client(hasty.url) as client:
            assert client.fit_basemap(blobs(500)[0]).n_rows == 500
        refused = post(f"{hasty.url}/score", files={"data": bytes(10**6)})
        assert refused.status_code == 413
        assert refused.json()["code"] == "limit_exceeded"


def test_the_client_reports_progress(client):
    shares = []
    client.fit_basemap(ROWS, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("n_rows", [CHUNK_BYTES // 64, 3 * CHUNK_BYTES // 64 + 1])
def test_arrays_are_stored_in_chunks_and_deleted_whole(service, client, redis, n_rows):
    rows = blobs(n_rows)[0]
    dataset = client.upload(rows)
    datasets = Store(StoreSettings(redis_url=service.redis_url)).datasets
    stored = datasets.locate(dataset.id)
    assert max(map(redis.strlen, stored.blob.chunks)) == CHUNK_BYTES
    assert {redis.ttl(chunk) for chunk in stored.blob.chunks} == {-1}
    assert (datasets.load(dataset.id).values == rows).all()
    client.delete_dataset(dataset.id)
    assert not redis.exists(*stored.blob.chunks)


def test_a_preference_counts_in_any_of_its_headers(http):
    body = {"data": ROWS.tolist(), "embedding": ROWS[:, :2].tolist()}
    headers = [("Prefer", "handling=lenient"), ("Prefer", "wait=5, Respond-Async")]
    assert http.post("/score", json=body, headers=headers).status_code == 202


def started(http, path, **body):
    return http.post(path, json=body, headers={"Prefer": "respond-async"}).json()["id"]


def result_keys(service, job_id):
    _, result = Store(StoreSettings(redis_url=service.redis_url)).jobs.get(job_id)
    return result.chunks


def test_a_forgotten_job_leaves_no_result(service, client, http, redis):
    job_id = started(http, "/score", data=ROWS.tolist(), embedding=ROWS.tolist())
    assert client.job(job_id, wait=60).status == "done"
    chunks = result_keys(service, job_id)
    client.cancel(job_id, forget=True)
    assert http.get(f"/jobs/{job_id}").status_code == 404
    assert not redis.exists(*chunks)


def test_a_basemap_takes_the_jobs_that_were_made_for_it_along(service, client, http, redis):
    fit_id = started(http, "/basemap", data=ROWS.tolist(), method="pca")
    basemap_id = client.job(fit_id, wait=60).model_dump()["result"]["id"]
    addplot_id = started(http, "/addplot", basemap_id=basemap_id, points=ROWS.tolist())
    assert client.job(addplot_id, wait=60).status == "done"
    chunks = [*result_keys(service, fit_id), *result_keys(service, addplot_id)]
    client.delete_basemap(basemap_id)
    assert http.get(f"/jobs/{fit_id}").status_code == 404
    assert http.get(f"/jobs/{addplot_id}").status_code == 404
    assert not redis.exists(*chunks)
    assert not redis.keys(f"*{basemap_id}*")
