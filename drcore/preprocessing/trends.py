"""Quantities that only rise or only fall, such as a meter's reading.

Their future lies outside their past, so they cannot be compared with the normal rows. Each is
watched only for leaving the range that it could have reached by then.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Ints

# In spans of the normal rows: how far a trend may be ahead of its course, and behind its start.
_AHEAD = 1.0
_BEHIND = 0.5
# Without times, nothing says how long it has gone on.
_AHEAD_UNTIMED = 8.0
# It may go on at this many times the highest rate that it had in any of so many stretches.
_HASTE = 3.0
_STRETCHES = 10

# The steps between sorted measurements have a coefficient of variation of 1 or more. A meter's is
# below this, unless it stands still in this share of the rows.
_MAX_VARIATION = 0.85
_PAUSING_SHARE = 0.1
# Sorted measurements also climb this many times as fast in their tails as anywhere between.
_STEEP_TAIL = 1.5
# With fewer distinct values than this, they are sorted grades or numbered groups.
_FEWEST_VALUES = 20
# A coarse meter has ticked at least so often, at intervals that differ by at most this factor.
_FEWEST_TICKS = 3
_UNEVEN_TICKS = 1.5


@dataclass(frozen=True)
class Course:
    """Where a trend went in the normal rows."""

    first: float
    last: float
    times: tuple[float, float] | None
    """Those of the first row and the last, in seconds since 1970."""
    top_rate: float
    """The most that it moved in a second."""

    @classmethod
    def fit(cls, values: Floats, instants: Floats) -> Course:
        """Both may have NaNs, and the rows may be in any order."""
        known = np.isfinite(values)
        is_timed = 2 * np.isfinite(instants[known]).sum() > known.sum()
        if is_timed:
            known &= np.isfinite(instants)
        order = np.argsort(instants[known], stable=True)
        values, instants = values[known][order], instants[known][order]
        if not len(values):
            return cls(0.0, 0.0, None, 0.0)
        first, last = sorted(
            map(float, (values.min(), values.max())), reverse=bool(values[-1] < values[0])
        )
        if not is_timed or instants[0] == instants[-1]:
            return cls(first, last, None, 0.0)
        marks = np.linspace(instants[0], instants[-1], _STRETCHES + 1)
        rates = np.abs(np.diff(np.interp(marks, instants, values))) / (marks[1] - marks[0])
        return cls(first, last, (float(instants[0]), float(instants[-1])), float(rates.max()))

    @classmethod
    def of_fleet(cls, values: Floats, instants: Floats, splits: Sequence[list[Ints]]) -> Course:
        """One course that covers every machine's, by the first of `splits` that gives each one."""
        for series in splits:
            if steps_one_way([values[rows] for rows in series]) is None:
                continue
            known = [rows for rows in series if np.isfinite(values[rows]).any()]
            own = [cls.fit(values[rows], instants[rows]) for rows in known]
            ends = sorted(end for one in own for end in (one.first, one.last))
            if sum(one.last - one.first for one in own) < 0:
                ends.reverse()
            times = [time for one in own for time in one.times or ()]
            span = (min(times), max(times)) if times else None
            return cls(ends[0], ends[-1], span, max(one.top_rate for one in own))
        return cls.fit(values, instants)

    def expected(self, instants: Floats) -> Floats:
        """At its mean rate; its last value where there is no time."""
        start, end = self.times or (np.nan, np.nan)
        share = np.nan_to_num((instants - start) / (end - start), nan=1)
        return self.first + share * (self.last - self.first)

    def limits(self, instants: Floats) -> tuple[Floats, Floats]:
        """The lowest and the highest plausible value at each time."""
        start, end = self.times or (np.nan, np.nan)
        span = self.last - self.first
        rate = _HASTE * np.copysign(self.top_rate, span)
        ahead = _AHEAD * span + rate * np.maximum(instants - end, 0)
        ahead = self.last + np.where(np.isnan(ahead), _AHEAD_UNTIMED * span, ahead)
        behind = self.first - _BEHIND * span - rate * np.fmax(start - instants, 0)
        return np.minimum(behind, ahead), np.maximum(behind, ahead)


def steps_one_way(series: Sequence[Floats]) -> Floats | None:
    """The sizes of the steps, if the series all only rise or all only fall. Gaps are left out."""
    steps = np.concatenate([np.diff(values[np.isfinite(values)]) for values in series])
    steps *= np.sign(steps.sum())
    return steps if steps.any() and steps.min() >= 0 else None


def ticks(values: Floats) -> bool:
    """Whether monotonic values step at even intervals, as a coarse meter's do.

    Numbered groups of one size do so too, but they count from 0 or 1.
    """
    changes = np.flatnonzero(np.diff(values))
    if len(changes) < _FEWEST_TICKS or values.min() in (0, 1):
        return False
    rests = np.diff(changes, prepend=-1, append=len(values) - 1)
    return bool(rests.max() <= _UNEVEN_TICKS * rests[1:-1].min() and rests[1:-1].min() > 1)


def is_steady(values: Floats) -> bool:
    """Whether monotonic values move as a meter's do, and not as sorted measurements."""
    steps = np.abs(np.diff(values))
    moves = steps[steps > 0] / steps.max()
    marks = np.linspace(0, len(values) - 1, _STRETCHES + 1).astype(int)
    climbs = np.abs(np.diff(values[marks]))
    pauses = len(moves) < (1 - _PAUSING_SHARE) * len(steps)
    return bool(
        len(moves) >= _FEWEST_VALUES
        and max(climbs[0], climbs[-1]) < _STEEP_TAIL * climbs[1:-1].max()
        and (pauses or moves.std() < _MAX_VARIATION * moves.mean())
    )
