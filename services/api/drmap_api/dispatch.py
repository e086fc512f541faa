"""Hand a request to a worker, and wait a while for its answer."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus
from itertools import chain

import fastapi
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from drcore.errors import InputError
from drmap_api.context import gateway_of
from drmap_api.problems import problem_response
from drmap_backend.common.problems import ConflictError
from drmap_backend.common.schemas import Request
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, Job, Kind
from drmap_backend.jobs.store import Call, Jobs
from drmap_backend.storage.blobs import Blob

_JSON = "application/json"
_LONGEST_KEY = 200
_STREAMED_BYTES = 4 << 20


def json_response(content: object, status: int = HTTPStatus.OK) -> fastapi.Response:
    """Skips FastAPI's second validation of a reply, which costs more than a verdict."""
    return fastapi.Response(to_json(content), status, media_type=_JSON)


def csv_response(chunks: Iterable[str], name: str) -> fastapi.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


def job_response(jobs: Jobs, job: Job, result: Blob | None, status: int = 200) -> fastapi.Response:
    # The result is already JSON and may be large, so it is spliced in rather than parsed.
    head = to_json(job, exclude={"result"})[:-1] + b',"result":'
    if result is None:
        return fastapi.Response(head + b"null}", status, media_type=_JSON)
    return _result_response(jobs, result, status, head, b"}")


def prefers_async(http: fastapi.Request) -> bool:
    """A list may come as one header or as several (RFC 7240)."""
    preferences = ",".join(http.headers.getlist("prefer")).lower().split(",")
    return any(one.partition(";")[0].strip() == "respond-async" for one in preferences)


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
    jobs = gateway.store.jobs
    waits = not prefers_async(http)
    on_disk = not (waits and changes_nothing)
    job_id = await run_in_threadpool(
        jobs.submit, kind, request, call_of(http), queue, parts, on_disk
    )
    http.state.job_id = job_id
    if not (waits and await gateway.watcher.job_end(job_id, gateway.settings.wait_seconds)):
        await run_in_threadpool(jobs.persist_inputs, job_id)
    return await run_in_threadpool(_outcome, jobs, job_id, waits, success)


def _outcome(jobs: Jobs, job_id: str, waited: bool, success: HTTPStatus) -> fastapi.Response:
    job, result = jobs.get(job_id)
    if not (waited and job.ended):
        response = job_response(jobs, job, result, HTTPStatus.ACCEPTED)
        response.headers["Location"] = f"/jobs/{job.id}"
        return response
    if result is not None:
        return _result_response(jobs, result, success)
    if job.error is not None:
        return problem_response(job.error)
    raise ConflictError(f"job {job.id} was cancelled")


def _result_response(
    jobs: Jobs, result: Blob, status: int, head: bytes = b"", tail: bytes = b""
) -> fastapi.Response:
    """A large result is passed on chunk by chunk, so that the gateway never holds all of it."""
    chunks = chain([head], jobs.read_in_chunks(result), [tail])
    if result.size <= _STREAMED_BYTES:
        return fastapi.Response(b"".join(chunks), status, media_type=_JSON)
    length = {"Content-Length": str(len(head) + result.size + len(tail))}
    return StreamingResponse(chunks, status, length, _JSON)
