"""A made-up pump, to try monitoring on: a day of normal running, then a stream with faults."""

from datetime import datetime, timedelta

import numpy as np

from drcore.numerics.arrays import Floats, Ints

Records = list[dict[str, float | str | None]]

_START = datetime(2026, 3, 9)
# There is one row a minute, and the mode may change every 45 minutes.
_NORMAL_ROWS = 24 * 60
_STREAM_ROWS = 400
_ROWS_PER_MODE = 45
# The flow in each mode. Like all the numbers below it is made up, to look like a real pump's.
_MODES = {"low load": 40.0, "part load": 75.0, "full load": 110.0}


def pump() -> tuple[Records, Records]:
    """The normal rows, and the points that follow them."""
    modes, sensors = _healthy(seed=4)
    stream = {name: values[_NORMAL_ROWS:] for name, values in sensors.items()}
    stream["vibration mm/s"][[25, 26, 27]] += [1.1, 2.4, 1.5]  # A knock.
    stream["pressure bar"][90:102] -= 0.55  # A leak: each value is ordinary, but not for this flow.
    stream["outlet °C"][170:174] = np.nan  # A dead sensor.
    stream["bearing °C"][250:] += np.linspace(0, 3.5, _STREAM_ROWS - 250)  # Slow wear.
    records = _records(modes, sensors)
    return records[:_NORMAL_ROWS], records[_NORMAL_ROWS:]


def fleet() -> dict[str, Records]:
    """The points of three more pumps of that kind, by what happens to each."""
    pumps = {story: _healthy(seed) for seed, story in enumerate(["healthy", "leaking", "frozen"])}
    pumps["leaking"][1]["pressure bar"][-60:] -= 0.55
    thermometer = pumps["frozen"][1]["inlet °C"]
    thermometer[-90:] = thermometer[-90]
    return {story: _records(*readings)[_NORMAL_ROWS:] for story, readings in pumps.items()}


def _healthy(seed: int) -> tuple[Ints, dict[str, Floats]]:
    rng = np.random.default_rng(seed)
    count = _NORMAL_ROWS + _STREAM_ROWS
    modes = rng.integers(0, len(_MODES), count // _ROWS_PER_MODE + 1).repeat(_ROWS_PER_MODE)[:count]

    def noise(size: float) -> Floats:
        return rng.normal(0, size, count)

    flow = np.array(list(_MODES.values()))[modes] + noise(4)
    inlet = 18 + noise(2)
    current = 12 + 0.22 * flow + noise(0.25)
    sensors = {
        "flow m³/h": flow,
        "pressure bar": 8.5 - 0.0003 * flow**2 + noise(0.04),
        "motor current A": current,
        "inlet °C": inlet,
        "outlet °C": inlet + 0.03 * flow + noise(0.15),
        "bearing °C": 22 + inlet + 0.7 * current + noise(0.5),
        "vibration mm/s": 1.2 + 0.012 * flow + noise(0.1),
    }
    return modes, sensors


def _records(modes: Ints, sensors: dict[str, Floats]) -> Records:
    return [
        {
            "time": (_START + timedelta(minutes=row)).isoformat(" "),
            "mode": list(_MODES)[modes[row]],
            **{
                n: None if np.isnan(v[row]) else round(float(v[row]), 2) for n, v in sensors.items()
            },
        }
        for row in range(len(modes))
    ]
