import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest

import drcore
from drmap import Client, ServiceError
from tests.support.data import published_arrays
from tests.support.fleet import NORMAL, local_basemap, with_fault
from tests.support.processes import Server, wait_for
from tests.support.streams import COLUMNS, machine, minutes

LOCAL = local_basemap()


def spans(incidents):
    return sorted((i.kind, i.start, i.end, i.contributions[0].column) for i in incidents)


def test_a_monitor_gives_the_librarys_alarms_and_incidents(client, new_monitor):
    name = new_monitor(on_delay=2)
    rows, times = with_fault(400), minutes(400)
    rows[200:260, 3] = rows[200, 3]
    results, states = [], []
    for part in np.split(np.arange(400), [1, 2, 60, 61, 180, 250]):
        results += client.send(name, rows[part], timestamps=[times[row] for row in part])
        states.append(client.monitor(name).state)
    stream = drcore.Stream(on_delay=2)
    assert results == LOCAL.addplot(rows, stream=stream, timestamps=times)
    assert states == ["ok", "ok", "alarm", "alarm", "ok", "sensor_fault", "ok"]
    frozen, fault = client.incidents(name)
    assert spans([fault, frozen]) == spans(stream.incidents)
    assert fault.start_time == times[fault.start].replace(tzinfo=UTC)
    history = list(client.monitor_history(name))
    assert [record.result for record in history] == results
    assert [list(record.values.values()) for record in history] == rows.tolist()
    assert [record.timestamp for record in history] == times
    assert list(client.incident_rows(fault.id)) == history[fault.start : fault.end + 1]


def test_a_valve_fault_sent_row_by_row_is_one_incident(client, new_monitor):
    skab = published_arrays("skab", "streams")
    train, test, fault = (skab[f"valve1-3.{part}"] for part in ("train", "test", "fault"))
    name = new_monitor(basemap_id=client.fit_basemap(train, method="pca").id)
    results = [result for row in test for result in client.send(name, row[None])]
    assert results == drcore.Basemap.fit(train, method="pca").addplot(test, stream=drcore.Stream())
    (incident,) = client.incidents(name)
    assert fault[incident.start : incident.end].any()


def test_the_list_shows_each_monitor_at_a_glance(client, http, new_monitor):
    calm, ailing, idle = new_monitor("a"), new_monitor("b"), new_monitor("c", running="speed > 100")
    client.send(calm, machine(20, seed=1))
    client.send(ailing, with_fault(70))
    client.send(idle, np.zeros((1, 4)))
    found = {monitor.name: monitor for monitor in client.monitors()}
    assert [found[name].state for name in (calm, ailing, idle)] == ["ok", "alarm", "stopped"]
    (incident,) = found[ailing].open_incidents
    assert (incident.kind, incident.column, found[ailing].last_point.position) == (
        "fault",
        "heat",
        69,
    )
    page = http.get("/monitors", params={"after": calm, "limit": 1}).json()
    assert page["items"][0]["name"] == page["next"] > calm


def test_options_can_be_changed_and_stay_when_left_out(client, new_monitor, pump_id):
    name = new_monitor(on_delay=500, interval="1h")
    assert not any(result.alarm.on for result in client.send(name, with_fault(70)))
    options = client.put_monitor(name, pump_id, on_delay=1).options
    assert (options.on_delay, options.interval, client.monitor(name).version) == (1, 3600, 1)
    assert client.send(name, with_fault(70))[-1].alarm.on
    for wrong, message in [
        ({"running": "rpm > 1"}, "no column is called 'rpm'"),
        ({"notify": ["http://127.0.0.1:9"]}, "no destination called"),
        ({"basemap_id": "nope"}, "no basemap"),
    ]:
        with pytest.raises(ServiceError, match=message):
            client.put_monitor(name, **wrong)


def test_one_call_carries_rows_for_many_monitors(client, new_monitor):
    narrow = client.fit_basemap(NORMAL[:, :2], method="pca", columns=["a", "b"]).id
    first, second, third = new_monitor(), new_monitor(), new_monitor(basemap_id=narrow)
    rows = with_fault(300)
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows.tolist()]
    results = client.send(150 * [first, second], records, ids=range(300))
    assert results[::2] == LOCAL.addplot(rows[::2], stream=drcore.Stream())
    assert results[1::2] == LOCAL.addplot(rows[1::2], stream=drcore.Stream())
    mixed = [{"who": third, "a": 50, "b": 5}, {"who": "nobody", "a": 1}, {"who": first, "a": 1}]
    good, unknown, lacking = client.send(
        None, [*mixed, records[0] | {"who": second}], monitor_column="who"
    )[:3]
    assert not good.anomaly
    assert "no monitor with the name 'nobody'" in unknown.error
    assert "lacks the column 'flow'" in lacking.error
    assert [client.monitor(name).last_point.position for name in (first, second)] == [149, 150]


def test_no_point_is_lost_or_refused_while_versions_change(service, client, new_monitor, pump_id):
    other = client.fit_basemap(machine(500, seed=7), method="pca", columns=COLUMNS).id
    name, rows, done = new_monitor(), machine(3000, seed=2), threading.Event()
    in_bulk, pause = threading.Event(), 0.1

    def send():
        with Client(replica.url, patience=0) as own:
            results = [own.send(name, rows[[n]], ids=[n])[0] for n in range(150)]
            in_bulk.set()
            results += own.send(name, rows[150:], ids=range(150, 3000))
        done.set()
        return results

    with Server("api", DRMAP_REDIS_URL=service.redis_url) as replica, ThreadPoolExecutor() as pool:
        sent = pool.submit(send)
        while not done.wait(pause) and not sent.done():
            client.put_monitor(name, other)
            client.roll_back(name)
            # Each change has the batch judged again, so on a busy machine it needs longer pauses.
            pause *= 1.25 if in_bulk.is_set() else 1
        results = sent.result()
    history = list(client.monitor_history(name))
    assert [record.result for record in history] == results
    assert [(r.position, r.id) for r in history] == [(n, str(n)) for n in range(3000)]
    assert len({record.version for record in history}) > 1
    assert client.send(name, rows[[0]], ids=[0])[0].score == results[0].score


def test_a_rollback_walks_back_and_a_basemap_in_use_stays(client, new_monitor, pump_id):
    second, third = (client.fit_basemap(NORMAL[:, :3], method="pca").id for _ in range(2))
    name = new_monitor()
    first_results = client.send(name, machine(5, seed=1))
    for version in second, third:
        client.put_monitor(name, version)
    client.send(name, machine(5, seed=1)[:, :3])
    with pytest.raises(ServiceError, match=f"judges for the monitor.*{name}"):
        client.delete_basemap(third)
    assert [client.roll_back(name).basemap_id for _ in range(2)] == [second, pump_id]
    with pytest.raises(ServiceError, match="no earlier version"):
        client.roll_back(name)
    client.delete_basemap(third)
    with pytest.raises(ServiceError, match="version 3 has been deleted"):
        client.roll_back(name, 3)
    history = list(client.monitor_history(name))
    assert [record.result for record in history[:5]] == first_results
    assert [len(record.values) for record in history] == 5 * [4] + 5 * [3]
    assert [v.reason for v in client.versions(name)] == 3 * ["put"] + 2 * ["rolled_back"]


def test_a_sender_that_stops_is_an_incident_with_no_request(client, redis, new_monitor):
    name = new_monitor()
    client.send(name, machine(3, seed=1))
    client.put_monitor(name, interval=0.1)
    wait_for(lambda: redis.zscore("drmap:deadlines", name) is None)
    (silence,) = client.incidents(name)
    assert (silence.kind, silence.end, client.monitor(name).state) == ("silent", None, "silent")
    client.put_monitor(name, interval="1h")
    client.send(name, machine(1, seed=2))
    assert [(i.id, i.start, i.end) for i in client.incidents(name)] == [(silence.id, 3, 3)]
    assert client.monitor(name).state == "ok"


def test_the_usual_interval_comes_from_the_rows_and_the_calls(client, redis, new_monitor):
    name = new_monitor()
    client.send(name, machine(60, seed=1), timestamps=minutes(60))
    assert float(redis.zscore("drmap:deadlines", name)) - redis.time()[0] > 3 * 3600


def test_incidents_are_reviewed_filtered_paged_and_followed(client, http, new_monitor):
    name, neighbour = new_monitor(), new_monitor()
    start = http.get("/incidents", params={"monitor": name}).json()
    assert start == {"items": [], "next": None}
    with http.stream("GET", "/incidents/events") as feed:
        cursor = next(line for line in feed.iter_lines() if line.startswith("id:"))[4:]
    client.send(
        name,
        np.r_[with_fault(), with_fault(70, seed=2, column=3, size=90)],
        timestamps=minutes(270),
    )
    newer, older = client.incidents(name)
    seen = client.review(older.id, acknowledged=True, note="=1+1", label="hot")
    assert (seen.acknowledged, seen.note, seen.label) == (True, "=1+1", "hot")
    assert client.review(older.id, acknowledged=True, note=None) == seen.model_copy(
        update={"note": None}
    )
    for wanted, expected in [
        ({"acknowledged": False}, newer),
        ({"open": False}, older),
        ({"since": minutes(200)[-1]}, newer),
        ({"label": "hot", "kind": "fault"}, older),
    ]:
        assert [found.id for found in client.incidents(name, **wanted)] == [expected.id]
    page = http.get("/incidents", params={"monitor": name, "limit": 1}).json()
    rest = http.get("/incidents", params={"monitor": name, "after": page["next"]}).json()
    assert [item["id"] for item in page["items"] + rest["items"]] == [newer.id, older.id]
    events = islice(client.incident_events(after=cursor, monitor=name), 4)
    assert [event.type for event in events] == ["opened", "ended", "opened", "reviewed"]
    client.send(neighbour, with_fault(seed=3))
    assert [found.resembles for found in client.incidents(neighbour)] == ["hot"]
    assert client.incident(newer.id).resembles is None


def test_deleting_a_monitor_leaves_nothing_and_frees_its_name(client, redis, new_monitor, pump_id):
    name = new_monitor("ü?#%20 &")
    client.send(name, with_fault())
    client.trend(name)
    (incident,) = client.incidents(name)
    client.review(incident.id, label="hot")
    client.delete_monitor(name)
    assert [key for key in redis.keys(f"*{incident.id[:30]}*") if b"writers" not in key] == []
    assert not redis.exists(f"drmap:known_faults:{pump_id}")
    with pytest.raises(ServiceError, match="no monitor"):
        client.send(name, with_fault(1))
    client.put_monitor(name, pump_id)
    client.send(name, with_fault(1))
    assert [record.position for record in client.monitor_history(name)] == [0]


def test_a_backtest_is_the_librarys(client):
    history = np.r_[NORMAL, with_fault()]
    found = client.backtest(history, 600, method="pca", exclude=(0, 10), on_delay=2, keep=True)
    stream = drcore.Stream(on_delay=2)
    expected = drcore.backtest(history, 600, method="pca", exclude=(0, 10), stream=stream)
    assert (found.incidents, found.summary) == (expected.incidents, expected.summary)
    assert found.series[0].column == "2"
    assert max(found.series[0].high) == history[600:, 2].max()
    assert client.basemap(found.basemap_id).n_rows == 590


def test_late_rows_are_no_sign_of_life_and_a_wrong_clock_does_not_blind(client, new_monitor):
    name = new_monitor(interval=0.1)
    client.send(name, machine(20, seed=1), timestamps=minutes(40)[20:])
    wait_for(lambda: client.monitor(name).state == "silent")
    client.put_monitor(name, interval="1h")
    reply = client.send_with_notes(name, machine(20, seed=2), timestamps=minutes(20))
    assert "20 row(s) are older" in reply.notes[-1]
    assert client.monitor(name).state == "silent"
    client.send(name, machine(9, seed=3), timestamps=minutes(9, datetime(2999, 1, 1)))
    assert client.send(name, with_fault(70), timestamps=minutes(110)[40:])[-1].alarm.on


def test_a_shift_that_becomes_a_fault_needs_a_new_acknowledgement(client, new_monitor):
    name = new_monitor()
    rows = machine(3000, seed=1)
    rows[:, 2] += np.linspace(0, 6, len(rows))
    sent = 0
    while client.monitor(name).state != "shifted":
        client.send(name, rows[sent : (sent := sent + 40)])
    shift = client.review(next(client.incidents(name)).id, acknowledged=True)
    client.send(name, with_fault(5, 0, 5, column=3, size=300))
    assert (client.incident(shift.id).kind, client.incident(shift.id).acknowledged) == (
        "fault",
        False,
    )
