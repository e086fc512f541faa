"""The application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from drcore.warmup import warm_up_addplot
from drmap_api.context import Gateway
from drmap_api.openapi import PROBLEM
from drmap_api.problems import answer_with_problems
from drmap_api.routes import addplot, basemaps, datasets, history, jobs, scoring, service
from drmap_api.settings import GatewaySettings

_SHUTDOWN_SECONDS = 3


def create_app(settings: GatewaySettings | None = None) -> FastAPI:
    app = FastAPI(
        title="drmap",
        summary="Score 2-D embeddings, fit basemaps on normal data, and judge new points.",
        version=version("drmap"),
        lifespan=_lifespan,
        responses=PROBLEM,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway = Gateway(settings or GatewaySettings())
    for feature in (addplot, scoring, basemaps, history, datasets, jobs, service):
        app.include_router(feature.router)
    answer_with_problems(app)
    return app


def run(host: str, port: int) -> None:
    """Serve until a signal says stop."""
    app = create_app()
    app.state.gateway.store.open()
    uvicorn.run(
        app,
        host=host,
        port=port,
        access_log=False,
        log_level="warning",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    gateway: Gateway = app.state.gateway

    def compile_kernels() -> None:
        warm_up_addplot()
        gateway.compiled.set()

    threading.Thread(target=compile_kernels, name="warm-up", daemon=True).start()
    yield
    await gateway.watcher.close()
    await gateway.store.async_redis.aclose()
