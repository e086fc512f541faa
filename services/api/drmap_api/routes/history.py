"""Reading a basemap's history."""

from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from drmap_api.context import Context
from drmap_api.dispatch import csv_response
from drmap_api.openapi import Id, file_of
from drmap_backend.common.problems import HistoryGapError, Problem
from drmap_backend.common.schemas import Page
from drmap_backend.points.history_csv import history_csv
from drmap_backend.points.schemas import CURSOR_PATTERN, HistoryFilter, HistoryPage, Record

router = APIRouter(prefix="/basemap/{id}", tags=["monitoring"])


@router.get("/addplots")
def list_addplots(
    id: Id, gateway: Context, wanted: Annotated[HistoryPage, Query()]
) -> Page[Record]:
    """Page through a basemap's history, oldest first."""
    gateway.store.basemaps.info(id)
    return gateway.store.history.page(id, wanted, wanted.limit)


@router.get("/addplots.csv", response_class=StreamingResponse, responses=file_of("text/csv"))
def download_addplots(
    id: Id, gateway: Context, wanted: Annotated[HistoryFilter, Query()]
) -> Response:
    """Download a basemap's history, with the three columns most at fault."""
    name = gateway.store.basemaps.info(id).id
    return csv_response(history_csv(gateway.store.history.records(id, wanted)), name)


def _feed_start(
    id: Id,
    gateway: Context,
    last_event_id: Annotated[
        str | None, Header(pattern=CURSOR_PATTERN, description="Resume after this event.")
    ] = None,
    after: Annotated[
        str | None, Query(pattern=CURSOR_PATTERN, description="Start after this `cursor`.")
    ] = None,
    recent: Annotated[
        int, Query(ge=0, le=10_000, description="Else start with this many of the latest records.")
    ] = 0,
) -> str:
    gateway.store.basemaps.info(id)
    return last_event_id or after or gateway.store.history.newest(id, recent)


@router.get("/events", response_class=EventSourceResponse)
async def follow_addplots(
    id: Id, gateway: Context, start: Annotated[str, Depends(_feed_start)]
) -> AsyncIterable[ServerSentEvent]:
    """Receive each new record as a server-sent event, until the basemap is deleted.

    Where records were trimmed before they could be sent, an event called `gap` stands in their
    place. Its data is a problem document.
    """
    # An event with only an id gives a client that drops at once a place to resume from.
    yield ServerSentEvent(id=start, comment="listening")
    async for item in gateway.watcher.records(id, start):
        if isinstance(item, HistoryGapError):
            problem = Problem.of(item).model_dump_json()
            yield ServerSentEvent(event="gap", id=item.resume_after, raw_data=problem)
        else:
            yield ServerSentEvent(id=item.cursor, raw_data=item.model_dump_json(ensure_ascii=True))
