"""Judge points against a stored basemap and record them, in the gateway or in a worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from drcore.monitor.drift import Judgement
from drcore.progress import Progress, silent
from drcore.tables.times import instants
from drmap_schemas.addplot import AddplotReply, AddplotRequest, unread_note
from drmap_schemas.problems import NotFoundError
from drmap_store.basemaps import Basemaps
from drmap_store.datasets import Datasets
from drmap_store.recorder import Recorder


@dataclass(frozen=True)
class Monitor:
    basemaps: Basemaps
    datasets: Datasets
    recorder: Recorder

    def addplot(
        self,
        request: AddplotRequest,
        call_id: str | None = None,
        progress: Progress = silent,
        before_recording: Callable[[], None] = lambda: None,
    ) -> AddplotReply:
        with self._judged(request, progress) as (request, judgement, reply):
            before_recording()
            self.recorder.record(request, judgement, call_id)
        return reply

    async def addplot_on_loop(self, request: AddplotRequest, call_id: str | None) -> AddplotReply:
        """For a few points and a cached basemap, where handing over to a thread costs the most."""
        with self._judged(request, silent) as (request, judgement, reply):
            await self.recorder.record_async(request, judgement, call_id)
        return reply

    @contextmanager
    def _judged(
        self, request: AddplotRequest, progress: Progress
    ) -> Iterator[tuple[AddplotRequest, Judgement, AddplotReply]]:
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
        try:
            yield request, judgement, AddplotReply(judgement.results, notes)
        except NotFoundError:
            self.basemaps.forget(request.basemap_id)
            raise
