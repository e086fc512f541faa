"""Replaying a history."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.bodies import request_of
from drmap_api.context import gateway_of
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_backend.backtests.schemas import (
    BacktestReport,
    BacktestRequest,
    Overview,
    OverviewRequest,
)
from drmap_backend.basemaps.service import fit_queue
from drmap_backend.datasets.service import check_sources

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


@router.post(
    "/backtest/overview",
    response_model=Overview,
    responses=ACCEPTED,
    openapi_extra=body_of(OverviewRequest),
)
async def overview(http: Request) -> Response:
    """Give the trends of some columns of a history, to choose the rows to train on."""
    request = await request_of(http, OverviewRequest)
    await run_in_threadpool(check_sources, gateway_of(http).store, request)
    return await run_on_worker(http, "overview", request, changes_nothing=True)
