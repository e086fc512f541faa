"""Judging points."""

from collections.abc import Callable
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

import drcore
from drcore.tables.table import Table
from drmap_api.bodies import decoded, receive
from drmap_api.budget import Body, Budget
from drmap_api.context import gateway_of
from drmap_api.decoding import decode
from drmap_api.dispatch import call_of, json_response, prefers_async, run_on_worker
from drmap_api.gathering import lone_point
from drmap_api.lanes import Lane, is_quick_to_read, lane_for, lane_for_fleet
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
    """Place new points on a basemap or a monitor's, judge each, and name the columns at fault."""
    gateway = gateway_of(http)
    store = gateway.store
    request = await _request_in(await receive(http))
    key = call_of(http).idempotency_key
    lane = Lane.WORKER if prefers_async(http) else await _lane(store, request)
    if lane is Lane.WORKER:
        await to_thread.run_sync(_check_target, store, request)
        return await run_on_worker(http, "addplot", request)

    def judge() -> service.Judged:
        return service.judge(store, request, service.caller_of(request, key))

    if lane is not Lane.EVENT_LOOP or not gateway.compiled.is_set():
        judged = await to_thread.run_sync(judge, limiter=gateway.point_lane)
        reply = await service.record(store, judged)
    elif key is None and (point := lone_point(request)):
        reply = await gateway.gatherer.answer(request, point)
    else:
        reply = await service.record(store, judge())
    gateway.telemetry.count_points(reply.results)
    return json_response(reply)


async def _lane(store: Store, request: AddplotRequest) -> Lane:
    points = await _points(store, request)
    if request.pivot and isinstance(points, StoredTable):
        return Lane.WORKER
    basemap_id = request.basemap_id
    if isinstance(name := request.monitor, str):
        monitors = store.monitors
        monitor = monitors.remembered(name) or await to_thread.run_sync(monitors.definition, name)
        basemap_id = monitor.basemap_id
    if basemap_id is None:
        return lane_for_fleet(points)
    basemap = store.basemaps.cached(basemap_id)
    return lane_for(points, basemap or await to_thread.run_sync(_basemap_of, store, request))


def _basemap_of(store: Store, request: AddplotRequest) -> drcore.Basemap:
    if isinstance(request.monitor, str):
        return store.basemaps.load(store.monitors.definition(request.monitor).basemap_id)
    return store.basemaps.load(request.basemap_id or "")


def _check_target(store: Store, request: AddplotRequest) -> None:
    """Refuse at once what a worker would, before the points are stored for it."""
    if isinstance(request.monitor, str):
        store.monitors.definition(request.monitor)
    elif request.basemap_id is not None:
        store.basemaps.info(request.basemap_id)


async def _request_in(body: Body) -> AddplotRequest:
    if is_quick_to_read(body):
        return decode(AddplotRequest, body, Budget.of(body))
    return await decoded(body, partial(decode, AddplotRequest))


async def _points(store: Store, request: AddplotRequest) -> Table | StoredTable | bytes:
    if isinstance(request.points, str):
        return await to_thread.run_sync(stored_table, store, request.points, "points")
    return request.points
