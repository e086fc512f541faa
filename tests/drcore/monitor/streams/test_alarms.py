"""The alarm, and the incidents that faults and lasting changes give."""

import numpy as np
import pytest

from drcore import InputError, Stream
from drcore.synthetic.pump import pump
from tests.support.data import published_arrays
from tests.support.streams import COLUMNS, brief, fit, follow, machine, noise


@pytest.fixture(scope="module")
def basemap():
    return fit(machine(2000), columns=COLUMNS)


@pytest.mark.parametrize("memory", [0.0, 0.8])
@pytest.mark.parametrize("width", [1, 5, 30])
def test_normal_rows_give_hardly_any_incident(width, memory):
    train, rows = np.split(noise(11_000, width, seed=width, memory=memory), [1000])
    assert len(follow(fit(train), rows)[1]) <= 5


def test_rows_without_order_keep_their_own_verdicts():
    train, rows = np.split(noise(1500), [1000])
    rows[::50] += 8
    results = fit(train).addplot(rows, stream=Stream())
    assert [(r.alarm.on, r.alarm.score) for r in results] == [(r.anomaly, r.score) for r in results]


def test_a_fault_is_one_incident_with_its_stretch_and_cause(basemap):
    rows = machine(600, seed=1)
    rows[200:300, 2] += 16
    on, (incident,) = follow(basemap, rows)
    assert on[200:300].all()
    assert incident.kind == "fault"
    assert incident.start == 200
    assert 299 <= incident.end < 330
    assert incident.peak > 1
    assert incident.source.cluster in basemap.clusters
    (part,) = incident.blamed
    assert part.column == "heat"
    assert part.value == pytest.approx(rows[200 : incident.end + 1, 2].mean(), abs=0.1)
    assert part.expected == pytest.approx(70, abs=2)


def test_a_flicker_is_one_incident_unless_its_gaps_are_long(basemap):
    rows = machine(600, seed=1)
    rows[200:400:25, 2] += 30
    assert brief(follow(basemap, rows)[1]) == [("fault", "heat")]
    assert len(follow(basemap, rows, merge=2)[1]) == 8


def test_the_delays_can_be_set(basemap):
    rows = machine(400, seed=1)
    rows[200:260, 2] += 16
    usual = np.flatnonzero(follow(basemap, rows)[0])
    delayed = np.flatnonzero(follow(basemap, rows, on_delay=5, off_delay=13)[0])
    assert delayed[0] == usual[0] + 4
    assert delayed[-1] >= usual[-1] + 10


def test_a_small_shift_that_lasts_is_found_where_no_row_stands_out():
    train, rows = np.split(noise(2600, 8, memory=0.3), [2000])
    rows[300:, 3] += 1.5
    basemap = fit(train)
    assert np.mean([result.anomaly for result in basemap.addplot(rows[300:])]) < 0.1
    first, *_ = follow(basemap, rows)[1]
    assert 300 <= first.start < 400
    assert first.contributions[0].column == "3"


def test_a_broken_rhythm_is_found_among_ordinary_values():
    rows = np.sin(np.arange(2400) / 12)[:, None] + 0.02 * noise(2400, 1)
    train, rows = np.split(rows, [2000])
    rows[200:300] = np.random.default_rng(0).permutation(rows[200:300])
    on, incidents = follow(fit(train), rows)
    assert on[200:300].mean() > 0.9
    assert len(incidents) == 1


def test_a_changed_variance_is_found():
    train, rows = np.split(noise(2500, memory=0.95), [2000])
    rows[200:, 1] += 0.6 * noise(300, 1, seed=1)[:, 0]
    on, incidents = follow(fit(train), rows)
    assert on[250:].mean() > 0.5
    assert brief(incidents) == [("fault", "1")]


@pytest.mark.parametrize("memory", [0.0, 0.7])
def test_a_lasting_change_is_reported_once_and_hides_no_later_fault(memory):
    basemap = fit(machine(2000, memory=memory), columns=COLUMNS)
    rows = machine(3000, seed=1, memory=memory)
    rows[200:2500, 2] += 14
    rows[1800:1850, 3] += 70
    results = basemap.addplot(rows[:2500], stream=(stream := Stream()))
    assert brief(stream.incidents) == [("shift", "heat"), ("fault", "speed")]
    shift, fault = stream.incidents
    assert 200 <= shift.start < 205
    assert shift.end is None
    assert 1800 <= fault.start < 1815
    assert all(result.drift.alarm for result in results[220:])
    assert np.mean([result.alarm.on for result in results[1100:1800]]) < 0.05

    results = basemap.addplot(rows[2500:], stream=stream)
    assert stream.incidents == [shift, fault]
    assert 2500 <= shift.end < 2700
    assert np.mean([result.drift.alarm for result in results[200:]]) < 0.1


def test_an_accepted_shift_is_the_new_normal(basemap):
    rows = machine(2500, seed=1)
    rows[100:, 2] += 14
    rows[2300:, 2] += 14
    with pytest.raises(InputError, match="no shift is open"):
        (stream := Stream()).accept()
    basemap.addplot(rows[:1200], stream=stream)
    stream.accept()
    results = basemap.addplot(rows[1200:], stream=stream)
    assert not any(result.drift.alarm or result.alarm.on for result in results[:1100])
    assert [(i.kind, i.end) for i in stream.incidents] == [("shift", 1199), ("fault", None)]


@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_learning_never_hides_slow_wear(memory):
    train, rows = np.split(noise(41_000, memory=memory), [1000])
    rows[:, 2] += np.linspace(0, 6, len(rows))
    incidents = follow(fit(train), rows)[1]
    assert brief(i for i in incidents if i.end is None) == [("shift", "2")]
    assert len(incidents) <= 20


def test_a_later_incident_says_which_known_one_it_resembles(basemap):
    rows = machine(1700, seed=1)
    for start, column, size in (100, 2, 16), (500, 3, 80), (900, 2, 20), (1300, 2, -16):
        rows[start : start + 100, column] += size
    basemap.addplot(rows[:800], stream=(stream := Stream()))
    hot, fast = stream.incidents
    hot.label = "overheating"
    fast.label = "racing"
    basemap.addplot(rows[800:], stream=stream)
    assert [incident.resembles for incident in stream.incidents[2:]] == ["overheating", None]
    assert follow(basemap, rows[400:700], known=[hot, fast])[1][0].resembles == "racing"


@pytest.mark.parametrize("length", [10, 60])
def test_an_open_step_resembles_a_short_one_that_has_ended(basemap, length):
    rows = machine(700, seed=1)
    rows[100 : 100 + length, 2] += 40
    rows[650:, 2] += 40
    (known,) = follow(basemap, rows[:400])[1]
    known.label = "overheating"
    (found,) = follow(basemap, rows[400:], known=[known])[1]
    assert (found.end, found.resembles) == (None, "overheating")


def test_a_new_level_of_a_category_raises_the_alarm():
    def records(rows, state):
        return [{**dict(zip(COLUMNS, row, strict=True)), "state": state} for row in rows.tolist()]

    rows = machine(1100)
    basemap = fit(records(rows[:500], "a") + records(rows[500:1000], "b"))
    on, _ = follow(basemap, records(rows[1000:1050], "a") + records(rows[1050:], "jam"))
    assert not on[:50].any()
    assert on[55:].all()


def test_a_real_valve_fault_is_one_incident():
    skab = published_arrays("skab", "streams")
    fault = np.flatnonzero(skab["valve1-3.fault"])
    (incident,) = follow(fit(skab["valve1-3.train"]), skab["valve1-3.test"])[1]
    assert fault[0] <= incident.start < fault[-1]


def test_creep_that_soon_raises_the_alarm_is_one_incident():
    rows, points = pump()
    incidents = follow(fit(rows), points[200:])[1]
    assert brief(incidents) == [("fault", "bearing °C")]


def test_one_column_among_many_that_gets_noisy_is_one_incident():
    train, rows = np.split(noise(2500, 20, memory=0.5), [2000])
    rows[100:, 7] *= 3
    incidents = follow(fit(train), rows)[1]
    assert incidents[0].end is None
    assert brief(incidents) == [("fault", "7")]


def test_a_huge_fault_does_not_linger_and_a_constant_shows_its_value():
    rows = np.c_[machine(2600, memory=0.95), np.full(2600, 7.0)]
    rows[2100:2200, 2:] += [3000, 0, 2]
    (incident,) = follow(fit(rows[:2000]), rows[2000:], on_delay=3)[1]
    assert incident.end < 240
    part = next(part for part in incident.contributions if part.column == "4")
    assert part.expected == 7
    assert 8 < part.value <= 9


@pytest.mark.parametrize("memory", [0.0, 0.9])
def test_a_switch_between_known_modes_is_no_fault(memory):
    modes = np.arange(9000) // 400 % 3
    rows = noise(9000, memory=memory) + np.outer(modes, [20, 30, -15, 0])
    starts = [incident.start for incident in follow(fit(rows[:4000]), rows[4000:])[1]]
    assert [start for start in starts if start % 400 < 10] == []


def test_noise_that_lasts_is_reported_once():
    train, rows = np.split(noise(6000, memory=0.9), [2000])
    rows[500:, 1] += 3 * noise(3500, 1, seed=1)[:, 0]
    first, *others = follow(fit(train), rows)[1]
    assert brief([first]) == [("shift", "1")]
    assert len(others) <= 3


def test_steady_wear_is_one_shift():
    train, rows = np.split(noise(7000), [2000])
    rows[:, 2] += np.linspace(0, 40, 5000)
    assert [incident.kind for incident in follow(fit(train), rows)[1]].count("shift") == 1
