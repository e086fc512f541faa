"""A stop is no fault of the jobs that it interrupts."""

import signal
import socket
from contextlib import suppress

import psutil
import pytest

from drmap import Client
from drmap.launcher.embedded_redis import embedded_redis
from drmap_backend.common.settings import StoreSettings
from drmap_backend.store import Store
from tests.support.cluster import Cluster
from tests.support.jobs import attempts, start_long_fit, wait_until_running
from tests.support.processes import Process, Service, all_gone, command_of, wait_for

# A fit that never ends, and that turns whatever interrupts it into an error.
DISGUISING_LIBRARY = """
import time
from drmap_worker.runners import RUNNERS

def fit(store, job_id, progress):
    try:
        while True:
            progress(0.5)
            time.sleep(0.1)
    except BaseException as stop:
        raise SystemError("as numba does") from stop

RUNNERS["basemap"] = fit
"""


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(DISGUISING_LIBRARY)
    with Cluster(tmp_path, PYTHONPATH=str(tmp_path)) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster.urls[0]) as session:
        yield session


def test_a_signal_to_a_job_s_process_never_becomes_the_job_s_error(cluster, client):
    job_id = start_long_fit(cluster.urls[0])
    wait_until_running(client, job_id)
    cluster.running(job_id)[1].terminate()
    wait_for(lambda: attempts(cluster.redis, job_id) == 2 or client.job(job_id).ended)
    assert client.job(job_id).status == "running"


def test_a_job_that_no_heartbeat_has_seen_is_handed_back(cluster, client):
    job_id = start_long_fit(cluster.urls[0])
    cluster.parts.pop(cluster.running(job_id)[0]).stop(signal.SIGQUIT)
    wait_for(lambda: client.job(job_id).status == "queued")
    assert attempts(cluster.redis, job_id) == 0


def test_a_job_that_its_process_has_yet_to_accept_does_not_hold_up_the_stop(cluster, client):
    worker = cluster.parts["worker 0"]
    (child,) = (part for part in worker.family() if "spawn_main" in " ".join(command_of(part)))
    child.suspend()
    job_id = start_long_fit(cluster.urls[0])
    wait_for(lambda: not cluster.redis.llen("drmap:queue:bandmap"))
    worker.stop(signal.SIGQUIT)
    del cluster.parts["worker 0"]
    assert client.job(job_id).status == "queued"
    assert attempts(cluster.redis, job_id) == 0


def test_a_worker_that_is_still_starting_stops_cleanly():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        with Process("drmap", "worker", DRMAP_REDIS_URL=url) as worker, silent.accept()[0]:
            assert worker.stop(signal.SIGQUIT) == 0


def test_sigterm_to_every_process_at_once_spends_no_attempt(tmp_path):
    with Service(tmp_path, workers=1) as service, Client(service.url) as client:
        job_id = start_long_fit(service.url)
        wait_until_running(client, job_id)
        for process in (family := service.family()):
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        assert service.stop() == 0
        wait_for(lambda: all_gone(family), 10)
    with embedded_redis(tmp_path) as (_, url):
        (store := Store(StoreSettings(redis_url=url))).open()
        assert not store.jobs.get(job_id)[0].ended
        assert attempts(store.redis, job_id) == 0
