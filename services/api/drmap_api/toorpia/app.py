"""The application that is mounted at /toorpia. The gateway's middleware checks its sessions."""

from fastapi import FastAPI, Request
from pydantic import BaseModel

from drcore.errors import as_input_errors
from drmap_api.bodies import limited
from drmap_api.context import Context, Gateway
from drmap_api.problems import answer_with_problems
from drmap_api.toorpia import analyses, maps
from drmap_api.toorpia.errors import error_response

_LOGIN_BYTES = 16 << 10


def create_toorpia_app(gateway: Gateway) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.gateway = gateway
    app.post("/auth/login")(_log_in)
    for feature in (analyses, maps):
        app.include_router(feature.router)
    answer_with_problems(app, error_response)
    return app


class _Login(BaseModel):
    apiKey: str | None = None


async def _log_in(http: Request, gateway: Context) -> dict[str, str]:
    """Anyone may call this, so it reads no more than a key needs."""
    body = await limited(http, _LOGIN_BYTES, "the limit for a login").body()
    with as_input_errors():
        key = _Login.model_validate_json(body or b"{}").apiKey
    return {"sessionKey": await gateway.access.log_in(key or "")}
