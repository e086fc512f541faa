import json
import subprocess

import httpx
import pytest

from drmap import Client, ServiceError
from tests.support.data import ROOT, blobs
from tests.support.processes import environment


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "example.com"}, 403),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_on_loopback_only_foreign_pages_are_refused(http, headers, status):
    assert http.get("/basemap", headers=headers).status_code == status
    assert http.get("/toorpia/maps", headers=headers).status_code == status


def test_elsewhere_every_call_with_data_needs_the_key(guarded):
    paths = json.loads((ROOT / "openapi/openapi.json").read_text())["paths"]
    calls = [(method, path) for path, methods in paths.items() for method in methods]
    for offered in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": guarded.key}):
        with httpx.Client(
            base_url=guarded.url, headers=offered, trust_env=False, timeout=60
        ) as http:
            opened = {
                path for method, path in calls if http.request(method, path).status_code != 401
            }
            assert opened == {"/health", "/ready"}
            assert http.get("/toorpia/maps").status_code == 401
            assert http.get("/").status_code == 200


def test_the_client_and_its_feed_use_the_key_and_the_log_never_shows_it(guarded):
    with Client(guarded.url) as stranger, pytest.raises(ServiceError, match="`drmap key`"):
        stranger.methods()
    with Client(guarded.url, api_key=guarded.key) as client:
        basemap = client.fit_basemap(blobs(50)[0], method="pca")
        client.addplot(basemap.id, blobs(1)[0], ids=["a"])
        assert next(client.events(basemap.id, after="0-0")).id == "a"
    log = guarded.log.read_text()
    assert guarded.key not in log
    fits = [line for line in map(json.loads, log.splitlines()) if line.get("status") == 201]
    assert fits[-1].keys() >= {"request_id", "job_id", "time", "seconds"}


def test_the_key_is_kept_in_the_data_folder(tmp_path):
    command = ["drmap", "key", "--data-dir", tmp_path]
    first, second = (subprocess.check_output(command, env=environment()) for _ in range(2))
    assert len(first) > 40
    assert first == second
