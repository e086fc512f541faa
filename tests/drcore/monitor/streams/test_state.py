"""A stream gives the same answers however it is cut, saved and resumed."""

from itertools import pairwise

import numpy as np
import pytest

from drcore import InputError, Stream
from drcore.errors import FormatError
from tests.support.streams import COLUMNS, fit, follow, machine, minutes


@pytest.fixture(scope="module")
def basemap():
    return fit(machine(1000), columns=COLUMNS, running="speed > 100")


def eventful(seed):
    """Rows with every kind of trouble, at random places, and their times."""
    rng = np.random.default_rng(seed)
    rows = machine(1500, seed + 1)
    times = np.array(minutes(1500))
    for start in rng.integers(0, 1400, 14):
        span = slice(start, start + rng.integers(1, 150))
        column = rng.integers(4)
        match rng.integers(7):
            case 0:
                rows[span, column] = rows[start, column]
            case 1:
                rows[span, column] = np.nan
            case 2:
                rows[span] = 0
            case 3:
                times[span] = times[0]
            case 4:
                rows[start, column] = np.inf
            case _:
                rows[span, column] *= 1.3
    return rows, times.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_cuts_and_saves_change_nothing(basemap, seed):
    rows, times = eventful(seed)
    whole = Stream(settle=80)
    expected = basemap.addplot(rows, stream=whole, timestamps=times)
    cuts = np.random.default_rng(seed).choice(np.arange(2, 1499, 2), 250, replace=False)
    stream = Stream(settle=80)
    results = []
    for start, stop in pairwise([0, *sorted(cuts), 1500]):
        results += basemap.addplot(rows[start:stop], stream=stream, timestamps=times[start:stop])
        if stop % 3:
            stream = Stream.from_bytes(stream.to_bytes())
    assert [getattr(r, "alarm", None) for r in results] == [
        getattr(r, "alarm", None) for r in expected
    ]
    assert stream.incidents == whole.incidents != []
    assert stream.to_bytes() == whole.to_bytes()


def test_the_state_is_bounded_and_keeps_what_was_labelled(basemap):
    rows = machine(1000, seed=1)
    rows[50::100, 2] += 30
    basemap.addplot(rows[:200], stream=(stream := Stream(keep=3)))
    stream.incidents[0].label = "spike"
    sizes = []
    for _ in range(5):
        basemap.addplot(rows, stream=stream)
        sizes.append(len(stream.to_bytes()))
    assert len(stream.incidents) == 3
    assert stream.incidents[-1].resembles == "spike"
    assert max(sizes) < 1.1 * min(sizes)


def test_a_file_resumes_a_stream_and_a_damaged_one_is_refused(basemap, tmp_path):
    rows = machine(300, seed=1)
    rows[100:, 2] += 16
    basemap.addplot(rows[:150], stream=(stream := Stream()))
    stream.save(path := tmp_path / "pump.stream")
    assert Stream.load(path).incidents == stream.incidents
    assert basemap.addplot(rows[150:], stream=Stream.load(path)) == basemap.addplot(
        rows[150:], stream=stream
    )
    for content in b"", b"{}\n", path.read_bytes()[:-1]:
        with pytest.raises(FormatError):
            basemap.addplot(rows, stream=Stream.from_bytes(content))


def test_another_basemap_ends_what_was_open(basemap):
    rows = machine(200, seed=1)
    rows[100:, 2] += 16
    basemap.addplot(rows, stream=(stream := Stream()))
    fit(machine(500)[:, :2]).addplot(rows[:, :2], stream=stream)
    assert [(incident.start, incident.end) for incident in stream.incidents] == [(100, 199)]


def test_a_fault_goes_on_under_another_basemap_that_sees_it(basemap):
    rows = machine(200, seed=1)
    rows[100:, 2] += 16
    basemap.addplot(rows[:150], stream=(stream := Stream()))
    fit(machine(500, seed=9)).addplot(
        rows[150:], stream=(stream := Stream.from_bytes(stream.to_bytes()))
    )
    assert [(incident.start, incident.end) for incident in stream.incidents] == [(100, None)]


def test_a_stricter_rate_gives_fewer_alarms(basemap):
    rows = machine(3000, seed=1)
    shares = [
        np.mean([r.alarm.on for r in basemap.addplot(rows, false_alarm_rate=rate, stream=Stream())])
        for rate in (0.001, 0.2)
    ]
    assert shares[0] <= follow(basemap, rows)[0].mean() < shares[1]


@pytest.mark.parametrize("options", [{"on_delay": 0}, {"settle": -1}, {"level": np.nan}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Stream(**options)
