"""The client knows no 202, so its calls wait for their jobs."""

import asyncio

from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from drcore.errors import DrmapError
from drmap_api.context import Gateway
from drmap_backend.common.problems import ConflictError, Problem
from drmap_backend.jobs.schemas import Job
from drmap_backend.storage.blobs import Blob

_WAIT_SECONDS = 10
_OUTAGE_SECONDS = 120


async def job_end(gateway: Gateway, job_id: str) -> tuple[Job, Blob | None]:
    """The client waits for ever, and might send accepted work again after a 503."""
    outage = 0
    while True:
        try:
            await gateway.watcher.job_end(job_id, _WAIT_SECONDS)
            if (found := await run_in_threadpool(gateway.store.jobs.get, job_id))[0].ended:
                return found
        except RedisError as error:
            if (outage := outage + 1) > _OUTAGE_SECONDS:
                raise DrmapError(f"Redis went away while job {job_id} ran") from error
            await asyncio.sleep(1)


def problem_of(job: Job) -> Problem:
    return job.error or Problem.of(ConflictError(f"job {job.id} was cancelled"))
