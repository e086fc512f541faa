"""A monitor's summaries by the minute, the hour and the day, in blocks of consecutive steps."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from redis import Redis

from drmap_backend.common.settings import StoreSettings
from drmap_backend.monitors.definitions import Definition
from drmap_backend.monitors.pace import SUMMARY_SECONDS
from drmap_backend.points.history import START
from drmap_backend.points.recorder_scripts import TRIM
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import EVEN_WHEN_FULL, now
from drmap_backend.trends.summaries import Summary

_DAY = 24 * 3600


class Level(NamedTuple):
    part: keys.MonitorPart
    step: int
    block: int
    """The seconds that one stored block covers."""


MINUTES = Level("minutes", 60, 3600)
DAYS = Level("days", _DAY, 32 * _DAY)
LEVELS = MINUTES, Level("hours", 3600, _DAY), DAYS

_ADD = f"""{TRIM}
local owner, summarised, spans, kept, history, _, seen, size, trimmed = unpack(KEYS)
local after, last, most, most_bytes = unpack(ARGV, 1, 4)
if redis.call('EXISTS', owner) == 0 then return end
if (redis.call('GET', summarised) or '{START}') ~= after then return end
{EVEN_WHEN_FULL}
for i = 5, #ARGV, 3 do redis.call('HSET', ARGV[i], ARGV[i + 1], ARGV[i + 2]) end
redis.call('SET', summarised, last)

local incidents
local function keep_if_of_incident(cursor, entry)
    local position = tonumber(cursor:match('^%d+'))
    if not incidents then
        incidents = {{}}
        local found = redis.call('ZRANGEBYSCORE', spans, position, '+inf', 'WITHSCORES')
        for i = 1, #found, 2 do
            incidents[#incidents + 1] = {{tonumber(found[i]:match('^%d+')), tonumber(found[i + 1])}}
        end
    end
    for _, span in ipairs(incidents) do
        if span[1] <= position and position <= span[2] then
            return redis.call('XADD', kept, cursor, 'entry', entry)
        end
    end
end
trim(history, seen, size, trimmed, tonumber(most), tonumber(most_bytes), last, keep_if_of_incident)
"""
"""Stores blocks, each given as key, field and content, unless another process has summarised these
rows meanwhile. Then it trims the history, and moves the rows of incidents aside."""
_NOTE_DONE = f"""
local history, summarised = unpack(KEYS)
local last = redis.call('GET', summarised) or '{START}'
if #redis.call('XRANGE', history, '(' .. last, '+', 'COUNT', 1) == 0 then
    redis.call('ZREM', '{keys.UNSUMMARISED}', ARGV[1])
elseif redis.call('ZSCORE', '{keys.UNSUMMARISED}', ARGV[1]) then
    redis.call('ZADD', '{keys.UNSUMMARISED}', redis.call('TIME')[1] + {SUMMARY_SECONDS}, ARGV[1])
end
"""


class Summaries:
    def __init__(self, redis: Redis, settings: StoreSettings) -> None:
        self._redis = redis
        self._settings = settings
        self._add = redis.register_script(_ADD)
        self._note_done = redis.register_script(_NOTE_DONE)

    def cursor(self, monitor: Definition) -> str:
        """That of the last row that the summaries include."""
        cursor: Any = self._redis.get(keys.of_monitor("summarised", monitor.id))
        return cursor.decode() if cursor else START

    def add(self, monitor: Definition, rows: Summary, after: str, last: str) -> None:
        """Take in the rows that follow the cursor `after`, up to `last`."""
        blocks: list[Any] = []
        for level in LEVELS:
            numbers = np.unique(rows.times // level.block).astype(np.int64).tolist()
            known = self._read(monitor, level, numbers)
            for number in numbers:
                new = rows.between(number * level.block, (number + 1) * level.block)
                parts = [known[number], new] if number in known else [new]
                merged = Summary.joined(parts).by_step(level.step)
                blocks += keys.of_monitor(level.part, monitor.id), number, merged.to_bytes()
            if level.block == _DAY and len(known) < len(numbers):
                self._drop_old_minutes(monitor, rows.times.max())
        own: tuple[keys.MonitorPart, ...] = "revision", "summarised", "spans", "kept"
        names = [keys.of_monitor(part, monitor.id) for part in own]
        names += [*keys.monitoring(monitor.id), keys.trimmed(monitor.id)]
        limits = self._settings.history_limit, self._settings.history_bytes
        self._add(names, [after, last, *limits, *blocks])

    def note_done(self, monitor: Definition) -> None:
        """Nothing more is due until further rows have gathered."""
        names = [keys.history(monitor.id), keys.of_monitor("summarised", monitor.id)]
        self._note_done(names, [monitor.name])

    def blocks(self, monitor: Definition, level: Level, start: float, stop: float) -> list[Summary]:
        """Those that overlap this range of time."""
        numbers: Iterable[int]
        if level is DAYS:  # The range may be unbounded.
            fields: Any = self._redis.hkeys(keys.of_monitor(level.part, monitor.id))
            numbers = [n for n in map(int, fields) if start - level.block < n * level.block < stop]
        else:
            numbers = range(int(start // level.block), int(stop // level.block) + 1)
        return list(self._read(monitor, level, list(numbers)).values())

    def _read(self, monitor: Definition, level: Level, numbers: list[int]) -> dict[int, Summary]:
        key = keys.of_monitor(level.part, monitor.id)
        found: Any = self._redis.hmget(key, list(map(str, numbers))) if numbers else []
        pairs = zip(numbers, found, strict=True)
        return {number: Summary.from_bytes(block) for number, block in pairs if block}

    def _drop_old_minutes(self, monitor: Definition, newest: float) -> None:
        """Age goes by the rows' own times, so that a past year can be sent, but ends today."""
        oldest = min(newest, now(self._redis)) - self._settings.summary_days * _DAY
        key = keys.of_monitor(MINUTES.part, monitor.id)
        fields: Any = self._redis.hkeys(key)
        if old := [field for field in fields if (int(field) + 1) * MINUTES.block < oldest]:
            self._redis.hdel(key, *old)
