"""Hand a request to a worker, and wait a while for its answer."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus

import fastapi
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from drcore.errors import InputError
from drmap_api.context import gateway_of
from drmap_api.problems import problem_response
from drmap_schemas.base import Request
from drmap_schemas.jobs import Job, Kind
from drmap_schemas.problems import ConflictError
from drmap_store.broker import DEFAULT_QUEUE
from drmap_store.jobs import Call

_LONGEST_KEY = 200


def json_response(content: object, status: int = HTTPStatus.OK) -> fastapi.Response:
    """Skips FastAPI's second validation of a reply, which costs more than a verdict."""
    body = memoryview(content) if isinstance(content, bytearray) else to_json(content)
    return fastapi.Response(body, status, media_type="application/json")


def csv_response(chunks: Iterable[str], name: str) -> fastapi.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


def job_response(job: Job, result: bytearray | None, status: int = 200) -> fastapi.Response:
    # The result is already JSON and may be large, so it is spliced in rather than parsed.
    head = bytearray(to_json(job, exclude={"result"})[:-1])
    return json_response(head + b',"result":' + (result or b"null") + b"}", status)


def prefers_async(http: fastapi.Request) -> bool:
    return "respond-async" in http.headers.get("prefer", "").lower()


def call_of(http: fastapi.Request) -> Call:
    key = http.headers.get("idempotency-key")
    if key and len(key) > _LONGEST_KEY:
        raise InputError(f"Idempotency-Key: expected at most {_LONGEST_KEY} characters")
    return Call(http.state.request_id, key or None)


async def run_on_worker(
    http: fastapi.Request,
    kind: Kind,
    request: Request,
    *,
    queue: str = DEFAULT_QUEUE,
    parts: Sequence[str] = (),
    success: HTTPStatus = HTTPStatus.OK,
    changes_nothing: bool = False,
) -> fastapi.Response:
    """If the work changes nothing, its data need not wait for the disk until a 202 promises it."""
    gateway = gateway_of(http)
    jobs, waits = gateway.store.jobs, not prefers_async(http)
    on_disk = not (waits and changes_nothing)
    job_id = await run_in_threadpool(
        jobs.submit, kind, request, call_of(http), queue, parts, on_disk
    )
    http.state.job_id = job_id
    if not (waits and await gateway.watcher.job_end(job_id, gateway.settings.wait_seconds)):
        await run_in_threadpool(jobs.secure, job_id)
    job, result = await run_in_threadpool(jobs.get, job_id)
    if not (waits and job.ended):
        response = job_response(job, result, HTTPStatus.ACCEPTED)
        response.headers["Location"] = f"/jobs/{job.id}"
        return response
    if result is not None:
        return json_response(result, success)
    if job.error is not None:
        return problem_response(job.error)
    raise ConflictError(f"job {job.id} was cancelled")
