"""Making, reading, teaching and deleting monitors."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from drmap_api.bodies import small_request_of
from drmap_api.context import After, Context
from drmap_api.dispatch import json_response, run_on_worker
from drmap_api.openapi import ACCEPTED, json_body_of
from drmap_backend.common.schemas import Limit, Page
from drmap_backend.monitors import service
from drmap_backend.monitors.schemas import (
    MAX_MONITORS,
    NAME_PATTERN,
    Monitor,
    MonitorRequest,
    MonitorSummary,
    RetrainRequest,
    RollbackRequest,
    ShelveRequest,
    TeachRequest,
    Version,
)
from drmap_backend.monitors.teaching import Retraining, lesson_of
from drmap_backend.trends import service as trends
from drmap_backend.trends.schemas import Trend, TrendQuery

Name = Annotated[
    str,
    Path(
        max_length=200,
        pattern=NAME_PATTERN,
        description="Any text without a slash.",
        examples=["pump 7"],
    ),
]

router = APIRouter(prefix="/monitors", tags=["monitors"])


@router.get("", response_model=Page[MonitorSummary])
def list_monitors(gateway: Context, after: After = None, limit: Limit = MAX_MONITORS) -> Response:
    """List all monitors by name, each with its state, its last point and its open incidents."""
    found = gateway.store.monitors.listing(after)
    following = found[limit - 1][0].decode() if len(found) > limit else None
    items = b",".join(text for _, text in found[:limit])
    content = b'{"items":[%b],"next":%b}' % (items, to_json(following))
    return Response(content, media_type="application/json")


@router.put(
    "/{name}",
    response_model=Monitor,
    responses={HTTPStatus.CREATED.value: {"model": Monitor, "description": "It is new."}},
    openapi_extra=json_body_of(MonitorRequest),
)
async def put_monitor(name: Name, http: Request, gateway: Context) -> Response:
    """Make a monitor, give it a new version, or change its options."""
    request = await small_request_of(http, MonitorRequest)
    is_new = await run_in_threadpool(service.put, gateway.store, name, request)
    monitor = await run_in_threadpool(gateway.store.monitors.get, name)
    return json_response(monitor, HTTPStatus.CREATED if is_new else HTTPStatus.OK)


@router.patch("/{name}", openapi_extra=json_body_of(MonitorRequest))
async def change_monitor(name: Name, http: Request, gateway: Context) -> Monitor:
    """As PUT, but only for a monitor that exists."""
    request = await small_request_of(http, MonitorRequest)
    await run_in_threadpool(service.change, gateway.store, name, request)
    return await run_in_threadpool(gateway.store.monitors.get, name)


@router.get("/{name}")
def get_monitor(name: Name, gateway: Context) -> Monitor:
    """Get a monitor."""
    return gateway.store.monitors.get(name)


@router.delete("/{name}", status_code=HTTPStatus.NO_CONTENT)
def delete_monitor(name: Name, gateway: Context) -> None:
    """Delete a monitor with its history and its incidents. Its basemaps stay."""
    gateway.store.monitors.delete(name)


@router.get("/{name}/versions")
def list_versions(name: Name, gateway: Context) -> list[Version]:
    """List a monitor's versions, oldest first."""
    monitors = gateway.store.monitors
    return list(monitors.versions(monitors.definition(name)))


@router.post("/{name}/rollback", openapi_extra=json_body_of(RollbackRequest))
async def roll_back_monitor(name: Name, http: Request, gateway: Context) -> Monitor:
    """Let an earlier version's basemap take over again, as a new version."""
    request = await small_request_of(http, RollbackRequest)
    await run_in_threadpool(service.roll_back, gateway.store, name, request.version)
    return await run_in_threadpool(gateway.store.monitors.get, name)


@router.post(
    "/{name}/teach",
    response_model=Monitor,
    responses=ACCEPTED,
    openapi_extra=json_body_of(TeachRequest, job=True),
)
async def teach_monitor(name: Name, http: Request, gateway: Context) -> Response:
    """Make a version for which these incidents' rows are normal. Other monitors do not change."""
    request = await small_request_of(http, TeachRequest)
    lesson = await run_in_threadpool(lesson_of, gateway.store, name, request.incidents)
    return await run_on_worker(http, "teach", lesson)


@router.post("/{name}/accept", response_model=Monitor, responses=ACCEPTED)
async def accept_shift(name: Name, http: Request, gateway: Context) -> Response:
    """Make a version for which the level of the open shift is normal."""
    lesson = await run_in_threadpool(lesson_of, gateway.store, name, None)
    return await run_on_worker(http, "teach", lesson)


@router.post(
    "/{name}/retrain",
    response_model=Monitor,
    responses=ACCEPTED,
    openapi_extra=json_body_of(RetrainRequest, job=True),
)
async def retrain_monitor(name: Name, http: Request, gateway: Context) -> Response:
    """Make a version from a range of the monitor's history alone."""
    request = await small_request_of(http, RetrainRequest)
    queue = await run_in_threadpool(service.fit_queue, gateway.store, name)
    return await run_on_worker(
        http, "retrain", Retraining(monitor=name, **dict(request)), queue=queue
    )


@router.post("/{name}/shelve", openapi_extra=json_body_of(ShelveRequest))
async def shelve_monitor(name: Name, http: Request, gateway: Context) -> Monitor:
    """Send no messages about a monitor for a time."""
    request = await small_request_of(http, ShelveRequest)
    await run_in_threadpool(service.shelve, gateway.store, name, request.duration)
    return await run_in_threadpool(gateway.store.monitors.get, name)


@router.delete("/{name}/shelve")
def unshelve_monitor(name: Name, gateway: Context) -> Monitor:
    """Send messages about it again."""
    service.shelve(gateway.store, name, None)
    return gateway.store.monitors.get(name)


@router.get("/{name}/trend", response_model=Trend)
def get_trend(name: Name, gateway: Context, query: Annotated[TrendQuery, Query()]) -> Response:
    """Give a monitor's actual and expected values over any range, with their extremes."""
    return json_response(trends.trend(gateway.store, name, query))
