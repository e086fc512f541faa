import re
from collections.abc import Callable
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from drcore.errors import InputError
from drmap_api.bodies import Body, parse, receive
from drmap_api.context import gateway_of
from drmap_api.dispatch import json_response, prefers_async, run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_schemas.addplot import AddplotReply, AddplotRequest
from drmap_store import Store
from drmap_store.recorder import PIECE

# Multiplications for one call: about 1 ms on the event loop, and 50 ms on a thread of the gateway.
_LOOP_COST, _THREAD_COST = 5_000_000, 200_000_000
_LOOP_POINTS = 20
_NAMES_DATASET = re.compile(rb'"points"\s*:\s*"')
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
    store, as_job = gateway.store, prefers_async(http)
    # Text may be a dataset's id, which only Redis can resolve.
    small = isinstance(body, bytes) and len(body) <= _SMALL_BODY and not _NAMES_DATASET.search(body)
    request = _parse(body, store) if small else await to_thread.run_sync(_parse, body, store)
    cached = store.basemaps.cached(request.basemap_id)
    basemap = cached or await to_thread.run_sync(store.basemaps.load, request.basemap_id)
    count, cost = len(request.points), basemap.cost_per_point
    if as_job or count > max(1, min(PIECE, _THREAD_COST // cost)):
        return await run_on_worker(gateway, http, "addplot", request)
    if (
        cached
        and small
        and count * cost <= _LOOP_COST
        and count <= _LOOP_POINTS
        and gateway.compiled.is_set()
    ):
        return json_response(await store.monitor.addplot_on_loop(request))
    reply = await to_thread.run_sync(store.monitor.addplot, request, limiter=gateway.point_lane)
    return json_response(reply)


def _parse(body: Body, store: Store) -> AddplotRequest:
    request = parse(body, AddplotRequest, store)
    for field, values in [("ids", request.ids), ("timestamps", request.timestamps)]:
        if values is not None and len(values) != len(request.points):
            raise InputError(f"{field} has {len(values)} values, for {len(request.points)} points")
    return request
