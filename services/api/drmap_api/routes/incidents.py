"""Reading, following and reviewing incidents."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from drmap_api.bodies import small_request_of
from drmap_api.context import Context, Gateway
from drmap_api.dispatch import json_response
from drmap_api.feeds import Resumption, server_sent
from drmap_api.openapi import Id, json_body_of
from drmap_backend.common.problems import HistoryGapError
from drmap_backend.common.schemas import PAGE_SIZE, Limit, Page
from drmap_backend.incidents import service
from drmap_backend.incidents.schemas import Incident, IncidentChange, IncidentEvent, IncidentPage
from drmap_backend.points.schemas import CURSOR_PATTERN, Record
from drmap_backend.storage import keys

router = APIRouter(prefix="/incidents", tags=["monitors"])


@router.get("")
def list_incidents(gateway: Context, wanted: Annotated[IncidentPage, Query()]) -> Page[Incident]:
    """Page through the incidents, newest first."""
    return service.page(gateway.store, wanted)


def _feed_start(gateway: Context, resumed: Resumption) -> str:
    return resumed or gateway.store.incidents.newest_event()


@router.get("/events", response_class=EventSourceResponse)
async def follow_incidents(
    gateway: Context,
    start: Annotated[str, Depends(_feed_start)],
    monitor: Annotated[str | None, Query(description="Only this monitor's.")] = None,
) -> AsyncIterable[ServerSentEvent]:
    """Receive a server-sent event when an incident opens, changes its kind, ends or is reviewed.

    Its data has `cursor`, `type` and `incident`. Events are kept for a week.
    """
    async for event in server_sent(start, _events(gateway, start, monitor)):
        yield event


@router.get("/{id}")
def get_incident(id: Id, gateway: Context) -> Incident:
    """Get an incident."""
    return gateway.store.incidents.get(id)


@router.patch("/{id}", openapi_extra=json_body_of(IncidentChange))
async def review_incident(id: Id, http: Request, gateway: Context) -> Incident:
    """Acknowledge, annotate or label an incident."""
    change = await small_request_of(http, IncidentChange)
    person = http.scope["state"].get("key_name")
    return await run_in_threadpool(gateway.store.incidents.review, id, change, person)


@router.get("/{id}/rows", response_model=Page[Record])
def list_incident_rows(
    id: Id,
    gateway: Context,
    after: Annotated[str | None, Query(pattern=CURSOR_PATTERN, description="A `cursor`.")] = None,
    limit: Limit = PAGE_SIZE,
) -> Response:
    """Page through an incident's rows. Its first 10,000 are kept for as long as its monitor."""
    return json_response(service.page_of_rows(gateway.store, id, after, limit))


async def _events(
    gateway: Gateway, start: str, monitor: str | None
) -> AsyncIterator[IncidentEvent | HistoryGapError]:
    names = keys.INCIDENT_EVENTS, keys.trimmed("incidents"), keys.FORMAT
    async for found in gateway.watcher.entries(*names, start):
        if isinstance(found, HistoryGapError):
            yield found
            continue
        for event in await run_in_threadpool(gateway.store.incidents.events, found):
            if monitor in (None, event.incident.monitor):
                yield event
