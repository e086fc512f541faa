"""Summarising a monitor's new rows, and drawing a trend from rows or from summaries."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats
from drcore.tables.names import find_columns
from drmap_backend.common.schemas import zoned
from drmap_backend.monitors.definitions import Definition
from drmap_backend.points.history import cursor_parts
from drmap_backend.points.journal import Journal, Row, alike
from drmap_backend.trends.schemas import MOST_COLUMNS, Series, Trend, TrendQuery
from drmap_backend.trends.store import DAYS, LEVELS, MINUTES
from drmap_backend.trends.summaries import COUNT, HIGH, LOW, MEAN, RESIDUAL, SCORES, Summary

if TYPE_CHECKING:
    from drmap_backend.store import Store

# Rows are summarised in pieces of about this many numbers, so that no step holds Redis for long.
_PIECE_CELLS = 50_000
# A trend is drawn from rows only if that takes no more numbers than this.
_MOST_CELLS = 500_000
# Finer summaries are read to give it enough points, but no more steps than this.
_MOST_STEPS = 10_000
# The times of rows lie within the years 2 to 9998.
_TIMES = (-6.2e10, 2.533e11)


def summarise(store: Store, monitor: Definition) -> None:
    """Bring the summaries up to the newest row. Several processes may do so at once."""
    journal = store.monitors.journal(monitor)
    newest = store.history.newest(monitor.id)
    size = _PIECE_CELLS // (len(journal.layout_of(monitor.version).numbers) + len(SCORES)) + 1
    while cursor_parts(after := store.summaries.cursor(monitor)) < cursor_parts(newest):
        entries = islice(store.history.entries(monitor.id, after, newest), size)
        if not (rows := list(map(journal.row, entries))):
            return
        store.summaries.add(monitor, _summary(journal, rows), after, rows[-1].cursor)
    store.summaries.note_done(monitor)


def trend(store: Store, name: str, query: TrendQuery) -> Trend:
    monitor = store.monitors.definition(name)
    summarise(store, monitor)
    start = zoned(query.since).timestamp() if query.since else -math.inf
    stop = zoned(query.until).timestamp() if query.until else math.inf
    if start >= stop:
        raise InputError("until: expected a time after `since`")
    present = store.monitors.journal(monitor).layout_of(monitor.version).numbers
    days = store.summaries.blocks(monitor, DAYS, start, stop)
    known = tuple(dict.fromkeys([*present, *(n for day in days for n in day.names[len(SCORES) :])]))
    chosen = [known[k] for k in find_columns(query.column or (), known, "column")]
    shown = (chosen or present[:MOST_COLUMNS]) if query.columns else ()
    names = (*SCORES, *dict.fromkeys(shown))
    found, step = _finest(store, monitor, days, start, stop, query.points, names)
    if not step and _is_one_batch(found) and not _has_own_times(store, name):
        return _by_position(found, query.points)
    if len(found.times) > query.points:
        span = found.times[-1] - found.times[0]
        # The steps of summaries cannot be split, so a whole number of them makes one.
        step = (
            step * (span / step // query.points + 1) if step else span / (query.points - 0.5) or 1
        )
        found = found.by_step(step, found.times[0])
    return _as_trend(found, step)


def _is_one_batch(rows: Summary) -> bool:
    """Whether these are consecutive rows, most of which have the time of the one before."""
    n_rows = len(rows.times)
    return rows.positions[1] - rows.positions[0] + 1 == n_rows > 2 * len(np.unique(rows.times))


def _has_own_times(store: Store, name: str) -> bool:
    point = store.monitors.get(name).last_point
    return bool(point and point.timestamp)


def _by_position(rows: Summary, points: int) -> Trend:
    numbered = replace(rows, times=np.arange(len(rows.times), dtype=np.float64))
    runs = numbered.by_step(math.ceil(len(rows.times) / points))
    starts = runs.times.astype(np.int64)
    found = _as_trend(replace(runs, times=rows.times[starts]), 0)
    found.positions = (rows.positions[0] + starts).tolist()
    return found


def _finest(
    store: Store,
    monitor: Definition,
    days: list[Summary],
    start: float,
    stop: float,
    points: int,
    names: tuple[str, ...],
) -> tuple[Summary, float]:
    """The range in as much detail as is at hand and worth reading, and the step of that."""
    nothing = Summary(names, np.empty(0), np.empty((RESIDUAL + 1, 0, len(names))), (0, 0))

    def covering(blocks: list[Summary], step: int) -> Summary:
        parts = [block.with_columns(names) for block in blocks] or [nothing]
        return Summary.joined(parts).between(np.floor(start / step) * step, stop).by_step(0)

    step = DAYS.step
    found = covering(days, step)
    for level in LEVELS[-2::-1]:
        if not len(found.times):
            return found, step
        first, last = max(start, found.times[0]), min(stop, found.times[-1] + step)
        if last - first >= points * step or last - first > _MOST_STEPS * level.step:
            return found, step
        finer = covering(store.summaries.blocks(monitor, level, first, last), level.step)
        if len(finer.times) and _n_rows(finer) >= _n_rows(found.between(start, stop - step)):
            found, step = finer, level.step
    journal = store.monitors.journal(monitor)
    n_cells = np.ptp(found.positions) * len(journal.layout_of(monitor.version).numbers)
    if step != MINUTES.step or len(found.times) > points // 2 or n_cells > _MOST_CELLS:
        return found, step
    rows = list(store.history.rows_between(journal, *found.positions))
    times = np.array([row.time.timestamp() for row in rows])
    n_kept = np.isin(times // step * step, found.times).sum()
    inside = list(compress(rows, (start <= times) & (times < stop)))
    if not inside or n_kept < _n_rows(found):  # Some have been trimmed.
        return found, step
    by_row = _summary(journal, inside, with_expected=names != SCORES)
    return by_row.with_columns(names).by_step(0), 0


def _summary(journal: Journal, rows: list[Row], *, with_expected: bool = True) -> Summary:
    # This loads numba, which the other users of this module do not need.
    from drcore.backtesting.expectations import expected_numbers

    parts = []
    for run in alike(rows):
        version = run[0].point.version
        results = [row.point.result for row in run]
        scores = [(result.score, result.alarm.score if result.alarm else 0) for result in results]
        values = np.c_[scores, np.array([row.point.numbers for row in run], np.float64)]
        names = (*SCORES, *journal.layout_of(version).numbers)
        residuals = np.full_like(values, np.nan)
        basemap = journal.basemap_of(version) if with_expected else None
        if basemap and (judgement := journal.judge_again(run, for_stream=True)):
            roles = basemap.roles
            numbers = [k for k, name in enumerate(names) if roles.get(name) == "number"]
            residuals[:, numbers] = values[:, numbers] - expected_numbers(basemap, judgement)
        times = np.clip([row.time.timestamp() for row in run], *_TIMES)
        positions = run[0].position or 0, run[-1].position or 0
        parts.append(Summary.of_rows(names, times, values, residuals, positions))
    return Summary.joined(parts)


def _as_trend(found: Summary, step: float) -> Trend:
    def listed(values: Floats) -> Any:
        return np.ma.masked_invalid(values.T).tolist()

    figures = found.figures
    expected = figures[MEAN] - figures[RESIDUAL]
    low, high, mean, expected = map(listed, (figures[LOW], figures[HIGH], figures[MEAN], expected))
    series = [
        Series(column=name, low=low[k], high=high[k], mean=mean[k], expected=expected[k])
        for k, name in enumerate(found.names)
    ]
    return Trend(
        step=step,
        times=[datetime.fromtimestamp(time, UTC) for time in found.times.tolist()],
        rows=figures[COUNT, :, 0].tolist(),
        score=high[0],
        alarm_score=high[1],
        series=series[len(SCORES) :],
    )


def _n_rows(summary: Summary) -> float:
    return float(summary.figures[COUNT, :, 0].sum())
