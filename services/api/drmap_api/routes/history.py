"""Reading the history of a basemap or a monitor. Both have the same three routes."""

from collections.abc import AsyncIterable, Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from drmap_api.context import Context
from drmap_api.dispatch import csv_response, json_response
from drmap_api.feeds import Resumption, server_sent
from drmap_api.openapi import Id, file_of
from drmap_api.routes.monitors import Name
from drmap_backend.common.schemas import Page
from drmap_backend.points.history import page_of
from drmap_backend.points.history_csv import history_csv, monitor_history_csv
from drmap_backend.points.journal import Journal
from drmap_backend.points.schemas import HistoryFilter, HistoryPage, Record

router = APIRouter(tags=["monitoring"])


def _of_basemap(id: Id, gateway: Context) -> Journal:
    return gateway.store.basemaps.journal(id)


def _of_monitor(name: Name, gateway: Context) -> Journal:
    return gateway.store.monitors.journal(gateway.store.monitors.definition(name))


def _add_routes(prefix: str, find: Callable[..., Journal], noun: str) -> None:
    @router.get(f"{prefix}/addplots", name=f"list_{noun}", response_model=Page[Record])
    def list_records(
        journal: Annotated[Journal, Depends(find)],
        gateway: Context,
        wanted: Annotated[HistoryPage, Query()],
    ) -> Response:
        """Page through the history, oldest first."""
        rows = gateway.store.history.rows(journal, wanted)
        return json_response(page_of(journal, rows, wanted.limit))

    @router.get(
        f"{prefix}/addplots.csv",
        name=f"download_{noun}",
        response_class=StreamingResponse,
        responses=file_of("text/csv"),
    )
    def download_records(
        journal: Annotated[Journal, Depends(find)],
        gateway: Context,
        wanted: Annotated[HistoryFilter, Query()],
    ) -> Response:
        """Download the history, with the three columns most at fault; a monitor's with values."""
        records = gateway.store.history.records(journal, wanted)
        if journal.monitor:
            return csv_response(monitor_history_csv(records, journal.columns()), journal.id)
        return csv_response(history_csv(records), journal.id)

    def feed_start(
        journal: Annotated[Journal, Depends(find)],
        gateway: Context,
        resumed: Resumption,
        recent: Annotated[
            int,
            Query(ge=0, le=10_000, description="Else start with so many of the latest records."),
        ] = 0,
    ) -> str:
        return resumed or gateway.store.history.newest(journal.id, recent)

    @router.get(f"{prefix}/events", name=f"follow_{noun}", response_class=EventSourceResponse)
    async def follow_records(
        journal: Annotated[Journal, Depends(find)],
        gateway: Context,
        start: Annotated[str, Depends(feed_start)],
    ) -> AsyncIterable[ServerSentEvent]:
        """Receive each new record as a server-sent event, until the history's owner is deleted.

        Where records were trimmed before they could be sent, an event called `gap` stands in their
        place. Its data is a problem document.
        """
        async for event in server_sent(start, gateway.watcher.records(journal, start)):
            yield event


_add_routes("/basemap/{id}", _of_basemap, "addplots")
_add_routes("/monitors/{name}", _of_monitor, "monitor_addplots")
