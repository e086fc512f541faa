import sys
from http import HTTPStatus
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

import drcore
from drcore.monitor.inspection import arguments_without, contrast, inside, time_order
from drcore.numerics.arrays import sample_rows
from drcore.preprocessing.roles import MAX_LEVELS
from drcore.synthetic.pump import pump
from drcore.tables.matrices import as_table
from drcore.tables.names import locate
from drcore.tables.writing import csv_chunks
from drmap_api.bodies import request_of
from drmap_api.context import Context
from drmap_api.dispatch import csv_response, json_response
from drmap_api.openapi import ACCEPTED, Id, body_of, file_of
from drmap_api.routes.basemaps import fit_on_worker
from drmap_backend.basemaps.schemas import Basemap, BasemapRequest
from drmap_backend.inspection.schemas import (
    MAX_DRAWN_ROWS,
    Chart,
    Colouring,
    Contrast,
    ContrastRequest,
    Example,
    RefitRequest,
    Selection,
)

_MOST_DIFFERENCES = 50

router = APIRouter(tags=["inspection"])


@router.get("/basemap/{id}/chart", response_model=Chart)
def get_chart(id: Id, gateway: Context) -> Response:
    """Get a basemap's coordinates by column, and its normal region."""
    basemap = gateway.store.basemaps.get(id)
    rows, chart = sample_rows(len(basemap.table), MAX_DRAWN_ROWS), basemap.chart
    decimals = min(6 - int(np.log10(chart.unit)), sys.float_info.max_10_exp)
    x, y = basemap.coordinates[rows].T.round(decimals).tolist()
    fields = {"x": x, "y": y, "clusters": basemap.clusters[rows].tolist()}
    sampled = rows.tolist() if len(rows) < len(basemap.table) else None
    region = {"centre": chart.centroid.tolist(), "edge": chart.edge, "unit": chart.unit}
    return json_response({"rows": sampled, **fields, **region})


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
    basemap, levels = gateway.store.basemaps.get(id), None
    if column is None:
        values = basemap.row_fidelity if by == "fidelity" else time_order(basemap)
    else:
        (place,) = locate([column], basemap.columns, "column")
        if basemap.roles[basemap.columns[place]] == "number":
            values = basemap.table.numbers(place)
        else:
            values, words = basemap.table.text(place)
            levels = words if len(words) <= MAX_LEVELS else None
    chosen = np.ma.masked_invalid(values[sample_rows(len(values), MAX_DRAWN_ROWS)])
    return json_response({"values": chosen.tolist(), "levels": levels})


@router.post("/basemap/{id}/contrast", openapi_extra=body_of(ContrastRequest, job=False))
async def contrast_regions(id: Id, http: Request, gateway: Context) -> Contrast:
    """Say which columns set a region of the map apart from the rest, or from another region."""
    request = await request_of(http, ContrastRequest)

    def measure() -> Contrast:
        basemap = gateway.store.basemaps.get(id)
        first = inside(basemap.coordinates, request.region)
        second = inside(basemap.coordinates, request.against) if request.against else ~first
        columns = contrast(basemap, first, second)[:_MOST_DIFFERENCES]
        return Contrast(n_rows=[first.sum(), second.sum()], columns=columns)

    return await run_in_threadpool(measure)


@router.post(
    "/basemap/{id}/rows.csv",
    response_class=StreamingResponse,
    responses=file_of("text/csv"),
    openapi_extra=body_of(Selection, job=False),
)
async def download_rows(id: Id, http: Request, gateway: Context) -> Response:
    """Download the rows in a region, followed by their numbers, coordinates and clusters."""
    request = await request_of(http, Selection)
    basemap: drcore.Basemap = await run_in_threadpool(gateway.store.basemaps.get, id)
    rows = np.flatnonzero(await run_in_threadpool(inside, basemap.coordinates, request.region))
    lines = (
        [*basemap.table.row(row), row, *basemap.coordinates[row].tolist(), basemap.clusters[row]]
        for row in rows.tolist()
    )
    header = [*basemap.columns, "map row", "map x", "map y", "map cluster"]
    return csv_response(csv_chunks(header, lines), "rows")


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

    def fit_request() -> BasemapRequest:
        basemap = gateway.store.basemaps.get(id)
        arguments = arguments_without(basemap, inside(basemap.coordinates, request.region))
        if "embedding" in arguments:
            arguments["embedding"] = as_table(arguments["embedding"], "embedding")
        return BasemapRequest(**arguments, name=request.name, tags=request.tags)

    return await fit_on_worker(http, await run_in_threadpool(fit_request))


@router.get("/example")
def get_example() -> Example:
    """Get made-up data to try monitoring on."""
    data, points = pump()
    return Example(data=data, points=points)
