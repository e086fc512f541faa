"""The client prints an error's `message`, and shows any other shape as an unknown error."""

from typing import Any

from fastapi import Response
from pydantic_core import to_json

from drmap_api.problems import problem_response
from drmap_backend.common.problems import Problem


def error_body(problem: Problem) -> dict[str, Any]:
    return {"message": problem.detail, "error": problem.code.upper()}


def error_response(problem: Problem) -> Response:
    response = problem_response(problem)  # For its headers, such as Retry-After.
    headers = {k: v for k, v in response.headers.items() if not k.startswith("content-")}
    return Response(to_json(error_body(problem)), problem.status, headers, "application/json")
