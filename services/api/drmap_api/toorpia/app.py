"""The application that is mounted at /toorpia."""

import hmac
import re
from typing import Annotated

from fastapi import Depends, FastAPI, Header, Request
from pydantic import BaseModel
from starlette.types import ASGIApp, Receive, Scope, Send

from drcore.errors import as_input_errors
from drmap_api.access import Access
from drmap_api.bodies import limited
from drmap_api.context import Context, Gateway
from drmap_api.problems import answer_with_problems
from drmap_api.toorpia import analyses, maps
from drmap_api.toorpia.errors import error_response
from drmap_backend.common.problems import UnauthorizedError

PREFIX = "/toorpia"
_LOGIN_BYTES = 16 << 10


def create_toorpia_app(gateway: Gateway) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.gateway = gateway
    app.post("/auth/login")(_log_in)
    for feature in (analyses, maps):
        app.include_router(feature.router, dependencies=[Depends(_check_session)])
    answer_with_problems(app, error_response)

    async def with_single_slashes(scope: Scope, receive: Receive, send: Send) -> None:
        # The client appends its paths to the URL as it is, trailing slash and all.
        scope["path"] = re.sub("//+", "/", scope["path"])
        await app(scope, receive, send)

    return with_single_slashes


def _session_key(access: Access) -> str:
    """Derived from the API key, so that it holds on every gateway and across restarts."""
    return hmac.new((access.key or "").encode(), b"toorpia session", "sha256").hexdigest()


class _Login(BaseModel):
    apiKey: str | None = None


async def _log_in(http: Request, gateway: Context) -> dict[str, str]:
    """Anyone may call this, so it reads no more than a key needs."""
    body = await limited(http, _LOGIN_BYTES, "the limit for a login").body()
    with as_input_errors():
        key = _Login.model_validate_json(body or b"{}").apiKey
    if not gateway.access.accepts(key or ""):
        raise UnauthorizedError("expected drmap's API key, which `drmap key` prints")
    return {"sessionKey": _session_key(gateway.access)}


async def _check_session(gateway: Context, session_key: Annotated[str, Header()] = "") -> None:
    expected = _session_key(gateway.access).encode()
    if gateway.access.key and not hmac.compare_digest(session_key.encode(), expected):
        raise UnauthorizedError("the session key is not valid; create the client again")
