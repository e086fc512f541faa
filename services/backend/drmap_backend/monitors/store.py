"""Monitors: their definitions, their versions, and the list of their states."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from redis import Redis

import drcore
from drmap_backend.basemaps.store import Basemaps
from drmap_backend.common.problems import NotFoundError
from drmap_backend.incidents.schemas import Facts
from drmap_backend.incidents.store import write_facts
from drmap_backend.monitors.definitions import Definition, StoredVersion
from drmap_backend.monitors.following import in_brief
from drmap_backend.monitors.schemas import Monitor, MonitorSummary, Status
from drmap_backend.points.journal import Journal
from drmap_backend.points.packing import Layout
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import EVEN_WHEN_FULL, Transaction, now

_SUMMARIES = TypeAdapter(list[MonitorSummary])
_DELETE = f"""
local name, revision = ARGV[1], ARGV[2]
local revision_key, index, users = unpack(KEYS)
if redis.call('GET', revision_key) ~= revision then return 0 end
{EVEN_WHEN_FULL}
for _, entry in ipairs(redis.call('ZRANGE', index, 0, -1)) do
    local id = entry:match(' (.*)')
    local family = redis.call('HGET', '{keys.incident("")}' .. id, 'family') or ''
    redis.call('HDEL', '{keys.known_faults("")}' .. family, id)
    redis.call('UNLINK', '{keys.incident("")}' .. id)
    redis.call('ZREM', '{keys.INCIDENTS}', entry)
end
for _, hash in ipairs({{'{keys.MONITORS}', '{keys.MONITOR_HEADS}', '{keys.MONITOR_STATUSES}'}}) do
    redis.call('HDEL', hash, name)
end
for _, due in ipairs({{'{keys.SHELVES}', '{keys.DEADLINES}', '{keys.UNSUMMARISED}'}}) do
    redis.call('ZREM', due, name)
end
redis.call('SREM', users, name)
redis.call('UNLINK', unpack(KEYS, 4))
return 1
"""


class Monitors:
    def __init__(self, redis: Redis, basemaps: Basemaps) -> None:
        self._redis = redis
        self._basemaps = basemaps
        self._delete = redis.register_script(_DELETE)
        self._remembered: dict[str, Definition] = {}

    def definition(self, name: str) -> Definition:
        text: Any = self._redis.hget(keys.MONITORS, name)
        if text is None:
            self._remembered.pop(name, None)
            raise NotFoundError("monitor", name, "name")
        self._remembered[name] = found = Definition.model_validate_json(text)
        return found

    def remembered(self, name: str) -> Definition | None:
        """The definition as this process saw it last. Recording points notices if it is stale."""
        return self._remembered.get(name)

    def names(self) -> list[str]:
        found: Any = self._redis.hkeys(keys.MONITORS)
        return sorted(name.decode() for name in found)

    def get(self, name: str) -> Monitor:
        reads: Any = self._redis.pipeline().hget(keys.MONITORS, name)
        reads.hget(keys.MONITOR_STATUSES, name).hgetall(keys.FAILING_DESTINATIONS)
        text, status, failing = reads.execute()
        if text is None:
            raise NotFoundError("monitor", name, "name")
        monitor = Definition.model_validate_json(text)
        return Monitor(**dict(monitor), **from_json(status), failing=_failing(monitor, failing))

    def listing(self, after: str | None = None) -> list[tuple[bytes, bytes]]:
        """Each monitor's name and the JSON of its summary, by name.

        Both halves of each were written as JSON, so a large fleet costs no parsing.
        """
        reads: Any = self._redis.pipeline().hgetall(keys.MONITOR_HEADS)
        reads.hgetall(keys.MONITOR_STATUSES).hgetall(keys.FAILING_DESTINATIONS)
        heads, statuses, failing = reads.execute()
        start = (after or "").encode()
        names = sorted(name for name in heads if name > start)
        causes = dict.fromkeys(names, b"{}")
        if failing and names:
            for text in filter(None, self._redis.hmget(keys.MONITORS, names)):
                monitor = Definition.model_validate_json(text)
                causes[monitor.name.encode()] = to_json(_failing(monitor, failing))
        form = b'%b,"failing":%b,%b'
        return [(n, form % (heads[n][:-1], causes[n], statuses[n][1:])) for n in names]

    def summaries(self) -> list[MonitorSummary]:
        return _SUMMARIES.validate_json(b"[%b]" % b",".join(text for _, text in self.listing()))

    def versions(self, monitor: Definition) -> list[StoredVersion]:
        """Oldest first."""
        texts: Any = self._redis.hvals(keys.of_monitor("versions", monitor.id))
        return sorted(map(StoredVersion.model_validate_json, texts), key=lambda one: one.version)

    def version(self, monitor: Definition, number: int) -> StoredVersion:
        text: Any = self._redis.hget(keys.of_monitor("versions", monitor.id), str(number))
        if text is None:
            raise NotFoundError("version", str(number), "number")
        return StoredVersion.model_validate_json(text)

    def journal(self, monitor: Definition) -> Journal:
        @cache
        def version(number: int) -> StoredVersion:
            return self.version(monitor, number)

        def basemap_of(number: int) -> drcore.Basemap | None:
            with suppress(NotFoundError):
                return self._basemaps.get(version(number).basemap_id)
            return None

        return Journal(
            monitor.id,
            monitor.revision_key,
            lambda number: Layout(*version(number).layout),
            basemap_of,
            monitor.name,
            monitor.version,
        )

    def change(
        self, name: str, make: Callable[[Definition, Transaction], dict[str, object]]
    ) -> Definition:
        """Store the changes that `make` gives, with the writes that it adds. It may run again."""
        while True:
            monitor = self.definition(name)
            transaction = Transaction(self._redis)
            transaction.require(monitor.revision, "GET", monitor.revision_key)
            changed = monitor.write(transaction, **make(monitor, transaction))
            if transaction.run():
                self._remembered[name] = changed
                return changed

    def delete(self, name: str) -> None:
        while True:
            monitor = self.definition(name)
            index = keys.of_monitor("incidents", monitor.id)
            names = monitor.revision_key, index, keys.users(monitor.basemap_id)
            if self._delete([*names, *keys.all_of_monitor(monitor.id)], [name, monitor.revision]):
                self._remembered.pop(name, None)
                return

    def due(self, schedule: str) -> list[str]:
        """The names in one of the sorted sets of times whose time has come."""
        names: Any = self._redis.zrangebyscore(schedule, "-inf", now(self._redis))
        return [name.decode() for name in names]

    def sweep(self) -> None:
        """Raise the incidents of monitors that have fallen silent, and end shelves."""
        for name in self.due(keys.DEADLINES):
            with suppress(NotFoundError):
                self._raise_silence(self.definition(name))
        for name in self.due(keys.SHELVES):
            with suppress(NotFoundError):
                self.change(name, _end_shelf)

    def _raise_silence(self, monitor: Definition) -> None:
        """Nothing happens if a point comes meanwhile, since that changes the status."""
        reads: Any = self._redis.pipeline().hget(keys.MONITOR_STATUSES, monitor.name)
        text, deadline, (seconds, _) = reads.zscore(keys.DEADLINES, monitor.name).time().execute()
        if deadline is None or deadline > seconds:
            return
        transaction = Transaction(self._redis)
        transaction.require(monitor.revision, "GET", monitor.revision_key)
        transaction.require(text.decode(), "HGET", keys.MONITOR_STATUSES, monitor.name)
        transaction.add("ZREM", keys.DEADLINES, monitor.name)
        if not monitor.silence:
            status = Status.model_validate_json(text)
            position = status.last_point.position + 1 if status.last_point else 0
            silence = Facts(
                id=f"{monitor.id}-s{position}",
                monitor=monitor.name,
                kind="silent",
                version=monitor.version,
                opened=datetime.now(UTC),
                start=position,
                start_time=status.last_seen or monitor.created,
            )
            status.state = "silent"
            status.open_incidents.append(in_brief(silence))
            transaction.add("HSET", keys.MONITOR_STATUSES, monitor.name, status.model_dump_json())
            write_facts(transaction, monitor.id, silence, ["opened"])
            monitor.write(transaction, silence=silence)
        transaction.run()


def _end_shelf(monitor: Definition, transaction: Transaction) -> dict[str, object]:
    if monitor.shelved_until and monitor.shelved_until > datetime.now(UTC):
        return {}
    transaction.add("ZREM", keys.SHELVES, monitor.name)
    return {"shelved_until": None}


def _failing(monitor: Definition, causes: dict[bytes, bytes]) -> dict[str, str]:
    chosen = monitor.options.notify
    every = {name.decode(): cause.decode() for name, cause in causes.items()}
    return {name: cause for name, cause in every.items() if chosen is None or name in chosen}
