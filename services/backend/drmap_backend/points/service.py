"""Judging points against a stored basemap and recording them, in the gateway or in a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import to_json

from drcore.errors import InputError
from drcore.monitor.streams.evidence import Judgement
from drcore.support.progress import Progress, no_progress
from drmap_backend.common.problems import NotFoundError
from drmap_backend.jobs.idempotency import digest_of
from drmap_backend.points.recorder import Caller
from drmap_backend.points.schemas import AddplotReply, AddplotRequest, points_of, reply_notes

if TYPE_CHECKING:
    from drmap_backend.store import Store


class Judged(NamedTuple):
    """Points with their verdicts, before they are recorded."""

    request: AddplotRequest
    """With the timestamps that the points' own time column gave."""
    judgement: Judgement
    caller: Caller
    reply: AddplotReply


def judge(
    store: Store,
    request: AddplotRequest,
    key: str | None = None,
    progress: Progress = no_progress,
) -> Judged:
    """`key` is the call's `Idempotency-Key`, which `record` will claim."""
    basemap = store.basemaps.load(request.basemap_id)
    is_stored = isinstance(request.points, str)
    source = store.datasets.load(str(request.points)) if is_stored else request.points
    points = points_of(basemap, request, source)
    if request.ids is not None and len(request.ids) != len(points):
        raise InputError(f"ids has {len(request.ids)} values, for {len(points)} points")
    caller = Caller(key, digest_of("addplot", request)) if key else Caller()
    judgement = basemap.judge(
        points,
        None,
        request.false_alarm_rate,
        progress,
        bool(request.stream),
        request.timestamps,
    )
    notes = reply_notes(basemap, points, request, judgement.results)
    if request.timestamps is None and (
        found := judgement.timestamps or basemap.times_of(judgement.features)
    ):
        request = request.model_copy(update={"timestamps": found})
        cells = basemap.geometry.schema.times_in(judgement.features) if None in found else None
        pairs = zip(cells or (), found, strict=False)
        if unclear := next((cell for cell, time in pairs if cell and not time), None):
            notes.append(f"the time {unclear!r:.40} is ambiguous; give `day_first` or `timestamps`")
    return Judged(request, judgement, caller, AddplotReply(judgement.results, notes))


async def record(store: Store, judged: Judged) -> AddplotReply:
    with _noticing_deletion(store, judged.request.basemap_id):
        await store.recorder.record_async(judged.request, judged.judgement, judged.caller)
    return judged.reply


def record_blocking(store: Store, judged: Judged, call_id: str | None = None) -> AddplotReply:
    """For a job, which claimed its `Idempotency-Key` when it was submitted."""
    with _noticing_deletion(store, judged.request.basemap_id):
        store.recorder.record(judged.request, judged.judgement, Caller(call_id))
    return judged.reply


def run_addplot(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, AddplotRequest)
    call_id = store.jobs.state(job_id)["call_id"]
    judged = judge(store, request, progress=progress)
    store.jobs.seal(job_id)
    reply = record_blocking(store, judged, call_id)
    unless_deleted = partial(store.basemaps.require, request.basemap_id)
    store.jobs.finish(job_id, to_json(reply), unless_deleted, request.basemap_id)


@contextmanager
def _noticing_deletion(store: Store, basemap_id: str) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        store.basemaps.forget(basemap_id)
        raise
