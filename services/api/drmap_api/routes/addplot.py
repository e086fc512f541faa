from collections.abc import Callable
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from drmap_api.bodies import parse, receive, resolve
from drmap_api.budget import Budget
from drmap_api.context import gateway_of
from drmap_api.decoding import decode
from drmap_api.dispatch import call_of, json_response, prefers_async, run_on_worker
from drmap_api.lanes import Lane, is_quick_to_read, lane_for
from drmap_api.openapi import ACCEPTED, body_of
from drmap_backend.monitors.schemas import AddplotReply, AddplotRequest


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
    gateway, body = gateway_of(http), await receive(http)
    store, as_job, key = gateway.store, prefers_async(http), call_of(http).idempotency_key
    if is_quick_to_read(body):
        request = decode(AddplotRequest, body, Budget.of(body))
    else:
        request = await parse(body, AddplotRequest, store)
    if isinstance(request.points, str):  # A dataset's id, which only Redis can resolve.
        request = await to_thread.run_sync(resolve, request, store)
    cached = store.basemaps.cached(request.basemap_id)
    basemap = cached or await to_thread.run_sync(store.basemaps.load, request.basemap_id)
    lane = Lane.WORKER if as_job else lane_for(request.points, basemap)
    if lane is Lane.WORKER:
        return await run_on_worker(http, "addplot", request)
    if lane is Lane.EVENT_LOOP and cached and gateway.compiled.is_set():
        judged = store.monitor.judge(request, key)
    else:
        threads = gateway.point_lane
        judged = await to_thread.run_sync(store.monitor.judge, request, key, limiter=threads)
    reply = await store.monitor.record(judged)
    gateway.telemetry.count_points(reply.results)
    return json_response(reply)
