"""Hand a request to a worker, and wait a while for its answer."""

from http import HTTPStatus

import fastapi
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from drmap_api.context import Gateway
from drmap_api.problems import problem_response
from drmap_schemas.base import Request
from drmap_schemas.jobs import Job, Kind
from drmap_schemas.problems import ConflictError, UnavailableError
from drmap_store.broker import DEFAULT_QUEUE, TASK


def json_response(content: object, status: int = HTTPStatus.OK) -> fastapi.Response:
    """Skips FastAPI's second validation of a reply, which costs more than a verdict."""
    body = memoryview(content) if isinstance(content, bytearray) else to_json(content)
    return fastapi.Response(body, status, media_type="application/json")


def job_response(job: Job, result: bytearray | None, status: int = 200) -> fastapi.Response:
    # The result is already JSON and may be large, so it is spliced in rather than parsed.
    head = bytearray(to_json(job, exclude={"result"})[:-1])
    return json_response(head + b',"result":' + (result or b"null") + b"}", status)


def prefers_async(http: fastapi.Request) -> bool:
    return "respond-async" in http.headers.get("prefer", "").lower()


async def run_on_worker(
    gateway: Gateway,
    http: fastapi.Request,
    kind: Kind,
    request: Request,
    *,
    queue: str = DEFAULT_QUEUE,
    success: HTTPStatus = HTTPStatus.OK,
) -> fastapi.Response:
    job, result = await run_in_threadpool(_enqueue, gateway, kind, request, queue), None
    if not prefers_async(http):
        await gateway.watcher.job_end(job.id, gateway.settings.wait_seconds)
        job, result = await run_in_threadpool(gateway.store.jobs.get, job.id)
    if result is not None:
        return json_response(result, success)
    if job.error is not None:
        return problem_response(job.error)
    if job.ended:
        raise ConflictError(f"job {job.id} was cancelled")
    response = job_response(job, None, HTTPStatus.ACCEPTED)
    response.headers["Location"] = f"/jobs/{job.id}"
    return response


def _enqueue(gateway: Gateway, kind: Kind, request: Request, queue: str) -> Job:
    job = gateway.store.jobs.create(kind, request)
    try:
        gateway.celery.send_task(TASK, [job.id, kind], task_id=job.id, queue=queue)
    except Exception:
        gateway.store.jobs.fail(job.id, UnavailableError("the job could not be queued"))
        raise
    return job
