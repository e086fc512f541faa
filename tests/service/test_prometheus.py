"""Monitors' metrics and the sample rules, with a real Prometheus."""

import shutil
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote

import httpx
import pytest
import yaml

from tests.support.data import ROOT
from tests.support.processes import Process, free_port, wait_for
from tests.support.scraping import gauges
from tests.support.streams import machine

RULES = ROOT / "examples" / "prometheus-rules.yml"
NAME = 'pump "7" \\n {Süd},state="ok"'
PATH = f"/monitors/{quote(NAME)}"

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is missing"
)


@pytest.fixture
def monitor(http, client):
    basemap = client.fit_basemap(machine(600), method="pca")
    http.put(PATH, json={"basemap_id": basemap.id, "interval": "1h"}).raise_for_status()
    yield
    http.delete(PATH)
    http.delete(f"/basemaps/{basemap.id}")


def raise_alarm(http):
    rows = machine(5, seed=1)
    rows[:, 1] += 2
    http.post("/addplot", json={"monitor": NAME, "points": rows.tolist()}).raise_for_status()


def series(http):
    """The monitor's own, each by its gauge and its other labels."""
    return {
        (name, *others): value
        for name in ("state", "score", "age_seconds", "shelved")
        for (monitor, *others), value in gauges(http, f"drmap_monitor_{name}").items()
        if monitor == NAME
    }


def test_a_monitors_series_follow_it_until_it_is_deleted(http, monitor):
    assert series(http) == {("state", "ok"): 1, ("shelved",): 0}
    raise_alarm(http)
    shown = http.post(f"{PATH}/shelve", json={"duration": "1h"}).raise_for_status().json()
    seen = datetime.fromisoformat(shown["last_seen"])
    before, found, after = datetime.now(UTC), series(http), datetime.now(UTC)
    age = found.pop(("age_seconds",))
    assert (before - seen).total_seconds() <= age <= (after - seen).total_seconds()
    score = shown["last_point"]["alarm_score"]
    assert found == {("state", "alarm"): 1, ("score",): score, ("shelved",): 1}
    assert score > 1
    http.delete(PATH).raise_for_status()
    assert series(http) == {}


@needs_prometheus
def test_prometheus_scrapes_the_service_and_raises_the_alert(service, http, monitor, tmp_path):
    job = {"job_name": "drmap", "static_configs": [{"targets": [f"127.0.0.1:{service.port}"]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [job],
    }
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = "--config.file=config.yml", "--storage.tsdb.path=data"

    def alerts():
        with suppress(httpx.HTTPError):
            reply = httpx.get(f"http://{address}/api/v1/alerts", trust_env=False)
            found = reply.raise_for_status().json()["data"]["alerts"]
            return [alert for alert in found if alert["labels"].get("monitor") == NAME]

    raise_alarm(http)
    with Process(
        "prometheus", *flags, f"--web.listen-address={address}", cwd=tmp_path, log=tmp_path / "log"
    ):
        (alert,) = wait_for(alerts)
    assert alert["state"] in ("pending", "firing")
    assert alert["labels"]["alertname"] == "DrmapMonitorInTrouble"
    assert alert["annotations"]["summary"] == f"Monitor {NAME} is in the state alarm"


@needs_prometheus
@pytest.mark.parametrize(
    "arguments",
    [("check", "rules", RULES), ("test", "rules", ROOT / "tests/service/prometheus-cases.yml")],
    ids=["check", "test"],
)
def test_promtool_accepts_the_sample_rules(arguments):
    ended = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
