"""Testing a batch as a whole."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from drcore.monitor.batches.results import DriftReport
from drmap_api.bodies import request_of
from drmap_api.context import Context
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_backend.drift.schemas import DriftRequest
from drmap_backend.files.service import basemap_id_of

router = APIRouter(tags=["monitoring"])


@router.post(
    "/drift", response_model=DriftReport, responses=ACCEPTED, openapi_extra=body_of(DriftRequest)
)
async def drift(http: Request, gateway: Context) -> Response:
    """Say whether a batch, taken as a whole, differs from the normal rows. Nothing is recorded."""
    request = await request_of(http, DriftRequest)
    await run_in_threadpool(basemap_id_of, gateway.store, request)
    return await run_on_worker(http, "drift", request, changes_nothing=True)
