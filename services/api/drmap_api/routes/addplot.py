from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.bodies import Body, parse, receive
from drmap_api.context import PAGE_SIZE, Context, Limit
from drmap_api.dispatch import json_response, prefers_async, run_on_worker
from drmap_api.openapi import ACCEPTED, Id, body_of
from drmap_schemas.addplot import AddplotReply, AddplotRequest, Record
from drmap_schemas.base import Page
from drmap_store import Store
from drmap_store.history import CURSOR_PATTERN, PIECE

# Multiplications that the gateway does itself for one call: about 50 ms of work.
_INLINE_COST = 200_000_000

router = APIRouter(tags=["monitoring"])


@router.post(
    "/addplot",
    response_model=AddplotReply,
    responses=ACCEPTED,
    openapi_extra=body_of(AddplotRequest),
)
async def addplot(http: Request, gateway: Context) -> Response:
    """Place new points on a basemap, judge each, and name its source and the columns at fault."""
    body = await receive(http)
    outcome = await run_in_threadpool(_answer_if_small, body, gateway.store, prefers_async(http))
    if isinstance(outcome, Response):
        return outcome
    return await run_on_worker(gateway, http, "addplot", outcome)


@router.get("/basemap/{id}/addplots")
def list_addplots(
    id: Id,
    gateway: Context,
    after: Annotated[
        str | None, Query(pattern=CURSOR_PATTERN, description="A record's `cursor`.")
    ] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Record]:
    """Page through a basemap's history, oldest first."""
    gateway.store.basemaps.info(id)
    return gateway.store.history.page(id, after, limit)


def _answer_if_small(body: Body, store: Store, as_job: bool) -> Response | AddplotRequest:
    request = parse(body, AddplotRequest, store)
    cost = store.basemaps.load(request.basemap_id).cost_per_point
    if as_job or len(request.points) > max(1, min(PIECE, _INLINE_COST // cost)):
        return request
    return json_response(store.addplot(request))
