"""Live feeds as server-sent events."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Header, Query
from fastapi.sse import ServerSentEvent

from drmap_backend.common.problems import HistoryGapError, Problem
from drmap_backend.incidents.schemas import IncidentEvent
from drmap_backend.points.schemas import CURSOR_PATTERN, Record


def _resumption(
    last_event_id: Annotated[
        str | None, Header(pattern=CURSOR_PATTERN, description="Resume after this event.")
    ] = None,
    after: Annotated[
        str | None, Query(pattern=CURSOR_PATTERN, description="Start after this `cursor`.")
    ] = None,
) -> str | None:
    return last_event_id or after


Resumption = Annotated[str | None, Depends(_resumption)]


async def server_sent(
    start: str, items: AsyncIterator[Record | IncidentEvent | HistoryGapError]
) -> AsyncIterator[ServerSentEvent]:
    # An event with only an id gives a client that drops at once a place to resume from.
    yield ServerSentEvent(id=start, comment="listening")
    async for item in items:
        if isinstance(item, HistoryGapError):
            problem = Problem.of(item).model_dump_json()
            yield ServerSentEvent(event="gap", id=item.resume_after, raw_data=problem)
        else:
            yield ServerSentEvent(id=item.cursor, raw_data=item.model_dump_json(ensure_ascii=True))
