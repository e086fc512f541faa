import json

import httpx

from tests.support.data import blobs, npy
from tests.support.processes import wait_for


def start_long_fit(url, steps=10_000, n_rows=2000):
    reply = httpx.post(
        f"{url}/basemap",
        files={"data": npy(blobs(n_rows)[0])},
        data={"params": json.dumps({"steps": steps})},
        headers={"Prefer": "respond-async"},
        trust_env=False,
        timeout=60,
    )
    return reply.raise_for_status().json()["id"]


def wait_until_running(client, job_id):
    wait_for(lambda: client.job(job_id).progress > 0)
    assert client.job(job_id).status == "running"


def attempts(redis, job_id):
    return int(redis.hget(f"drmap:job:{job_id}", "attempts") or 0)


def end_open_jobs(service):
    with service.connect() as redis:

        def all_ended():
            job_ids = redis.zrange("drmap:open_jobs", 0, -1)
            for job_id in job_ids:
                httpx.delete(f"{service.url}/jobs/{job_id.decode()}", trust_env=False)
            return not job_ids

        wait_for(all_ended)
