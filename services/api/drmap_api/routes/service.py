from inspect import getdoc

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from drcore.methods.registry import METHODS
from drmap_api.context import Context
from drmap_backend.common.problems import UnavailableError
from drmap_backend.workers.schemas import Health, MethodInfo, Readiness

router = APIRouter(tags=["service"])


@router.get("/methods")
def list_methods(gateway: Context) -> list[MethodInfo]:
    """List the methods that can draw a basemap."""
    offered = gateway.store.workers.methods()
    return [
        MethodInfo(
            name=name,
            available=name in offered,
            summary=getdoc(method),
            setup=method.setup(),
            max_rows=method.max_rows,
            params=method.model_json_schema()["properties"],
        )
        for name, method in METHODS.items()
    ]


@router.get("/health")
async def health(http: Request) -> Health:
    """Answer as long as the gateway runs."""
    return Health(version=http.app.version)


@router.get("/ready")
def ready(gateway: Context) -> Readiness:
    """Answer 200 once Redis and a worker answer and the kernels are compiled, and 503 before."""
    workers = gateway.store.workers.alive()
    if not gateway.compiled.is_set():
        raise UnavailableError("the gateway is still compiling its kernels")
    if not workers:
        raise UnavailableError("no worker is ready")
    return Readiness(workers=len(workers))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(gateway: Context) -> PlainTextResponse:
    """Give this gateway's metrics in Prometheus's text format."""
    return PlainTextResponse(gateway.telemetry.exposition())
