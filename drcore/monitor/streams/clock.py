"""What a row's time says of its place in a stream: next in turn, after a pause, or late."""

from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np

from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import kernel

IN_TURN = 0
AFTER_PAUSE = 1
LATE = 2

HOUR = 3600.0
DAY = 24 * HOUR
# 1970 began on a Thursday, so the Monday before it was this many seconds earlier.
SINCE_MONDAY = 3 * DAY
_YEAR = 365.2425 * DAY

# A gap of this many usual intervals is a pause.
_PAUSE_INTERVALS = 10.0
# The usual interval moves toward each gap by at most this factor, and so follows their median.
_INTERVAL_STEP = 1.1
# A pause was only a wrong date if, within this many rows, the times go on from before it.
_WRONG_ROWS = 3

CLOCK = np.dtype([
    ("latest", "f8"),
    ("previous", "f8"),
    ("interval", "f8"),
    ("repeated_hour", "f8"),
    ("before_pause", "f8"),
    ("n_since_pause", "f8"),
])  # fmt: skip
"""Times are in seconds, and NaN until known. A stream begins as if after a pause."""


def as_time(instant: float, offset: float) -> datetime | None:
    """The time in the zone that is `offset` seconds ahead of UTC, or None for NaN."""
    if np.isnan(instant):
        return None
    return datetime(1970, 1, 1, tzinfo=timezone(timedelta(seconds=offset))) + timedelta(
        seconds=instant + offset
    )


def usual_interval(instants: Floats) -> float:
    """The median gap between consecutive rows, or 0 if they have no times that rise."""
    gaps = np.diff(instants)
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 0.0


@kernel
def tick(clock: Any, instant: float) -> int:
    """Move the clock to a row's time, unless the row is late. A row without a time is in turn."""
    if np.isnan(instant):
        return IN_TURN
    if instant < clock.latest:
        if _was_wrong_date(clock, instant):
            clock.latest = clock.before_pause
            clock.n_since_pause = _WRONG_ROWS
        elif _ends_summer_time(clock, instant):
            clock.repeated_hour = instant // HOUR
            clock.latest -= HOUR
        else:
            return LATE
    gap = instant - clock.latest
    clock.previous = clock.latest
    clock.latest = instant
    usual = clock.interval
    if gap > 0:
        nearer = min(max(gap, usual / _INTERVAL_STEP), usual * _INTERVAL_STEP)
        clock.interval = nearer if usual > 0 else gap
    clock.n_since_pause += 1
    if not gap > _PAUSE_INTERVALS * usual > 0:
        return IN_TURN
    clock.before_pause = clock.previous
    clock.n_since_pause = 1
    return AFTER_PAUSE


@kernel
def _was_wrong_date(clock: Any, instant: float) -> bool:
    """Whether the few rows since the last pause lay far ahead of where this one goes on."""
    longest_gap = _PAUSE_INTERVALS * clock.interval
    if clock.n_since_pause > _WRONG_ROWS or clock.latest - instant <= longest_gap:
        return False
    return bool(np.isnan(clock.before_pause) or 0 < instant - clock.before_pause <= longest_gap)


@kernel
def _ends_summer_time(clock: Any, instant: float) -> bool:
    """Whether the time has gone back to the start of its hour, as clocks do once in autumn.

    That is early on a Sunday, around April in the south and around October in the north.
    """
    hour = instant // HOUR
    gap = instant - (clock.latest - HOUR)
    day_of_year = instant % _YEAR / DAY
    return bool(
        hour == clock.latest // HOUR
        and hour != clock.repeated_hour
        and 0 < gap <= _PAUSE_INTERVALS * clock.interval
        and (instant + SINCE_MONDAY) // DAY % 7 == 6
        and hour % 24 <= 3
        and (85 < day_of_year < 100 or 295 < day_of_year < 315)
    )
