"""Jobs: their inputs, their state and their results. The broker carries nothing but their ids."""

from collections.abc import Callable, Hashable
from hashlib import sha256
from typing import Any, TypeVar, cast

from pydantic import BaseModel
from pydantic_core import from_json, to_json
from redis import Redis
from redis.client import Pipeline

from drcore.errors import DrmapError
from drcore.tables.table import Table
from drmap_schemas.base import Bulk, Request
from drmap_schemas.jobs import Job, Kind, Status
from drmap_schemas.problems import ConflictError, NotFoundError, Problem
from drmap_store import keys
from drmap_store.blobs import Blob, Blobs, StoredTable

MAX_ATTEMPTS = 3

SomeRequest = TypeVar("SomeRequest", bound=Request)
Commit = Callable[[Pipeline], None]

_START = """
local status = redis.call('HGET', KEYS[1], 'status')
if status ~= 'queued' and status ~= 'running' then return 0 end
redis.call('HSET', KEYS[1], 'status', 'running', 'progress', 0)
return redis.call('HINCRBY', KEYS[1], 'attempts', 1)
"""
_REPORT = """
if redis.call('HGET', KEYS[1], 'status') ~= 'running' then return 0 end
redis.call('HSET', KEYS[1], 'progress', ARGV[1])
return 1
"""


class _Inputs(BaseModel):
    options: Blob
    digest: str
    tables: dict[str, StoredTable]
    owned: list[Blob]
    """What goes when the job ends. A dataset's blob is only borrowed."""


class Jobs:
    def __init__(self, redis: Redis, retention_seconds: int) -> None:
        self._redis, self._blobs, self._retention = redis, Blobs(redis), retention_seconds
        self._start, self._report = redis.register_script(_START), redis.register_script(_REPORT)

    def create(self, kind: Kind, request: Request) -> Job:
        """Store a request whose matrices are tables, or the places of stored ones."""
        options = dict(request)
        matrices = {name: options.pop(name) for name in request.fields_of(Bulk.MATRIX)}
        text = to_json(options, fallback=lambda array: array.tolist())
        blob = self._blobs.stage(text)
        inputs = _Inputs(options=blob, digest=sha256(text).hexdigest(), tables={}, owned=[blob])
        for name, matrix in matrices.items():
            if isinstance(matrix, Table):
                inputs.tables[name] = self._blobs.stage_table(matrix)
                inputs.owned.append(inputs.tables[name].blob)
            elif matrix is not None:
                inputs.tables[name] = matrix
        job = Job(id=keys.new_id(), kind=kind, status="queued", progress=0)
        state = job.model_dump(include={"kind", "status", "progress"})
        state["inputs"] = inputs.model_dump_json()
        transaction = self._redis.pipeline()
        transaction.hset(keys.job(job.id), mapping=cast(Any, state))
        for blob in inputs.owned:
            blob.keep(transaction)
        transaction.execute()
        return job

    def request(self, job_id: str, request_type: type[SomeRequest]) -> SomeRequest:
        inputs = self._inputs(job_id)
        tables = {name: self._blobs.read_table(table) for name, table in inputs.tables.items()}
        return request_type(**from_json(self._blobs.read(inputs.options)), **tables)

    def fingerprint(self, job_id: str, without: str) -> Hashable:
        """Equal for jobs with the same options and datasets, one matrix aside. None if another
        matrix came with the call, since no later job can then be known to have the same."""
        inputs = self._inputs(job_id)
        blobs = {name: table.blob for name, table in inputs.tables.items() if name != without}
        if any(blob in inputs.owned for blob in blobs.values()):
            return None
        return inputs.digest, *((name, blob.id) for name, blob in blobs.items())

    def get(self, job_id: str) -> tuple[Job, bytearray | None]:
        """The job, and apart from it the JSON of its result, which may be large."""
        state = self._state(job_id)
        error = Problem.model_validate_json(state["error"]) if "error" in state else None
        job = Job.model_validate(state | {"id": job_id, "error": error, "result": None})
        if "result" not in state:
            return job, None
        return job, self._blobs.read(Blob.model_validate_json(state["result"]))

    def start(self, job_id: str) -> bool:
        """Count an attempt. False if the job has ended, or has now had too many."""
        attempts = self._start([keys.job(job_id)])
        if attempts > MAX_ATTEMPTS:
            cause = f"the job's worker died {MAX_ATTEMPTS} times, most likely for lack of memory"
            self.fail(job_id, DrmapError(cause))
        return bool(0 < attempts <= MAX_ATTEMPTS)

    def report(self, job_id: str, progress: float) -> bool:
        """Store the progress. False if the job is no longer wanted."""
        return bool(self._report([keys.job(job_id)], [round(progress, 3)]))

    def finish(self, job_id: str, result: bytes, commit: Commit | None = None) -> bool:
        """Store the result together with whatever `commit` adds. False if the job had ended."""
        blob = self._blobs.stage(result)

        def keep(transaction: Pipeline) -> None:
            blob.keep(transaction, self._retention)
            if commit:
                commit(transaction)

        finished = self._end(job_id, "done", keep, progress="1", result=blob.model_dump_json())
        if not finished:
            blob.drop(self._redis)
        return finished

    def fail(self, job_id: str, error: DrmapError) -> None:
        self._end(job_id, "failed", error=Problem.of(error).model_dump_json())

    def cancel(self, job_id: str) -> None:
        self._end(job_id, "cancelled")

    def _end(self, job_id: str, status: Status, commit: Commit | None = None, **more: str) -> bool:
        key, signal = keys.job(job_id), keys.job_ended(job_id)

        def end(transaction: Pipeline) -> bool:
            stored = cast(bytes | None, transaction.hget(key, "inputs"))
            if stored is None:  # Only a job that has not ended still has its inputs.
                return False
            transaction.multi()
            for blob in _Inputs.model_validate_json(stored).owned:
                blob.drop(transaction)
            transaction.hdel(key, "inputs")
            transaction.hset(key, "status", status, cast(Any, more))
            transaction.xadd(signal, {"status": status})
            transaction.expire(key, self._retention)
            transaction.expire(signal, self._retention)
            if commit:
                commit(transaction)
            return True

        return bool(self._redis.transaction(cast(Any, end), key, value_from_callable=True))

    def _inputs(self, job_id: str) -> _Inputs:
        if (stored := self._state(job_id).get("inputs")) is None:
            raise ConflictError(f"job {job_id} has ended")
        return _Inputs.model_validate_json(stored)

    def _state(self, job_id: str) -> dict[str, Any]:
        state = cast(dict[bytes, bytes], self._redis.hgetall(keys.job(job_id)))
        if not state:
            raise NotFoundError("job", job_id)
        return {name.decode(): value.decode() for name, value in state.items()}
