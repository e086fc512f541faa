"""Following and cancelling jobs."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.context import Context
from drmap_api.dispatch import job_response
from drmap_api.openapi import Id
from drmap_backend.jobs.schemas import Job

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.get("/{id}", response_model=Job)
async def get_job(
    id: Id,
    gateway: Context,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for its end.")] = 0,
) -> Response:
    """Get a job's progress, and its result once it is done."""
    jobs = gateway.store.jobs
    job, result = await run_in_threadpool(jobs.get, id)
    if wait and not job.ended:
        await gateway.watcher.job_end(id, wait)
        job, result = await run_in_threadpool(jobs.get, id)
    return await run_in_threadpool(job_response, jobs, job, result)


@router.delete("/{id}", response_model=Job, responses={204: {"description": "It is forgotten."}})
def cancel_job(
    id: Id,
    gateway: Context,
    forget: Annotated[bool, Query(description="Also remove it, with its result.")] = False,
) -> Response:
    """Cancel a job. One that has ended, or has begun to record points, is left as it is."""
    jobs = gateway.store.jobs
    if forget:
        jobs.forget(id)
        return Response(status_code=HTTPStatus.NO_CONTENT)
    jobs.cancel(id)
    return job_response(jobs, *jobs.get(id))
