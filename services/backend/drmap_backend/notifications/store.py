"""Which destinations there are, and the messages that wait for each."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from itertools import batched
from typing import Any, NamedTuple

from redis import Redis

from drcore.errors import DrmapError
from drmap_backend.notifications.schemas import Message
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import EVEN_WHEN_FULL, Transaction, now

# By a destination's name: when a worker last had it, and the last event that it has taken in.
_ANNOUNCED = "drmap:destinations_announced"
_CURSORS = "drmap:destination_cursors"
_FORGET_SECONDS = 24 * 3600
_EVENTS_AT_ONCE = 100

_ANNOUNCE = f"""
{EVEN_WHEN_FULL}
local holder, lease_seconds = ARGV[1], ARGV[2]
local time = redis.call('TIME')[1]
local newest = redis.call('XREVRANGE', '{keys.INCIDENT_EVENTS}', '+', '-', 'COUNT', 1)[1]
for number, lease in ipairs(KEYS) do
    local name = ARGV[number + 2]
    redis.call('SADD', '{keys.DESTINATIONS}', name)
    redis.call('ZADD', '{_ANNOUNCED}', time, name)
    redis.call('HSETNX', '{_CURSORS}', name, newest and newest[1] or '0-0')
    if (redis.call('GET', lease) or holder) == holder then
        redis.call('SET', lease, holder, 'EX', lease_seconds)
    end
end
"""


class _Keys(NamedTuple):
    """A destination's own."""

    lease: str
    """The name of the one worker that may change the others."""
    messages: str
    """A hash by id. Each message is also in one of the next two."""
    due: str
    """A sorted set of ids by the time of their next attempt."""
    held: str
    """A hash from id to the name of a monitor that is shelved."""

    @classmethod
    def of(cls, destination: str) -> _Keys:
        return cls(*(f"drmap:outbox_{part}:{destination}" for part in cls._fields))


class Health(NamedTuple):
    failing: bool
    waiting: int


class LeaseLostError(DrmapError):
    """Another worker has taken the outbox over."""


class Roster:
    """The destinations of all workers together, so that one without any does no harm."""

    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._announce = redis.register_script(_ANNOUNCE)

    def announce(self, names: Collection[str], holder: str, lease_seconds: int) -> None:
        """List them, and take or renew each lease that no other has. A new one starts from now."""
        if names:
            leases = [_Keys.of(name).lease for name in names]
            self._announce(keys=leases, args=[holder, lease_seconds, *names])

    def prune(self, lease_seconds: int) -> None:
        """Unlist those that no worker has. Their messages stay a while, in case of a mistake."""
        time = now(self._redis)
        lapsed = self._redis.zrangebyscore(_ANNOUNCED, 0, time - lease_seconds, withscores=True)
        for member, announced in lapsed:
            name, forgotten = member.decode(), announced < time - _FORGET_SECONDS
            if not forgotten and not self._redis.sismember(keys.DESTINATIONS, name):
                continue
            transaction = Transaction(self._redis)
            transaction.require(int(announced), "ZSCORE", _ANNOUNCED, name)
            transaction.add("SREM", keys.DESTINATIONS, name)
            transaction.add("HDEL", keys.FAILING_DESTINATIONS, name)
            if forgotten:
                transaction.add("ZREM", _ANNOUNCED, name)
                transaction.add("HDEL", _CURSORS, name)
                transaction.add("UNLINK", *_Keys.of(name))
            transaction.run()

    def health(self) -> dict[str, Health]:
        names = sorted(name.decode() for name in self._redis.smembers(keys.DESTINATIONS))
        pipeline = self._redis.pipeline(transaction=False)
        for name in names:
            pipeline.hexists(keys.FAILING_DESTINATIONS, name).zcard(_Keys.of(name).due)
        pairs = batched(pipeline.execute(), 2, strict=True)
        return {name: Health(*pair) for name, pair in zip(names, pairs, strict=True)}


class Outbox:
    """One destination's messages. Each change is whole, and needs the lease."""

    def __init__(self, redis: Redis, destination: str, holder: str) -> None:
        self._redis: Any = redis
        self._name = destination
        self._holder = holder
        self._keys = _Keys.of(destination)

    def is_mine(self) -> bool:
        return bool(self._redis.get(self._keys.lease) == self._holder.encode())

    def hand_back(self) -> None:
        self._change(("DEL", self._keys.lease))

    def now(self) -> datetime:
        """Redis's own time, since machines' clocks differ."""
        seconds, microseconds = self._redis.time()
        return datetime.fromtimestamp(seconds, UTC) + timedelta(microseconds=microseconds)

    def new_entries(self) -> list[tuple[bytes, dict[bytes, bytes]]]:
        """The next of the incidents' events that it has not taken in."""
        cursor = self._redis.hget(_CURSORS, self._name)
        return list(self._redis.xrange(keys.INCIDENT_EVENTS, b"(" + cursor, count=_EVENTS_AT_ONCE))

    def get(self, message_id: str) -> Message | None:
        stored = self._redis.hget(self._keys.messages, message_id)
        return None if stored is None else Message.model_validate_json(stored)

    def next_due(self) -> Message | None:
        due = self._redis.zrangebyscore(self._keys.due, 0, self.now().timestamp(), start=0, num=1)
        return self.get(due[0].decode()) if due else None

    def due_time(self, message_id: str) -> datetime | None:
        score = self._redis.zscore(self._keys.due, message_id)
        return None if score is None else datetime.fromtimestamp(score, UTC)

    def held(self) -> dict[str, list[str]]:
        """The ids of the messages that are held, by their monitor's name."""
        found: dict[str, list[str]] = {}
        for message_id, monitor in self._redis.hgetall(self._keys.held).items():
            found.setdefault(monitor.decode(), []).append(message_id.decode())
        return found

    def move_to(self, cursor: str) -> None:
        self._change(*self._moving_to(cursor))

    def schedule(self, message: Message, due: datetime, *, cursor: str | None = None) -> None:
        """With `cursor`, here and below, its event counts as taken in by the same step."""
        self._change(
            ("HSET", self._keys.messages, message.id, message.model_dump_json()),
            ("HDEL", self._keys.held, message.id),
            ("ZADD", self._keys.due, due.timestamp(), message.id),
            *self._moving_to(cursor),
        )

    def hold(self, message: Message, *, cursor: str | None = None) -> None:
        self._change(
            ("HSET", self._keys.messages, message.id, message.model_dump_json()),
            ("ZREM", self._keys.due, message.id),
            ("HSET", self._keys.held, message.id, message.incident.monitor),
            *self._moving_to(cursor),
        )

    def remove(self, message: Message, *, cursor: str | None = None) -> None:
        self._change(*self._removing(message), *self._moving_to(cursor))

    def mark_delivered(self, message: Message) -> None:
        self._change(*self._removing(message), ("HDEL", keys.FAILING_DESTINATIONS, self._name))

    def mark_failing(self, cause: str) -> None:
        self._change(("HSET", keys.FAILING_DESTINATIONS, self._name, cause))

    def _removing(self, message: Message) -> list[tuple[object, ...]]:
        return [
            ("HDEL", self._keys.messages, message.id),
            ("ZREM", self._keys.due, message.id),
            ("HDEL", self._keys.held, message.id),
        ]

    def _moving_to(self, cursor: str | None) -> list[tuple[object, ...]]:
        return [("HSET", _CURSORS, self._name, cursor)] if cursor else []

    def _change(self, *commands: tuple[object, ...]) -> None:
        transaction = Transaction(self._redis)
        transaction.require(self._holder, "GET", self._keys.lease, otherwise=LeaseLostError())
        for command in commands:
            transaction.add(*command)
        transaction.run()
