"""What a row's time says of its place in a stream: next in turn, after a pause, or late."""

from collections.abc import Sequence
from datetime import UTC, datetime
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
# A lone row that is this far ahead of the rows around it has a wrong date.
_WRONG_DATE = 27 * DAY

CLOCK = np.dtype([
    ("latest", "f8"),
    ("previous", "f8"),
    ("interval", "f8"),
    ("repeated_hour", "f8"),
])  # fmt: skip
"""In seconds; NaN until known."""


def as_seconds(times: Sequence[datetime | None]) -> Floats:
    """For each time, the instant and what the local clock showed, both since 1970; else NaNs.

    A time without a zone is taken for UTC.
    """
    epoch = datetime(1970, 1, 1)
    seconds = np.full((len(times), 2), np.nan)
    for row, time in enumerate(times):
        if time is not None:
            local = (time.replace(tzinfo=None) - epoch).total_seconds()
            offset = time.utcoffset()
            seconds[row] = local - offset.total_seconds() if offset else local, local
    return seconds


def as_time(instant: float) -> datetime | None:
    """The time in UTC, or None for NaN."""
    return None if np.isnan(instant) else datetime.fromtimestamp(instant, UTC)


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
        if clock.latest - clock.previous > _WRONG_DATE and 0 <= instant - clock.previous < DAY:
            clock.latest = clock.previous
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
    return AFTER_PAUSE if gap > _PAUSE_INTERVALS * usual > 0 else IN_TURN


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
