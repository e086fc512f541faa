"""What every call goes through: an id, the access check, the metrics and the log."""

import re
import secrets
import time
from functools import partial

import structlog
from anyio import CancelScope
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drcore.errors import DrmapError
from drmap_api.access import bearer_of, is_named, is_toorpia
from drmap_api.context import Gateway
from drmap_api.problems import problem_response
from drmap_api.toorpia.errors import error_response
from drmap_backend.common.problems import Problem

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = "GET", "POST", "PUT", "PATCH", "DELETE"
_LOGGED = "request_id", "job_id", "key_name"
_FEED = "text/event-stream"

log = structlog.get_logger()


class CallMiddleware:
    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app = app
        self._gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        start = time.perf_counter()
        status = 500
        given = headers.get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        scope.setdefault("state", {})["request_id"] = request_id
        added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            app = await self._admitted(scope, headers)
            await app(scope, receive, stamped)
        finally:
            self._account(scope, status, time.perf_counter() - start)

    async def _admitted(self, scope: Scope, headers: Headers) -> ASGIApp:
        method, access = scope["method"], self._gateway.access
        if toorpia := is_toorpia(scope["path"]):
            # Its client appends paths to the URL as it is, trailing slash and all.
            scope["path"] = re.sub("//+", "/", scope["path"])
        try:
            caller = await access.check(method, scope["path"], headers)
        except DrmapError as error:
            return (error_response if toorpia else problem_response)(Problem.of(error))
        scope["state"].update(caller=caller, key_name=caller and caller.name)
        if method == "GET" and not toorpia and is_named(caller):
            return partial(self._until_revoked, bearer_of(headers))
        return self._app

    async def _until_revoked(self, secret: str, scope: Scope, receive: Receive, send: Send) -> None:
        """A feed has no end of its own, so it would outlive its key. Other replies may finish."""
        feeding = False

        async def noting(message: Message) -> None:
            nonlocal feeding
            if message["type"] == "http.response.start":
                feeding = Headers(raw=message["headers"]).get("content-type", "").startswith(_FEED)
            elif not message.get("more_body"):
                feeding = False
            await send(message)

        def end_feed() -> None:
            if feeding:
                call.cancel()

        with CancelScope() as call, self._gateway.access.keyring.watching(secret, end_feed):
            await self._app(scope, receive, noting)
        if call.cancel_called and feeding:
            await send({"type": "http.response.body"})

    def _account(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern and not the path, which a caller could fill with anything.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._gateway.telemetry.count_call(method, route, status, seconds)
        routine = route == "/ready" or (status < 400 and (method == "GET" or route == "/addplot"))
        if not routine or self._gateway.settings.log_level == "debug":
            ids = {k: v for k, v in scope["state"].items() if k in _LOGGED and v}
            report = log.error if status == 500 else log.info
            report(
                "call", method=method, route=route, status=status, seconds=round(seconds, 4), **ids
            )
