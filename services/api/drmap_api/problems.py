"""Every failure leaves as a problem document."""

from collections.abc import Callable
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from drcore.errors import DrmapError, InputError, LimitError
from drmap_backend.common.problems import Problem
from drmap_backend.storage.outages import unavailable

MEDIA_TYPE = "application/problem+json"
_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "10"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "2"},
}


def problem_response(problem: Problem) -> Response:
    return Response(
        problem.model_dump_json(), problem.status, _HEADERS.get(problem.status), MEDIA_TYPE
    )


def answer_with_problems(
    app: FastAPI, respond: Callable[[Problem], Response] = problem_response
) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            return respond(Problem.of(_as_drmap_error(error)))
        status = HTTPStatus(error.status_code)
        detail = f"{request.method} {request.url.path}: {error.detail}"
        code = status.name.lower()
        response = respond(Problem(title=status.phrase, status=status, code=code, detail=detail))
        response.headers.update(error.headers or {})
        return response

    known = (
        DrmapError,
        HTTPException,
        RequestValidationError,
        RedisError,
        MemoryError,
        ClientDisconnect,
    )
    for kind in (*known, Exception):
        app.add_exception_handler(kind, answer)


def _as_drmap_error(error: Exception) -> DrmapError:
    match error:
        case DrmapError():
            return error
        case RequestValidationError():
            return InputError("; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
        case MemoryError():
            return LimitError("the call needs more memory than the gateway has")
        case ClientDisconnect():
            return InputError("body: the caller hung up")
        case RedisError():
            return unavailable(error)
        case _:
            return DrmapError("the gateway failed; its log has the cause")
