"""Millions of times at once. Arrow reads minutes and seconds, and `times` each distinct hour."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drcore.numerics.arrays import Floats
from drcore.parallel import chunk_slices, parallel_map
from drcore.tables.times import as_seconds, parse_times

_PARTS = (
    r"^(?P<hour>.*?\d):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"(?P<zone>.*)$"
)
_CHUNK_ROWS = 1 << 17


class Instants(NamedTuple):
    seconds: Floats
    """Since 1970, with NaN where a cell is no time. A time without a zone is taken for UTC."""
    offsets: Floats | None
    """How far each clock was ahead of UTC, or 0 for all; None if the times have no zone."""


def read_instants(cells: pa.ChunkedArray, day_first: bool | None) -> Instants:
    """From text or timestamps."""
    if pa.types.is_timestamp(cells.type):
        seconds = _seconds(cells)
        if cells.type.tz is None:
            return Instants(seconds, None)
        return Instants(seconds, (_seconds(pc.local_timestamp(cells)) - seconds).round())
    cells = cells.cast(pa.string())
    is_utc = (cells[0].as_py() or "").endswith("Z")
    kind = pa.timestamp("us", "UTC" if is_utc else None)
    with suppress(pa.ArrowInvalid):
        cells[:1].cast(kind)
        seconds = np.empty(len(cells))

        def fill(rows: slice) -> None:
            seconds[rows] = _seconds(cells[rows].cast(kind))

        parallel_map(fill, chunk_slices(len(cells), _CHUNK_ROWS))
        return Instants(seconds, np.zeros(1) if is_utc else None)
    return _by_hour(cells, day_first)


def _seconds(stamps: pa.ChunkedArray) -> Floats:
    counts = stamps.cast(pa.timestamp("us", stamps.type.tz), safe=False).cast(pa.int64())
    return np.asarray(counts.cast(pa.float64(), safe=False)) / 1e6


def _by_hour(cells: pa.ChunkedArray, day_first: bool | None) -> Instants:
    seconds = np.empty(len(cells))

    def hours_in(rows: slice) -> pa.DictionaryArray:
        text = pc.utf8_trim_whitespace(cells[rows]).combine_chunks().fill_null("")
        hour, minute, second, fraction, zone = pc.extract_regex(text, _PARTS).flatten()
        seconds[rows] = 60 * _number("", minute) + _number("", second) + _number(".", fraction, "0")
        hours = pc.coalesce(pc.binary_join_element_wise(hour, zone, ":00"), text)
        return hours.dictionary_encode()

    pieces = parallel_map(hours_in, chunk_slices(len(cells), _CHUNK_ROWS))
    hours = pa.chunked_array(pieces).combine_chunks()
    times = parse_times(hours.dictionary.to_pylist(), day_first)
    instants, clocks = as_seconds(times).T
    codes = hours.indices.to_numpy()
    seconds += instants[codes]
    has_zones = any(time and time.tzinfo for time in times)
    return Instants(seconds, (clocks - instants)[codes] if has_zones else None)


def _number(before: str, digits: pa.Array, after: str = "") -> Floats:
    """Absent digits are 0."""
    text = pc.binary_join_element_wise(f"0{before}", digits.fill_null(""), after, "")
    return np.asarray(text.cast(pa.float64()))
