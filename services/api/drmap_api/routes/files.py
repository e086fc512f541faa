"""Adding a whole file of points."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.bodies import request_of
from drmap_api.context import Context
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_backend.files.schemas import FileReport, FileRequest
from drmap_backend.files.service import basemap_id_of

router = APIRouter(tags=["monitoring"])


@router.post(
    "/addplot/file",
    response_model=FileReport,
    responses=ACCEPTED,
    openapi_extra=body_of(FileRequest),
)
async def add_file(http: Request, gateway: Context) -> Response:
    """Judge a file, and report on each of its lines. No row of an earlier file is doubled."""
    request = await request_of(http, FileRequest)
    await run_in_threadpool(basemap_id_of, gateway.store, request)
    return await run_on_worker(http, "file", request)
