"""Judge points against a stored basemap and record them, in the gateway or in a worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from drcore.errors import InputError
from drcore.monitor.drift import Judgement
from drcore.support.progress import Progress, no_progress
from drcore.tables.times import instants
from drmap_backend.basemaps.store import Basemaps
from drmap_backend.common.problems import NotFoundError
from drmap_backend.datasets.store import Datasets
from drmap_backend.jobs.idempotency import digest_of
from drmap_backend.monitors.recorder import Caller, Recorder
from drmap_backend.monitors.schemas import AddplotReply, AddplotRequest, unread_note


class Judged(NamedTuple):
    """Points with their verdicts, before they are recorded."""

    request: AddplotRequest
    """With the timestamps that the points' own time column gave."""
    judgement: Judgement
    caller: Caller
    reply: AddplotReply


@dataclass(frozen=True)
class Monitor:
    basemaps: Basemaps
    datasets: Datasets
    recorder: Recorder

    def addplot(
        self,
        request: AddplotRequest,
        call_id: str | None = None,
        progress: Progress = no_progress,
        before_recording: Callable[[], None] = lambda: None,
    ) -> AddplotReply:
        """For a job, which has already claimed its `Idempotency-Key`."""
        judged = self.judge(request, progress=progress)
        before_recording()
        with self._noticing_deletion(request.basemap_id):
            self.recorder.record(judged.request, judged.judgement, Caller(call_id))
        return judged.reply

    async def record(self, judged: Judged) -> AddplotReply:
        with self._noticing_deletion(judged.request.basemap_id):
            await self.recorder.record_async(judged.request, judged.judgement, judged.caller)
        return judged.reply

    def judge(
        self, request: AddplotRequest, key: str | None = None, progress: Progress = no_progress
    ) -> Judged:
        """`key` is the call's `Idempotency-Key`, which `record` will claim."""
        _check_counts(request, len(request.points))
        caller = Caller(key, digest_of("addplot", request)) if key else Caller()
        basemap, rate = self.basemaps.load(request.basemap_id), request.false_alarm_rate
        points = self.datasets.load(request.points)
        judgement = basemap.judge(points, request.columns, rate, progress)
        notes = [*points.origin.notes, *basemap.rate_notes(rate)]
        if unread := len(judgement.features.faults):
            notes.append(unread_note(unread))
        times = basemap.geometry.schema.times_in(judgement.features)
        if times and request.timestamps is None:
            request = request.model_copy(update={"timestamps": (found := instants(times))})
            if unclear := [t for t, i in zip(times, found, strict=True) if t and i is None]:
                notes.append(f"the time {unclear[0]!r:.40} is ambiguous; give it in `timestamps`")
        return Judged(request, judgement, caller, AddplotReply(judgement.results, notes))

    @contextmanager
    def _noticing_deletion(self, basemap_id: str) -> Iterator[None]:
        try:
            yield
        except NotFoundError:
            self.basemaps.forget(basemap_id)
            raise


def _check_counts(request: AddplotRequest, n_points: int) -> None:
    for field, values in [("ids", request.ids), ("timestamps", request.timestamps)]:
        if values is not None and len(values) != n_points:
            raise InputError(f"{field} has {len(values)} values, for {n_points} points")
