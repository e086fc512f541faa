"""The service's methods, health and metrics."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from drmap_api.context import Context
from drmap_backend.common.problems import UnavailableError
from drmap_backend.workers import service
from drmap_backend.workers.schemas import Health, MethodInfo, Readiness

router = APIRouter(tags=["service"])


@router.get("/methods")
def list_methods(gateway: Context) -> list[MethodInfo]:
    """List the methods that can draw a basemap."""
    return service.methods(gateway.store)


@router.get("/health")
async def health(http: Request) -> Health:
    """Answer as long as the gateway runs."""
    return Health(version=http.app.version)


@router.get("/ready")
def ready(gateway: Context) -> Readiness:
    """Answer 200 once Redis and a worker answer and the kernels are compiled, and 503 before."""
    readiness = service.readiness(gateway.store)
    if not gateway.compiled.is_set():
        raise UnavailableError("the gateway is still compiling its kernels")
    return readiness


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(gateway: Context) -> PlainTextResponse:
    """Give this gateway's metrics in Prometheus's text format."""
    return PlainTextResponse(gateway.telemetry.exposition())
