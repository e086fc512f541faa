"""Incidents. They stay, with their rows, for as long as their monitor does.

What the monitor found and what people said are separate fields, so neither overwrites the other.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from typing import Any, cast

from pydantic_core import from_json, to_json
from redis import Redis

from drcore.monitor.streams.incidents import Incident as Known
from drcore.monitor.streams.incidents import most_alike
from drmap_backend.common.problems import NotFoundError
from drmap_backend.common.schemas import Page
from drmap_backend.incidents.schemas import (
    Facts,
    Incident,
    IncidentChange,
    IncidentEvent,
    IncidentFilter,
)
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import EVEN_WHEN_FULL, Transaction, Writes

KEPT_ROWS = 10_000
"""So many first rows of an incident outlive the history. A shift may last for months."""

_PER_READ = 200
_ACKNOWLEDGEMENT = "acknowledged", "acknowledged_by", "acknowledged_at"
_REVIEW = *_ACKNOWLEDGEMENT, "note", "label"
_EVENT_SECONDS = 7 * 24 * 3600
_TRIM_EVENTS = f"""
local events, trimmed = unpack(KEYS)
local last = redis.call('XREVRANGE', events, '(' .. ARGV[1] .. '-0', '-', 'COUNT', 1)[1]
if not last then return end
{EVEN_WHEN_FULL}
redis.call('SET', trimmed, last[1])
redis.call('XTRIM', events, 'MINID', ARGV[1])
"""

Stored = dict[bytes, bytes]


def write_facts(
    writes: Writes,
    monitor_id: str,
    facts: Facts,
    events: Sequence[str],
    family: str = "",
    signature: Sequence[float] = (),
) -> None:
    """Add the commands that store an incident, and that tell the feed of these events."""
    text = facts.model_dump_json()
    fields = {"facts": text, "signature": to_json(signature).decode(), "family": family}
    writes.set_fields(keys.incident(facts.id), **fields)
    if events:
        list_incident(writes, monitor_id, facts)
    if "worsened" in events:  # Whoever saw the shift has not seen this.
        writes.add("HDEL", keys.incident(facts.id), *_ACKNOWLEDGEMENT)
    for event in events:
        shown = facts.model_copy(update={"end": None, "end_time": None}).model_dump_json()
        snapshot = text if event == "ended" else shown
        writes.add("XADD", keys.INCIDENT_EVENTS, "*", "type", event, "incident", snapshot)


def list_incident(writes: Writes, monitor_id: str, facts: Facts) -> None:
    """Enter it in the indexes, which sort by when it opened, and mark its rows to be kept."""
    entry = f"{int(facts.opened.timestamp() * 1e6):014x}{facts.start:012x} {facts.id}"
    for index in keys.INCIDENTS, keys.of_monitor("incidents", monitor_id):
        writes.add("ZADD", index, 0, entry)
    if facts.kind != "silent":
        last = min(facts.start + KEPT_ROWS - 1, 2**62 if facts.end is None else facts.end)
        writes.add("ZADD", keys.of_monitor("spans", monitor_id), last, f"{facts.start} {facts.id}")


def note_label(writes: Writes, incident_id: str, stored: Stored) -> None:
    """Make a labelled incident one that later ones are compared with, or no longer."""
    known = keys.known_faults(stored[b"family"].decode())
    if label := from_json(stored.get(b"label", b"null")):
        writes.add("HSET", known, incident_id, label)
    else:
        writes.add("HDEL", known, incident_id)


class Incidents:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._trim_events = redis.register_script(_TRIM_EVENTS)

    def get(self, incident_id: str) -> Incident:
        return next(self._shown([self._stored(incident_id)]))

    def page(
        self, index: str, wanted: IncidentFilter, after: str | None, limit: int
    ) -> Page[Incident]:
        """Newest first, from the index of all incidents or of one monitor's."""
        admitted = (pair for pair in self._listed(index, after) if wanted.admits(pair[1]))
        found = list(islice(admitted, limit + 1))
        following = found[limit - 1][0] if len(found) > limit else None
        return Page(items=[incident for _, incident in found[:limit]], next=following)

    def of_monitor(self, monitor_id: str) -> Iterator[Incident]:
        """Newest first."""
        index = keys.of_monitor("incidents", monitor_id)
        return (incident for _, incident in self._listed(index, None))

    def review(self, incident_id: str, change: IncidentChange, person: str | None) -> Incident:
        """A second acknowledgement leaves the first one's name and time."""
        key = keys.incident(incident_id)
        while True:
            stored = self._stored(incident_id)
            said = change.model_dump(exclude_unset=True)
            is_seen = said.pop("acknowledged", None)
            was_seen = stored.get(b"acknowledged", b"false")  # Redis's scripts spell nil so too.
            if is_seen not in (None, from_json(was_seen)):
                by, at = (person, datetime.now(UTC)) if is_seen else (None, None)
                said |= {"acknowledged": is_seen, "acknowledged_by": by, "acknowledged_at": at}
            fields = {name.encode(): to_json(value) for name, value in said.items()}
            incident = next(self._shown([stored | fields]))
            if fields.items() <= stored.items():
                return incident
            transaction = Transaction(self._redis)
            transaction.require(1, "EXISTS", key, otherwise=NotFoundError("incident", incident_id))
            transaction.require(was_seen.decode(), "HGET", key, "acknowledged")
            transaction.set_fields(key, **{n.decode(): v.decode() for n, v in fields.items()})
            if b"label" in fields:
                note_label(transaction, incident_id, stored | fields)
            event = "type", "reviewed", "incident", incident.model_dump_json()
            transaction.add("XADD", keys.INCIDENT_EVENTS, "*", *event)
            if transaction.run():
                return incident

    def events(self, entries: Sequence[tuple[bytes, Stored]]) -> list[IncidentEvent]:
        """With what people have said by now. Those of deleted monitors are left out."""
        ids = [from_json(fields[b"incident"])["id"] for _, fields in entries]
        kept = [pair for pair in zip(entries, self._read(ids), strict=True) if pair[1]]
        shown = self._shown([now | {b"facts": then[b"incident"]} for (_, then), now in kept])
        return [
            IncidentEvent(cursor=cursor.decode(), type=fields[b"type"].decode(), incident=incident)
            for ((cursor, fields), _), incident in zip(kept, shown, strict=True)
        ]

    def newest_event(self) -> str:
        newest: Any = self._redis.xrevrange(keys.INCIDENT_EVENTS, count=1)
        cursor: Any = newest[0][0] if newest else self._redis.get(keys.trimmed("incidents"))
        return cursor.decode() if cursor else "0-0"

    def trim_events(self, now: int) -> None:
        names = [keys.INCIDENT_EVENTS, keys.trimmed("incidents")]
        self._trim_events(names, [1000 * (now - _EVENT_SECONDS)])

    def _stored(self, incident_id: str) -> Stored:
        (stored,) = self._read([incident_id])
        if not stored:
            raise NotFoundError("incident", incident_id)
        return stored

    def _read(self, incident_ids: Sequence[str]) -> list[Stored]:
        reads = self._redis.pipeline(transaction=False)
        for incident_id in incident_ids:
            reads.hgetall(keys.incident(incident_id))
        return reads.execute()

    def _listed(self, index: str, after: str | None) -> Iterator[tuple[str, Incident]]:
        while found := self._redis.zrevrangebylex(
            index, f"({after}" if after else "+", "-", 0, _PER_READ
        ):
            entries = [entry.decode() for entry in cast(list[bytes], found)]
            read = self._read([entry.partition(" ")[2] for entry in entries])
            present = [entry for entry, stored in zip(entries, read, strict=True) if stored]
            yield from zip(present, self._shown(list(filter(None, read))), strict=True)
            after = entries[-1]

    def _shown(self, incidents: Sequence[Stored]) -> Iterator[Incident]:
        known_of = cache(self._known)
        for stored in incidents:
            fields = from_json(stored[b"facts"])
            fields |= {
                name: from_json(stored[name.encode()])
                for name in _REVIEW
                if name.encode() in stored
            }
            others = (
                one for key, one in known_of(stored[b"family"]).items() if key != fields["id"]
            )
            own = Known("fault", 0, signature=from_json(stored[b"signature"]))
            yield Incident(**fields | {"resembles": most_alike(own, others)})

    def _known(self, family: bytes) -> dict[str, Known]:
        labels: Any = self._redis.hgetall(keys.known_faults(family.decode()))
        ids = [incident_id.decode() for incident_id in labels]
        return {
            key: Known("fault", 0, label=label.decode(), signature=from_json(stored[b"signature"]))
            for key, label, stored in zip(ids, labels.values(), self._read(ids), strict=True)
            if stored
        }
