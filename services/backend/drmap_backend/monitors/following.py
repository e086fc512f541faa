"""Moving a monitor's stream on, and the writes that its incidents and its status then need."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import BaseModel
from pydantic_core import to_json

from drcore.monitor.results import AddplotResult
from drcore.monitor.streams.evidence import Judgement
from drcore.monitor.streams.incidents import Incident
from drcore.monitor.streams.stream import Stream
from drmap_backend.incidents.schemas import Facts
from drmap_backend.incidents.store import write_facts
from drmap_backend.monitors.definitions import Definition
from drmap_backend.monitors.schemas import LastPoint, OpenIncident, State, Status
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Writes

# New rows are summarised at once when they have become this many.
_BACKLOG_ROWS = 1000
# A row that is dated this far ahead, and followed by one this far back, had a wrong clock.
_WRONG_CLOCK_SECONDS = 24 * 3600


class _Memory(BaseModel):
    """What the stream itself does not know. In a state, it is a line before the stream's bytes."""

    last_seen: datetime | None = None
    last_point: LastPoint | None = None
    last_alarm: datetime | None = None
    """When a row in alarm was last recorded, which is when a fault without times ended."""
    openings: dict[int, tuple[datetime, int]] = {}
    """By the number of each open incident: when it opened, and under which version."""


class Follower:
    """Make one from the state, call `follow` or change its `stream`, and then call `finish`."""

    def __init__(self, monitor: Definition, state: bytes) -> None:
        line, _, saved = state.partition(b" ")[2].partition(b"\n")
        self.stream = Stream.from_bytes(saved) if saved else Stream(keep=None)
        options = monitor.options
        self.stream.set_delays(options.on_delay, options.off_delay, options.merge, options.settle)
        self._monitor = monitor
        self._memory = _Memory.model_validate_json(line or b"{}")
        self._first = self.stream.position
        self._before = {found.number: (found, found.kind) for found in self.stream.incidents}
        self._now = datetime.now(UTC)
        self._is_alive = False

    def cursors(self) -> list[str]:
        """For the points that were followed: each one's position, and the time in milliseconds."""
        milliseconds = int(1000 * self._now.timestamp())
        return [f"{n}-{milliseconds}" for n in range(self._first, self.stream.position)]

    def follow(self, judgement: Judgement, positions: list[int]) -> None:
        """Give these points' results their alarms."""
        assert judgement.sequel
        latest = self.stream.latest_time or 0
        is_far_ahead = latest > self._now.timestamp() + _WRONG_CLOCK_SECONDS
        if is_far_ahead and judgement.sequel.times[positions[0], 0] < latest - _WRONG_CLOCK_SECONDS:
            self.stream.restart(keep_fault=True)  # Else every row would be late from here on.
        self.stream.follow(judgement, positions)
        results = [r for p in positions if isinstance(r := judgement.results[p], AddplotResult)]
        # Late rows raise no alarm, so a monitor that gets no others is as good as silent.
        self._is_alive = not all(result.late for result in results)
        memory = self._memory
        if any(result.alarm and result.alarm.on for result in results):
            memory.last_alarm = self._now
        memory.last_seen = self._now
        last = results[-1]
        memory.last_point = LastPoint(
            position=self.stream.position - 1,
            timestamp=judgement.timestamps[positions[-1]] if judgement.timestamps else None,
            score=last.score,
            alarm_score=last.alarm.score if last.alarm else 0,
            stopped=last.stopped,
        )

    def finish(self) -> tuple[bytes, bytes]:
        """The new state, and the changes for the script."""
        monitor = self._monitor
        memory = self._memory
        position = self.stream.position
        writes = Writes()
        if self._is_alive and (silence := monitor.silence):
            ended = silence.model_copy(update={"end": self._first, "end_time": self._now})
            write_facts(writes, monitor.id, ended, ["ended"])
            monitor = monitor.write(writes, silence=None)
        lasting = self._write_incidents(writes) + ([monitor.silence] if monitor.silence else [])
        status = _status(memory.last_seen, memory.last_point, lasting)
        writes.add("HSET", keys.MONITOR_STATUSES, monitor.name, status.model_dump_json())
        arrival = [
            monitor.name,
            keys.of_monitor("pace", monitor.id),
            monitor.options.interval or 0,
            self.stream.interval * (position - self._first),
            position // _BACKLOG_ROWS > self._first // _BACKLOG_ROWS,
            self._is_alive,
        ]
        tag = secrets.token_hex(8).encode()
        state = b"%b %b\n%b" % (tag, to_json(memory), self.stream.to_bytes())
        return state, to_json([writes.commands, arrival])

    def _write_incidents(self, writes: Writes) -> list[Facts]:
        """Gives those that are open."""
        openings = self._memory.openings
        present = {i.number: i for i in (*self.stream.pop_ended(), *self.stream.incidents)}
        withdrawn = {
            number: replace(found, end=self.stream.position - 1)
            for number, (found, _) in self._before.items()
            if number not in present
        }
        lasting: list[Facts] = []
        for number, found in sorted((present | withdrawn).items()):
            openings.setdefault(number, (self._now, self._monitor.version))
            facts = self._facts(found, is_withdrawn=number in withdrawn)
            kind_before = self._before[number][1] if number in self._before else None
            events = {
                "opened": kind_before is None,
                "changed": (kind_before, found.kind) == ("fault", "shift"),
                "worsened": (kind_before, found.kind) == ("shift", "fault"),
                "ended": found.end is not None,
            }
            types = [event for event, has_happened in events.items() if has_happened]
            write_facts(
                writes, self._monitor.id, facts, types, self._monitor.family, found.signature
            )
            if found.end is None:
                lasting.append(facts)
            else:
                del openings[number]
        return lasting

    def _facts(self, found: Incident, *, is_withdrawn: bool) -> Facts:
        opened, version = self._memory.openings[found.number]
        # A fault is known to have ended only some rows after its last.
        ended = self._memory.last_alarm if found.kind == "fault" else None
        return Facts(
            id=f"{self._monitor.id}-{found.number}",
            monitor=self._monitor.name,
            kind=found.kind,
            version=version,
            opened=opened,
            start=found.start,
            end=found.end,
            start_time=found.start_time or opened,
            end_time=None if found.end is None else found.end_time or ended or self._now,
            peak=found.peak,
            source=found.source,
            contributions=found.contributions,
            withdrawn=is_withdrawn,
        )


def _status(
    last_seen: datetime | None, last_point: LastPoint | None, lasting: list[Facts]
) -> Status:
    kinds = {facts.kind for facts in lasting}
    states: dict[State, object] = {
        "silent": "silent" in kinds,
        "stopped": last_point and last_point.stopped,
        "alarm": "fault" in kinds,
        "sensor_fault": kinds & {"frozen", "dropout"},
        "shifted": "shift" in kinds,
        "ok": True,
    }
    return Status(
        state=next(state for state, holds in states.items() if holds),
        last_seen=last_seen,
        last_point=last_point,
        open_incidents=list(map(in_brief, lasting)),
    )


def in_brief(facts: Facts) -> OpenIncident:
    column = facts.contributions[0].column if facts.contributions else None
    return OpenIncident(id=facts.id, kind=facts.kind, start_time=facts.start_time, column=column)
