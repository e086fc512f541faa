import io
import json
import secrets
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from drmap.cli import main
from tests.support.fleet import NORMAL, with_fault
from tests.support.streams import COLUMNS, machine, minutes


@pytest.fixture
def drmap(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, **more):
        arguments = [*shlex.split(line), "--url", service.url]
        ended = CliRunner().invoke(main, arguments, catch_exceptions=False, **more)
        assert ended.exit_code == status, ended.output
        return ended.stdout

    return run


def test_from_a_backtest_to_a_taught_monitor_and_back(drmap):
    name = secrets.token_hex(4)
    rows = pd.DataFrame([*NORMAL, *with_fault(), *machine(300, seed=3)], columns=COLUMNS)
    rows.insert(0, "time", minutes(len(rows)))
    rows[:800].to_csv("past.csv", index=False)
    rows[600:800].to_csv("today.csv", index=False)
    rows[800:].assign(machine=name).to_csv("fleet.csv", index=False)
    found = json.loads(drmap("backtest past.csv --train 600 --method pca --keep --json", 3))
    assert "ok" in drmap(f"monitors put {name} {found['basemap_id']} --interval 1d --notify ''")
    assert "heat is" in drmap(f"send {name} today.csv --only-anomalies", 3)
    drmap("send --by-column machine fleet.csv")
    incident = json.loads(drmap(f"incidents list --monitor {name} --unacknowledged --json"))
    assert incident["start"] == found["incidents"][0]["start"] - 600
    assert "acknowledged by someone; warm" in drmap(
        f"incidents review {incident['id']} --acknowledge --label warm"
    )
    assert "shelved until" in drmap(f"monitors shelve {name} 2h")
    assert "shelved" not in drmap(f"monitors shelve {name} 0")
    assert json.loads(drmap(f"monitors teach {name} {incident['id']} --json"))["version"] == 2
    drmap(f"monitors retrain {name} --since 2026-03-02T13:00")
    drmap(f"monitors rollback {name} 1")
    reasons = [one["reason"] for one in json.loads(drmap(f"monitors versions {name} --json"))]
    assert reasons == ["put", "taught", "retrained", "rolled_back"]
    trend = pd.read_csv(io.StringIO(drmap(f"monitors trend {name} --points 10 --column heat")))
    assert trend["heat high"].max() == pytest.approx(rows["heat"].max())
    assert len(pd.read_csv(io.StringIO(drmap(f"monitors history {name}")))) == 500
    assert name in drmap("monitors list")
    drmap(f"monitors delete {name} --yes")
    assert name not in drmap("monitors list")


def test_the_demo_plays_a_fleet(drmap, client):
    prefix = drmap("demo").partition("\ndemo ")[2][:4]
    fleet = [monitor for monitor in client.monitors() if monitor.name.startswith(f"demo {prefix}")]
    assert [monitor.state for monitor in fleet] == ["sensor_fault", "ok", "alarm"]
    for monitor in fleet:
        client.delete_monitor(monitor.name)
