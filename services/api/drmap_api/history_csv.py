"""A history as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime

from drmap_schemas.addplot import Record

_NAMED_COLUMNS = 3
_PARTS = ("column", "share", "value", "expected")
_CHUNK_CHARACTERS = 1 << 16
_HEADER = [
    "cursor", "recorded", "stream", "id", "timestamp", "anomaly", "score", "p_value", "x", "y",
    "radius_ratio", "cluster", "label", "drift_score", "drift_alarm",
    *(f"{part}_{n + 1}" for n in range(_NAMED_COLUMNS) for part in _PARTS),
]  # fmt: skip


def history_csv(records: Iterable[Record]) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADER)
    for record in records:
        cells = list(map(_shown, _cells(record)))
        writer.writerow(cells + [None] * (len(_HEADER) - len(cells)))
        if text.tell() > _CHUNK_CHARACTERS:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _cells(record: Record) -> Iterator[object]:
    result = record.result
    yield from (record.cursor, record.recorded, record.stream, record.id, record.timestamp)
    yield from (result.anomaly, result.score, result.p_value, result.x, result.y)
    yield from (result.radius_ratio, result.source.cluster, result.source.label)
    yield from (result.drift.score, result.drift.alarm) if result.drift else (None, None)
    for part in result.contributions[:_NAMED_COLUMNS]:
        yield from (part.column, part.share, part.value, part.expected)


def _shown(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"  # A spreadsheet would run it as a formula.
    return cell.isoformat() if isinstance(cell, datetime) else cell
