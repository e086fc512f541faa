"""Rows from readings as they come, by the holding rule of long tables."""

import math
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from drcore.tables.holding import PATIENCE, ROUNDING, held_readings, rows_after, step_starts
from drcore.tables.table import Cell
from drcore.tables.times import as_seconds

# So many of the latest steps show how long a silence is usual.
_RECENT_STEPS = 100
# A silence of more steps is a pause whatever is usual, and no more steps than this stay open.
_MAX_STEPS = 10_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Rule(BaseModel):
    """How one monitor's readings make rows. All lengths are in seconds."""

    every: float | None
    """The step; None for a row at each time that a reading has."""
    ages: dict[str, float]
    """By tag, how long a reading holds."""
    grace: float
    """How long a step stays open after its end."""
    optional: frozenset[str] = frozenset()
    """The tags that no row waits for."""


class Reading(NamedTuple):
    seconds: float
    value: Cell


class Row(NamedTuple):
    time: datetime
    cells: dict[str, Cell]


class Assembler(BaseModel):
    """One monitor's open steps and held readings. It is a model so that it can be stored."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    rule: Rule
    steps: dict[float, dict[str, Reading]] = {}
    """By the start of each open step, its tags' last readings."""
    held: dict[str, Reading] = {}
    """Each tag's last reading in the closed steps."""
    retained: dict[str, tuple[float | None, Cell]] = {}
    """Readings from before the subscription, each with its time if it has one."""
    awaited: dict[str, float] = {}
    """The tags that have not reported since a start or a pause, and when that was."""
    closed: list[float] = []
    """The starts of the latest closed steps."""
    clock: float = 0
    """The own time of the last reading that was not late."""
    heard: float = 0
    """When that reading arrived."""
    late: dict[str, tuple[float, float]] = {}
    """For each tag's first late reading since then, its own time and its arrival."""
    zone: float | None = None
    """How far its clock was ahead of UTC; None if it did not say."""
    offset: float = 0
    """The same for the first reading. Steps begin by that clock."""

    def add(self, tag: str, value: Cell, time: datetime, arrived: float) -> list[Row] | None:
        """Take a reading, and give the rows of the steps that it closes. None if it is late."""
        seconds, local = as_seconds([time])[0].tolist()
        if not self.closed and not self.steps:
            self.offset = round(local - seconds)
        reading, start = Reading(seconds, value), self._start(seconds)
        rows = []
        if self.closed and start <= self.closed[-1] + ROUNDING:
            if not self._is_clock_set_back(tag, seconds, arrived):
                _keep_later(self.held, tag, reading)
                return None
            rows = self._close(math.inf)
            self.held = {k: Reading(min(t, seconds), cell) for k, (t, cell) in self.held.items()}
            self.closed, self.awaited = [], {}
        self.clock, self.heard, self.late = seconds, arrived, {}
        self.zone = round(local - seconds) if time.tzinfo else None
        # By this reading's time and not the highest so far, so that a wrong date acts only once.
        rows += self._close(seconds)
        _keep_later(self.steps.setdefault(start, {}), tag, reading)
        if len(self.steps) > _MAX_STEPS:
            del self.steps[max(self.steps)]
        return rows

    def add_retained(self, tag: str, value: Cell, time: datetime | None) -> None:
        """Take a reading that the broker had kept. It is no sign of life, and makes no row."""
        self.retained[tag] = float(as_seconds([time])[0, 0]) if time else None, value

    def wait(self) -> float | None:
        """How long a silence closes the oldest open step; None if none is open."""
        return self._deadline(min(self.steps)) - self.clock if self.steps else None

    def after_silence(self, seconds: float) -> list[Row]:
        """The rows of the steps that have ended, if no reading has come for so long."""
        return self._close(self.clock + seconds + ROUNDING)

    def lacking(self) -> list[str]:
        """The tags for which the latest row was left out."""
        return [tag for tag in self.awaited if self._is_lacking(tag, self.closed[-1])]

    def _is_clock_set_back(self, tag: str, seconds: float, arrived: float) -> bool:
        """Whether only late readings have come for long, although their times move on."""
        first, first_arrival = self.late.setdefault(tag, (seconds, arrived))
        patience = PATIENCE * (self.rule.every or 0) + self.rule.grace
        return min(seconds - first, arrived - first_arrival) > patience

    def _start(self, seconds: float) -> float:
        return float(step_starts(np.array(seconds), self.rule.every, self.offset))

    def _deadline(self, start: float) -> float:
        return start + (self.rule.every or 0) + self.rule.grace

    def _close(self, now: float) -> list[Row]:
        rows = []
        while self.steps and self._deadline(start := min(self.steps)) <= now:
            between = self._times_before(start)
            rows += self._rows(between or [])
            for tag in self.rule.ages.keys() - self.rule.optional:
                if between is None or tag not in self.held:
                    self.awaited.setdefault(tag, start)
            for tag, reading in self.steps.pop(start).items():
                _keep_later(self.held, tag, reading)
                self.awaited.pop(tag, None)
            self._hold_retained(start)
            self.closed = [*self.closed[-_RECENT_STEPS:], start]
            rows += self._rows([start])
        return rows

    def _times_before(self, start: float) -> list[float] | None:
        """Those of the steps without a reading since the last closed one; None after a pause."""
        if not self.closed:
            return None
        if not (every := self.rule.every):
            return []
        # Until the readings show otherwise, one in each step is usual.
        starts = np.array([self.closed[0] - every, *self.closed, start])
        count = int(rows_after(starts, every)[-2])
        if count > _MAX_STEPS or count < round((start - self.closed[-1]) / every):
            return None
        return [self.closed[-1] + every * k for k in range(1, count)]

    def _hold_retained(self, start: float) -> None:
        for tag, (seconds, value) in list(self.retained.items()):
            if seconds is None:
                self.held.setdefault(tag, Reading(start, value))
            elif self._start(seconds) <= start:
                _keep_later(self.held, tag, Reading(seconds, value))
            else:
                continue
            del self.retained[tag]

    def _rows(self, times: list[float]) -> list[Row]:
        return [
            Row(self._time(time), {tag: self._cell(tag, time) for tag in self.rule.ages})
            for time in times
            if not any(self._is_lacking(tag, time) for tag in self.awaited)
        ]

    def _is_lacking(self, tag: str, time: float) -> bool:
        """Whether an awaited tag is empty for a reason that is no fault, which a row cannot say."""
        is_due = time >= self.awaited[tag] + self.rule.ages.get(tag, 0)
        return not is_due and not self._holds(tag, time)

    def _holds(self, tag: str, time: float) -> bool:
        if tag not in self.held:
            return False
        starts = np.array([self._start(self.held[tag].seconds)])
        return bool(held_readings(starts, np.array([time]), self.rule.ages[tag])[0] == 0)

    def _cell(self, tag: str, time: float) -> Cell:
        return self.held[tag].value if self._holds(tag, time) else None

    def _time(self, seconds: float) -> datetime:
        time = _EPOCH + timedelta(seconds=seconds)
        if self.zone is None:
            return time.replace(tzinfo=None)
        return time.astimezone(timezone(timedelta(seconds=self.zone)))


def _keep_later(readings: dict[str, Reading], tag: str, reading: Reading) -> None:
    """Of two readings at one time, the one that came last counts."""
    if tag not in readings or readings[tag].seconds <= reading.seconds:
        readings[tag] = reading
