"""Judging points for a basemap or for monitors, and recording them, in a gateway or a worker."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from anyio import to_thread
from pydantic_core import to_json

from drcore.errors import InputError
from drcore.monitor.results import AddplotResult, RowError
from drcore.support.progress import Progress, no_progress
from drcore.tables.matrices import as_table
from drcore.tables.names import find_columns
from drcore.tables.readers.files import read_source
from drcore.tables.table import Table
from drmap_backend.common.problems import ConflictError, NotFoundError
from drmap_backend.jobs.idempotency import KEY_REUSED, digest_of
from drmap_backend.monitors.definitions import Definition
from drmap_backend.points.batches import Batch, Caller
from drmap_backend.points.recorder import StaleError
from drmap_backend.points.schemas import (
    AddplotReply,
    AddplotRequest,
    StreamStatus,
    judging_notes,
    points_of,
    row_notes,
)
from drmap_backend.points.stream_states import stream_of
from drmap_backend.storage import keys

if TYPE_CHECKING:
    from drmap_backend.store import Store

# So many monitors of one call are written at once, and share Redis's waits for the disk.
_CONCURRENT_WRITES = 16
_STREAMS_PER_READ = 200


@dataclass
class Judged:
    """A call's points with their verdicts, before they are recorded."""

    batches: list[Batch]
    rows: list[Sequence[int]] | None = None
    """For several monitors, each batch's rows in the call."""
    refused: dict[int, RowError] = field(default_factory=dict)
    """By row, for the monitors that could not take theirs. The others go on."""

    def reply(self) -> AddplotReply:
        by_row: dict[int, AddplotResult | RowError] = {}
        for number, batch in enumerate(self.batches):
            own = [batch.recorded.get(n, one) for n, one in enumerate(batch.judgement.results)]
            if self.rows is None:
                return AddplotReply(
                    own, batch.notes + row_notes(own), list(batch.judgement.recordings)
                )
            by_row.update(zip(self.rows[number], own, strict=True))
        results = [result for _, result in sorted((by_row | self.refused).items())]
        notes = dict.fromkeys(note for batch in self.batches for note in batch.notes)
        return AddplotReply(results, [*notes, *row_notes(results)])

    @contextmanager
    def refusing(self, rows: Sequence[int] | None) -> Iterator[None]:
        """In a call for several monitors, one's fault becomes an error in its rows' places."""
        try:
            yield
        except (InputError, NotFoundError, ConflictError) as error:
            if rows is None or str(error) == KEY_REUSED:
                raise
            self.refused |= dict.fromkeys(rows, RowError(str(error)))


def judge(
    store: Store, request: AddplotRequest, caller: Caller, progress: Progress = no_progress
) -> Judged:
    if isinstance(request.points, str):
        request = request.model_copy(update={"points": store.datasets.load(request.points)})
    if request.basemap_id is not None:
        return Judged([_batch(store, request, caller, None, progress)])
    if isinstance(request.monitor, str):
        return Judged([_monitor_batch(store, request, caller, request.monitor, progress)])
    judged = Judged([], shares := [])
    table = read_source(request.points, "points", request.read_options())
    table = as_table(table, "points", request.columns).with_empty_rows()
    _check_lengths(len(table), ids=request.ids, timestamps=request.timestamps)
    for name, rows in _rows_by_monitor(request, table).items():
        own: dict[str, Any] = {"points": table.part(rows), "columns": None}
        for key, values in ("ids", request.ids), ("timestamps", request.timestamps):
            own[key] = values and [values[row] for row in rows]
        with judged.refusing(rows):
            part = request.model_copy(update=own)
            judged.batches.append(_monitor_batch(store, part, caller, name, no_progress))
            shares.append(rows)
        progress(len(shares) / len(table))
    return judged


def caller_of(request: AddplotRequest, key: str | None) -> Caller:
    """`key` is the call's `Idempotency-Key`, which recording will claim."""
    return Caller(key, digest_of("addplot", request)) if key else Caller()


async def record(store: Store, judged: Judged) -> AddplotReply:
    async def record_each(numbers: Iterator[int]) -> None:
        for number in numbers:
            with _recording(store, judged, number):
                while True:
                    try:
                        await store.recorder.record_async(judged.batches[number])
                        break
                    except StaleError:
                        await to_thread.run_sync(_judge_again, store, judged, number)

    numbers = iter(range(len(judged.batches)))
    if judged.rows is None:
        await record_each(numbers)
    else:
        await asyncio.gather(*(record_each(numbers) for _ in range(_CONCURRENT_WRITES)))
    return judged.reply()


def record_blocking(store: Store, judged: Judged) -> AddplotReply:
    for number in range(len(judged.batches)):
        with _recording(store, judged, number):
            while True:
                try:
                    store.recorder.record(judged.batches[number])
                    break
                except StaleError:
                    _judge_again(store, judged, number)
    return judged.reply()


def run_addplot(store: Store, job_id: str, progress: Progress) -> None:
    """The job claimed its `Idempotency-Key` when it was submitted."""
    request = store.jobs.request(job_id, AddplotRequest)
    judged = judge(store, request, Caller(store.jobs.state(job_id)["call_id"]), progress)
    store.jobs.seal(job_id)
    reply = to_json(record_blocking(store, judged))
    if (basemap_id := request.basemap_id) is None:
        store.jobs.finish(job_id, reply)
    else:
        store.jobs.finish(job_id, reply, partial(store.basemaps.require, basemap_id), basemap_id)


def stream_statuses(store: Store, basemap_id: str) -> list[StreamStatus]:
    _, states, *_ = keys.monitoring(store.basemaps.info(basemap_id).id)
    found = {}
    for field_name, state in store.redis.hscan_iter(states, count=_STREAMS_PER_READ):
        name = field_name.decode()
        stream = stream_of(state)
        found[name] = StreamStatus(
            name=name, points=stream.position, alarm=stream.latest_alarm, drift=stream.latest_drift
        )
    return [found[name] for name in sorted(found)]


def _batch(
    store: Store,
    request: AddplotRequest,
    caller: Caller,
    monitor: Definition | None,
    progress: Progress,
) -> Batch:
    basemap = store.basemaps.load(monitor.basemap_id if monitor else request.basemap_id or "")
    points = points_of(basemap, request, request.points)
    _check_lengths(len(points), ids=request.ids)
    rate = request.false_alarm_rate or (monitor.options.false_alarm_rate if monitor else None)
    running = monitor.options.running if monitor else None
    for_stream = bool(monitor or request.stream)
    judgement = basemap.judge(points, None, rate, progress, for_stream, request.timestamps, running)
    notes = judging_notes(basemap, points, rate)
    times = judgement.timestamps or basemap.times_of(judgement.features)
    batch = Batch(request, caller, monitor, basemap, rate, judgement, times, notes)
    if unclear := batch.unclear_time:
        notes.append(f"the time {unclear!r:.40} is ambiguous; give `day_first` or `timestamps`")
    return batch


def _monitor_batch(
    store: Store, request: AddplotRequest, caller: Caller, name: str, progress: Progress
) -> Batch:
    """By the definition in memory. Points are refused only by the present one."""
    monitor = store.monitors.remembered(name) or store.monitors.definition(name)
    while True:
        try:
            return _batch(store, request, caller, monitor, progress)
        except InputError, NotFoundError:
            if (present := store.monitors.definition(name)).revision == monitor.revision:
                raise
            monitor = present


def _judge_again(store: Store, judged: Judged, number: int) -> None:
    """The monitor has changed. What has been recorded under its old definition stands."""
    stale = judged.batches[number]
    assert stale.monitor
    name = store.monitors.definition(stale.monitor.name).name
    judged.batches[number] = _monitor_batch(store, stale.request, stale.caller, name, no_progress)
    judged.batches[number].recorded = stale.recorded
    judged.batches[number].n_repeated = stale.n_repeated


def _rows_by_monitor(request: AddplotRequest, table: Table) -> dict[str, list[int]]:
    names = request.monitor
    if request.monitor_column is not None:
        text = table.text(*find_columns([request.monitor_column], table.columns, "monitor_column"))
        words = (*text.words, "")
        names = [words[code] for code in text.decode(range(len(text.words)), -1).tolist()]
    _check_lengths(len(table), monitor=names)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names or ()):
        rows.setdefault(name, []).append(row)
    return rows


def _check_lengths(n_points: int, **lists: Sequence[object] | None) -> None:
    for name, values in lists.items():
        if values is not None and len(values) != n_points:
            raise InputError(f"{name} has {len(values)} values, for {n_points} points")


@contextmanager
def _recording(store: Store, judged: Judged, number: int) -> Iterator[None]:
    with judged.refusing(None if judged.rows is None else judged.rows[number]):
        try:
            yield
        except NotFoundError:
            store.basemaps.forget(judged.batches[number].owner_id)
            raise
