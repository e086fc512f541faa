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
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from anyio import to_thread
from cachetools import LRUCache
from pydantic_core import to_json
from redis import Redis
from redis.asyncio import Redis as AsyncRedis

from drcore.errors import LimitError
from drcore.monitor.results import AddplotResult
from drcore.monitor.streams.evidence import Judgement
from drcore.parallel import chunk_slices
from drmap_backend.common.problems import ConflictError, NotFoundError, UnavailableError
from drmap_backend.common.settings import PATIENCE_SECONDS, StoreSettings
from drmap_backend.jobs.idempotency import KEY_REUSED
from drmap_backend.points.identity import identities, same_point
from drmap_backend.points.recorder_scripts import APPEND, LEAVE, MAX_STREAMS, TAKE_TURN, Reply
from drmap_backend.points.schemas import AddplotRequest, Entry
from drmap_backend.points.stream_states import NEW, state_of, stream_of, tag_of
from drmap_backend.storage import keys

PIECE = 1000
FEW_POINTS = 20
"""So few that their results cost about as much to prepare as one call to Redis."""

_POLL_SECONDS = 0.002
# The states that a process remembers take up to this many bytes. Each costs so many beside its own.
_REMEMBERED_BYTES = 32 << 20
_BYTES_PER_ENTRY = 500


class Caller(NamedTuple):
    """What tells a repeat of the whole call."""

    call_id: str | None = None
    """The `Idempotency-Key`, or the id of a job."""
    digest: str = ""
    """Of the request, if the key has yet to be claimed."""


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


_Recorded = dict[bytes, tuple[bytes, AddplotResult]]
"""By key, a point's digest and result."""


class Recorder:
    """Recording also notices that the basemap has been deleted."""

    def __init__(self, redis: Redis, async_redis: AsyncRedis, settings: StoreSettings) -> None:
        self._settings = settings
        scripts = TAKE_TURN, APPEND, LEAVE
        self._scripts = {script: redis.register_script(script) for script in scripts}
        self._async_scripts = {script: async_redis.register_script(script) for script in scripts}
        self._states = LRUCache[tuple[str, str | None], bytes](
            _REMEMBERED_BYTES, lambda state: min(len(state) + _BYTES_PER_ENTRY, _REMEMBERED_BYTES)
        )
        self._states_lock = threading.Lock()
        # A gateway's own callers queue here, so that only the first of them has to poll Redis.
        self._queues = WeakValueDictionary[tuple[str, str | None], asyncio.Lock]()

    def record(self, request: AddplotRequest, judgement: Judgement, caller: Caller) -> None:
        """Leaves the judgement's results as they are recorded."""
        steps = self._steps(request, judgement, caller)
        reply = None
        while call := steps.send(reply):
            time.sleep(call.delay_seconds)
            reply = self._scripts[call.script](call.names, call.arguments)

    async def record_async(
        self, request: AddplotRequest, judgement: Judgement, caller: Caller
    ) -> None:
        """As `record`, but holds no thread while it waits for its turn."""
        steps = self._steps(request, judgement, caller)
        reply = None
        few = len(judgement.results) <= FEW_POINTS
        queue = self._queues.setdefault((request.basemap_id, request.stream), asyncio.Lock())
        async with queue if request.stream and request.record else nullcontext():
            while call := steps.send(reply) if few else await to_thread.run_sync(steps.send, reply):
                reply = await self._run_async(call)

    async def _run_async(self, call: _ScriptCall) -> Any:
        if call.delay_seconds:
            await asyncio.sleep(call.delay_seconds)
        try:
            # One timer for the whole call: redis-py's own would start a task for each write.
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self._async_scripts[call.script](call.names, call.arguments)
        except TimeoutError:
            raise UnavailableError("Redis does not answer") from None

    def _steps(
        self, request: AddplotRequest, judgement: Judgement, caller: Caller
    ) -> Generator[_ScriptCall | None, Any]:
        """Yields each call to Redis and is sent its reply, so that a thread and the event loop can
        both drive it. Yields None when all is recorded."""
        name = request.basemap_id, request.stream
        with self._states_lock:
            state = self._states.get(name, NEW)
        recording = _Recording(request, judgement, caller, state, self._settings)
        yield from recording.steps()
        with self._states_lock:
            self._states[name] = recording.state
        yield None


@dataclass
class _Recording:
    """One call's points on their way into the history."""

    request: AddplotRequest
    judgement: Judgement
    caller: Caller
    state: bytes
    """The stream's, as Redis was last known to hold it."""
    settings: StoreSettings

    def steps(self) -> Generator[_ScriptCall, Any]:
        named = identities(self.request, self.judgement, self.caller.call_id)
        points = [
            _Point(position, result, *named[position])
            for position in self.judgement.in_turn().tolist()
            if isinstance(result := self.judgement.results[position], AddplotResult)
        ]
        pieces = [points[span] for span in chunk_slices(len(points), PIECE)] or [[]]
        if len(pieces) > 1 or not self.request.record:
            # A conflict in a later piece must not leave the earlier ones recorded.
            recorded: _Recorded = {}
            for piece in pieces:
                recorded |= yield from self._take_turn(piece, writer="")
            results, fresh = self._answer(points, recorded)
        if not self.request.record:
            self._follow(fresh)
            return self._keep(points, results)
        for piece in pieces:
            yield from self._append(piece)

    def _append(self, points: Sequence[_Point]) -> Generator[_ScriptCall, Any]:
        writer = secrets.token_hex(8) if self.request.stream else ""
        recorded = {} if len(points) <= FEW_POINTS else (yield from self._take_turn(points, writer))
        settings = self.settings
        limits = settings.job_retention_seconds, settings.history_limit, settings.history_bytes
        while True:
            try:
                results, fresh = self._answer(points, recorded)
            except ConflictError:
                yield self._call(LEAVE, writer)
                raise
            moved = self._follow(fresh)
            entries = [
                part
                for point in fresh
                for part in (point.key, point.digest, self._entry(point.position, point.result))
            ]
            reply = yield self._call(APPEND, writer, tag_of(self.state), moved, *limits, *entries)
            if self._checked(reply) == Reply.RECORDED:
                self.state = moved
                return self._keep(points, results)
            recorded = yield from self._take_turn(points, writer)

    def _take_turn(
        self, points: Sequence[_Point], writer: str
    ) -> Generator[_ScriptCall, Any, _Recorded]:
        """Sets the stream's state, and gives those of the points that are already recorded."""
        call = self._call(TAKE_TURN, writer, *(point.key for point in points if point.key))
        while (reply := self._checked((yield call))) == Reply.NOT_YET:
            call = call._replace(delay_seconds=_POLL_SECONDS)
        self.state, *records = reply
        return {
            key: (digest, Entry.model_validate_json(entry).result)
            for _, key, _, digest, _, entry, *_ in records
        }

    def _answer(
        self, points: Sequence[_Point], recorded: _Recorded
    ) -> tuple[list[AddplotResult], list[_Point]]:
        """Every point's result, and the points that are no repeats."""
        answered = dict(recorded)
        results = []
        fresh = []
        for point in points:
            if point.key in answered:
                digest, result = answered[point.key]
                if not same_point(point.digest, digest):
                    raise self._conflict(point)
            else:
                result = point.result
                if point.key:
                    answered[point.key] = point.digest, result
                fresh.append(point)
            results.append(result)
        return results, fresh

    def _follow(self, fresh: Sequence[_Point]) -> bytes:
        """Give these points' results their alarms. Returns the stream's state after them."""
        if not self.request.stream or not fresh:
            return self.state
        stream = stream_of(self.state)
        stream.follow(self.judgement, [point.position for point in fresh])
        return state_of(stream)

    def _keep(self, points: Sequence[_Point], results: Sequence[AddplotResult]) -> None:
        for point, result in zip(points, results, strict=True):
            self.judgement.results[point.position] = result

    def _call(self, script: str, writer: str, *more: object) -> _ScriptCall:
        basemap_id = self.request.basemap_id
        stream = self.request.stream or ""
        names = [
            keys.entry("basemap", basemap_id),
            *keys.monitoring(basemap_id),
            keys.trimmed(basemap_id),
            keys.writers(basemap_id, stream),
            keys.idempotency(self.caller.call_id or ""),
        ]
        claim = self.caller.digest and f"{self.caller.digest} "
        return _ScriptCall(script, names, [stream, writer, claim, *more])

    def _checked(self, reply: Any) -> Any:
        match reply:
            case Reply.NO_BASEMAP:
                raise NotFoundError("basemap", self.request.basemap_id)
            case Reply.TOO_MANY_STREAMS:
                raise LimitError(f"stream: a basemap may have {MAX_STREAMS:,} streams")
            case Reply.KEY_REUSED:
                raise ConflictError(KEY_REUSED)
        return reply

    def _conflict(self, point: _Point) -> ConflictError:
        if ids := self.request.ids:
            return ConflictError(f"ids: {ids[point.position]!r} already names a different point")
        return ConflictError(KEY_REUSED)

    def _entry(self, position: int, result: AddplotResult) -> bytes:
        """The JSON of an `Entry`, without the cost of making one."""
        request = self.request
        entry = {
            "stream": request.stream,
            "id": request.ids[position] if request.ids else result.id,
            "timestamp": request.timestamps[position] if request.timestamps else None,
            "result": result,
        }
        return to_json(entry)
