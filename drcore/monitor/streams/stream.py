"""The stream: the memory of one sequence of points, and its incidents."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from math import isnan
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, PositiveInt

from drcore.errors import FormatError, InputError, as_input_errors
from drcore.monitor.results import AddplotResult, Alarm, Drift
from drcore.monitor.streams import alarm
from drcore.monitor.streams.evidence import Judgement, Sequel
from drcore.monitor.streams.forecast import innovations, mark_switches
from drcore.monitor.streams.incidents import Incident
from drcore.monitor.streams.lessons import excuse, mark_stage_switches
from drcore.monitor.streams.logbook import Logbook
from drcore.monitor.streams.mix import Mix
from drcore.monitor.streams.rhythms import with_rhythms
from drcore.monitor.streams.sensors import FROZEN, HELD, is_failure, screen
from drcore.monitor.streams.state import State, StateSpace
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.support.saving import atomic_write

_OFF_DELAY = 2
# The charts' lines are set for this false-alarm rate. For another they move as a normal
# distribution's quantile does, but stay above this share of their height.
_USUAL_RATE = 0.01
_LEAST_STRICTNESS = 0.3

_RowCount = Annotated[PositiveInt, Field(lt=2**62)]


class _Header(BaseModel):
    """All of a stream but its numeric state. Saved, it is a line of JSON before the state."""

    format_version: Literal[2] = 2
    on_delay: _RowCount
    off_delay: _RowCount | None
    merge: _RowCount
    settle: _RowCount
    level: Annotated[float, Field(allow_inf_nan=False)]
    logbook: Logbook
    position: Annotated[NonNegativeInt, Field(lt=2**62)] = 0
    latest_time: float | None = None
    fingerprint: int | None = None
    alarm: Alarm | None = None
    drift: Drift | None = None
    mix: list[FiniteFloat] = []
    """The latest points' shares of the clusters, if they are watched."""


class Stream:
    """The memory of one sequence of points, such as a machine's.

    Pass the same stream to each `Basemap.addplot` call of the sequence, from one thread at a time.
    Each result then has an `alarm` and a `drift`, and the stream gathers `incidents`. How the
    points are cut into calls changes nothing. With another basemap the stream starts afresh,
    and only an open fault goes on.

    Args:
        level: The drift's EWMA to start from.
        on_delay: For how many rows on end the score must be above 1 for the alarm to go on.
        off_delay: For how many it must be low for the alarm to go off: by default 2, or 1 if the
            normal rows had no order.
        merge: A fault ends after this many rows without an alarm, so that a flicker is one fault.
        settle: A fault that lasts this many rows becomes a shift, and its level is learnt.
        known: Labelled incidents of other streams on the same basemap, to compare new ones with.
        keep: How many ended incidents to keep, besides the labelled ones; None for all.

    Example:
        >>> import numpy as np
        >>> import drcore
        >>> rows = np.random.default_rng(0).normal(size=(700, 3))
        >>> basemap = drcore.Basemap.fit(rows[:500], method="pca")
        >>> rows[600:, 1] += 12
        >>> stream = Stream()
        >>> results = basemap.addplot(rows[500:], stream=stream)
        >>> [(i.kind, i.start, i.end, i.contributions[0].column) for i in stream.incidents]
        [('fault', 100, None, '1')]
    """

    def __init__(
        self,
        level: float = 0.0,
        *,
        on_delay: int = 1,
        off_delay: int | None = None,
        merge: int = 30,
        settle: int = 800,
        known: Iterable[Incident] = (),
        keep: int | None = 1000,
    ) -> None:
        with as_input_errors():
            self._header = _Header(
                level=level,
                on_delay=on_delay,
                off_delay=off_delay,
                merge=merge,
                settle=settle,
                logbook=Logbook(known=list(known), keep=keep),
            )
        # A loaded state stays bytes until a basemap says what they mean.
        self._saved = b""
        self._space: StateSpace | None = None
        self._state: State

    @property
    def incidents(self) -> list[Incident]:
        """Oldest first. Those that are open are brought up to date each time that this is read."""
        logbook = self._logbook()
        return sorted(logbook.ended + logbook.open, key=lambda incident: incident.start)

    @property
    def position(self) -> int:
        """How many points the stream has been given, which is the position of the next one."""
        return self._header.position

    @property
    def level(self) -> float:
        """The drift's EWMA, in standard deviations of the normal rows' log nonconformity."""
        return self._header.level

    @property
    def latest_alarm(self) -> Alarm | None:
        """That of its latest point; None before the first, and after `restart`."""
        return self._header.alarm

    @property
    def latest_drift(self) -> Drift | None:
        """That of its latest point; None before the first, and after `restart`."""
        return self._header.drift

    @property
    def latest_time(self) -> float | None:
        """In seconds since 1970, the time before which a point is late; None if none had one."""
        return self._header.latest_time

    @property
    def interval(self) -> float:
        """The usual seconds from one point to the next; 0 if that is not known yet."""
        return float(self._state.clocks[0]["interval"]) if self._space else 0.0

    def set_delays(self, on_delay: int, off_delay: int | None, merge: int, settle: int) -> None:
        """Change options from the next point on.

        Args:
            on_delay: As in `Stream`.
            off_delay: As in `Stream`.
            merge: As in `Stream`.
            settle: As in `Stream`.
        """
        delays = {"on_delay": on_delay, "off_delay": off_delay, "merge": merge, "settle": settle}
        if any(getattr(self._header, name) != rows for name, rows in delays.items()):
            with as_input_errors():
                self._header = _Header.model_validate(dict(self._header) | delays)

    def pop_ended(self) -> list[Incident]:
        """Take the ended incidents out, for callers that keep them elsewhere.

        Returns:
            Those that ended since the last such call.
        """
        logbook = self._header.logbook
        ended, logbook.ended = logbook.ended, []
        return ended

    def restart(self, *, keep_fault: bool = False) -> None:
        """End the open incidents, and forget the past and its times. Positions go on.

        Args:
            keep_fault: Whether an open fault goes on, as it does under another basemap.
        """
        header = self._header
        logbook = self._logbook()
        ending = [found for found in logbook.open if not (keep_fault and found.kind == "fault")]
        logbook.close(ending, self.position - 1, header.latest_time or np.nan)
        header.fingerprint = None
        header.level = 0.0
        header.mix = []
        header.alarm = header.drift = None

    def accept(self) -> None:
        """Take the present level for normal, which ends every open shift.

        Raises:
            InputError: No shift is open.
        """
        logbook = self._logbook()
        if not (shifts := logbook.opened("shift")):
            raise InputError("no shift is open")
        # The state follows at the next point, since a loaded stream may have no basemap yet.
        logbook.close(shifts, self.position - 1, self._header.latest_time or np.nan)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the stream to a file, from which `load` resumes it.

        Args:
            path: A failed save leaves an older file there intact.
        """
        with atomic_write(path) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Stream:
        """Resume a stream, with its options and incidents.

        Args:
            path: A file that `save` wrote.

        Returns:
            The stream, which gives the same results as the saved one would have.

        Raises:
            FormatError: The file is no stream, or is damaged.
        """
        return cls.from_bytes(Path(path).read_bytes())

    def to_bytes(self) -> bytes:
        """Give what `save` writes.

        Returns:
            About 180 bytes for each column, and the incidents.
        """
        self._logbook()
        state = b"".join(array.tobytes() for array in self._state) if self._space else self._saved
        return self._header.model_dump_json().encode() + b"\n" + state

    @classmethod
    def from_bytes(cls, content: bytes) -> Stream:
        """As `load`.

        Args:
            content: What `to_bytes` gave.

        Returns:
            The stream.
        """
        stream = cls()
        line, _, stream._saved = content.partition(b"\n")
        try:
            stream._header = _Header.model_validate_json(line)
        except ValueError:
            raise FormatError("this is no saved stream, or that of a later release") from None
        return stream

    def follow(self, judgement: Judgement, positions: Sequence[int] | None = None) -> None:
        """Take in judged points, and set their `alarm` and `drift`. `Basemap.addplot` calls this.

        Args:
            judgement: What `Basemap.judge` gave for a stream.
            positions: Which of its points to take, counted from 0; by default all, oldest first.
        """
        sequel = judgement.sequel
        if sequel is None:
            raise InputError("these points were not judged for a stream")
        state = self._attach(sequel.space)
        chosen = judgement.in_turn() if positions is None else np.array(positions, np.int64)
        out = self._take(sequel, chosen)
        self._header.level = float(state.streams[0]["drift"])
        latest = float(state.clocks[0]["latest"])
        self._header.latest_time = None if isnan(latest) else latest
        newest = None
        for position, (score, on, drift, late) in zip(chosen.tolist(), out.tolist(), strict=True):
            if isinstance(result := judgement.results[position], AddplotResult):
                result.alarm = Alarm(score, bool(on))
                result.drift = Drift(drift, drift > 1)
                result.late = bool(late)
                newest = result
        if newest:
            self._header.alarm = newest.alarm
            self._header.drift = newest.drift

    def _logbook(self) -> Logbook:
        """With its open incidents up to date."""
        if self._space:
            self._header.logbook.update(self._space, self._state)
        return self._header.logbook

    def _attach(self, space: StateSpace) -> State:
        header = self._header
        if header.fingerprint != space.fingerprint:
            level = header.level
            self.restart(keep_fault=True)
            self._state = space.new_state()
            self._state.streams["drift"] = level
            # A fault goes on if the new basemap sees it too, and else ends where it stood.
            fault = len(header.logbook.open), self.position - 1, header.latest_time or np.nan
            self._state.streams[["has_fault", "end", "end_time"]] = fault
            header.fingerprint = space.fingerprint
        elif self._space is None:
            self._state = space.read_state(self._saved)
        self._space = space
        stream = self._state.streams[0]
        if stream["has_shift"] and not header.logbook.opened("shift"):
            alarm.accept(stream, self._state.levels)
        return self._state

    def _take(self, sequel: Sequel, chosen: Ints) -> Floats:
        """As `follow_rows` gives them. Rows are screened ahead, up to a change in some sensor."""
        state = self._state
        limits = sequel.space.model.limits
        written = sequel.written[chosen]
        times = sequel.times[chosen]
        roles = sequel.roles[chosen]
        out = np.empty((len(chosen), 4))
        origin = self.position
        done = screened = 0
        while done < len(chosen):
            frozen = state.sensors["condition"] == FROZEN
            changed = np.zeros(len(limits.most_still), np.bool_)
            rest = written[screened:], times[screened:], roles[screened:]
            screened += screen(
                *rest, origin + screened, limits, state.clocks, state.sensors, changed
            )
            features = changed.nonzero()[0]
            if (span := slice(done, screened - bool(len(features)))).stop > done:
                rows = self._rows(sequel, chosen[span], roles[span], frozen)
                self._chart(sequel, rows, out[span])
            done = span.stop
            if len(features):
                logbook = self._header.logbook
                logbook.set_zone(times[done])
                if logbook.note_sensors(sequel.space, state, features, self.position):
                    alarm.drop_fault(state.streams[0], state.levels, state.columns)
        return out

    def _rows(self, sequel: Sequel, chosen: Ints, roles: Ints, frozen: Flags) -> alarm.Rows:
        """What the charts take of these points, in all of which the same sensors are frozen."""
        model = sequel.space.model
        unknown = np.isnan(sequel.written[chosen])
        times = sequel.times[chosen]
        is_blind = is_failure(model.limits, unknown)
        if frozen.any():
            is_blind[:] = True
            values, points, z_scores, verdicts = sequel.without(chosen, frozen)
            unknown |= frozen
        else:
            values, points, z_scores, verdicts = (array[chosen] for array in sequel.evidence)
        if len(model.rhythms.columns):
            known = np.where(unknown, np.nan, points)
            z_scores = with_rhythms(model.rhythms, z_scores, known, times[:, 1])
        if len(model.is_steady) > 1:
            modes = verdicts[:, 4].astype(np.int64)
            mark_switches(roles, modes, model.is_steady, self._state.streams)
        offsets = None
        if model.lessons:
            detector = sequel.space.detector
            stages = verdicts[:, 5].astype(np.int64)
            mark_stage_switches(roles, stages, verdicts[:, 0], detector, self._state.streams)
            offsets = detector.stage_offsets[stages]
        errors = innovations(model.forecaster, self._state.past, points, roles, unknown, offsets)
        if model.lessons:
            excuse(model.lessons, errors, z_scores[:, points.shape[1] :])
        return alarm.Rows(roles, values, z_scores, errors, verdicts, times, is_blind)

    def _chart(self, sequel: Sequel, rows: alarm.Rows, out: Floats) -> None:
        state = self._state
        model = sequel.space.model.charts, self._settings(sequel)
        arrays = state.streams, state.levels, state.columns
        origin = self.position
        taken = 0
        while taken < len(out):
            taken, events = alarm.follow_rows(rows, taken, origin, *model, *arrays, out)
            self._header.position = origin + taken
            if events:
                self._header.logbook.set_zone(rows.times[taken - 1])
                row = self.position - 1, rows.times[taken - 1, 0], int(rows.verdicts[taken - 1, 3])
                self._header.logbook.note_events(sequel.space, state, events, *row)
            if events & alarm.FAULT_SETTLED:
                alarm.settle(state.streams[0], state.levels, state.columns)
        if mix := sequel.space.mix:
            self._chart_mix(mix, sequel.rate, rows, out[:, 2])

    def _chart_mix(self, mix: Mix, rate: float, rows: alarm.Rows, drifts: Floats) -> None:
        """Raise the drift's scores to the mix's."""
        known = self._header.mix
        recent = np.array(known if len(known) == len(mix.shares) else mix.shares)
        counted = rows.roles <= HELD
        clusters = rows.verdicts[counted, 3].astype(np.int64)
        drifts[counted] = np.maximum(drifts[counted], mix.scores(clusters, recent, rate))
        self._header.mix = recent.tolist()

    def _settings(self, sequel: Sequel) -> alarm.Settings:
        header = self._header
        calibration = sequel.space.detector.calibration
        is_ordered = bool(sequel.space.model.is_ordered)
        strictness = NormalDist().inv_cdf(sequel.rate) / NormalDist().inv_cdf(_USUAL_RATE)
        return alarm.Settings(
            on_delay=header.on_delay,
            off_delay=header.off_delay or (_OFF_DELAY if is_ordered else 1),
            merge=header.merge,
            settle=header.settle,
            is_ordered=is_ordered,
            strictness=max(strictness, _LEAST_STRICTNESS),
            threshold=calibration.threshold(sequel.rate),
            control_limit=calibration.control_limit(sequel.rate),
        )
