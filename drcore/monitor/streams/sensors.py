"""Screening rows: which ones move a stream on, and which sensors have frozen or dropped out."""

from typing import Any, NamedTuple

import numpy as np

from drcore.monitor.streams.clock import AFTER_PAUSE, LATE, tick
from drcore.numerics.arrays import Flags, Floats, Ints, Numbers, check_shapes
from drcore.numerics.kernels import kernel

# What a row is to its stream.
LIVE = 0
FRESH = 1
"""It has no past."""
SWITCHED = 2
"""It is the first in another mode, or with other sensors, so it cannot be forecast."""
HELD = 3
"""It only repeats the row before it."""
STOPPED = 4
OUT_OF_TURN = 5
UNREADABLE = 6

# A sensor's condition.
WORKING = 0
FROZEN = 1
DROPPED_OUT = 2

# A run is unusual once it is this many times the longest in training, and so many rows more.
_MARGIN = 1.5
_STILL_ROWS = 10
_EMPTY_ROWS = 2
# A column that changes less often than once in this many rows is a setpoint.
_SETPOINT_ROWS = 20
# So many changes show how finely a stream is written.
_TELLING_CHANGES = 3
_NEVER = np.iinfo(np.int64).max

SENSOR = np.dtype([
    ("value", "f8"),
    ("least_change", "f8"),
    ("still_since", "i8"),
    ("still_time", "f8"),
    ("empty_since", "i8"),
    ("empty_time", "f8"),
    ("n_changes", "i4"),
    ("n_still", "i4"),
    ("n_empty", "i4"),
    ("condition", "i4"),
])  # fmt: skip
"""The latest value, the least change so far or 0, and the runs of still and of empty cells."""


class SensorLimits(NamedTuple):
    """Arrays by numeric column."""

    most_still: Ints
    """The most rows for which a working sensor shows one value."""
    most_empty: Ints
    mean_changes: Floats
    """From one value to the next that differs."""
    resting_values: Floats
    """A value at which it may stay for good, such as a flow of 0; NaN if it has none."""


def fit_limits(numbers: Floats) -> SensorLimits:
    """From the normal rows in order, with their gaps."""
    width = numbers.shape[1]
    longest, n_changes, longest_gaps = np.zeros((3, width), np.int64)
    mean_changes = np.zeros(width)
    resting_values = np.full(width, np.nan)
    _measure_runs(numbers, longest, n_changes, longest_gaps, mean_changes, resting_values)
    is_setpoint = _SETPOINT_ROWS * n_changes <= np.isfinite(numbers).sum(axis=0)
    extremes = np.fmin.reduce(numbers), np.fmax.reduce(numbers), np.zeros(width)
    rests = (longest > _STILL_ROWS) & (resting_values == extremes).any(axis=0)
    return SensorLimits(
        most_still=np.where(is_setpoint, _NEVER, (_MARGIN * longest).astype(int) + _STILL_ROWS),
        most_empty=(_MARGIN * longest_gaps).astype(np.int64) + _EMPTY_ROWS,
        mean_changes=mean_changes,
        resting_values=np.where(rests, resting_values, np.nan),
    )


def is_failure(limits: SensorLimits, empty: Flags) -> Flags:
    """For each row, whether a cell is empty that no normal row had empty."""
    return np.asarray(empty[:, : len(limits.most_empty)] @ (limits.most_empty <= _EMPTY_ROWS))


def check_limits(limits: SensorLimits, n_numbers: int) -> None:
    check_shapes(np.int64, (n_numbers,), limits.most_still, limits.most_empty)
    check_shapes(np.float64, (n_numbers,), limits.mean_changes, limits.resting_values, finite=False)


@kernel
def _measure_runs(
    numbers: Floats,
    longest: Ints,
    n_changes: Ints,
    longest_gaps: Ints,
    mean_changes: Floats,
    resting_values: Floats,
) -> None:
    """`resting_values` get those of the longest still runs."""
    values = np.full(len(longest), np.nan)
    n_still = np.zeros(len(longest), np.int64)
    n_empty = np.zeros(len(longest), np.int64)
    for row in numbers:
        for k, value in enumerate(row):
            n_empty[k] = n_empty[k] + 1 if np.isnan(value) else 0
            longest_gaps[k] = max(longest_gaps[k], n_empty[k])
            if n_empty[k]:
                continue
            change = abs(value - values[k])
            if change > 0:
                n_changes[k] += 1
                mean_changes[k] += (change - mean_changes[k]) / n_changes[k]
            n_still[k] = n_still[k] + 1 if value == values[k] else 1
            values[k] = value
            if n_still[k] > longest[k]:
                longest[k] = n_still[k]
                resting_values[k] = value


@kernel
def screen(
    features: Floats,
    times: Floats,
    roles: Ints,
    position: int,
    limits: SensorLimits,
    clocks: Numbers,
    sensors: Numbers,
    changed: Flags,
) -> int:
    """Take rows up to the first that changes a sensor's condition, and say how many they were.

    `roles` come as `LIVE`, `FRESH`, `STOPPED` or `UNREADABLE`, and are refined. `position` is the
    first row's.
    """
    for i, row in enumerate(features):
        if roles[i] == UNREADABLE:
            continue
        turn = tick(clocks[0], times[i, 0])
        if turn == LATE:
            roles[i] = OUT_OF_TURN
        if roles[i] >= STOPPED:
            continue
        is_held = True
        for k, value in enumerate(row):
            sensor = sensors[k]
            is_held &= np.isnan(value) or value == sensor.value
            if k < len(changed):
                changed[k] = _observe(sensor, value, position + i, times[i, 0], limits, k)
            else:  # A category's level is no sensor.
                sensor.value = value
        if roles[i] == LIVE:
            roles[i] = FRESH if turn == AFTER_PAUSE else HELD if is_held else LIVE
        if changed.any():
            # Related columns are forecast alike only if their pasts are equally long.
            roles[i] = SWITCHED if roles[i] == LIVE else roles[i]
            return i + 1
    return len(features)


@kernel
def _observe(
    sensor: Any, value: float, position: int, time: float, limits: SensorLimits, k: int
) -> bool:
    """Whether the sensor's condition has changed. An empty cell does not end a still run."""
    before = sensor.condition
    if np.isnan(value):
        if not sensor.n_empty:
            sensor.empty_since = position
            sensor.empty_time = time
        sensor.n_empty += 1
        if sensor.n_empty > limits.most_empty[k]:
            sensor.condition = DROPPED_OUT
    else:
        if value != sensor.value:
            change = abs(value - sensor.value)
            if change < sensor.least_change or (change > 0 and not sensor.least_change):
                sensor.least_change = change
            sensor.n_changes = min(sensor.n_changes + (change > 0), _TELLING_CHANGES)
            sensor.value = value
            sensor.still_since = position
            sensor.still_time = time
            sensor.n_still = 0
        sensor.n_still += 1
        sensor.n_empty = 0
        # A stream that is rounded more coarsely than its normal rows stands still for longer. As
        # for a random walk, the time goes with the square of the step.
        step = sensor.least_change * (sensor.n_changes == _TELLING_CHANGES)
        coarseness = max(1.0, step / limits.mean_changes[k])
        is_frozen = sensor.n_still > limits.most_still[k] * coarseness**2
        is_frozen &= value != limits.resting_values[k]
        sensor.condition = FROZEN if is_frozen else WORKING
    return bool(sensor.condition != before)
