"""Scoring and comparing."""

from anyio import to_process
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from drcore.comparison.results import CompareReport
from drcore.metrics.report import ScoreReport
from drmap_api.bodies import request_of
from drmap_api.context import Context
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, Id, body_of
from drmap_api.reports import html_of_json
from drmap_backend.datasets.service import check_sources
from drmap_backend.scoring import service
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest

router = APIRouter(tags=["scoring"])


@router.post(
    "/score", response_model=ScoreReport, responses=ACCEPTED, openapi_extra=body_of(ScoreRequest)
)
async def score(http: Request, gateway: Context) -> Response:
    """Say how faithfully an embedding keeps distances, near and far."""
    request = await request_of(http, ScoreRequest)
    await run_in_threadpool(check_sources, gateway.store, request)
    return await run_on_worker(http, "score", request, changes_nothing=True)


@router.post(
    "/compare",
    response_model=CompareReport,
    responses=ACCEPTED,
    openapi_extra=body_of(CompareRequest),
)
async def compare(http: Request, gateway: Context) -> Response:
    """Rank methods, and embeddings of your own, by how faithfully they draw the data."""
    request = await request_of(http, CompareRequest)
    queues = await run_in_threadpool(service.part_queues, gateway.store, request)
    return await run_on_worker(http, "compare", request, parts=queues)


@router.get("/compare/{id}/report", response_class=HTMLResponse)
async def get_report(id: Id, gateway: Context) -> HTMLResponse:
    """Get a finished comparison, by its job's id, as one page that needs nothing else."""
    content, date = await run_in_threadpool(service.comparison_json, gateway.store, id)
    return HTMLResponse(await to_process.run_sync(html_of_json, content, date))
