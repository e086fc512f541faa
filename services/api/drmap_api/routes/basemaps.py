"""Fitting, reading, exchanging and deleting basemaps."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.bodies import request_of
from drmap_api.context import After, Context, gateway_of
from drmap_api.dispatch import json_response, run_on_worker
from drmap_api.openapi import ACCEPTED, Id, body_of, file_of, upload_of
from drmap_backend.basemaps import service
from drmap_backend.basemaps.schemas import (
    Basemap,
    BasemapInfo,
    BasemapRequest,
    BasemapRow,
    ImportRequest,
)
from drmap_backend.common.schemas import PAGE_SIZE, Limit, Page
from drmap_backend.points.schemas import StreamStatus
from drmap_backend.points.service import stream_statuses

_FILE_TYPE = "application/octet-stream"

router = APIRouter(prefix="/basemap", tags=["monitoring"])


@router.post(
    "",
    status_code=HTTPStatus.CREATED,
    response_model=Basemap,
    responses=ACCEPTED,
    openapi_extra=body_of(BasemapRequest),
)
async def fit_basemap(http: Request) -> Response:
    """Fit a basemap on normal rows."""
    return await fit_on_worker(http, await request_of(http, BasemapRequest))


@router.post(
    "/import",
    status_code=HTTPStatus.CREATED,
    response_model=Basemap,
    responses=ACCEPTED,
    openapi_extra=upload_of(ImportRequest),
)
async def import_basemap(http: Request, gateway: Context) -> Response:
    """Store a basemap file under a new id, with an empty history. An older file becomes a job."""
    request = await request_of(http, ImportRequest)
    if basemap := await run_in_threadpool(service.import_at_once, gateway.store, request):
        return await run_in_threadpool(json_response, basemap, HTTPStatus.CREATED)
    return await run_on_worker(http, "import", request, success=HTTPStatus.CREATED)


@router.get("/{id}/export", response_class=Response, responses=file_of(_FILE_TYPE))
def export_basemap(id: Id, gateway: Context) -> Response:
    """Download a basemap as one file, which `Basemap.load` opens too. It holds the normal rows."""
    name = gateway.store.basemaps.info(id).id
    headers = {"Content-Disposition": f'attachment; filename="{name}.drmap"'}
    return Response(memoryview(gateway.store.basemaps.file(id)), 200, headers, _FILE_TYPE)


@router.get("")
def list_basemaps(
    gateway: Context, after: After = None, limit: Limit = PAGE_SIZE
) -> Page[BasemapInfo]:
    """List the basemaps, newest first."""
    return gateway.store.basemaps.page(after, limit)


@router.get("/{id}")
def get_basemap(
    id: Id,
    gateway: Context,
    coordinates: Annotated[
        bool, Query(description="Whether to give them, and the clusters.")
    ] = True,
) -> Basemap:
    """Get a basemap."""
    return service.describe(gateway.store, id, coordinates=coordinates)


@router.delete("/{id}", status_code=HTTPStatus.NO_CONTENT)
def delete_basemap(id: Id, gateway: Context) -> None:
    """Delete a basemap with its history and its jobs. One that a monitor uses is refused."""
    gateway.store.basemaps.delete(id)


@router.get("/{id}/rows")
def list_rows(
    id: Id,
    gateway: Context,
    after: Annotated[int, Query(ge=-1, description="The number of the last row seen.")] = -1,
    limit: Limit = PAGE_SIZE,
) -> Page[BasemapRow]:
    """Page through a basemap's rows, with their values and coordinates."""
    return service.page_of_rows(gateway.store, id, after, limit)


@router.get("/{id}/streams")
def list_streams(id: Id, gateway: Context) -> list[StreamStatus]:
    """List a basemap's streams by name, each with its latest alarm and drift."""
    return stream_statuses(gateway.store, id)


async def fit_on_worker(http: Request, request: BasemapRequest) -> Response:
    queue = await run_in_threadpool(service.fit_queue, gateway_of(http).store, request)
    return await run_on_worker(http, "basemap", request, queue=queue, success=HTTPStatus.CREATED)
