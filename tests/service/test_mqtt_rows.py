"""The bridge's parts that need no broker: topics, payloads, the assembler and the state file."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

import drcore
from drcore.errors import InputError
from drmap.bridge.assembler import Assembler, Rule
from drmap.bridge.payloads import as_quantity, read_reading, read_records
from drmap.bridge.spool import Delivery, Message, Spool
from drmap.bridge.topics import Publication, Subscription

START = datetime(2026, 3, 9, 8, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=float(seconds))


def assembler_of(age=100, grace=2, every=10):
    return Assembler(rule=Rule(every=every, ages={"a": age, "b": age}, grace=grace))


def feed(assembler, *readings):
    """Each reading is a time, a tag, a value and perhaps an arrival."""
    rows = []
    for seconds, tag, value, *arrived in readings:
        rows += assembler.add(tag, value, at(seconds), *(arrived or [seconds])) or []
    return brief(rows)


def brief(rows):
    return [((row.time - START).total_seconds(), *row.cells.values()) for row in rows]


@pytest.mark.parametrize("seed", range(40))
def test_rows_equal_those_of_a_long_file_with_the_same_readings(seed):
    rng = np.random.default_rng(seed)
    every = float(rng.choice([0.5, 10, 60, 3600]))
    age, grace = every * rng.choice([1, 2.5, 6, 30]), every * rng.choice([0.1, 1, 3])
    zone = timezone(timedelta(hours=rng.choice([0, 5.5, -8]))) if seed % 4 else None
    readings = []
    for tag in "abcd":
        steps = np.cumsum(rng.exponential(rng.choice([0.4, 1, 4]), 300))
        steps = steps[steps < rng.choice([40, 90, 90]) + 2 * steps[0]]
        # A gap that gives rows, and a pause that gives none.
        steps += 5 * (steps > 20) + 500 * (steps > 60)
        for step in np.round(steps, 1):  # Some fall on a step's edge, and some on one another.
            time = at(step * every).astimezone(zone or UTC).replace(tzinfo=zone)
            word = rng.choice(["on", "off"]) if tag == "d" else f"{rng.normal():.3f}"
            word = "Bad" if tag == "a" and rng.random() < 0.1 else str(word)
            readings.append((step * every + rng.uniform(0, 0.99 * grace), time, tag, word))
    readings.sort()

    lines = [f"{t.isoformat(timespec='milliseconds')},{tag},{x}" for _, t, tag, x in readings]
    content = "\n".join(["time,tag,value", *lines]).encode()
    table = drcore.read_table(content, pivot="tag", every=every, max_age=age)
    expected = {}
    for row in range(len(table)):
        cells = dict(zip(table.columns, table.row(row), strict=True))
        expected[datetime.fromisoformat(cells.pop("time"))] = cells

    assembler = Assembler(rule=Rule(every=every, ages=dict.fromkeys("abcd", age), grace=grace))
    rows = []
    for arrived, time, tag, word in readings:
        value, _ = read_reading(word.encode())
        rows += assembler.add(tag, value if tag == "d" else as_quantity(value), time, arrived)
        if rng.random() < 0.1:
            assembler = Assembler.model_validate_json(assembler.model_dump_json())
    rows += assembler.after_silence(1e9)

    # Left out are the rows, at the start and after the pause, that a tag has yet to fill.
    times, step = list(expected), timedelta(seconds=every)
    for begin in [t for k, t in enumerate(times) if not k or t - times[k - 1] > step]:
        for tag in "abcd":
            own = [time for _, time, name, _ in readings if name == tag]
            for time in times:
                seen = [t for t in own if t < time + step]
                holds = seen and (max(seen) - time) // step * every >= -age
                if 0 <= (time - begin).total_seconds() < age and not holds:
                    expected.pop(time, None)
    assert rows == list(expected.items())
    assert len(rows) > len(times) / 2


def test_tags_that_share_their_times_need_no_step():
    readings = [(t, tag, t + k) for t in (0, 7, 30) for k, tag in enumerate("ab")]
    assert feed(assembler_of(every=None), *readings) == [(0, 0, 1), (7, 7, 8)]


def test_a_step_waits_for_stragglers_and_a_late_reading_counts_from_the_next_row():
    assembler = assembler_of()
    assert feed(assembler, (1, "a", 1), (11, "a", 2), (9, "b", 5)) == []
    assert feed(assembler, (12, "a", 3)) == [(0, 1, 5)]
    assert assembler.add("b", 6, at(9.5), 13) is None
    assert assembler.add("b", 4, at(8), 13) is None
    assert feed(assembler, (22, "a", 4)) == [(10, 3, 6)]


def test_silence_closes_the_open_step_and_makes_up_no_rows():
    assembler = assembler_of()
    feed(assembler, (1, "a", 1), (4, "b", 2))
    assert assembler.wait() == 8
    assert assembler.after_silence(7.9) == []
    assert brief(assembler.after_silence(8)) == [(0, 1, 2)]
    assert assembler.wait() is None
    assert assembler.after_silence(1e6) == []
    assert feed(assembler, (5000, "a", 3), (5010, "b", 4), (5022, "a", 5)) == [(5010, 3, 4)]


def test_a_tag_that_never_reports_is_awaited_for_its_age_only():
    assembler = assembler_of(age=30)
    assert feed(assembler, *[(t, "a", t) for t in (5, 15, 25)]) == []
    assert assembler.lacking() == ["b"]
    assert feed(assembler, (35, "a", 35), (45, "a", 45)) == [(30, 35, None)]


def test_a_dead_tag_shows_even_if_each_run_is_shorter_than_its_age():
    readings = [(run + t, "a", 1) for run in (0, 1000, 2000) for t in range(5, 200, 10)]
    rows = feed(assembler_of(age=500), *readings)
    assert rows[:21] == [(t, 1, None) for t in [*range(1000, 1200, 10), 2000]]


@pytest.mark.parametrize(("time", "cell"), [(None, 7), (at(-50), 7), (at(-500), None)])
def test_a_retained_reading_fills_rows_within_its_age_but_makes_none(time, cell):
    assembler = assembler_of()
    assembler.add_retained("b", 7, time)
    assert assembler.wait() is None
    rows = feed(assembler, (1, "a", 1), (15, "a", 2))
    assert rows == ([(0, 1, cell)] if cell else [])


def test_an_undated_retained_reading_does_not_revive_a_dead_tag():
    assembler = assembler_of(age=10)
    feed(assembler, (1, "b", 7), *[(t, "a", t) for t in (5, 15, 25)])
    assembler.add_retained("b", 7, None)
    assert feed(assembler, (35, "a", 35)) == [(20, 25, None)]


def test_one_wrong_date_does_not_make_the_next_readings_late():
    assembler = assembler_of()
    readings = [(1, "a", 1), (2, "b", 2), (9000, "b", 9, 3), (11, "a", 3), (15, "b", 4)]
    assert feed(assembler, *readings, (25, "a", 5)) == [(0, 1, 2), (10, 3, 4)]


def test_rows_go_on_after_the_clock_is_set_back_but_not_for_a_repeated_old_reading():
    assembler = assembler_of()
    feed(assembler, (9000, "a", 1, 0), (9000, "b", 2, 0))
    assembler.after_silence(60)
    assert feed(assembler, *[(-5, "b", 2, t) for t in range(0, 1000, 10)]) == []
    rows = feed(assembler, *[(t, "a", t, 1000 + t) for t in range(5, 145, 10)])
    assert rows == [(110, 115, 2), (120, 125, 2)]


@pytest.mark.parametrize(
    ("payload", "value", "time"),
    [
        (b" 5.5\n", "5.5", None),
        (b'"open"', "open", None),
        (b'{"value": true, "state": "x", "uptime": 3}', 1, None),
        (b'{"v": 2, "ts": 1773043200500}', 2, at(0.5)),
        (b'{"d": {"Value": 2, "SourceTimestamp": "2026-03-09T09:00:00+01:00"}}', 2, START),
        (b'{"value": 2, "quality": "BadSensorFailure", "time": 1773043200}', None, START),
    ],
)
def test_readings(payload, value, time):
    assert read_reading(payload) == (value, time)


@pytest.mark.parametrize(
    ("read", "payload", "cause"),
    [
        (read_reading, b"\xff", "utf-8"),
        (read_reading, b"[1, 2]", "expected a number or a word"),
        (read_reading, b'{"x": 1}', "expected a key `value`"),
        (read_reading, b'{"value": 1, "time": "01/02/2026 10:00"}', "expected an ISO 8601"),
        (read_records, b"5", "expected a JSON record"),
        (read_records, b'{"a": ', "not valid JSON"),
    ],
)
def test_unreadable_payloads(read, payload, cause):
    with pytest.raises(ValueError, match=cause):
        read(payload)


def test_nested_keys_are_named_as_in_a_file():
    payload = b'{"in": {"heat": 1, "flow": 2}, "out": {"heat": 3}, "mode": "on"}'
    table = drcore.read_table(payload)
    assert read_records(payload) == [dict(zip(table.columns, table.row(0), strict=True))]


def test_patterns():
    pattern = Subscription("site/+/{tag}/{monitor}/#")
    assert pattern.filter == "site/+/+/+/#"
    assert pattern.address("site/x/m3%2Fh/pump 1/y/z") == ("pump 1", "m3/h")
    assert pattern.address("other/x/flow/pump") is None
    assert Subscription("plant/{monitor}").address("plant/pump/flow") is None
    assert Publication("{monitor}/x").topic("$a+#/%é\x85") == "%24a%2B%23%2F%25é%C2%85/x"
    for wrong in ["", "plant/#", "a/#/{monitor}", "p-{monitor}", "{monitor}/{tag}/{tag}"]:
        with pytest.raises(InputError):
            Subscription(wrong)
    with pytest.raises(InputError, match="in place of '#'"):
        Publication("drmap/#")


def test_a_redelivery_is_dropped_after_a_restart_but_an_equal_message_is_kept(tmp_path):
    message = Message("pump", None, b'{"a": 1}', 0, False)
    spool = Spool(tmp_path / "state")
    spool.receive([Delivery(message, 1, False), Delivery(message, 2, False)])
    spool.close()
    spool = Spool(tmp_path / "state")
    spool.receive([Delivery(message, 2, True), Delivery(message, 3, True)])
    assert len(spool.messages("pump")) == 3
    spool.receive([Delivery(message, 1, False)])
    assert len(spool.messages("pump")) == 4
    with pytest.raises(InputError, match="another bridge uses it"):
        Spool(tmp_path / "state")
    spool.close()
