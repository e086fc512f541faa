"""Single points that arrive together for one basemap are judged and recorded as one batch.

Most of a lone point's cost is that of any call to the detector and to Redis, so a batch shares it.
No point waits for others: a batch has those that the event loop has read in the same turn.
"""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from drcore.errors import DrmapError
from drcore.monitor.results import RowError
from drcore.tables.table import Provenance, Table
from drmap_backend.points import service
from drmap_backend.points.batches import Caller
from drmap_backend.points.schemas import AddplotReply, AddplotRequest
from drmap_backend.store import Store

# While Redis writes one batch to the disk, the gateway can then judge the next.
_MOST_POINTS = 8
_PLAIN_FIELDS = {"basemap_id", "points"}
_PLAIN_ORIGIN = Provenance()


@dataclass
class _Group:
    points: list[Table] = field(default_factory=list)
    replies: asyncio.Task[list[AddplotReply] | None] = field(init=False)


def lone_point(request: AddplotRequest) -> Table | None:
    """The request's point, if it is one row of numbers that depends on no option or stream."""
    point = request.points
    if request.model_fields_set != _PLAIN_FIELDS or not isinstance(point, Table):
        return None
    is_plain = not (point.words or point.lists) and point.origin == _PLAIN_ORIGIN
    return point if len(point) == 1 and is_plain else None


class Gatherer:
    """Only for use on the event loop, and for points that are cheap enough to judge there."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[Hashable, _Group] = {}
        self._n_calls = 0

    async def answer(self, request: AddplotRequest, point: Table) -> AddplotReply:
        self._n_calls += 1
        try:
            # To look for company takes a turn of the loop, which an idle gateway saves.
            reply = await self._in_company(request, point) if self._n_calls > 1 else None
            return reply or await service.record(self._store, self._judge(request))
        finally:
            self._n_calls -= 1

    async def _in_company(self, request: AddplotRequest, point: Table) -> AddplotReply | None:
        key = request.basemap_id, point.names, point.values.shape, point.values.dtype
        if (group := self._open.get(key)) is None or len(group.points) == _MOST_POINTS:
            group = self._open[key] = _Group()
            group.replies = asyncio.create_task(self._replies(key, group, request))
        place = len(group.points)
        group.points.append(point)
        replies = await asyncio.shield(group.replies)
        return replies[place] if replies else None

    async def _replies(
        self, key: Hashable, group: _Group, first: AddplotRequest
    ) -> list[AddplotReply] | None:
        """None if any point is refused. Each then goes alone, so that its error is its own."""
        if self._open.get(key) is group:
            del self._open[key]
        rows = np.concatenate([point.values for point in group.points])
        try:
            judged = self._judge(
                first.model_copy(update={"points": replace(group.points[0], values=rows)})
            )
        except DrmapError:
            return None
        if any(isinstance(result, RowError) for result in judged.batches[0].judgement.results):
            return None
        reply = await service.record(self._store, judged)
        return [AddplotReply([result], reply.notes) for result in reply.results]

    def _judge(self, request: AddplotRequest) -> service.Judged:
        return service.judge(self._store, request, Caller())
