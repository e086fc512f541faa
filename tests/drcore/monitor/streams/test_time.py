"""Pauses, late rows, summer time and rhythms."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from drcore import InputError, Stream
from tests.support.streams import COLUMNS, MONDAY, brief, fit, follow, machine, minutes, noise


@pytest.fixture(scope="module")
def basemap():
    return fit(machine(2000), columns=COLUMNS)


def alarms(results):
    return [(result.alarm, result.drift) for result in results]


def test_late_rows_are_judged_and_leave_the_live_state_alone(basemap):
    rows = machine(300, seed=1)
    rows[100:, 2] += 16
    times = minutes(300)
    expected = basemap.addplot(rows, stream=Stream(), timestamps=times)
    basemap.addplot(rows[:200], stream=(stream := Stream()), timestamps=times[:200])
    old = machine(60, seed=2)
    old[7, 3] = 0
    late = basemap.addplot(old, stream=stream, timestamps=minutes(60, MONDAY - timedelta(days=1)))
    assert late[7].anomaly
    assert all(result.late for result in late)
    assert alarms(late) == 60 * alarms(expected[199:200])
    assert alarms(basemap.addplot(rows[200:], stream=stream, timestamps=times[200:])) == alarms(
        expected[200:]
    )
    (incident,) = stream.incidents
    assert incident.start_time == times[100].replace(tzinfo=UTC)


def test_a_pause_starts_the_past_afresh():
    rows = np.sin(np.arange(2400) / 30)[:, None] + 0.01 * noise(2400, 1)
    basemap = fit(rows[:2000])
    kept = np.r_[2000:2100, 2160:2400]
    assert follow(basemap, rows[kept])[0].any()
    assert not follow(basemap, rows[kept], [minutes(2400)[row] for row in kept])[0].any()


@pytest.mark.parametrize("zoned", [False, True])
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Berlin", datetime(2026, 10, 24, 23, tzinfo=UTC)),
        ("America/New_York", datetime(2027, 11, 7, 4, tzinfo=UTC)),
        ("Australia/Sydney", datetime(2026, 4, 4, 14, tzinfo=UTC)),
    ],
)
def test_the_repeated_hour_of_autumn_is_no_disorder(basemap, zone, start, zoned):
    rows = machine(240, seed=1)
    rows[130:150, 2] += 16
    local = [time.astimezone(ZoneInfo(zone)) for time in minutes(240, start)]
    assert local[120].utcoffset() < local[119].utcoffset()
    times = local if zoned else [time.replace(tzinfo=None) for time in local]
    (incident,) = follow(basemap, rows, times)[1]
    assert incident.start_time.hour == local[130].hour
    assert follow(basemap, rows, times)[0].tolist() == follow(basemap, rows)[0].tolist()


@pytest.mark.parametrize("step", [1, 1440])
@pytest.mark.parametrize("wrong", [[0], [100], [100, 101]])
def test_a_wrong_date_does_not_make_all_later_rows_late(basemap, wrong, step):
    rows = machine(300, seed=1)
    rows[200:, 2] += 16
    times = minutes(300, step=step)
    for row in wrong:
        times[row] += timedelta(minutes=1440 * step)
    assert brief(follow(basemap, rows, times)[1]) == [("fault", "heat")]


def office(n_days, seed, spelling="%Y-%m-%d %H:%M"):
    """Hourly records of a load that is high in the day, but not at the weekend."""
    times = minutes(24 * n_days, step=60)
    busy = [time.weekday() < 5 and 8 <= time.hour < 18 for time in times]
    rows = noise(len(times), 2, seed) + np.c_[10 * np.array(busy), np.zeros(len(times))]
    return [
        {"time": time.strftime(spelling), "load": load, "heat": heat}
        for time, (load, heat) in zip(times, rows.tolist(), strict=True)
    ]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M"])
def test_a_weekdays_load_on_a_sunday_is_a_fault(spelling):
    basemap = fit(office(35, seed=0, spelling=spelling))
    records = office(9, seed=1, spelling=spelling)
    assert follow(basemap, records)[1] == []
    for hour in range(8, 18):
        records[6 * 24 + hour]["load"] += 10
    (incident,) = follow(basemap, records)[1]
    assert 6 * 24 + 8 <= incident.start < 6 * 24 + 18
    assert incident.contributions[0].column == "load"
    untimed = [{"load": record["load"], "heat": record["heat"]} for record in records]
    assert follow(basemap, untimed)[1] == []


@pytest.mark.parametrize("timestamps", [[MONDAY], 2 * ["Monday"]])
def test_wrong_timestamps_are_refused(basemap, timestamps):
    with pytest.raises(InputError, match="timestamps"):
        basemap.addplot(machine(2), stream=Stream(), timestamps=timestamps)
