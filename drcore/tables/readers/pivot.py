"""From long tables' series to one table, with a column for each tag and a row for each step."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta, timezone
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drcore.errors import InputError, UnsettledError
from drcore.numerics.arrays import Floats, Ints
from drcore.parallel import parallel_map
from drcore.tables.assembly import Scalars, assemble, concatenate_scalars, infer_type, merge_units
from drcore.tables.holding import (
    PATIENCE,
    ROUNDING,
    held_readings,
    rows_after,
    step_starts,
    usual_age,
)
from drcore.tables.limits import check_file_cells
from drcore.tables.names import MACHINE_NAME, normalise_name
from drcore.tables.readers.long_format import Series, several_series_error
from drcore.tables.readers.options import ReadOptions
from drcore.tables.spellings import Decimal
from drcore.tables.table import Provenance, Table, Text, quoted_list

# Tags share their times if they would fill this share of a table with a row for each time.
_SHARED_TIMES = 0.6
# A reading takes about this much room in a file.
_READING_BYTES = 30
# Times before this, in 1971, count from the start of a recording, and stay numbers.
_ELAPSED_SECONDS = 3e7
# Among points, a tag without any reading is missed after this many of its usual intervals.
_OVERDUE = 3
_HOUR = 3600


class _Sampled(NamedTuple):
    values: Scalars
    age: float
    n_awaited: int
    """As in `Provenance.awaited`."""
    has_lapsed: bool


def pivot(
    parts: list[Series], options: ReadOptions, origin: Provenance, ages: Mapping[str, float]
) -> Table:
    """With a basemap's `ages`, its tags are the columns, and hold their readings for so long."""
    by_tag: dict[str, list[Series]] = {}
    units: dict[str, str] = {}
    strangers: dict[str, None] = {}
    for part, name in zip(parts, _column_names(parts, ages), strict=True):
        if name is None:
            strangers[part.name] = None
            continue
        by_tag.setdefault(name, []).append(part)
        merge_units(units, {name: part.unit} if part.unit else {}, "a file")
    if not by_tag:
        wanted = f"some of the basemap's tags {quoted_list(ages)}" if ages else "readings"
        raise InputError(f"expected {wanted}; got {quoted_list(strangers) or 'none'}")
    tags = parallel_map(_in_time_order, by_tag.values())
    every = options.every
    clock = max(tags, key=lambda series: len(series.seconds))
    offset = 0.0 if clock.offsets is None else float(clock.offsets[0])
    rows = _row_times(tags, every, offset, len(by_tag.keys() | ages))

    def sampled(series: Series) -> _Sampled:
        age = options.max_age or ages.get(series.name) or usual_age(series.seconds, every)
        starts = step_starts(series.seconds, every, offset)
        held = held_readings(starts, rows, age)
        n_awaited = int(np.searchsorted(rows, min(starts[0] - ROUNDING, rows[0] + age)))
        has_lapsed = bool((held[n_awaited:] < 0).any())
        return _Sampled(_taken(series.values, held, origin.decimal), age, n_awaited, has_lapsed)

    found = dict(zip(by_tag, parallel_map(sampled, tags), strict=True))
    for name in (absent := sorted(ages.keys() - found.keys())):
        wait = ages[name] * (1 if options.max_age else _OVERDUE / PATIENCE)
        n_awaited = int(np.searchsorted(rows, rows[0] + wait))
        empty = np.full(len(rows), np.nan)
        found[name] = _Sampled(empty, ages[name], n_awaited, n_awaited < len(rows))
    n_readings = sum(len(series.seconds) for series in tags)
    notes = [f"{n_readings:,} readings of {len(tags):,} tags made {len(rows):,} rows"]
    if strangers:
        notes.append(f"{quoted_list(strangers)} are not among the basemap's tags, and were skipped")
    if absent:
        notes.append(f"{quoted_list(absent)} have no reading")
    if any(parallel_map(_repeats_times, parts)):
        notes.append(
            "a tag's times repeat, as when summer time ends, and only each step's last reading "
            "was kept; times in UTC or with their zone keep such hours apart"
        )
    if lapsed := [name for name in by_tag if found[name].has_lapsed]:
        notes.append(f"{quoted_list(lapsed)} fell silent and are empty then; see `max_age`")
    origin = replace(
        origin.without_places(),
        notes=(*origin.notes, *notes),
        options=options,
        units=units,
        ages={name: tag.age for name, tag in found.items()},
        awaited={name: tag.n_awaited for name, tag in found.items() if tag.n_awaited},
    )
    columns = [_time_column(rows, clock), *(tag.values for tag in found.values())]
    return assemble(columns, ["timestamp" if "time" in found else "time", *found], origin)


def _column_names(parts: list[Series], fitted: Mapping[str, float]) -> list[str | None]:
    """A tag that fills several columns gives a name for each. None is for one not in `fitted`."""
    if not fitted:
        uses = Counter(
            tag for tag, _ in {(part.name, normalise_name(part.column)) for part in parts}
        )
        return [f"{p.name} {p.column}" if uses[p.name] > 1 else p.name for p in parts]
    known = {normalise_name(name): name for name in fitted} | {name: name for name in fitted}
    forms = ((f"{part.name} {part.column}", part.name) for part in parts)
    spellings = ((*own, *map(normalise_name, own)) for own in forms)
    return [next((known[name] for name in own if name in known), None) for own in spellings]


def _repeats_times(series: Series) -> bool:
    """Whether the clock is set back by up to an hour, or readings at one time differ."""
    steps = np.diff(series.seconds)
    if (steps > 0).all():
        return False
    back = steps[steps < 0]
    values = series.values.codes if isinstance(series.values, Text) else series.values
    is_set_back = (
        0 < len(back) <= 2 < len(steps) / 2 and back.min() >= -_HOUR and back.max() < -_HOUR / 4
    )
    rows = np.flatnonzero(steps == 0)
    return bool(is_set_back or not np.array_equal(values[rows], values[rows + 1], equal_nan=True))


def _check_one_series(one: Series, other: Series) -> None:
    """Two files of a tag may follow each other or agree. Otherwise they are two machines'."""
    odd = [name for name, cell in one.constants.items() if other.constants.get(name, cell) != cell]
    if machines := list(filter(MACHINE_NAME.fullmatch, odd)):
        raise several_series_error(machines[0])
    overlap = min(one.seconds.max(), other.seconds.max()) - other.seconds.min()
    if 2 * overlap <= min(np.ptp(one.seconds), np.ptp(other.seconds)):
        return
    _, here, there = np.intersect1d(one.seconds, other.seconds, return_indices=True)
    differ = False
    if len(here) and not isinstance(one.values, Text) and not isinstance(other.values, Text):
        close = np.isclose(one.values[here], other.values[there], rtol=1e-3, equal_nan=True)
        if not (differ := bool(close.mean() < 0.5)):
            return
    if odd:
        raise several_series_error(odd[0])
    if differ:
        raise InputError(
            f"pivot: two files have different readings of {one.name!r:.80} at the same times; "
            "add a column that tells them apart, and name that too"
        )


def _in_time_order(parts: list[Series]) -> Series:
    """Of readings at one time, the one that was written last comes last."""
    if len(parts) == 1 and (np.diff(parts[0].seconds) >= 0).all():
        return parts[0]
    for one, other in pairwise(sorted(parts, key=lambda part: part.seconds.min())):
        _check_one_series(one, other)
    seconds = np.concatenate([part.seconds for part in parts])
    order = np.argsort(seconds, stable=True)
    values = concatenate_scalars([part.values for part in parts])
    offsets = None
    if any(part.offsets is not None for part in parts):
        each = [np.resize(0 if p.offsets is None else p.offsets, len(p.seconds)) for p in parts]
        offsets = np.concatenate(each)[order]
    ordered = Text(values.codes[order], values.words) if isinstance(values, Text) else values[order]
    return parts[0]._replace(seconds=seconds[order], offsets=offsets, values=ordered)


def _row_times(tags: list[Series], every: float | None, offset: float, width: int) -> Floats:
    own = parallel_map(lambda tag: _distinct(step_starts(tag.seconds, every, offset)), tags)
    others = [times for times in own if not np.array_equal(times, own[0])]
    starts = _distinct(np.sort(np.concatenate([own[0], *others])))
    size = _READING_BYTES * sum(len(series.seconds) for series in tags)
    if every is None:
        if sum(map(len, own)) < _SHARED_TIMES * len(starts) * len(tags):
            message = "the tags have times of their own; give a step in `every`, such as 1min"
            raise UnsettledError(message, "every")
        check_file_cells(len(starts), width, size)
        return starts
    counts = rows_after(starts, every)
    check_file_cells(int(counts.sum(dtype=np.float64)), width + 1, size)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.asarray(np.repeat(starts, counts) + every * within)


def _distinct(ordered: Floats) -> Floats:
    return np.asarray(ordered[np.diff(ordered, prepend=np.nan) != 0])


def _taken(values: Scalars, held: Ints, decimal: Decimal | None) -> Scalars:
    if not isinstance(values, Text):
        return np.where(held < 0, np.nan, values[held])
    codes = np.where(held < 0, np.nan, values.codes[held])
    used = np.unique(codes[~np.isnan(codes)])
    renumbered = np.where(np.isnan(codes), np.nan, np.searchsorted(used, codes))
    return infer_type(Text(renumbered, tuple(values.words[int(k)] for k in used)), decimal)


def _time_column(rows: Floats, clock: Series) -> Scalars:
    """In the zones that the readings of `clock` had."""
    if clock.offsets is None and np.abs(rows).max() < _ELAPSED_SECONDS:
        return rows
    offsets = np.zeros(len(rows))
    if clock.offsets is not None:
        offsets = clock.offsets.take(np.searchsorted(clock.seconds, rows), mode="clip")
    unit, scale = ("s", 1) if np.allclose(rows - rows.round(), 0, atol=1e-4) else ("ms", 1000)
    local = np.rint((rows + offsets) * scale).astype(np.int64)
    words = pa.array(local, pa.timestamp(unit)).cast(pa.string()).to_pylist()
    if clock.offsets is not None:
        zones = {x: str(timezone(timedelta(seconds=x)))[3:] or "Z" for x in set(offsets.tolist())}
        words = [word + zones[x] for word, x in zip(words, offsets.tolist(), strict=True)]
    return Text(np.arange(len(rows), dtype=np.float64), tuple(words))
