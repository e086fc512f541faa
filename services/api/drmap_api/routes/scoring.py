from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from drcore.metrics.report import ScoreReport
from drmap_api.bodies import parse, receive
from drmap_api.context import Context
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_schemas.scoring import ScoreRequest

router = APIRouter(tags=["scoring"])


@router.post(
    "/score", response_model=ScoreReport, responses=ACCEPTED, openapi_extra=body_of(ScoreRequest)
)
async def score(http: Request, gateway: Context) -> Response:
    """Say how faithfully an embedding keeps distances, near and far."""
    request = await run_in_threadpool(parse, await receive(http), ScoreRequest, gateway.store)
    return await run_on_worker(gateway, http, "score", request)
