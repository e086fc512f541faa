"""Telling a repeat of a point from another point with the same id."""

import zlib
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic_core import to_json

from drmap_backend.points.batches import Batch


def identities(batch: Batch) -> list[tuple[bytes, bytes]]:
    """For each point, the key that a repeat would have too, and a digest of what it holds.

    Without ids, a call that may run twice finds its own points by `call_id`. With neither, both
    are empty.
    """
    request = batch.request
    call_id = batch.caller.call_id
    # A monitor's next version may encode the same cells as other features.
    values = batch.cells.numbers if batch.monitor else batch.judgement.features.values
    levels = batch.judgement.features.levels
    if request.ids is None and call_id is None:
        return len(values) * [(b"", b"")]
    times: Sequence[datetime | None] = batch.timestamps or len(values) * [None]
    call = to_json([request.stream, request.false_alarm_rate, len(values)])
    found = []
    copies = Counter[bytes]()
    for position, (row, time) in enumerate(zip(values, times, strict=True)):
        numbers = zlib.crc32(row.astype("<f8").tobytes())
        for vectors in batch.judgement.features.vectors:
            numbers = zlib.crc32(vectors[position].astype("<f4").tobytes(), numbers)
        instant = time and time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        rest = zlib.crc32(to_json([instant, [column[position] for column in levels]]))
        if request.ids:
            key = to_json([request.stream, request.ids[position]])
        elif time and batch.caller.is_file:
            own_id = getattr(batch.judgement.results[position], "id", None)
            content = to_json([instant, numbers, rest, own_id])
            copies[content] += 1  # One file may hold the same reading twice.
            key = b"%b %d" % (content, copies[content])
        else:
            key = to_json(f"{call_id}:{position}")
            numbers = zlib.crc32(call, numbers)
        found.append((key, b"%x %x" % (numbers, rest)))
    return found


def same_point(digest: bytes, recorded: bytes) -> bool:
    """A record of format version 1 may have only the first part of a digest, the numbers'."""
    return recorded in (digest, digest.partition(b" ")[0])
