"""The alarm: when it goes on and off, and when a fault opens, ends or becomes a shift."""

from typing import Any, NamedTuple

import numpy as np

from drcore.monitor.drift import next_level
from drcore.monitor.streams.charts import (
    ANCHORED_LASTING,
    ANCHORED_MEAN,
    ANCHORED_ROW,
    FAST_MEAN,
    N_CHARTS,
    N_STATISTICS,
    ROW,
    SLOW_MEAN,
    SPIKE,
    Charts,
    clip,
    forget,
    in_tail_units,
    measure,
)
from drcore.monitor.streams.forecast import LARGEST_Z
from drcore.monitor.streams.sensors import FRESH, HELD, OUT_OF_TURN, STOPPED, SWITCHED
from drcore.numerics.arrays import Flags, Floats, Ints, Numbers
from drcore.numerics.kernels import kernel

# What a row may bring about, as bits.
FAULT_OPENED = 1
FAULT_ENDED = 2
FAULT_SETTLED = 4
CREPT_AWAY = 8
CREPT_ON = 16
CREEP_WORSENED = 32
RETURNED = 64
ONSET_OVER = 128

# The score is this norm of the charts, each 1 at its line, plus this share of their sum. Tuned.
_NORM = 8.0
_SUM_SHARE = 0.02
# The alarm goes off below this score. The dead band keeps it from chattering.
_OFF_BELOW = 0.65
# If the rows had no order, the alarm is the row's own verdict, and a fault opens at this score.
_CONFIRMED = 1.25
# A fault is compared with others by so many of its first rows, since faults develop.
ONSET_ROWS = 150
# Each spike that turns the alarm on raises the line for spikes by this share, which then fades with
# this weight. A stream that is spikier than its normal rows would otherwise never be quiet.
_HABIT = 0.3
_HABIT_FADING = 0.001
# While the alarm is off, the reference follows the rows with this weight, by up to so many spreads.
_LEARNING = 0.002
_LEARNING_CLIP = 3.0
# The weight of the averages that become the reference when a fault settles.
_RECENT_WEIGHT = 0.01
# A spread is this many times the mean absolute deviation; a normal distribution's is 1.25 times.
_SPREAD = 1.5
# An innovation whose reference is larger than this has been moved by a shift.
_MOVED_INNOVATION = 0.5
# A stream has crept away once it is past the anchor's line for this many rows without a fault.
_CREPT_ROWS = 10
# A reference that has followed the rows this many spreads from the anchor is past that line too.
_LEARNT_CREEP = 1.0
# Its cause is named anew each time that it is this many times as far away.
_CREPT_ON = 1.5
# After so many more such rows its level is taken as settled, so that further creep is no fault.
_CREEP_SETTLES = 100
# It has returned once it has been below this share of that line for this many rows. Each row above
# that takes back so many of them.
_RETURNED_BELOW = 0.5
_RETURNED_ROWS = 50
_SETBACK = 3

STREAM = np.dtype([
    ("drift", "f8"),
    ("unrest", "f8"),
    ("lasting", "f8"),
    ("anchored_lasting", "f8"),
    ("mode", "i4"),
    ("stage", "i4"),
    ("way_back", "f8"),
    ("score", "f8"),
    ("moved", "f8"),
    ("most_moved", "f8"),
    ("described_at", "f8"),
    ("habit", "f8"),
    ("peak", "f8"),
    ("start_time", "f8"),
    ("end_time", "f8"),
    ("start", "i8"),
    ("end", "i8"),
    ("source", "i8"),
    ("n_averaged", "i8"),
    ("age", "i8"),
    ("n_against", "i8"),
    ("n_quiet", "i8"),
    ("n_turning", "i8"),
    ("n_crept", "i8"),
    ("is_on", "i1"),
    ("has_fault", "i1"),
    ("has_shift", "i1"),
    ("was_accepted", "i1"),
    ("has_moved", "i1"),
])  # fmt: skip
"""The state that is not by column. From `peak` to `age` it describes the open fault.

`moved` is the distance from the anchor, 1 at its line. `n_against` counts the rows that speak for
switching the alarm, and `n_turning` those that speak for opening or ending a shift.
"""


class Settings(NamedTuple):
    """The first four are as in `Stream`."""

    on_delay: int
    off_delay: int
    merge: int
    settle: int
    is_ordered: bool
    strictness: float
    """What the charts' lines are multiplied by, for the call's false-alarm rate."""
    threshold: float
    """Of nonconformity, at that rate."""
    control_limit: float


class Rows(NamedTuple):
    """Arrays by row."""

    roles: Ints
    values: Floats
    z_scores: Floats
    """By level."""
    innovations: Floats
    verdicts: Floats
    """Its nonconformity, its score, what it adds to the drift, its source, mode and stage."""
    times: Floats
    is_blind: Flags
    """Whether one of its sensors has failed."""


@kernel
def follow_rows(
    rows: Rows,
    first: int,
    position: int,
    charts: Charts,
    settings: Settings,
    streams: Numbers,
    levels: Numbers,
    columns: Numbers,
    out: Floats,
) -> tuple[int, int]:
    """Take rows from `first` up to one that brings something about. Give the next row, and what.

    `position` is that of row 0. Each row gets its alarm's score and state, its drift's score, and
    whether it is late.
    """
    stream = streams[0]
    statistics = np.empty(N_STATISTICS)
    for i in range(first, len(out)):
        role = rows.roles[i]
        events = 0
        if role in (FRESH, STOPPED):
            silence(stream, levels, columns)
        if role <= SWITCHED:
            z_scores = rows.z_scores[i]
            innovations = rows.innovations[i]
            is_blind = rows.is_blind[i] and (stream.has_shift or stream.was_accepted)
            if is_blind:
                _look_away(charts, z_scores, innovations, levels, columns)
            nonconformity = rows.verdicts[i, 0]
            measure(
                charts, z_scores, innovations, nonconformity, stream, levels, columns, statistics
            )
            is_confirmed = _judge(charts, settings, rows, i, statistics, stream, levels)
            if not is_blind:
                _learn(charts, rows, i, stream, levels, columns)
            if stream.is_on and is_confirmed:
                events = _add_to_fault(charts, rows, i, position + i, stream, levels, columns)
            events |= _watch_shift(stream, levels, columns)
            if stream.has_fault and stream.age >= settings.settle:
                events |= FAULT_SETTLED
        if stream.has_fault and role <= HELD:
            stream.age += 1
            if role == HELD and stream.is_on and not stream.n_quiet:
                stream.end = position + i
                stream.end_time = rows.times[i, 0]
            stream.n_quiet = 0 if stream.end == position + i else stream.n_quiet + 1
            if stream.n_quiet > settings.merge and not events & FAULT_SETTLED:
                stream.has_fault = 0
                events |= FAULT_ENDED
        if role <= HELD:
            stream.drift = next_level(stream.drift, rows.verdicts[i, 2])
        drift = stream.moved if stream.was_accepted else stream.drift / settings.control_limit
        out[i, 0] = stream.score
        out[i, 1] = stream.is_on
        out[i, 2] = max(drift, np.nextafter(1.0, 2.0) * stream.has_shift)
        out[i, 3] = role == OUT_OF_TURN
        if events:
            return i + 1, events
    return len(out), 0


@kernel
def silence(stream: Any, levels: Numbers, columns: Numbers) -> None:
    """Turn the alarm off, and put back its charts."""
    forget(stream, levels, columns)
    stream.is_on = 0
    stream.n_against = 0
    stream.score = 0


@kernel
def _look_away(
    charts: Charts, z_scores: Floats, innovations: Floats, levels: Numbers, columns: Numbers
) -> None:
    """Make the residuals say nothing wherever a shift has moved them.

    A failed sensor is filled in from the others as they were before it, which looks like a change.
    """
    for k, level in enumerate(levels):
        z_scores[k] = level.reference * charts.tails[k]
    for k, column in enumerate(columns):
        if abs(column.reference) > _MOVED_INNOVATION:
            innovations[k] = 0


@kernel
def _judge(
    charts: Charts,
    settings: Settings,
    rows: Rows,
    i: int,
    statistics: Floats,
    stream: Any,
    levels: Numbers,
) -> bool:
    """Set the score and the alarm, and say whether the charts bear out an incident."""
    heights = (statistics - charts.medians) / (charts.spans * settings.strictness)
    heights[SPIKE] /= 1 + stream.habit
    stream.habit *= 1 - _HABIT_FADING
    if heights[SPIKE] > 1 and not stream.is_on:
        stream.habit += _HABIT * (1 + stream.habit)
    powers = total = 0.0
    for height in heights[:N_CHARTS]:
        powers += min(max(height, 0), LARGEST_Z) ** _NORM
        total += min(height, 1)
    combined = max(powers ** (1 / _NORM) + _SUM_SHARE * total, 0.0)
    score = combined
    if not settings.is_ordered:
        # Only means that are past their lines add to the row's own verdict.
        shifted = max(heights[FAST_MEAN], heights[SLOW_MEAN])
        own = statistics[ROW] / settings.threshold if stream.has_moved else rows.verdicts[i, 1]
        score = own + shifted * (shifted > 1)
    if stream.has_shift and _is_going_back(charts, rows.z_scores[i], stream, levels):
        score = min(
            score, max(heights[ANCHORED_ROW], 0) * (1 if heights[ANCHORED_ROW] > 1 else 0.5)
        )
    stream.score = score
    # The reference lags behind a stream that has gone back.
    creep = _learnt_creep(levels) * (stream.way_back <= 1 / 2)
    stream.moved = max(heights[ANCHORED_MEAN], heights[ANCHORED_LASTING], creep)

    off_below = _OFF_BELOW if settings.is_ordered else 1
    is_against = score <= off_below if stream.is_on else score > 1
    stream.n_against = stream.n_against + 1 if is_against else 0
    if stream.n_against >= (settings.off_delay if stream.is_on else settings.on_delay):
        stream.is_on = not stream.is_on
        stream.n_against = 0
    return bool(settings.is_ordered or combined > (_OFF_BELOW if stream.has_fault else _CONFIRMED))


@kernel
def _learnt_creep(levels: Numbers) -> float:
    """How far the reference, and the recent rows too, are from the anchor in any one level."""
    farthest = 0.0
    for level in levels:
        both = min(abs(level.reference - level.anchor), abs(level.recent - level.anchor))
        farthest = max(farthest, both / level.anchor_spread)
    return farthest / _LEARNT_CREEP


@kernel
def _is_going_back(charts: Charts, z_scores: Floats, stream: Any, levels: Numbers) -> bool:
    """Whether rows lie well on the way from the reference to the anchor, which is no new fault."""
    along = length = 0.0
    for k, level in enumerate(levels):
        way = (level.anchor - level.reference) / level.reference_spread
        along += (
            way * (in_tail_units(charts, z_scores, k) - level.reference) / level.reference_spread
        )
        length += way * way
    share = clip(along / length, 1.0) if length > 1 else 0.0
    stream.way_back = next_level(stream.way_back, share)
    return bool(share > 1 / 2 or stream.way_back > 1 / 4)


@kernel
def _learn(
    charts: Charts, rows: Rows, i: int, stream: Any, levels: Numbers, columns: Numbers
) -> None:
    """Let the reference follow what changes slowly. The anchor stays, so that nothing is hidden."""
    for k, column in enumerate(columns):
        column.recent_value += _RECENT_WEIGHT * (rows.values[i, k] - column.recent_value)
        _follow_level(column, rows.innovations[i, k], stream)
    for k, level in enumerate(levels):
        _follow_level(level, in_tail_units(charts, rows.z_scores[i], k), stream)


@kernel
def _follow_level(record: Any, value: float, stream: Any) -> None:
    """Move the recent mean and spread of a level or an innovation, and its reference."""
    offset = value - record.recent
    record.recent += _RECENT_WEIGHT * offset
    record.recent_spread += _RECENT_WEIGHT * (_SPREAD * abs(offset) - record.recent_spread)
    if not stream.is_on:
        spread = record.reference_spread
        offset = clip(value - record.reference, _LEARNING_CLIP * spread)
        record.reference += _LEARNING * offset
        if stream.has_moved:
            record.reference_spread = max(spread + _LEARNING * (_SPREAD * abs(offset) - spread), 1)


@kernel
def _add_to_fault(
    charts: Charts,
    rows: Rows,
    i: int,
    position: int,
    stream: Any,
    levels: Numbers,
    columns: Numbers,
) -> int:
    events = 0
    if not stream.has_fault:
        events = FAULT_OPENED
        stream.has_fault = 1
        stream.start = position
        stream.start_time = rows.times[i, 0]
        stream.peak = 0
        stream.age = 0
        stream.n_averaged = 0
        if stream.has_shift and not stream.has_moved:
            events |= CREEP_WORSENED
            stream.has_shift = 0
            stream.n_turning = 0
            stream.described_at = 0
    stream.end = position
    stream.end_time = rows.times[i, 0]
    if stream.score > stream.peak:
        stream.peak = stream.score
        stream.source = int(rows.verdicts[i, 3])
    stream.n_averaged += 1
    if stream.n_averaged == ONSET_ROWS:
        events |= ONSET_OVER
    weight = 1 / stream.n_averaged
    for k, level in enumerate(levels):
        offset = in_tail_units(charts, rows.z_scores[i], k) - level.reference
        level.mean = (1 - weight) * level.mean + weight * offset
        level.mean_square = (1 - weight) * level.mean_square + weight * offset**2
    for k, column in enumerate(columns):
        square = clip(rows.innovations[i, k] - column.reference, LARGEST_Z) ** 2
        column.mean_square = (1 - weight) * column.mean_square + weight * square
        column.mean_value = (1 - weight) * column.mean_value + weight * rows.values[i, k]
    return events


@kernel
def _watch_shift(stream: Any, levels: Numbers, columns: Numbers) -> int:
    """Notice that the stream has crept away from its anchor, or has come back to it."""
    stream.most_moved = max(stream.most_moved, stream.moved) * stream.has_shift
    if stream.has_shift:
        step = 1 if stream.moved < _RETURNED_BELOW else -_SETBACK
        stream.n_turning = max(stream.n_turning + step, 0)
    else:
        stream.n_turning = stream.n_turning + 1 if stream.moved > 1 and not stream.has_fault else 0
    # The count goes on through the faults that creep raises, or those would never stop.
    if stream.moved > 1 and not stream.has_fault:
        stream.n_crept += 1
    elif stream.moved < _RETURNED_BELOW:
        stream.n_crept = max(stream.n_crept - 1, 0)
    stream.has_moved |= stream.has_shift and stream.n_crept >= _CREEP_SETTLES
    if stream.n_turning < (_RETURNED_ROWS if stream.has_shift else _CREPT_ROWS):
        if stream.has_fault or not 0 < _CREPT_ON * stream.described_at < stream.moved:
            return 0
        stream.described_at = stream.moved
        return CREPT_ON
    stream.n_turning = 0
    stream.has_shift = not stream.has_shift
    stream.has_moved = stream.was_accepted
    stream.described_at = stream.moved * stream.has_shift
    if stream.has_shift:
        return CREPT_AWAY
    stream.n_crept = 0
    for column in columns:
        column.reference = column.recent * stream.was_accepted
        if not stream.was_accepted:
            column.reference_spread = 1
    for level in levels:
        level.reference = level.anchor
        level.reference_spread = level.anchor_spread
    stream.way_back = 0
    forget(stream, levels, columns)
    return RETURNED


def settle(stream: Any, levels: Numbers, columns: Numbers) -> None:
    """Make the open fault a shift, and its level the reference."""
    for records in levels, columns:
        records["reference"] = records["recent"]
        records["reference_spread"] = np.maximum(records["recent_spread"], 1)
    stream["described_at"] = 0
    stream["has_shift"] = stream["has_moved"] = 1
    drop_fault(stream, levels, columns)


def drop_fault(stream: Any, levels: Numbers, columns: Numbers) -> None:
    """The open fault has become another kind of incident."""
    silence(stream, levels, columns)
    stream["has_fault"] = stream["n_turning"] = 0


def accept(stream: Any, levels: Numbers) -> None:
    """Make the level of the latest rows the anchor."""
    # Beside a fault those rows are not to be trusted, and the reference has not followed them.
    trusted = "reference" if stream["has_fault"] else "recent"
    levels["anchor"] = levels["reference"] = levels[trusted]
    levels["anchor_spread"] = levels["reference_spread"]
    levels["anchored_slow"] = 0
    for name in "anchored_lasting", "moved", "has_shift", "n_turning", "described_at":
        stream[name] = 0
    stream["was_accepted"] = stream["has_moved"] = 1
