"""A history as CSV."""

from collections.abc import Iterable, Iterator, Sequence

from drcore.tables.writing import csv_chunks
from drmap_backend.points.schemas import Record

_NAMED_COLUMNS = 3
_PARTS = ("column", "share", "value", "expected")
_HEADER = [
    "cursor", "recorded", "stream", "id", "timestamp", "anomaly", "score", "p_value", "x", "y",
    "radius_ratio", "cluster", "label", "drift_score", "drift_alarm",
    *(f"{part}_{n + 1}" for n in range(_NAMED_COLUMNS) for part in _PARTS),
    *(f"{end}_{n + 1}" for n in range(_NAMED_COLUMNS) for end in ("low", "high")),
    "alarm_score", "alarm", "stopped", "late", "text", "nearest_id", "nearest_text",
]  # fmt: skip


def history_csv(records: Iterable[Record]) -> Iterator[str]:
    return csv_chunks(_HEADER, map(_cells, records))


def monitor_history_csv(records: Iterable[Record], columns: Sequence[str]) -> Iterator[str]:
    """With each row's values in these columns. A prefix keeps their names apart from the rest."""

    def cells(record: Record) -> list[object]:
        values = record.values or {}
        return [*_cells(record), record.position, record.version, *map(values.get, columns)]

    header = [*_HEADER, "position", "version", *(f"value:{column}" for column in columns)]
    return csv_chunks(header, map(cells, records))


def _cells(record: Record) -> Iterator[object]:
    result = record.result
    yield from (record.cursor, record.recorded, record.stream, record.id, record.timestamp)
    yield from (result.anomaly, result.score, result.p_value, result.x, result.y)
    yield from (result.radius_ratio, result.source.cluster, result.source.label)
    yield from (result.drift.score, result.drift.alarm) if result.drift else (None, None)
    named = [*result.contributions, *_NAMED_COLUMNS * [None]][:_NAMED_COLUMNS]
    for part in named:
        yield from (part.column, part.share, part.value, part.expected) if part else 4 * [None]
    for part in named:
        yield from (part.low, part.high) if part else (None, None)
    yield from (result.alarm.score, result.alarm.on) if result.alarm else (None, None)
    yield from (result.stopped, result.late, result.text)
    nearest = next(iter(result.neighbours), None)
    yield from (nearest.id, nearest.text) if nearest else (None, None)
