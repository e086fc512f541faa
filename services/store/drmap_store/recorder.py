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

from drcore.monitor.drift import Judgement, Stream
from drcore.monitor.results import AddplotResult
from drcore.parallel import spans
from drmap_schemas.addplot import AddplotRequest, Entry
from drmap_schemas.problems import ConflictError, NotFoundError
from drmap_store import keys

PIECE = 1000
_TURNS = 256

_APPEND = """
local basemap, history, levels, seen = unpack(KEYS)
local limit, stream, expected, new_level = tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
if redis.call('EXISTS', basemap) == 0 then return 0 end
local held = {stream ~= '' and redis.call('HGET', levels, stream) or '0.0'}
for i = 5, #ARGV, 3 do
    local cursor = ARGV[i] ~= '' and redis.call('HGET', seen, ARGV[i])
    if cursor then held[#held + 1] = redis.call('XRANGE', history, cursor, cursor)[1][2] end
end
if #held > 1 or held[1] ~= expected then return held end
for i = 5, #ARGV, 3 do
    local cursor = redis.call(
        'XADD', history, '*', 'key', ARGV[i], 'digest', ARGV[i + 1], 'entry', ARGV[i + 2])
    if ARGV[i] ~= '' then redis.call('HSET', seen, ARGV[i], cursor) end
end
if #ARGV > 4 and stream ~= '' then redis.call('HSET', levels, stream, new_level) end
local excess = redis.call('XLEN', history) - limit
if excess > math.min(limit / 10, 100) then
    for _, old in ipairs(redis.call('XRANGE', history, '-', '+', 'COUNT', excess)) do
        redis.call('HDEL', seen, old[2][2])
    end
    redis.call('XTRIM', history, 'MAXLEN', limit)
end
return 1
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

    def __init__(self, redis: Redis, async_redis: AsyncRedis, limit: int) -> None:
        self._append, self._limit = redis.register_script(_APPEND), limit
        self._append_async = async_redis.register_script(_APPEND)
        # A good guess of a level saves a round trip, and taking turns keeps it good.
        self._levels: LRUCache[tuple[str, str], float] = LRUCache(10_000)
        self._levels_lock = threading.Lock()
        self._turns = [asyncio.Lock() for _ in range(_TURNS)]

    def record(self, request: AddplotRequest, judgement: Judgement, job_id: str | None) -> None:
        """Leaves the judgement's results as they are recorded."""
        steps, held = self._steps(request, judgement, job_id), None
        with suppress(StopIteration):
            while True:
                held = self._append(*steps.send(held))

    async def record_async(self, request: AddplotRequest, judgement: Judgement) -> None:
        steps, held = self._steps(request, judgement, None), None
        turn = self._turns[hash((request.basemap_id, request.stream)) % _TURNS]
        async with turn if request.stream else nullcontext():
            with suppress(StopIteration):
                while True:
                    held = await self._append_async(*steps.send(held))

    def _steps(self, request: AddplotRequest, judgement: Judgement, job_id: str | None) -> Steps:
        points = [
            _Point(position, result, *_identity(request, judgement, position, job_id))
            for position, result in enumerate(judgement.results)
            if isinstance(result, AddplotResult)
        ]
        name = request.basemap_id, request.stream or ""
        with self._levels_lock:
            stream = Stream(self._levels.get(name, 0.0))
        # Unrecorded, the stored level stays, so a second piece could not follow on.
        for span in spans(len(points), PIECE if request.record else len(points)) or [slice(0)]:
            yield from self._record(request, judgement, points[span], stream)
        if request.record:
            with self._levels_lock:
                self._levels[name] = stream.level

    def _record(
        self,
        request: AddplotRequest,
        judgement: Judgement,
        points: Sequence[_Point],
        stream: Stream,
    ) -> Steps:
        names = [keys.entry("basemap", request.basemap_id), *keys.monitoring(request.basemap_id)]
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
            head: list[Any] = [self._limit, request.stream or "", expected, repr(stream.level)]
            held = yield names, [*head, *fresh]
            if held == 1:
                for point, result in zip(points, results, strict=True):
                    judgement.results[point.position] = result
                return
            if held == 0:
                raise NotFoundError("basemap", request.basemap_id)
            stream.level = float(held[0])
            for _, key, _, digest, _, entry in held[1:]:
                stored[key] = digest, Entry.model_validate_json(entry).result


def _identity(
    request: AddplotRequest, judgement: Judgement, position: int, job_id: str | None
) -> tuple[bytes, bytes]:
    if request.ids is not None:
        digest = b"%x" % zlib.crc32(judgement.features.values[position].astype("<f8").tobytes())
        return to_json([request.stream, request.ids[position]]), digest
    # A job may run twice, and must then find its own points.
    return b"" if job_id is None else f"{job_id}:{position}".encode(), b""


def _repeated(
    request: AddplotRequest, point: _Point, digest: bytes, first: AddplotResult
) -> AddplotResult:
    if request.ids is not None and digest != point.digest:
        raise ConflictError(f"ids: {request.ids[point.position]!r} already names a different point")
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
