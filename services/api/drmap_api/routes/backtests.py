"""Replaying a history."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.bodies import request_of
from drmap_api.context import gateway_of
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_backend.backtests.schemas import BacktestReport, BacktestRequest
from drmap_backend.basemaps.service import fit_queue

router = APIRouter(tags=["monitors"])


@router.post(
    "/backtest",
    response_model=BacktestReport,
    responses=ACCEPTED,
    openapi_extra=body_of(BacktestRequest),
)
async def backtest(http: Request) -> Response:
    """Fit on a part of a machine's history, replay the rest, and list its incidents."""
    request = await request_of(http, BacktestRequest)
    queue = await run_in_threadpool(fit_queue, gateway_of(http).store, request)
    return await run_on_worker(http, "backtest", request, queue=queue)
