"""Every failure leaves as a problem document."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from kombu.exceptions import OperationalError
from redis import RedisError
from starlette.exceptions import HTTPException

from drcore.errors import DrmapError, InputError
from drmap_schemas.problems import Problem, UnavailableError

MEDIA_TYPE = "application/problem+json"


def problem_response(problem: Problem) -> Response:
    headers = {"Retry-After": "2"} if problem.status == HTTPStatus.SERVICE_UNAVAILABLE else None
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    known = (DrmapError, HTTPException, RequestValidationError, RedisError, OperationalError)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        detail = f"{request.method} {request.url.path}: {error.detail}"
        code = status.name.lower()
        problem = Problem(title=status.phrase, status=status, code=code, detail=detail)
        response = problem_response(problem)
        response.headers.update(error.headers or {})
        return response
    return problem_response(Problem.of(_as_drmap_error(error)))


def _as_drmap_error(error: Exception) -> DrmapError:
    match error:
        case DrmapError():
            return error
        case RequestValidationError():
            return InputError("; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
        case RedisError() | OperationalError():
            return UnavailableError(f"Redis cannot take this call: {error}")
        case _:
            return DrmapError("the gateway failed; its log has the cause")
