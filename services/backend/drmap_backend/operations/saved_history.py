"""The history and the streams of a basemap or a monitor, as members of a backup."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from drmap_backend.points import stream_states
from drmap_backend.points.history import START
from drmap_backend.points.journal import Entry
from drmap_backend.points.packing import is_packed
from drmap_backend.storage import keys
from drmap_backend.store import Store

WRITES = 500
"""So many commands are sent to Redis at a time."""

Reader = Callable[[str], bytes]
"""Gives a member by its name."""


def queue_reads(reads: Any, owner_id: str) -> None:
    """The streams' states must be read at one instant with the last record that they include."""
    history, states = keys.monitoring(owner_id)[:2]
    reads.hgetall(states).xrevrange(history, count=1)


def saved(store: Store, owner_id: str, replies: list[Any]) -> dict[str, bytes | bytearray]:
    """`replies` are those to `queue_reads`."""
    streams, newest = replies
    end = newest[0][0].decode() if newest else START
    states = {name.decode(): stream_states.as_text(state) for name, state in streams.items()}
    return {
        "streams.json": json.dumps(states).encode(),
        "history.jsonl": as_lines(store.history.entries(owner_id, START, end)),
    }


def restore(store: Store, owner_id: str, read: Reader) -> None:
    history, states, seen, size = keys.monitoring(owner_id)
    writes: Any = store.redis.pipeline(transaction=False)
    for stream, state in json.loads(read("streams.json")).items():
        writes.hset(states, stream, stream_states.from_text(state))
    for cursor, fields in from_lines(read("history.jsonl")):
        writes.xadd(history, fields, cursor).incrby(size, len(fields[b"entry"]))
        if fields[b"key"]:
            writes.hset(seen, fields[b"key"], cursor)
        if len(writes) > WRITES:
            writes.execute()
    writes.execute()


def as_lines(entries: Iterable[Entry]) -> bytearray:
    """JSON Lines. A packed entry is in Base64, which no JSON entry can be mistaken for."""
    lines = bytearray()
    for cursor, fields in entries:
        if is_packed(fields[b"entry"]):
            fields[b"entry"] = b64encode(fields[b"entry"])
        texts = {name.decode(): value.decode() for name, value in fields.items()}
        lines += json.dumps([cursor.decode(), texts]).encode() + b"\n"
    return lines


def from_lines(content: bytes) -> Iterator[Entry]:
    for cursor, texts in map(json.loads, content.splitlines()):
        fields = {name.encode(): value.encode() for name, value in texts.items()}
        if not fields[b"entry"].startswith(b"{"):
            fields[b"entry"] = b64decode(fields[b"entry"], validate=True)
        yield cursor.encode(), fields
