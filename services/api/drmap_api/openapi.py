"""The parts of the OpenAPI document that FastAPI cannot work out itself."""

import json
from typing import Annotated, Any

from fastapi import FastAPI, Path

from drmap_api.problems import MEDIA_TYPE
from drmap_api.roles import role_needed
from drmap_backend.common.problems import Problem
from drmap_backend.common.schemas import EXAMPLE_ID, FieldKind, Request
from drmap_backend.jobs.schemas import Job

Id = Annotated[str, Path(description="The id from an earlier reply.", examples=[EXAMPLE_ID])]

PROBLEM: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "The call failed.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}},
    }
}
ACCEPTED: dict[int | str, dict[str, Any]] = {
    202: {
        "model": Job,
        "description": "The work goes on as a job.",
        "headers": {"Location": {"description": "The job.", "schema": {"type": "string"}}},
    }
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` asks for the job at once, without the wait of up to 60 s.",
    "schema": {"type": "string"},
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat of a call with the same key is carried out once.",
    "schema": {"type": "string", "maxLength": 200},
}
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "A key whose role is at least the operation's `x-role`, in the order `read`, "
    "`send`, `operate`, `admin`. A gateway on loopback without DRMAP_API_KEY needs none.",
}


class DocumentedApp(FastAPI):
    """Its document gives the role that each operation needs."""

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"key": _KEY}
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                if role := role_needed(method.upper(), path):
                    operation |= {"x-role": role, "security": [{"key": [role]}]}
                    refusal = {"description": f"The call needs the role `{role}`."}
                    operation["responses"]["403"] = PROBLEM["default"] | refusal
        return document


def body_of(request_type: type[Request], *, job: bool = True) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body."""
    schema = request_type.model_json_schema()
    files = {
        name: {
            "type": "string",
            "contentMediaType": "application/octet-stream",
            "description": field.description,
        }
        for name, field in request_type.model_fields.items()
        if any(kind in field.metadata for kind in FieldKind)
    }
    content = {
        "application/json": {"schema": schema, "example": request_type.example},
        "multipart/form-data": {"schema": schema | {"properties": schema["properties"] | files}},
    }
    body = {"requestBody": {"required": True, "content": content}}
    return body | {"parameters": [_PREFER, _IDEMPOTENCY_KEY]} if job else body


def json_body_of(request_type: type[Request], *, job: bool = False) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads a small JSON body."""
    schema = request_type.model_json_schema()
    content = {"application/json": {"schema": schema, "example": request_type.example}}
    body = {"requestBody": {"required": "required" in schema, "content": content}}
    return body | {"parameters": [_PREFER, _IDEMPOTENCY_KEY]} if job else body


def upload_of(request_type: type[Request]) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes only a form."""
    content = {"multipart/form-data": {"schema": request_type.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def file_of(media_type: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a download."""
    return {200: {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}}


def render(app: FastAPI) -> str:
    return json.dumps(app.openapi(), indent=2, ensure_ascii=False)
