import numpy as np
import pytest

from drmap import ServiceError
from tests.support.fleet import with_fault
from tests.support.streams import machine, minutes


def test_a_taught_fault_is_quiet_for_that_monitor_alone(client, new_monitor, pump_id):
    taught, other = new_monitor(), new_monitor()
    client.send(taught, with_fault(250, stop=250))
    (incident,) = client.incidents(taught)
    monitor = client.teach(taught, [incident.id])
    assert (monitor.version, monitor.state, monitor.open_incidents) == (2, "ok", [])
    assert client.incident(incident.id).end == 249
    for name in taught, other:
        client.send(name, with_fault(seed=2))
    assert [len(list(client.incidents(name))) for name in (taught, other)] == [1, 1]
    assert client.monitor(other).basemap_id == pump_id
    client.send(taught, with_fault(seed=3, column=1, size=0.6))
    assert next(client.incidents(taught)).contributions[0].column in ("pressure", "flow")
    old, new = (
        np.array(client.basemap(m.basemap_id).coordinates) for m in (client.monitor(other), monitor)
    )
    assert np.corrcoef(old.ravel(), new[: len(old)].ravel())[0, 1] > 0.99
    client.roll_back(taught)
    assert client.send(taught, with_fault(70))[-1].alarm.on
    with pytest.raises(ServiceError, match="is of the monitor"):
        client.teach(other, [incident.id])


def test_a_shift_is_accepted(client, new_monitor):
    name = new_monitor(settle=200)
    with pytest.raises(ServiceError, match="no open shift"):
        client.accept_shift(name)
    client.send(name, with_fault(500, stop=500))
    assert client.monitor(name).state == "shifted"
    assert client.accept_shift(name).state == "ok"
    results = client.send(name, with_fault(300, 0, 300, seed=2))
    assert np.mean([result.anomaly for result in results]) < 0.05
    assert [incident.kind for incident in client.incidents(name)] == ["shift"]


def test_retraining_takes_a_range_without_its_faults(client, new_monitor):
    name, times = new_monitor(), minutes(700)
    client.send(name, np.r_[machine(100, seed=4), with_fault(600)], timestamps=times)
    (fault,) = client.incidents(name)
    monitor = client.retrain(name, since=times[100])
    assert client.basemap(monitor.basemap_id).n_rows == 600 - (fault.end + 1 - fault.start)
    assert client.send(name, with_fault(70))[-1].alarm.on
    with pytest.raises(ServiceError, match="has 4 rows in that range"):
        client.retrain(name, until=times[4])


def test_accepting_a_shift_does_not_teach_a_fault_during_it(client, new_monitor):
    name = new_monitor(settle=200)
    shifted = with_fault(900, 0, 900)
    shifted[600:640, 3] += 200
    client.send(name, shifted)
    client.accept_shift(name)
    assert all(result.alarm.on for result in client.send(name, shifted[550:640])[51:])


def test_teaching_an_old_incident_leaves_a_live_fault_open(client, new_monitor):
    name = new_monitor()
    rows = np.r_[with_fault(), with_fault(100, seed=2, column=3, size=200)]
    client.send(name, rows[:280])
    live, old = client.incidents(name)
    assert client.teach(name, [old.id]).state == "alarm"
    client.send(name, rows[280:])
    assert [incident.id for incident in client.incidents(name, open=True)] == [live.id]
