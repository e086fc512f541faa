"""There is no Docker engine here, so the compose file's commands run as plain processes."""

import getpass
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from drmap import Client
from tests.support.broker import is_listening, mosquitto, publish
from tests.support.data import ROOT, blobs
from tests.support.processes import Process, environment, free_port, wait_for

TEXT = (ROOT / "docker-compose.yml").read_text()


def on_this_machine(folder):
    """The file with its variables' defaults, and with loopback for each address."""
    text = re.sub(r"\$\{\w+:-([^}]*)\}", lambda default: default[1] or "''", TEXT)
    text = re.sub(r"//(redis|api|mosquitto):", "//127.0.0.1:", text)
    ports = {port: str(free_port()) for port in ("6379", "8000", "1883")}
    text = re.sub("|".join(ports), lambda port: ports[port[0]], text)
    for in_compose, here in [
        ("0.0.0.0", "127.0.0.1"),
        ("- --save", "- --bind\n      - 127.0.0.1\n      - --save"),
        ("/mosquitto/config", str(folder)),
        ("/mosquitto/data", str(folder)),
    ]:
        text = text.replace(in_compose, here)
    return yaml.safe_load(text), ports


def test_only_the_gateway_and_the_broker_are_published_and_only_on_loopback():
    services = yaml.safe_load(TEXT)["services"]
    published = {name: part["ports"] for name, part in services.items() if "ports" in part}
    assert published == {
        "api": ["${DRMAP_PUBLISH:-127.0.0.1}:${DRMAP_PORT:-8000}:8000"],
        "mosquitto": ["127.0.0.1:${DRMAP_MQTT_PORT:-1883}:1883"],
    }
    assert services["api"]["environment"]["DRMAP_PUBLISHED_HOST"] == "${DRMAP_PUBLISH:-127.0.0.1}"


def test_the_commands_variables_and_health_checks_work(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not on PATH")
    compose, ports = on_this_machine(tmp_path)
    services = {name: part for name, part in compose["services"].items() if "profiles" not in part}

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
        # Each check starts an interpreter, which takes the processor from the parts that it awaits.
        wait_for(lambda: all(map(healthy, services.values())), pause=2)
        with Client(f"http://127.0.0.1:{ports['8000']}") as client:
            basemap = client.fit_basemap(blobs(100)[0])
            assert client.addplot(basemap.id, [[50.0] * 8])[0].anomaly


def test_the_mqtt_profile_feeds_a_monitor(service, client, tmp_path):
    compose, ports = on_this_machine(tmp_path)
    broker, bridge = (part for part in compose["services"].values() if "profiles" in part)
    assert broker["profiles"] == bridge["profiles"] == ["mqtt"]
    config = compose["configs"]["mosquitto"]["content"] + f"user {getpass.getuser()}\n"
    (tmp_path / "drmap.conf").write_text(config)
    basemap = client.fit_basemap(blobs(100, 3)[0], columns=list("abc"), method="pca")
    client.put_monitor("composed", basemap.id)
    port, log = int(ports["1883"]), tmp_path / "log"
    variables = bridge["environment"] | {"DRMAP_URL": service.url}
    with Process(mosquitto(), *broker["command"][1:]):
        wait_for(lambda: is_listening(port))
        with Process(*bridge["command"], cwd=tmp_path, log=log, **variables):
            wait_for(lambda: "subscribed" in log.read_text())
            publish(port, [("plant/composed", dict.fromkeys("abc", 50))])
            (record,) = wait_for(lambda: list(client.monitor_history("composed")))
    assert record.result.anomaly
    client.delete_monitor("composed")
