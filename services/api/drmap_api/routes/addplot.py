from collections.abc import Callable
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

import drcore
from drcore.errors import InputError
from drmap_api.bodies import parse, receive, resolve
from drmap_api.context import gateway_of
from drmap_api.decoding import decode
from drmap_api.dispatch import call_of, json_response, prefers_async, run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_schemas.addplot import AddplotReply, AddplotRequest
from drmap_store.recorder import PIECE

# Multiplications for one call: about 1 ms on the event loop, and 50 ms on a thread of the gateway.
_LOOP_COST, _THREAD_COST = 5_000_000, 200_000_000
_LOOP_POINTS = 20
_SMALL_BODY = 100_000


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
    small = isinstance(body, bytes) and len(body) <= _SMALL_BODY
    request = decode(body, AddplotRequest) if small else await parse(body, AddplotRequest, store)
    if isinstance(request.points, str):  # A dataset's id, which only Redis can resolve.
        request, small = await to_thread.run_sync(resolve, request, store), False
    for field, values in [("ids", request.ids), ("timestamps", request.timestamps)]:
        if values is not None and len(values) != len(request.points):
            raise InputError(f"{field} has {len(values)} values, for {len(request.points)} points")
    cached = store.basemaps.cached(request.basemap_id)
    basemap = cached or await to_thread.run_sync(store.basemaps.load, request.basemap_id)
    count, cost = len(request.points), basemap.cost_per_point
    if as_job or not fits_the_gateway(count, basemap):
        return await run_on_worker(http, "addplot", request)
    if (
        cached
        and small
        and count * cost <= _LOOP_COST
        and count <= _LOOP_POINTS
        and gateway.compiled.is_set()
    ):
        reply = await store.monitor.addplot_on_loop(request, key)
    else:
        lane = gateway.point_lane
        reply = await to_thread.run_sync(store.monitor.addplot, request, key, limiter=lane)
    gateway.meters.count_points(reply.results)
    return json_response(reply)


def fits_the_gateway(count: int, basemap: "drcore.Basemap") -> bool:
    return count <= max(1, min(PIECE, _THREAD_COST // basemap.cost_per_point))
