"""`drmap mqtt` between a real mosquitto and the real service."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import pytest
from click.testing import CliRunner
from paho.mqtt.publish import single

import drcore
from drmap.cli import main
from tests.support.broker import Bridge, Broker, publish
from tests.support.processes import Server, free_port, refusal, wait_for

START = datetime(2026, 3, 9, 8, tzinfo=UTC)
# More than the 20 messages that mosquitto has in flight.
TAGS = [f"tag {k}" for k in range(30)]


def at(seconds):
    return START + timedelta(seconds=seconds)


def records(count, seed=1):
    rows = np.random.default_rng(seed).normal([50, 70], size=(count, 2)).round(4)
    return [{"flow": flow, "heat": heat} for flow, heat in rows.tolist()]


def readings(n_steps, seed):
    """Each tag reports about once a minute, at its own times."""
    rng = np.random.default_rng(seed)
    found = [
        (at(60 * step + int(rng.integers(60))), tag, round(rng.normal(), 4))
        for step in range(n_steps)
        for tag in TAGS
        if not step or rng.random() < 0.9
    ]
    return sorted(found)


def long_file(found):
    lines = (f"{time.isoformat()},{tag},{value}" for time, tag, value in found)
    return "\n".join(["time,tag,value", *lines]).encode()


def as_messages(name, found):
    return [(f"plant/{name}/{tag}", {"value": x, "time": t.isoformat()}) for t, tag, x in found]


def history(client, name, count):
    def enough():
        found = list(client.monitor_history(name))
        return len(found) >= count and found

    return wait_for(enough)


def values(found, columns=("flow", "heat")):
    return [{column: record.values[column] for column in columns} for record in found]


def assert_rows_of_file(client, name, found):
    table = drcore.read_table(long_file(found), pivot="tag", every="1min")
    rows = [dict(zip(table.columns, table.row(k), strict=True)) for k in range(len(table))]
    times = [datetime.fromisoformat(row.pop("time")) for row in rows]
    recorded = history(client, name, len(rows))
    assert [record.timestamp for record in recorded] == times
    assert values(recorded, TAGS) == rows


@pytest.fixture(scope="module")
def wide(client):
    return client.fit_basemap(records(200, seed=0), method="pca")


@pytest.fixture(scope="module")
def pivoted(client):
    table = drcore.read_table(long_file(readings(150, 0)), pivot="tag", every="1min")
    return client.fit_basemap(table, method="pca")


@pytest.fixture
def monitor_on(client):
    """Its monitors are deleted, or they would turn silent during other tests."""
    names = []

    def make(basemap, prefix="pump"):
        names.append(f"{prefix}-{uuid4().hex[:8]}")
        return client.put_monitor(names[-1], basemap.id, interval="1h").name

    yield make
    for name in names:
        client.delete_monitor(name)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


def test_records_arrive_in_order_and_bad_messages_hold_up_nothing(
    broker, service, client, monitor_on, wide, tmp_path
):
    name, rows = monitor_on(wide), records(4)
    topic, timed = f"plant/{name}", rows[3] | {"ts": at(5).timestamp()}
    broker.publish(topic, {"flow": 1, "heat": 1}, retain=True)
    with Bridge(tmp_path, broker.url, service.url) as bridge:
        publish(broker.port, [(f"plant/nobody-{k}", rows[0]) for k in range(30)])
        publish(broker.port, [("plant/..", rows[0]), (f"{topic}/flow", "50")])
        broker.publish(topic, rows[0], *50 * ["{oops"], b"\xff", {"flow": 1}, b"1" * (1 << 21))
        broker.publish(topic, rows[0], [{"sensors": rows[1]}, rows[2]], timed, timed)
        broker.publish(topic, {"flow": "Bad", "heat": 70})
        found = history(client, name, 6)
        wait_for(lambda: len(bridge.logged("unknown monitor")) == 10)
        assert bridge.stop() == 0
    assert values(found) == [rows[0], *rows, {"flow": None, "heat": 70}]
    assert found[4].timestamp == at(5)
    causes = {entry["subject"]: entry["cause"] for entry in bridge.logged("message dropped")}
    assert "give --every" in causes[f"{name}/flow"]
    assert "not valid JSON" in causes[name]
    assert "over 1,048,576 bytes" in causes[topic]
    assert "heat" in bridge.logged("row refused")[0]["cause"]
    assert len(bridge.log.read_text().splitlines()) < 20


def test_bare_readings_make_a_row_by_the_wall_clock_and_then_the_monitor_turns_silent(
    broker, service, client, monitor_on, wide, tmp_path
):
    name = monitor_on(wide)
    client.put_monitor(name, wide.id, interval="0.2s")
    broker.publish(f"plant/{name}/heat", "70.5", retain=True)
    options = {"DRMAP_MQTT_EVERY": "0.2s", "DRMAP_MQTT_GRACE": "0.1s"}
    with Bridge(tmp_path, broker.url, service.url, **options) as bridge:
        publish(broker.port, [(f"plant/{name}/FLOW", "50.5"), (f"plant/{name}/rssi", "-60")])
        wait_for(lambda: client.monitor(name).state == "silent" and history(client, name, 1))
        found = history(client, name, 1)
        assert [entry["subject"] for entry in bridge.logged("unknown tag")] == [f"{name}/rssi"]
    assert values(found) == [{"flow": 50.5, "heat": 70.5}]
    assert not found[0].result.anomaly


def test_nothing_is_lost_or_doubled_when_each_part_is_killed(
    broker, service, client, monitor_on, wide, pivoted, tmp_path
):
    by_record, by_tag = monitor_on(wide), monitor_on(pivoted)
    # Equal records without times, which only the state file can tell from redeliveries.
    rows, found = [row for row in records(300) for _ in range(2)], readings(20, 1)
    untimed, tagged = [(f"plant/{by_record}", row) for row in rows], as_messages(by_tag, found)
    port, settings = free_port(), {"DRMAP_REDIS_URL": service.redis_url}
    # The grace outlasts the test, so only the readings' own times close a step.
    options = "--grace", "10min"
    with Bridge(tmp_path, broker.url, f"http://127.0.0.1:{port}", *options) as bridge:
        publish(broker.port, tagged[:100])
        wait_for(lambda: bridge.logged("service away"))
        broker.kill()
        broker.start()
        with Server("api", port=port, **settings) as gateway, ThreadPoolExecutor() as pool:
            sending = pool.submit(publish, broker.port, untimed[:400] + tagged[100:300])
            history(client, by_record, 1)
            bridge.kill()
            sending.result()
            publish(broker.port, untimed[400:] + tagged[300:])
            bridge.start()
            gateway.popen.kill()
        with Server("api", port=port, **settings):
            publish(broker.port, as_messages(by_tag, [(at(3600), TAGS[0], 0)]))
            broker.publish(f"plant/{by_record}", last := {"flow": 51, "heat": 71})
            wait_for(lambda: values(history(client, by_record, len(rows)))[-1] == last)
            assert values(history(client, by_record, len(rows))) == [*rows, last]
            assert_rows_of_file(client, by_tag, found)


def test_incidents_are_published_across_a_restart_under_a_safe_name(
    broker, service, client, monitor_on, wide, tmp_path
):
    name = monitor_on(wide, "a+#")
    topic = f"drmap/{name.replace('+#', '%2B%23')}/incidents"
    bridge = Bridge(tmp_path, broker.url, service.url, "--publish", "drmap/{monitor}/incidents")
    with broker.subscriber(topic) as listener, bridge:

        def events():
            found = (json.loads(message.payload) for message in listener.messages)
            return list({event["cursor"]: event for event in found}.values())

        fault = [row | {"heat": row["heat"] + 30} for row in records(10)]
        broker.publish(f"plant/{topic.split('/')[1]}", records(20, seed=2) + fault)
        wait_for(events)
        bridge.kill()
        client.send(name, records(60, seed=3))
        bridge.start()
        wait_for(lambda: len(events()) > 1)
    (incident,) = client.incidents(monitor=name)
    told = [(event["type"], event["incident"]["id"]) for event in events()]
    assert told == [("opened", incident.id), ("ended", incident.id)]
    assert not bridge.logged("incident events missed")
    assert {message.qos for message in listener.messages} == {1}


def test_a_full_state_file_leaves_messages_at_the_broker(
    broker, service, client, monitor_on, wide, tmp_path
):
    name, rows = monitor_on(wide), records(60)
    with Bridge(tmp_path, broker.url, f"http://127.0.0.1:{free_port()}", "--max-state", 1) as full:
        broker.publish(f"plant/{name}", *(json.dumps(row) + 100_000 * " " for row in rows))
        wait_for(lambda: full.logged("state file full"))
    assert (tmp_path / "bridge.sqlite").stat().st_size < 4e6
    with Bridge(tmp_path, broker.url, service.url):
        assert values(history(client, name, len(rows))) == rows


def test_tls_a_password_and_a_send_key(guarded, client, monitor_on, wide, tmp_path):
    name = monitor_on(wide)
    secret = client.create_key(name, "send").secret
    cert, key, passwords = (tmp_path / name for name in ("cert.pem", "key.pem", "passwords"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker"
    request += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {cert}"
    subprocess.run(request.split(), check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ann", "s3cret"], check=True)
    settings = f"certfile {cert}", f"keyfile {key}", f"password_file {passwords}"
    with Broker(tmp_path, *settings) as broker:
        url, address = f"mqtts://ann@127.0.0.1:{broker.port}", ("127.0.0.1", broker.port)
        right = {"DRMAP_MQTT_PASSWORD": "s3cret", "DRMAP_API_KEY": secret}
        with Bridge(tmp_path, url, guarded.url, "--ca-file", cert, **right) as bridge:
            login = {"auth": {"username": "ann", "password": "s3cret"}, "tls": {"ca_certs": cert}}
            single(f"plant/{name}", json.dumps(records(1)[0]), 1, False, *address, **login)
            assert values(history(client, name, 1)) == records(1)
        for wrong, cause in ("DRMAP_MQTT_PASSWORD", "Not authorized"), ("DRMAP_API_KEY", "Bearer"):
            assert cause in refusal(*bridge.command[1:], **bridge.variables | {wrong: "other"})
    client.revoke_key(name)
    assert "s3cret" not in bridge.log.read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--broker http://127.0.0.1", "expected mqtt://"),
        ("--broker mqtt://ann:s3cret@127.0.0.1", "give the password in DRMAP_MQTT_PASSWORD"),
        ("--topic plant/#", "expected {monitor} once"),
        ("--publish drmap/+", "in place of '+'"),
        ("--every often", "expected a length such as 10s"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    ended = CliRunner().invoke(main, ["mqtt", "--topic", "a/{monitor}", *options.split()])
    assert ended.exit_code
    assert cause in ended.output
    assert "s3cret" not in ended.output
