"""A record as Redis holds it.

A packed record is a fixed head with the verdict, then the point's numbers, then JSON for whatever
else it has. An ordinary point's reasons would take five times the room of all that, so they are
left out, and worked out again when it is read. Any other record is the JSON of an `Entry`.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from drcore.monitor.results import AddplotResult, Alarm, Drift, Source, Window
from drcore.numerics.arrays import Floats, Singles
from drcore.preprocessing.schema import Features, Schema
from drcore.tables.lists import Lists
from drcore.tables.table import Cell
from drmap_backend.points.schemas import Entry

# Flags, the count of numbers, the version, the cluster, the time and its offset, the scores of the
# verdict, the drift and the alarm, and then in single precision the four figures of `_ROUNDED`.
_HEAD = struct.Struct("<BIIIqi3d4f")
_ROUNDED = "x", "y", "p_value", "radius_ratio"
_LARGEST_SINGLE = 3e38
# No JSON starts with a byte that has the highest bit.
_PACKED, _IN_STREAM, _ALARM, _LATE, _STOPPED, _TIMED, _ZONED = (128 >> bit for bit in range(7))
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_RESULT = TypeAdapter(AddplotResult)


class Layout(NamedTuple):
    """The names of the columns whose cells a record holds."""

    numbers: tuple[str, ...]
    texts: tuple[str, ...]

    @classmethod
    def of(cls, schema: Schema) -> Layout:
        return cls(*(tuple(schema.columns[k] for k in part) for part in _kept_columns(schema)))


class Cells(NamedTuple):
    """Those of a batch of points, in the order of a `Layout`."""

    numbers: Floats
    texts: list[list[Cell]]
    absent: list[str]
    """The columns that points need not have, and that these lack."""
    vectors: dict[str, Singles]
    """By the name of their column. They are in no layout."""

    @classmethod
    def of(cls, schema: Schema, features: Features) -> Cells:
        if schema.is_plain:
            return cls(features.values, [], [], {})
        table = features.table
        sources = features.sources
        numeric, textual = _kept_columns(schema)
        numbers = np.full((len(table), len(numeric)), np.nan)
        first_features = np.searchsorted(schema.numeric_columns, numeric)
        for place, (column, feature) in enumerate(zip(numeric, first_features, strict=True)):
            if schema.roles[column] == "number":
                numbers[:, place] = features.values[:, feature]
            elif (source := sources[column]) is not None:
                numbers[:, place] = table.numbers(source)
        blank: list[Cell] = [None for _ in range(len(table))]
        texts = [
            blank if (source := sources[column]) is None else table.cells(source)
            for column in textual
        ]
        absent = [schema.columns[k] for k in numeric + textual if sources[k] is None]
        names = (schema.columns[column] for column in schema.lengths)
        return cls(numbers, texts, absent, dict(zip(names, features.vectors, strict=True)))


@dataclass(slots=True)
class Unpacked:
    timestamp: datetime | None
    result: AddplotResult
    """Without contributions and nearest rows, unless it was stored whole."""
    more: dict[str, Any]
    """Any of `stream`, `id`, `rate`, `texts`, `vectors` and `absent`."""
    numbers: Floats | None = None
    version: int = 0

    def answer(self, fresh: AddplotResult) -> AddplotResult:
        """The result as it was given, with the reasons and digits that it lacks from a new one."""
        if self.result.contributions:
            return self.result
        stored = self.result
        figures = {name: getattr(fresh, name) for name in _ROUNDED}
        is_same = all(_single(figures[name]) == getattr(stored, name) for name in _ROUNDED)
        return replace(
            stored,
            contributions=fresh.contributions,
            nearest=fresh.nearest,
            text=fresh.text,
            neighbours=fresh.neighbours,
            source=fresh.source if fresh.source.cluster == stored.source.cluster else stored.source,
            **(figures if is_same else {}),
        )


def pack(
    result: AddplotResult,
    timestamp: datetime | None,
    numbers: Floats,
    version: int,
    more: dict[str, Any],
) -> bytes:
    """`more` is as in `Unpacked`. Its empty values are not stored."""
    more = {name: value for name, value in more.items() if value}
    if result.anomaly or result.empty or result.unseen:
        more["result"] = result
    elif result.window:
        more |= {"own_id": result.id, "window": [result.window.file, result.window.start]}
    elif result.id:
        more["own_id"] = result.id
    offset = timestamp.utcoffset() if timestamp else None
    alarm = result.alarm
    flags = _PACKED | _LATE * result.late | _STOPPED * result.stopped
    flags |= _TIMED * bool(timestamp) | _ZONED * (offset is not None)
    flags |= _IN_STREAM | _ALARM * alarm.on if alarm else 0
    head = _HEAD.pack(
        flags,
        len(numbers),
        version,
        result.source.cluster,
        (timestamp.replace(tzinfo=None) - _EPOCH) // _MICROSECOND if timestamp else 0,
        int(offset.total_seconds()) if offset else 0,
        result.score,
        result.drift.score if result.drift else 0,
        alarm.score if alarm else 0,
        *(_single(getattr(result, name)) for name in _ROUNDED),
    )
    return head + numbers.astype("<f8", copy=False).tobytes() + (to_json(more) if more else b"")


def pack_vector(vector: Singles) -> str:
    return b64encode(vector.astype("<f4").tobytes()).decode()


def unpack_vectors(packed: Iterable[str]) -> Lists:
    return Lists.of_matrix(np.array([np.frombuffer(b64decode(one), "<f4") for one in packed]))


def is_packed(entry: bytes) -> bool:
    return bool(entry[0] & _PACKED)


def unpack(entry: bytes) -> Unpacked:
    if not is_packed(entry):
        whole = Entry.model_validate_json(entry)
        return Unpacked(whole.timestamp, whole.result, {"stream": whole.stream, "id": whole.id})
    flags, count, version, cluster, clock, offset, *figures = _HEAD.unpack_from(entry)
    numbers = np.frombuffer(entry, "<f8", count, _HEAD.size)
    tail = entry[_HEAD.size + numbers.nbytes :]
    more = from_json(tail) if tail else {}
    timestamp = _EPOCH + clock * _MICROSECOND if flags & _TIMED else None
    if timestamp and flags & _ZONED:
        timestamp = timestamp.replace(tzinfo=timezone(timedelta(seconds=offset)) if offset else UTC)
    if "result" in more:
        result = _RESULT.validate_python(more.pop("result"))
        return Unpacked(timestamp, result, more, numbers, version)
    score, drift, alarm, x, y, p_value, ratio = figures
    result = AddplotResult(x, y, False, score, p_value, ratio, Source(cluster, None), [], [])
    result.stopped = bool(flags & _STOPPED)
    result.late = bool(flags & _LATE)
    result.id = more.get("own_id")
    result.window = Window(*more["window"]) if "window" in more else None
    if flags & _IN_STREAM:
        result.drift = Drift(drift, drift > 1)
        result.alarm = Alarm(alarm, bool(flags & _ALARM))
    return Unpacked(timestamp, result, more, numbers, version)


def _single(value: float) -> float:
    return float(np.float32(min(max(value, -_LARGEST_SINGLE), _LARGEST_SINGLE)))


def _kept_columns(schema: Schema) -> tuple[list[int], list[int]]:
    return schema.columns_with("number", "angle", "trend"), schema.columns_with(
        "category", "label", "text"
    )
