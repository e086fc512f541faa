"""Appending to a history, with each stream moved on and each id counted once.

drcore computes alarms from a stream's state, so a stream's writers must take turns. Each gets the
state when its turn comes, computes its results and appends them. A batch takes a new turn for each
piece, so neither it nor single points can starve the other, on any number of gateways.

A few points first try to append straight away, from the state that this process saw last.
"""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from anyio import to_thread
from cachetools import LRUCache
from redis import Redis
from redis.asyncio import Redis as AsyncRedis

from drcore.errors import LimitError
from drcore.monitor.results import AddplotResult
from drcore.parallel import chunk_slices
from drmap_backend.common.problems import ConflictError, NotFoundError, UnavailableError
from drmap_backend.common.settings import PATIENCE_SECONDS, StoreSettings
from drmap_backend.jobs.idempotency import KEY_REUSED
from drmap_backend.monitors.definitions import MONITOR_STREAM, Definition
from drmap_backend.monitors.following import Follower
from drmap_backend.points.batches import Batch, Caller
from drmap_backend.points.identity import identities, same_point
from drmap_backend.points.packing import unpack
from drmap_backend.points.recorder_scripts import APPEND, LEAVE, MAX_STREAMS, TAKE_TURN, Reply
from drmap_backend.points.stream_states import NEW, state_of, stream_of, tag_of
from drmap_backend.storage import keys

PIECE = 1000
FEW_POINTS = 20
"""So few that their results cost about as much to prepare as one call to Redis."""

_POLL_SECONDS = 0.002
# The states that a process remembers take up to this many bytes. Each costs so many beside its own.
_REMEMBERED_BYTES = 32 << 20
_BYTES_PER_ENTRY = 500


class StaleError(Exception):
    """The monitor has changed since the points were judged. The rest must be judged again."""


class _Point(NamedTuple):
    position: int
    result: AddplotResult
    key: bytes
    """What a repeat of this point would have too; empty if nothing."""
    digest: bytes


class _ScriptCall(NamedTuple):
    script: str
    names: list[str]
    arguments: list[Any]
    delay_seconds: float = 0


class _Move(NamedTuple):
    """What following some points has made of their stream."""

    state: bytes
    """Empty if it stays as it was."""
    cursors: list[str]
    changes: bytes = b""


_Recorded = dict[bytes, tuple[bytes, Callable[[AddplotResult], AddplotResult]]]
"""By key: a point's digest, and what gives its first result from that of a repeat."""


class Recorder:
    """Recording also notices that a basemap has been deleted, or a monitor changed."""

    def __init__(self, redis: Redis, async_redis: AsyncRedis, settings: StoreSettings) -> None:
        self._settings = settings
        scripts = TAKE_TURN, APPEND, LEAVE
        self._scripts = {script: redis.register_script(script) for script in scripts}
        self._async_scripts = {script: async_redis.register_script(script) for script in scripts}
        self._states = LRUCache[tuple[str, str], bytes](
            _REMEMBERED_BYTES, lambda state: min(len(state) + _BYTES_PER_ENTRY, _REMEMBERED_BYTES)
        )
        self._states_lock = threading.Lock()
        # A gateway's own callers queue here, so that only the first of them has to poll Redis.
        self._queues = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    def record(self, batch: Batch) -> None:
        """Fills in `batch.recorded`."""
        self._drive(self._steps(batch))

    async def record_async(self, batch: Batch) -> None:
        """As `record`, but holds no thread while it waits for its turn."""
        steps = self._steps(batch)
        reply = None
        few = len(batch.judgement.results) <= FEW_POINTS
        queue = self._queues.setdefault((batch.owner_id, batch.stream), asyncio.Lock())
        async with queue if batch.stream and batch.request.record else nullcontext():
            while call := steps.send(reply) if few else await to_thread.run_sync(steps.send, reply):
                reply = await self._run_async(call)

    def restart(self, read_monitor: Callable[[], Definition], *, keep_fault: bool) -> None:
        """As `Stream.restart`, for a monitor's stream."""
        while True:
            with suppress(StaleError):
                return self._drive(_restarting(read_monitor(), keep_fault))

    def _drive(self, steps: Generator[_ScriptCall | None, Any]) -> None:
        reply = None
        while call := steps.send(reply):
            time.sleep(call.delay_seconds)
            reply = self._scripts[call.script](call.names, call.arguments)

    async def _run_async(self, call: _ScriptCall) -> Any:
        if call.delay_seconds:
            await asyncio.sleep(call.delay_seconds)
        try:
            # One timer for the whole call: redis-py's own would start a task for each write.
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self._async_scripts[call.script](call.names, call.arguments)
        except TimeoutError:
            raise UnavailableError("Redis does not answer") from None

    def _steps(self, batch: Batch) -> Generator[_ScriptCall | None, Any]:
        """Yields each call to Redis and is sent its reply, so that a thread and the event loop can
        both drive it. Yields None when all is recorded."""
        name = batch.owner_id, batch.stream
        with self._states_lock:
            state = self._states.get(name, NEW)
        writer = _Writer(*name, batch.monitor, batch.caller, state)
        yield from _Recording(batch, writer, self._settings).steps()
        with self._states_lock:
            self._states[name] = writer.state
        yield None


@dataclass
class _Writer:
    """One caller's dealings with the scripts."""

    owner_id: str
    stream: str
    monitor: Definition | None
    caller: Caller
    state: bytes
    """The stream's, as Redis was last known to hold it."""
    ticket: str = ""
    """Its name in the stream's queue. Without one it only reads, or has no stream."""

    def take_turn(self, point_keys: Iterable[bytes] = ()) -> Generator[_ScriptCall, Any, _Recorded]:
        """Sets the stream's state, and gives those of the points that are already recorded."""
        call = self.call(TAKE_TURN, *filter(None, point_keys))
        while (reply := (yield from self._checked(call))) == Reply.NOT_YET:
            call = call._replace(delay_seconds=_POLL_SECONDS)
        self.state, *records = reply
        return {key: (digest, unpack(entry).answer) for _, key, _, digest, _, entry, *_ in records}

    def append(
        self, move: _Move, limits: Sequence[int], points: Iterable[object] = ()
    ) -> Generator[_ScriptCall, Any, bool]:
        """False if it is not this writer's turn, or what it knew is out of date."""
        call = self.call(APPEND, tag_of(self.state), move.state, *limits, move.changes, *points)
        if (yield from self._checked(call)) != Reply.RECORDED:
            return False
        self.state = move.state or self.state
        return True

    def call(self, script: str, *more: object) -> _ScriptCall:
        monitor = self.monitor
        names = [
            monitor.revision_key if monitor else keys.entry("basemap", self.owner_id),
            *keys.monitoring(self.owner_id),
            keys.trimmed(self.owner_id),
            keys.writers(self.owner_id, self.stream),
            keys.idempotency(self.caller.call_id or ""),
        ]
        claim = self.caller.digest and f"{self.caller.digest} "
        revision = monitor.revision if monitor else ""
        return _ScriptCall(script, names, [self.stream, self.ticket, claim, revision, *more])

    def _checked(self, call: _ScriptCall) -> Generator[_ScriptCall, Any, Any]:
        match reply := (yield call):
            case Reply.NO_BASEMAP:
                raise NotFoundError("basemap", self.owner_id)
            case Reply.TOO_MANY_STREAMS:
                raise LimitError(f"stream: a basemap may have {MAX_STREAMS:,} streams")
            case Reply.KEY_REUSED:
                raise ConflictError(KEY_REUSED)
            case Reply.STALE:
                yield self.call(LEAVE)
                raise StaleError
        return reply


def _restarting(monitor: Definition, keep_fault: bool) -> Generator[_ScriptCall | None, Any]:
    writer = _Writer(monitor.id, MONITOR_STREAM, monitor, Caller(), NEW, secrets.token_hex(8))
    while True:
        yield from writer.take_turn()
        follower = Follower(monitor, writer.state)
        follower.stream.restart(keep_fault=keep_fault)
        state, changes = follower.finish()
        if (yield from writer.append(_Move(state, [], changes), limits=(0, 0, 0))):
            yield None


@dataclass
class _Recording:
    """One batch on its way into the history."""

    batch: Batch
    writer: _Writer
    settings: StoreSettings

    def steps(self) -> Generator[_ScriptCall, Any]:
        batch = self.batch
        named = identities(batch)
        points = [
            _Point(position, result, *named[position])
            for position in batch.judgement.in_turn().tolist()
            if isinstance(result := batch.judgement.results[position], AddplotResult)
            and position not in batch.recorded
        ]
        pieces = [points[span] for span in chunk_slices(len(points), PIECE)] or [[]]
        if len(pieces) > 1 or not batch.request.record:
            # A conflict in a later piece must not leave the earlier ones recorded.
            recorded: _Recorded = {}
            for piece in pieces:
                recorded |= yield from self.writer.take_turn(point.key for point in piece)
            results, fresh = self._answer(points, recorded)
        if not batch.request.record:
            self._follow(fresh)
            return batch.recorded.update(results)
        for piece in pieces:
            yield from self._append(piece)

    def _append(self, points: Sequence[_Point]) -> Generator[_ScriptCall, Any]:
        writer = self.writer
        writer.ticket = secrets.token_hex(8) if writer.stream else ""
        point_keys = [point.key for point in points]
        recorded = {} if len(points) <= FEW_POINTS else (yield from writer.take_turn(point_keys))
        settings = self.settings
        limits = settings.job_retention_seconds, settings.history_limit, settings.history_bytes
        while True:
            try:
                results, fresh = self._answer(points, recorded)
            except ConflictError:
                yield writer.call(LEAVE)
                raise
            move = self._follow(fresh)
            entries = [
                part
                for (position, result, key, digest), cursor in zip(fresh, move.cursors, strict=True)
                for part in (key, digest, self.batch.entry(position, result), cursor)
            ]
            if (yield from writer.append(move, limits, entries)):
                self.batch.n_repeated += len(points) - len(fresh)
                return self.batch.recorded.update(results)
            recorded = yield from writer.take_turn(point_keys)

    def _answer(
        self, points: Sequence[_Point], recorded: _Recorded
    ) -> tuple[dict[int, AddplotResult], list[_Point]]:
        """Every point's result by its position, and the points that are no repeats."""
        results = {}
        fresh = []
        firsts: dict[bytes, _Point] = {}
        for point in points:
            if point.key in recorded:
                digest, answer = recorded[point.key]
                result = answer(point.result)
            else:
                first = firsts.setdefault(point.key, point) if point.key else point
                digest, result = first.digest, first.result
                if first is point:
                    fresh.append(point)
            if not same_point(point.digest, digest):
                raise self._conflict(point)
            results[point.position] = result
        return results, fresh

    def _follow(self, fresh: Sequence[_Point]) -> _Move:
        """Give these points' results their alarms."""
        batch = self.batch
        positions = [point.position for point in fresh]
        if not batch.stream or not fresh:
            return _Move(b"", len(fresh) * ["*"])
        if not batch.monitor:
            stream = stream_of(self.writer.state)
            stream.follow(batch.judgement, positions)
            return _Move(state_of(stream), len(fresh) * ["*"])
        follower = Follower(batch.monitor, self.writer.state)
        follower.follow(batch.judgement, positions)
        state, changes = follower.finish()
        return _Move(state, follower.cursors(), changes)

    def _conflict(self, point: _Point) -> ConflictError:
        if ids := self.batch.request.ids:
            return ConflictError(f"ids: {ids[point.position]!r} already names a different point")
        return ConflictError(KEY_REUSED)
