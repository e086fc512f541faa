"""Frozen sensors, dropouts, and machines that stand."""

import numpy as np
import pytest

from drcore import Basemap, InputError, Stream
from tests.support.streams import COLUMNS, brief, fit, follow, machine, noise


@pytest.fixture(scope="module")
def basemap():
    return fit(machine(2000), columns=COLUMNS)


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("seed", [1, 2])
def test_a_frozen_sensor_is_one_incident_even_if_it_breaks_a_relation(basemap, column, seed):
    rows = machine(600, seed)
    rows[200:400, column] = rows[200, column]
    rows[205, column] = np.nan
    assert brief(follow(basemap, rows[:230])[1]) == [("frozen", COLUMNS[column])]
    on, (incident,) = follow(basemap, rows)
    assert (incident.start, incident.end) == (200, 399)
    assert incident.contributions[0].value == rows[200, column]
    assert not on[230:].any()


@pytest.mark.parametrize(("kind", "value"), [("frozen", 0.0), ("dropout", np.nan)])
def test_the_other_columns_go_on_being_judged(basemap, kind, value):
    rows = machine(700, seed=1)
    rows[100:600, 0] = value
    rows[400:450, 2] += 16
    on, incidents = follow(basemap, rows)
    assert brief(incidents) == [(kind, "flow"), ("fault", "heat")]
    assert (incidents[0].start, incidents[0].end) == (100, 599)
    assert not on[120:400].any()


def test_sensors_that_fail_together_are_one_incident(basemap):
    rows = machine(300, seed=1)
    rows[100:] = rows[100]
    (incident,) = follow(basemap, rows)[1]
    assert [part.column for part in incident.contributions] == COLUMNS
    assert incident.end is None


def test_what_is_usually_still_or_empty_is_no_fault():
    def plant(n_rows, seed):
        rows = machine(n_rows, seed)
        rows[:, 2] = rows[:, 2].round()
        rows[np.arange(n_rows) % 20 > 0, 3] = np.nan  # A laboratory's value.
        return np.c_[rows, 1 + np.arange(n_rows) // 300 % 2]

    rows = plant(2000, seed=1)
    rows[:, 4] = 2
    kinds = {incident.kind for incident in follow(fit(plant(2000, seed=0)), rows)[1]}
    assert not kinds & {"frozen", "dropout"}


def test_a_sensor_may_rest_where_it_rested_in_training():
    train, rows = np.split(noise(1600), [1000])
    train[400:430, 0] = rows[100:300, 0] = 0
    rows[400:, 0] = 0.5
    frozen = [i.start for i in follow(fit(train), rows)[1] if i.kind == "frozen"]
    assert frozen == [400]


def with_stops(n_rows, seed):
    rows = machine(n_rows, seed)
    rows[np.arange(n_rows) % 400 >= 300] = [0, 0, 20, 0]
    return rows


def test_stopped_rows_stay_out_of_training_and_alarms(tmp_path):
    labels = np.arange(2000) // 1000
    fit(with_stops(2000, 0), columns=COLUMNS, running="speed>100", labels=labels).save(
        tmp_path / "b"
    )
    basemap = Basemap.load(tmp_path / "b")
    assert len(basemap.table) == 1500
    assert "500 rows fail the running condition" in basemap.notes[0]
    rows = with_stops(1200, seed=1)
    results = basemap.addplot(rows, stream=(stream := Stream()))
    assert [result.stopped for result in results] == (rows[:, 3] == 0).tolist()
    assert not any(r.anomaly or r.alarm.on for r in results if r.stopped)
    assert stream.incidents == []
    (dry, blind) = basemap.addplot([[0, 0, 70, 900], [0, 0, 70, np.nan]])
    assert dry.anomaly
    assert blind.anomaly


def test_a_running_condition_may_be_text():
    rows = with_stops(800, 0)
    records = [{"flow": row[0], "a>b": "On" if row[3] else "off"} for row in rows.tolist()]
    basemap = fit(records, running="a>b == 'on'")
    assert [result.stopped for result in basemap.addplot(records[299:301])] == [False, True]


@pytest.mark.parametrize(
    ("running", "message"),
    [
        ("speed", "such as 'speed > 100'"),
        ("rpm > 1", "no column is called 'rpm'"),
        ("speed > fast", "expected a number after >"),
        ("speed > 1e9", "no row has"),
    ],
)
def test_a_running_condition_that_cannot_be_used_is_refused(running, message):
    with pytest.raises(InputError, match=message):
        fit(machine(50), columns=COLUMNS, running=running)


def test_a_change_settles_on_a_machine_that_often_stops():
    basemap = fit(with_stops(2000, 0), columns=COLUMNS, running="speed > 100")
    rows = with_stops(2400, seed=1)
    rows[100:, 2] += 16
    assert brief(follow(basemap, rows)[1]) == [("shift", "heat")]


@pytest.mark.parametrize("column", [0, 1])
def test_a_dropout_neither_ends_a_shift_nor_raises_the_alarm(basemap, column):
    rows = machine(2200, seed=1)
    rows[100:, 1] += 0.5
    rows[1300:1800, column] = np.nan
    on, incidents = follow(basemap, rows)
    assert [(i.kind, i.end) for i in incidents] == [("shift", None), ("dropout", 1799)]
    assert not on[1300:].any()


def test_a_coarse_sensor_and_one_that_dies_at_once_are_named():
    train, rows = np.split(noise(2400, memory=0.9), [2000])
    train[:, 0] = (train[:, 0] / 2).round() + 50
    rows[:, 0] = 50
    rows[1:, 1] = 9
    frozen = {i.contributions[0].column for i in follow(fit(train), rows)[1] if i.kind == "frozen"}
    assert frozen == {"0", "1"}
