"""There is no Docker engine here, so the compose file's commands run as plain processes."""

import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from drmap import Client
from tests.support.data import ROOT, blobs
from tests.support.processes import Process, environment, free_port, wait_for

TEXT = (ROOT / "docker-compose.yml").read_text()


def test_only_the_gateway_is_published_and_only_on_loopback():
    services = yaml.safe_load(TEXT)["services"]
    published = {name: part["ports"] for name, part in services.items() if "ports" in part}
    assert published == {"api": ["${DRMAP_PUBLISH:-127.0.0.1}:${DRMAP_PORT:-8000}:8000"]}
    assert services["api"]["environment"]["DRMAP_PUBLISHED_HOST"] == "${DRMAP_PUBLISH:-127.0.0.1}"


def test_the_commands_variables_and_health_checks_work(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not on PATH")
    api_port = str(free_port())
    text = re.sub(r"\$\{\w+:-([^}]*)\}", lambda default: default[1] or "''", TEXT)
    for in_compose, here in [
        ("//redis:", "//127.0.0.1:"),
        ("0.0.0.0", "127.0.0.1"),
        ("- --save", "- --bind\n      - 127.0.0.1\n      - --save"),
    ]:
        text = text.replace(in_compose, here)
    ports = {"6379": str(free_port()), "8000": api_port}
    services = yaml.safe_load(re.sub("6379|8000", lambda port: ports[port[0]], text))["services"]

    def healthy(part):
        variables = environment(**part.get("environment", {}))
        check = subprocess.run(part["healthcheck"]["test"][1:], env=variables, capture_output=True)
        return check.returncode == 0

    with ExitStack() as stack:
        for part in services.values():
            assert not healthy(part)
            stack.enter_context(
                Process(*part["command"], cwd=tmp_path, **part.get("environment", {}))
            )
            wait_for(lambda: healthy(services["redis"]))
        wait_for(lambda: all(map(healthy, services.values())))
        with Client(f"http://127.0.0.1:{api_port}") as client:
            basemap = client.fit_basemap(blobs(100)[0])
            assert client.addplot(basemap.id, [[50.0] * 8])[0].anomaly
