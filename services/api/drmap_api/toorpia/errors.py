"""The client prints an error's `message`, and shows any other shape as an unknown error."""

from typing import Any

from fastapi import Response

from drmap_api.dispatch import json_response
from drmap_schemas.problems import Problem


def error_body(problem: Problem) -> dict[str, Any]:
    return {"message": problem.detail, "error": problem.code.upper()}


def error_response(problem: Problem) -> Response:
    return json_response(error_body(problem), problem.status)
