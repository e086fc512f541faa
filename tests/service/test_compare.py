from dataclasses import replace

import drcore
from tests.support.data import blobs, npy
from tests.support.processes import wait_for

ROWS, LABELS = blobs(90)


def without_times(standing):
    return replace(standing, runs=[replace(run, seconds=None) for run in standing.runs])


def test_the_service_ranks_as_the_library_does(client, http, redis):
    methods = ["pca", {"method": "bandmap", "params": {"steps": 40}}, "toorpia"]
    options = {"seeds": [4, 5], "labels": LABELS, "embeddings": {"my.map": ROWS[:, :2]}}
    reply, expected = (
        client.compare(ROWS, methods=methods, **options),
        drcore.compare(ROWS, methods, **options),
    )
    assert list(map(without_times, reply.ranking)) == list(map(without_times, expected.ranking))
    assert reply.recommendation == expected.recommendation
    assert "not available" in reply.ranking[-1].error
    assert "bandmap steps=40" in http.get(reply.url).text
    assert not [key for key in redis.keys("drmap:job:*") if redis.hget(key, "kind") == b"trial"]


def test_one_multipart_call_compares_files(http):
    files = [
        ("data", npy(ROWS)),
        *(("embeddings", (f"{n}.npy", npy(ROWS[:, k : k + 2]))) for k, n in enumerate("ab")),
    ]
    reply = http.post("/compare", files=files, data={"methods": "pca,isomap", "seeds": "2"}).json()
    assert {standing["method"] for standing in reply["ranking"]} == {"a", "b", "pca", "isomap"}
    assert http.post("/compare", files=files, data={"methods": "magic"}).status_code == 422
    assert (
        http.post(
            "/compare", json={"data": [[1, None], [2, 3], [4, 5]], "methods": ["pca"]}
        ).status_code
        == 422
    )


def test_runs_fan_out_and_a_cancelled_comparison_stops_them_all(http, client, redis):
    methods = '[{"method": "bandmap", "params": {"steps": 10000}}]'
    parts = {"files": {"data": npy(blobs(1500)[0])}, "data": {"methods": methods, "seeds": "5"}}
    job_id = http.post("/compare", **parts, headers={"Prefer": "respond-async"}).json()["id"]
    trials = [b"drmap:job:" + part for part in redis.hget(f"drmap:job:{job_id}", "parts").split()]
    wait_for(lambda: [redis.hget(key, "status") for key in trials].count(b"running") == 2)
    wait_for(lambda: client.job(job_id).progress > 0)
    assert http.get(f"/compare/{job_id}/report").status_code == 409
    client.cancel(job_id)
    assert client.job(job_id).status == "cancelled"
    assert redis.exists(*trials) == 0
    assert client.score(ROWS, ROWS).metrics["shepard_full"] == 1
