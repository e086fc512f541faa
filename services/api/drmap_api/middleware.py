"""What every call goes through: an id, the access check, the metrics and the log."""

import re
import secrets
import time

import structlog
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drcore.errors import DrmapError
from drmap_api.context import Gateway
from drmap_api.problems import problem_response
from drmap_api.toorpia.app import PREFIX
from drmap_api.toorpia.errors import error_response
from drmap_backend.common.problems import Problem

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)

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
            await self._admitted(scope, headers)(scope, receive, stamped)
        finally:
            self._account(scope, status, time.perf_counter() - start)

    def _admitted(self, scope: Scope, headers: Headers) -> ASGIApp:
        try:
            self._gateway.access.check(scope["path"], headers)
        except DrmapError as error:
            respond = error_response if scope["path"].startswith(PREFIX) else problem_response
            return respond(Problem.of(error))
        return self._app

    def _account(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern and not the path, which a caller could fill with anything.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in ("GET", "POST", "DELETE") else "other"
        self._gateway.telemetry.count_call(method, route, status, seconds)
        routine = route == "/ready" or (status < 400 and (method == "GET" or route == "/addplot"))
        if not routine or self._gateway.settings.log_level == "debug":
            ids = {k: v for k, v in scope["state"].items() if k in ("request_id", "job_id")}
            report = log.error if status == 500 else log.info
            report(
                "call", method=method, route=route, status=status, seconds=round(seconds, 4), **ids
            )
