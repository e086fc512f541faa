"""Appending to a history, with each stream's drift and each id counted once.

drcore computes the drift from a stream's level. The script stores the results only if the level
is still the one they were computed from and none of their ids is known; otherwise it says what it
holds, and they are computed again. That keeps a stream right across any number of gateways.
"""

import asyncio
import threading
import zlib
from collections.abc import Generator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache
from pydantic_core import to_json
from redis import Redis
from redis.asyncio import Redis as AsyncRedis

from drcore.errors import LimitError
from drcore.monitor.drift import Judgement, Stream
from drcore.monitor.results import AddplotResult
from drcore.parallel import spans
from drmap_schemas.addplot import AddplotRequest, Entry
from drmap_schemas.problems import ConflictError, NotFoundError, UnavailableError
from drmap_store import keys
from drmap_store.settings import PATIENCE_SECONDS, StoreSettings

PIECE = 1000
_TURNS = 256

MAX_STREAMS = 10_000
_RECORDED, _NO_BASEMAP, _TOO_MANY_STREAMS = 1, 0, -1

_APPEND = f"""
local basemap, history, levels, seen, size = unpack(KEYS)
local most, most_bytes = tonumber(ARGV[1]), tonumber(ARGV[2])
local stream, expected, new_level = ARGV[3], ARGV[4], ARGV[5]
if redis.call('EXISTS', basemap) == 0 then return {_NO_BASEMAP} end
local level = stream ~= '' and redis.call('HGET', levels, stream)
if stream ~= '' and not level and redis.call('HLEN', levels) >= {MAX_STREAMS} then
    return {_TOO_MANY_STREAMS}
end
local held = {{level or '0.0'}}
for i = 6, #ARGV, 3 do
    local cursor = ARGV[i] ~= '' and redis.call('HGET', seen, ARGV[i])
    if cursor then held[#held + 1] = redis.call('XRANGE', history, cursor, cursor)[1][2] end
end
if #held > 1 or held[1] ~= expected then return held end
if #ARGV == 5 then return {_RECORDED} end
local added = 0
for i = 6, #ARGV, 3 do
    local cursor = redis.call(
        'XADD', history, '*', 'key', ARGV[i], 'digest', ARGV[i + 1], 'entry', ARGV[i + 2])
    if ARGV[i] ~= '' then redis.call('HSET', seen, ARGV[i], cursor) end
    added = added + #ARGV[i + 2]
end
if stream ~= '' then redis.call('HSET', levels, stream, new_level) end
local bytes, length = redis.call('INCRBY', size, added), redis.call('XLEN', history)
while length - most > math.min(most / 10, 100) or bytes > most_bytes do
    local count = math.max(length - most, math.ceil(math.min(length / 10, 100)))
    local freed = 0
    for _, old in ipairs(redis.call('XRANGE', history, '-', '+', 'COUNT', count)) do
        redis.call('HDEL', seen, old[2][2])
        freed = freed + #old[2][6]
    end
    length = length - count
    redis.call('XTRIM', history, 'MAXLEN', length)
    bytes = redis.call('DECRBY', size, length > 0 and freed or bytes)
end
return {_RECORDED}
"""


@dataclass(frozen=True)
class _Point:
    position: int
    result: AddplotResult
    key: bytes
    """What a repeat of this point would have too; empty if nothing."""
    digest: bytes


Call = tuple[list[str], list[Any]]
Steps = Generator[Call, Any, None]
"""Yields the script's keys and arguments, and is sent its reply. So threads and the event loop
can both drive it."""


class Recorder:
    """Recording also notices that the basemap has been deleted."""

    def __init__(self, redis: Redis, async_redis: AsyncRedis, settings: StoreSettings) -> None:
        self._limits = settings.history_limit, settings.history_bytes
        self._append = redis.register_script(_APPEND)
        self._append_async = async_redis.register_script(_APPEND)
        # A good guess of a level saves a round trip, and taking turns keeps it good.
        self._levels: LRUCache[tuple[str, str], float] = LRUCache(10_000)
        self._levels_lock = threading.Lock()
        self._turns = [asyncio.Lock() for _ in range(_TURNS)]

    def record(self, request: AddplotRequest, judgement: Judgement, call_id: str | None) -> None:
        """Leaves the judgement's results as they are recorded."""
        steps, held = self._steps(request, judgement, call_id), None
        with suppress(StopIteration):
            while True:
                held = self._append(*steps.send(held))

    async def record_async(
        self, request: AddplotRequest, judgement: Judgement, call_id: str | None
    ) -> None:
        steps, held = self._steps(request, judgement, call_id), None
        turn = self._turns[hash((request.basemap_id, request.stream)) % _TURNS]
        async with turn if request.stream else nullcontext():
            with suppress(StopIteration):
                while True:
                    held = await self._append_soon(steps.send(held))

    async def _append_soon(self, call: Call) -> object:
        """One timer for the whole call: redis-py's own would start a task for each write."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self._append_async(*call)
        except TimeoutError:
            raise UnavailableError("Redis does not answer") from None

    def _steps(self, request: AddplotRequest, judgement: Judgement, call_id: str | None) -> Steps:
        points = [
            _Point(position, result, *_identity(request, judgement, position, call_id))
            for position, result in enumerate(judgement.results)
            if isinstance(result, AddplotResult)
        ]
        name = request.basemap_id, request.stream or ""
        with self._levels_lock:
            stream = Stream(self._levels.get(name, 0.0))
        if request.record and len(points) > PIECE:
            yield from self._check(request, points)
        # Unrecorded, the stored level stays, so a second piece could not follow on.
        for span in spans(len(points), PIECE if request.record else len(points)) or [slice(0)]:
            yield from self._record(request, judgement, points[span], stream)
        if request.record:
            with self._levels_lock:
                self._levels[name] = stream.level

    def _check(self, request: AddplotRequest, points: Sequence[_Point]) -> Steps:
        """A conflict in a later piece must not leave the earlier ones recorded."""
        digests: dict[bytes, bytes] = {}
        for span in spans(len(points), PIECE):
            asked = [part for point in points[span] for part in (point.key, "", "")]
            # No level is ever empty, so the script writes nothing and says what it holds.
            held = yield _names(request), [*self._limits, "", "", "", *asked]
            for _, key, _, digest, _, _ in held[1:] if isinstance(held, list) else ():
                digests[key] = digest
            for point in points[span]:
                _repeated(request, point, digests.setdefault(point.key, point.digest), point.result)

    def _record(
        self,
        request: AddplotRequest,
        judgement: Judgement,
        points: Sequence[_Point],
        stream: Stream,
    ) -> Steps:
        stored: dict[bytes, tuple[bytes, AddplotResult]] = {}
        while True:
            expected, answered, results, fresh = repr(stream.level), dict(stored), [], []
            for point in points:
                if point.key in answered:
                    results.append(_repeated(request, point, *answered[point.key]))
                    continue
                result = point.result
                results.append(
                    stream.follow(result, judgement, point.position) if request.stream else result
                )
                if point.key:
                    answered[point.key] = point.digest, results[-1]
                if request.record:
                    fresh += [point.key, point.digest, _entry(request, point.position, results[-1])]
            head: list[Any] = [*self._limits, request.stream or "", expected, repr(stream.level)]
            held = yield _names(request), [*head, *fresh]
            if held == _RECORDED:
                for point, result in zip(points, results, strict=True):
                    judgement.results[point.position] = result
                return
            if held == _TOO_MANY_STREAMS:
                raise LimitError(f"stream: a basemap may have {MAX_STREAMS:,} streams")
            if held == _NO_BASEMAP:
                raise NotFoundError("basemap", request.basemap_id)
            stream.level = float(held[0])
            for _, key, _, digest, _, entry in held[1:]:
                stored[key] = digest, Entry.model_validate_json(entry).result


def _names(request: AddplotRequest) -> list[str]:
    return [keys.entry("basemap", request.basemap_id), *keys.monitoring(request.basemap_id)]


def _identity(
    request: AddplotRequest, judgement: Judgement, position: int, call_id: str | None
) -> tuple[bytes, bytes]:
    """Without ids, a call that may run twice finds its own points by `call_id`."""
    if request.ids is None and call_id is None:
        return b"", b""
    values = judgement.features.values
    digest = zlib.crc32(values[position].astype("<f8").tobytes())
    if request.ids:
        return to_json([request.stream, request.ids[position]]), b"%x" % digest
    call = to_json([request.stream, request.false_alarm_rate, len(values)])
    return to_json(f"{call_id}:{position}"), b"%x" % zlib.crc32(call, digest)


def _repeated(
    request: AddplotRequest, point: _Point, digest: bytes, first: AddplotResult
) -> AddplotResult:
    if digest != point.digest:
        if request.ids:
            raise ConflictError(
                f"ids: {request.ids[point.position]!r} already names a different point"
            )
        raise ConflictError("Idempotency-Key: it was already used for a different call")
    return first


def _entry(request: AddplotRequest, position: int, result: AddplotResult) -> bytes:
    """The JSON of an `Entry`, without the cost of making one."""
    entry = {
        "stream": request.stream,
        "id": request.ids[position] if request.ids else None,
        "timestamp": request.timestamps[position] if request.timestamps else None,
        "result": result,
    }
    return to_json(entry)
