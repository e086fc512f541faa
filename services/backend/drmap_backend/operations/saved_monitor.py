"""A monitor as members of a backup: its versions, history, incidents and summaries."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

from drmap_backend.common.problems import ConflictError
from drmap_backend.incidents.schemas import Facts
from drmap_backend.incidents.store import list_incident, note_label
from drmap_backend.monitors.definitions import Definition
from drmap_backend.monitors.pace import PATIENCE
from drmap_backend.operations import saved_history as history
from drmap_backend.points.history import START, cursor_parts
from drmap_backend.points.journal import Entry
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction, now
from drmap_backend.store import Store

_HASHES: tuple[keys.MonitorPart, ...] = "versions", "pace", "minutes", "hours", "days"


def saved(store: Store, name: str) -> tuple[Definition, dict[str, bytes | bytearray]]:
    """All but the rows is read at one instant, so that incidents, stream and summaries agree."""
    while True:
        monitor = store.monitors.definition(name)
        index = keys.of_monitor("incidents", monitor.id)
        listed: Any = store.redis.zrange(index, 0, -1)
        reads: Any = store.redis.pipeline()
        reads.get(monitor.revision_key).zcard(index)
        reads.hget(keys.MONITOR_STATUSES, name).get(keys.of_monitor("summarised", monitor.id))
        history.queue_reads(reads, monitor.id)
        for key in [keys.of_monitor(part, monitor.id) for part in _HASHES]:
            reads.hgetall(key)
        for entry in listed:
            reads.hgetall(keys.incident(entry.decode().partition(" ")[2]))
        revision, n_incidents, status, summarised, streams, newest, *hashes = reads.execute()
        if (revision, n_incidents) == (monitor.revision.encode(), len(listed)):
            break
    document = {
        "definition": monitor.model_dump(mode="json"),
        "status": status.decode(),
        "summarised": summarised.decode() if summarised else START,
        "hashes": {
            part: {field.decode(): b64encode(value).decode() for field, value in fields.items()}
            for part, fields in zip(_HASHES, hashes, strict=False)
        },
        "incidents": [
            {field.decode(): value.decode() for field, value in fields.items()}
            for fields in hashes[len(_HASHES) :]
        ],
    }
    members = history.saved(store, monitor.id, [streams, newest])
    # Rows that were trimmed while the history was read are among these by now.
    members["kept.jsonl"] = history.as_lines(_kept_rows(store, monitor))
    members["monitor.json"] = json.dumps(document).encode()
    return monitor, members


def restore(store: Store, read: history.Reader) -> bool:
    """False if the service has it. It appears last, so an interrupted restore can be run again."""
    document = json.loads(read("monitor.json"))
    monitor = Definition.model_validate(document["definition"])
    if store.redis.exists(monitor.revision_key):
        return False
    taken = ConflictError(f"the service has another monitor called {monitor.name!r}")
    transaction = Transaction(store.redis)
    transaction.require(0, "HEXISTS", keys.MONITORS, monitor.name, otherwise=taken)
    store.basemaps.require(monitor.basemap_id, transaction)
    transaction.run()
    store.redis.unlink(*keys.all_of_monitor(monitor.id))
    history.restore(store, monitor.id, read)
    _restore_parts(store, monitor, document["hashes"], read)
    for fields in document["incidents"]:
        facts = Facts.model_validate_json(fields["facts"])
        transaction.set_fields(keys.incident(facts.id), **fields)
        list_incident(transaction, monitor.id, facts)
        note_label(transaction, facts.id, {n.encode(): v.encode() for n, v in fields.items()})
    transaction.add("SET", keys.of_monitor("summarised", monitor.id), document["summarised"])
    transaction.add("HSET", keys.MONITOR_STATUSES, monitor.name, document["status"])
    transaction.add("SADD", keys.users(monitor.basemap_id), monitor.name)
    transaction.add("ZADD", keys.UNSUMMARISED, 0, monitor.name)
    if monitor.shelved_until:
        transaction.add("ZADD", keys.SHELVES, monitor.shelved_until.timestamp(), monitor.name)
    learnt: Any = store.redis.hget(keys.of_monitor("pace", monitor.id), "patience")
    if patience := PATIENCE * (monitor.options.interval or 0) or float(learnt or 0):
        transaction.add("ZADD", keys.DEADLINES, now(store.redis) + patience, monitor.name)
    monitor.write(transaction)
    return transaction.run()


def _restore_parts(
    store: Store, monitor: Definition, hashes: dict[str, dict[str, str]], read: history.Reader
) -> None:
    writes: Any = store.redis.pipeline(transaction=False)
    for part in _HASHES:
        for field, value in hashes[part].items():
            writes.hset(keys.of_monitor(part, monitor.id), field, b64decode(value))
    oldest: Any = store.redis.xrange(keys.history(monitor.id), count=1)
    in_history = cursor_parts(oldest[0][0].decode()) if oldest else (2**63, 0)
    for cursor, fields in history.from_lines(read("kept.jsonl")):
        if cursor_parts(cursor.decode()) < in_history:
            writes.xadd(keys.of_monitor("kept", monitor.id), fields, cursor)
    writes.execute()


def _kept_rows(store: Store, monitor: Definition) -> Iterator[Entry]:
    key = keys.of_monitor("kept", monitor.id)
    entries: Any = store.redis.xrange(key, count=history.WRITES)
    while entries:
        yield from entries
        entries = store.redis.xrange(key, b"(" + entries[-1][0], count=history.WRITES)
