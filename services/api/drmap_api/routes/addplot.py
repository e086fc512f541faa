"""Judging points."""

from collections.abc import Callable
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from drcore.tables.table import Table
from drmap_api.bodies import decoded, receive
from drmap_api.budget import Body, Budget
from drmap_api.context import gateway_of
from drmap_api.decoding import decode
from drmap_api.dispatch import call_of, json_response, prefers_async, run_on_worker
from drmap_api.lanes import Lane, is_quick_to_read, lane_for
from drmap_api.openapi import ACCEPTED, body_of
from drmap_backend.datasets.service import stored_table
from drmap_backend.points import service
from drmap_backend.points.schemas import AddplotReply, AddplotRequest
from drmap_backend.storage.blobs import StoredTable
from drmap_backend.store import Store


class _DirectRoute(APIRoute):
    """The route takes nothing but the request, so FastAPI's search for arguments is skipped."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


router = APIRouter(tags=["monitoring"], route_class=_DirectRoute)


@router.post(
    "/addplot",
    response_model=AddplotReply,
    responses=ACCEPTED,
    openapi_extra=body_of(AddplotRequest),
)
async def addplot(http: Request) -> Response:
    """Place new points on a basemap, judge each, and name its source and the columns at fault."""
    gateway = gateway_of(http)
    store = gateway.store
    request = await _request_in(await receive(http))
    cached = store.basemaps.cached(request.basemap_id)
    basemap = cached or await to_thread.run_sync(store.basemaps.load, request.basemap_id)
    lane = Lane.WORKER if prefers_async(http) else lane_for(await _points(store, request), basemap)
    if lane is Lane.WORKER or (request.pivot and isinstance(request.points, str)):
        return await run_on_worker(http, "addplot", request)
    judge = partial(service.judge, store, request, call_of(http).idempotency_key)
    if lane is Lane.EVENT_LOOP and cached and gateway.compiled.is_set():
        judged = judge()
    else:
        judged = await to_thread.run_sync(judge, limiter=gateway.point_lane)
    reply = await service.record(store, judged)
    gateway.telemetry.count_points(reply.results)
    return json_response(reply)


async def _request_in(body: Body) -> AddplotRequest:
    if is_quick_to_read(body):
        return decode(AddplotRequest, body, Budget.of(body))
    return await decoded(body, partial(decode, AddplotRequest))


async def _points(store: Store, request: AddplotRequest) -> Table | StoredTable | bytes:
    if isinstance(request.points, str):
        return await to_thread.run_sync(stored_table, store, request.points, "points")
    return request.points
