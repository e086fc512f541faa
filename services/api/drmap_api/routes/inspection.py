"""What the page asks about a basemap."""

from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from drcore.monitor.inspection import usual_ranges
from drcore.synthetic.pump import pump
from drmap_api.bodies import request_of
from drmap_api.context import Context
from drmap_api.dispatch import csv_response, json_response
from drmap_api.openapi import ACCEPTED, Id, body_of, file_of
from drmap_api.routes.basemaps import fit_on_worker
from drmap_backend.basemaps.schemas import Basemap
from drmap_backend.common.schemas import Pair
from drmap_backend.inspection import service
from drmap_backend.inspection.schemas import (
    Chart,
    Colouring,
    Contrast,
    ContrastRequest,
    Example,
    RefitRequest,
    Selection,
)

router = APIRouter(tags=["inspection"])


@router.get("/basemap/{id}/chart", response_model=Chart)
def get_chart(id: Id, gateway: Context) -> Response:
    """Get a basemap's coordinates by column, and its normal region."""
    return json_response(service.chart_of(gateway.store.basemaps.get(id)))


@router.get("/basemap/{id}/colouring", response_model=Colouring)
def get_colouring(
    id: Id,
    gateway: Context,
    by: Annotated[
        Literal["fidelity", "time"],
        Query(description="How well each row's distances are kept, or its place in time."),
    ] = "fidelity",
    column: Annotated[str | None, Query(description="A column to give instead.")] = None,
) -> Response:
    """Get a value for each row of the chart."""
    return json_response(service.colouring_of(gateway.store.basemaps.get(id), by, column))


@router.get("/basemap/{id}/ranges", response_model=dict[str, Pair[float]])
def get_ranges(id: Id, gateway: Context) -> Response:
    """Get, for each number, the range that holds all but the outer 1% of the normal rows."""
    return json_response(usual_ranges(gateway.store.basemaps.get(id)))


@router.post("/basemap/{id}/contrast", openapi_extra=body_of(ContrastRequest, job=False))
async def contrast_regions(id: Id, http: Request, gateway: Context) -> Contrast:
    """Say which columns set a region of the map apart from the rest, or from another region."""
    request = await request_of(http, ContrastRequest)
    basemap = await run_in_threadpool(gateway.store.basemaps.get, id)
    return await run_in_threadpool(service.contrast_of, basemap, request)


@router.post(
    "/basemap/{id}/rows.csv",
    response_class=StreamingResponse,
    responses=file_of("text/csv"),
    openapi_extra=body_of(Selection, job=False),
)
async def download_rows(id: Id, http: Request, gateway: Context) -> Response:
    """Download the rows in a region, followed by their numbers, coordinates and clusters."""
    request = await request_of(http, Selection)
    basemap = await run_in_threadpool(gateway.store.basemaps.get, id)
    return csv_response(await run_in_threadpool(service.rows_csv, basemap, request), "rows")


@router.post(
    "/basemap/{id}/refit",
    status_code=HTTPStatus.CREATED,
    response_model=Basemap,
    responses=ACCEPTED,
    openapi_extra=body_of(RefitRequest),
)
async def refit_basemap(id: Id, http: Request, gateway: Context) -> Response:
    """Fit a new basemap with the same settings, without the rows in a region."""
    request = await request_of(http, RefitRequest)
    basemap = await run_in_threadpool(gateway.store.basemaps.get, id)
    return await fit_on_worker(
        http, await run_in_threadpool(service.refit_request, basemap, request)
    )


@router.get("/example")
def get_example() -> Example:
    """Get made-up data to try monitoring on."""
    data, points = pump()
    return Example(data=data, points=points)
