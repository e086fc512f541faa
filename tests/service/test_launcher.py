import signal
import socket

import psutil
import pytest

from drmap import Client
from drmap.launcher.embedded_redis import embedded_redis
from drmap_backend.common.settings import StoreSettings
from drmap_backend.store import Store
from tests.support.data import blobs
from tests.support.jobs import attempts, start_long_fit, wait_until_running
from tests.support.processes import (
    BIN,
    Service,
    all_gone,
    free_port,
    refusal,
    wait_for,
)


def part_of(service, word):
    """The process that a tether of the launcher started."""
    tethers = psutil.Process(service.popen.pid).children()
    return next(t for t in tethers if word in t.cmdline()).children()[0]


def test_everything_is_there_after_a_restart_even_with_another_redis(tmp_path):
    rows, point = blobs(200)[0], [[5.0] * 8]
    # Only the virtual environment is on this PATH, so the bundled server is used.
    with Service(tmp_path, workers=1, PATH=str(BIN)) as first, Client(first.url) as client:
        basemap = client.fit_basemap(rows)
        answer = client.addplot(basemap.id, point)
        history = list(client.history(basemap.id))
        job_id = start_long_fit(first.url, steps=2000, n_rows=1200)
        wait_until_running(client, job_id)
        family = first.family()
        assert first.stop(signal.SIGINT) == 0
        wait_for(lambda: all_gone(family), 2)
    with Service(tmp_path, workers=1) as second, Client(second.url) as client:
        assert client.basemap(basemap.id) == basemap
        assert list(client.history(basemap.id)) == history
        assert client.addplot(basemap.id, point) == answer
        wait_for(lambda: client.job(job_id, wait=10).ended, 240)
        assert client.job(job_id).status == "done"
        assert attempts(second.connect(), job_id) == 1
        for word in ("--appendonly", "api", "worker"):
            part_of(second, word).kill()
            client.addplot(client.fit_basemap(rows, method="pca").id, point)
        assert list(client.history(basemap.id))[:1] == history
        family, kept = second.family(), list(client.basemaps())
        second.stop(signal.SIGKILL)
        wait_for(lambda: all_gone(family), 30)
    with embedded_redis(tmp_path) as (_, url):
        (store := Store(StoreSettings(redis_url=url))).open()
        assert list(store.basemaps.everything()) == kept


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in refusal("serve", "--port", port, "--data-dir", tmp_path)


def test_a_data_folder_in_use_is_refused(service):
    message = refusal("serve", "--port", free_port(), "--data-dir", service.data_dir)
    assert "another drmap is using the data folder" in message


@pytest.mark.parametrize("part", ["api", "worker"])
def test_data_of_an_unknown_format_is_refused(service, redis, part):
    url = f"{service.redis_url}?db=1"
    with type(redis).from_url(url) as other_database:
        other_database.set("drmap:format_version", 99)
    assert "format version 99" in refusal(part, "--redis-url", url)


def test_a_bad_setting_is_named():
    assert "cache_bytes" in refusal("api", DRMAP_CACHE_BYTES="lots")
