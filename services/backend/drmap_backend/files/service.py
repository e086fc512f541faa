"""Judging a file once, however often it is sent."""

from collections import Counter
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from pydantic_core import to_json

from drcore.errors import InputError
from drcore.monitor.results import AddplotResult, RowError
from drcore.monitor.streams.incidents import worth_naming
from drcore.support.progress import Progress
from drcore.tables.readers.files import read_source
from drcore.tables.readers.points import as_fitted
from drcore.tables.table import Provenance
from drmap_backend.files.schemas import FileReport, FileRequest, JudgedRow
from drmap_backend.jobs.idempotency import digest_of
from drmap_backend.points.batches import Batch, Caller
from drmap_backend.points.schemas import AddplotReply, AddplotRequest, TargetedRequest
from drmap_backend.points.service import judge, record_blocking

if TYPE_CHECKING:
    from drmap_backend.store import Store

_DIGEST_CHARACTERS = 16


def basemap_id_of(store: Store, request: TargetedRequest) -> str:
    """Refuses a basemap or a monitor that does not exist."""
    if request.monitor is not None:
        return store.monitors.definition(request.monitor).basemap_id
    return store.basemaps.info(request.basemap_id or "").id


def run_file(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, FileRequest)
    basemap = store.basemaps.load(basemap_id_of(store, request))
    fitted = basemap.table.origin
    points = as_fitted(
        read_source(request.points, "points", request.read_options(), fitted), fitted
    )
    call = AddplotRequest(basemap_id=request.basemap_id, monitor=request.monitor, points=points)
    # The cells name the call, so the same rows are a repeat of it under any file's name.
    call_id = f"file {digest_of('file', call)[-_DIGEST_CHARACTERS:]}"
    call.stream = None if request.monitor else call_id
    judged = judge(store, call, Caller(call_id, is_file=True), progress)
    if request.day_first is None:
        _check_times(judged.batches[0])
    store.jobs.seal(job_id)
    reply = record_blocking(store, judged)
    report = _report(request, points.origin, judged.batches[0], reply)
    require = partial(store.basemaps.require, report.basemap_id)
    store.jobs.finish(job_id, to_json(report), require, report.basemap_id)


def _check_times(batch: Batch) -> None:
    """Rows that were recorded without their times would be recorded again once those are known."""
    if (unclear := batch.unclear_time) and not any(batch.timestamps or ()):
        raise InputError(
            f"points: the time {unclear!r:.40} is ambiguous; "
            "say with day_first=true or false if its day comes first"
        )


def _report(
    request: FileRequest, origin: Provenance, batch: Batch, reply: AddplotReply
) -> FileReport:
    results = reply.results
    times = batch.timestamps or len(results) * [None]
    rows = [_row(origin.place(n), times[n], result) for n, result in enumerate(results)]
    in_turn = (results[position] for position in batch.judgement.in_turn()[::-1])
    latest = next((result for result in in_turn if isinstance(result, AddplotResult)), None)
    return FileReport(
        name=request.name,
        basemap_id=batch.monitor.basemap_id if batch.monitor else batch.owner_id,
        monitor=request.monitor,
        verdicts=dict(Counter(row.verdict for row in rows)),
        columns=dict(Counter(row.reasons[0].column for row in rows if row.reasons).most_common()),
        drifted=bool(latest and latest.drift and latest.drift.alarm),
        repeated=batch.n_repeated,
        rows=rows,
        notes=reply.notes,
        recordings=reply.recordings,
    )


def _row(place: str, time: datetime | None, result: AddplotResult | RowError) -> JudgedRow:
    if isinstance(result, RowError):
        return JudgedRow(place, None, time, "unreadable", None, False, [], result.error)
    return JudgedRow(
        place=place,
        id=result.id,
        time=time,
        verdict="stopped" if result.stopped else "anomaly" if result.anomaly else "normal",
        score=result.score,
        alarm=bool(result.alarm and result.alarm.on),
        reasons=worth_naming(result.contributions) if result.anomaly else [],
        text=result.text,
        window=result.window,
        nearest=next(iter(result.neighbours), None) if result.anomaly else None,
    )
