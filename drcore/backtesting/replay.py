"""Running a backtest."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from drcore.backtesting.expectations import expected_numbers
from drcore.backtesting.history import extremes, in_time_order, means, stretch_for
from drcore.backtesting.periods import Ranges, rows_in
from drcore.backtesting.results import Backtest, Trends
from drcore.errors import InputError
from drcore.monitor.basemap import Basemap
from drcore.monitor.results import RowError, late_notes
from drcore.monitor.streams.clock import DAY
from drcore.monitor.streams.evidence import Judgement
from drcore.monitor.streams.sensors import FRESH, LIVE
from drcore.monitor.streams.stream import Stream
from drcore.numerics.arrays import Floats, Ints
from drcore.parallel import chunk_slices
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.table import Table

# Rows are replayed so many cells at a time, since their results take far more memory than they do.
_BATCH_CELLS = 400_000
_MOST_BATCH_ROWS = 20_000
_FIT_SHARE = 0.3


def backtest(
    history: Matrix,
    train: int | Ranges,
    *,
    exclude: Ranges = (),
    stream: Stream | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Backtest:
    """Fit a basemap on a part of a machine's history, and replay the rest through a stream.

    A range is a start and an end, each a row's number, a time, or None for no bound. It includes
    its start and not its end.

    Args:
        history: Rows in time order, in any form that `Basemap.fit` takes.
        train: The normal rows: a number of first rows, a range, or a list of ranges.
        exclude: A range, or a list of them, whose rows are neither fitted nor replayed.
        stream: A new `Stream`, to set its delays or give it known faults.
        progress: Called with the share of the work that is done. It may raise to stop the work.
        options: Those of `Basemap.fit`, such as `running`, `roles` or `false_alarm_rate`. Give
            `labels` as a column's name.

    Returns:
        The incidents, their number per day, the columns that cause them, and a page of trends.

    Raises:
        InputError: The history, a range or an option cannot be used, or no row is left to replay.

    Example:
        >>> import numpy as np
        >>> history = np.random.default_rng(0).normal(size=(900, 3))
        >>> history[700:750, 1] += 12
        >>> backtest(history, train=500, method="pca").columns
        {'1': 1}
    """
    stream = Stream(keep=None) if stream is None else stream
    if stream.position:
        raise InputError("stream: expected a new one, but it has been given points")
    table = as_table(history, "history", options.pop("columns", None))
    table, times = in_time_order(table, options.get("roles") or {})
    left_out = rows_in(exclude, times, "exclude")
    trained = rows_in(
        (0, int(train)) if isinstance(train, int | np.integer) else train, times, "train"
    )
    rows = np.flatnonzero(~trained & ~left_out)
    if not len(rows):
        raise InputError(f"train: it leaves none of the {len(table):,} rows to replay")
    normal = table.take(trained & ~left_out)
    basemap = Basemap.fit(normal, progress=subprogress(progress, 0, _FIT_SHARE), **options)

    scores, alarms, trends, replay_notes = _replay(
        basemap, stream, table, rows, subprogress(progress, _FIT_SHARE, 1)
    )
    incidents = [
        replace(found, start=int(rows[found.start]), end=_row_at(rows, found.end))
        for found in stream.incidents
    ]
    days = _days_covered(times[:, 0], rows)
    return Backtest(
        basemap=basemap,
        incidents=incidents,
        per_day=len(incidents) / days if days else None,
        columns=dict(Counter(found.contributions[0].column for found in incidents).most_common()),
        rows=rows,
        scores=scores,
        alarms=alarms > 0,
        trends=trends,
        notes=[*basemap.notes, *replay_notes],
    )


def _row_at(rows: Ints, position: int | None) -> int | None:
    return None if position is None else int(rows[position])


def _days_covered(instants: Floats, rows: Ints) -> float:
    """The time from the first row to the last of each unbroken stretch of these rows."""
    stretches = np.split(instants[rows], np.flatnonzero(np.diff(rows) > 1) + 1)
    spans = [np.fmax.reduce(stretch) - np.fmin.reduce(stretch) for stretch in stretches]
    return float(np.nansum(spans)) / DAY


def _replay(
    basemap: Basemap, stream: Stream, table: Table, rows: Ints, progress: Progress
) -> tuple[Floats, Floats, Trends, list[str]]:
    """Each row's score and alarm, the trends, and notes on rows that are late or unreadable."""
    stretch = stretch_for(len(rows))
    size = min(_BATCH_CELLS // len(table.columns), _MOST_BATCH_ROWS)
    alarms = np.full((len(rows), 2), np.nan)
    is_after_gap = np.diff(rows, prepend=rows[0]) > 1
    n_late = 0
    parts = []
    unread: list[int] = []
    for batch in chunk_slices(len(rows), max(size // stretch, 1) * stretch):
        judgement = basemap.judge(table.take(rows[batch]), None, None, no_progress, for_stream=True)
        assert judgement.sequel
        roles = judgement.sequel.roles
        roles[is_after_gap[batch] & (roles == LIVE)] = FRESH
        stream.follow(judgement, range(len(roles)))
        for position, result in enumerate(judgement.results, batch.start):
            if isinstance(result, RowError):
                unread.append(int(rows[position]))
            elif result.alarm:
                alarms[position] = result.alarm.score, result.alarm.on
                n_late += result.late
        parts.append(_trends(basemap, judgement, stretch))
        progress(batch.stop / len(rows))
    names = [basemap.columns[column] for column in basemap.geometry.schema.columns_with("number")]
    trends = Trends(names, rows[::stretch], *map(np.concatenate, zip(*parts, strict=True)))
    notes = late_notes(n_late)
    if unread:
        first = table.origin.place(unread[0])
        notes.append(f"{len(unread):,} row(s) could not be read; the first is {first}")
    return alarms[:, 0], alarms[:, 1], trends, notes


def _trends(basemap: Basemap, judgement: Judgement, stretch: int) -> list[Floats]:
    """The arrays of `Trends` from `times` on, for one batch."""
    sequel = judgement.sequel
    assert sequel
    expected = expected_numbers(basemap, judgement)
    written = sequel.written[:, np.flatnonzero(basemap.geometry.schema.is_number)]
    actual = np.where(np.isnan(expected), np.nan, written)
    starts = np.arange(0, len(actual), stretch)
    figures = *extremes(actual, starts), means(actual, starts), means(expected, starts)
    return [sequel.times[starts, 1], *figures]
