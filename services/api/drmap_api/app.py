"""The application."""

import asyncio
import gc
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from anyio import to_process
from fastapi import FastAPI

from drcore.warmup import warm_up_addplot
from drmap_api.access import TOORPIA_PREFIX, Access
from drmap_api.budget import prepare_reader_process
from drmap_api.context import Gateway
from drmap_api.middleware import CallMiddleware
from drmap_api.openapi import PROBLEM, DocumentedApp
from drmap_api.page import serve_page
from drmap_api.problems import answer_with_problems
from drmap_api.routes import (
    addplot,
    backtests,
    basemaps,
    datasets,
    drift,
    files,
    history,
    incidents,
    inspection,
    jobs,
    keys,
    monitors,
    scoring,
    status,
)
from drmap_api.settings import GatewaySettings
from drmap_api.toorpia.app import create_toorpia_app
from drmap_backend.common.addresses import is_loopback
from drmap_backend.operations.logs import configure_logs
from drmap_backend.operations.maintenance import Maintenance
from drmap_backend.operations.migration import upgrade
from drmap_backend.trends.summariser import Summariser

_SHUTDOWN_SECONDS = 5


def create_app(settings: GatewaySettings | None = None) -> FastAPI:
    app = DocumentedApp(
        title="drmap",
        summary="Score 2-D embeddings, fit basemaps on normal data, and judge new points.",
        version=version("drmap"),
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        responses=PROBLEM,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway = Gateway(settings or GatewaySettings())
    monitoring = (
        addplot,
        files,
        drift,
        monitors,
        incidents,
        backtests,
        basemaps,
        history,
        inspection,
    )
    for feature in (*monitoring, scoring, datasets, jobs, keys, status):
        app.include_router(feature.router)
    serve_page(app)
    app.mount(TOORPIA_PREFIX, create_toorpia_app(app.state.gateway))
    answer_with_problems(app)
    app.add_middleware(CallMiddleware, gateway=app.state.gateway)
    return app


def run(host: str, port: int) -> None:
    """Serve until a signal says stop."""
    app = create_app()
    gateway: Gateway = app.state.gateway
    configure_logs(gateway.settings.log_level)
    gateway.store.open()
    upgrade(gateway.store)
    gateway.store.key_source.note(gateway.access.key)
    if gateway.access.key is None and not is_loopback(gateway.settings.published_host or host):
        gateway.access = Access(gateway.store.api_key(), gateway.access.keyring)
    # A point waits this long for the GIL, several times over, while another thread is busy.
    sys.setswitchinterval(0.0002)
    uvicorn.run(
        app,
        host=host,
        port=port,
        access_log=False,
        log_config=None,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    gateway: Gateway = app.state.gateway

    def compile_kernels() -> None:
        warm_up_addplot()
        # A full collection would go through all the libraries' objects, and hold the GIL for 0.2 s.
        gc.collect()
        gc.freeze()
        gateway.compiled.set()

    threading.Thread(target=compile_kernels, name="warm-up", daemon=True).start()
    maintenance = Maintenance(gateway.store)
    maintenance.start()
    summariser = Summariser(gateway.store)
    summariser.start()
    await to_process.run_sync(prepare_reader_process)
    following = asyncio.create_task(gateway.access.keyring.follow())
    yield
    following.cancel()
    maintenance.stop()
    summariser.stop()
    await gateway.watcher.close()
    await gateway.store.async_redis.aclose()
