"""Jobs: their inputs, their state and their results. The broker carries nothing but their ids.

A job may have parts, which are jobs too. They share its inputs, and it runs when they have ended.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, cast

from redis import Redis, RedisError

from drcore.errors import DrmapError
from drcore.parallel import run_concurrently
from drmap_backend.common.problems import (
    BusyError,
    ConflictError,
    NotFoundError,
    Problem,
    UnavailableError,
)
from drmap_backend.common.schemas import Request
from drmap_backend.common.settings import StoreSettings
from drmap_backend.datasets.store import Datasets
from drmap_backend.jobs.broker import Broker
from drmap_backend.jobs.idempotency import KEY_REUSED, digest_of
from drmap_backend.jobs.inputs import Inputs
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, Job, Kind, Status
from drmap_backend.storage import dependents, keys
from drmap_backend.storage.blobs import STAGING_SECONDS, Blob, Blobs
from drmap_backend.storage.transaction import Transaction, now

Commit = Callable[[Transaction], None]
"""Adds the writes that must happen together with a job's end, or not at all."""

# A new job's message has this long to reach its queue before a sweep takes it for lost.
_SEND_SECONDS = 5
# A job's parts make up this much of its progress. The rest is its own run after them.
_PARTS_SHARE = 0.98


@dataclass(frozen=True)
class Call:
    """What a job keeps of the HTTP call that asked for it."""

    request_id: str = ""
    idempotency_key: str | None = None


class Jobs:
    def __init__(
        self, redis: Redis, broker: Broker, datasets: Datasets, settings: StoreSettings
    ) -> None:
        self._redis = redis
        self._broker = broker
        self._datasets = datasets
        self._settings = settings
        self._blobs = Blobs(redis)

    def submit(
        self,
        kind: Kind,
        request: Request,
        call: Call,
        queue: str = DEFAULT_QUEUE,
        parts: Sequence[str] = (),
        on_disk: bool = True,
    ) -> str:
        """Store and queue a job, and give its id. `parts` has the queue of each part.

        Without `on_disk`, its inputs do not outlive Redis unless `persist_inputs` is called.
        """

        def digest() -> str:
            return digest_of(kind, request) if call.idempotency_key else ""

        if earlier := self._earlier(call, digest):
            return earlier
        if self.count_open() + len(parts) >= (limit := self._settings.max_open_jobs):
            raise BusyError(f"the queue holds its limit of {limit:,} jobs (DRMAP_MAX_OPEN_JOBS)")
        job_id = keys.new_id()
        transaction = Transaction(self._redis)
        due = now(self._redis) + _SEND_SECONDS
        part_ids = [keys.new_id() for _ in parts]
        shared = {"status": "queued", "progress": 0, "request_id": call.request_id}
        for number, (part_id, own) in enumerate(zip(part_ids, parts, strict=True)):
            transaction.set_fields(
                keys.job(part_id), **shared, kind="trial", queue=own, whole=job_id, part=number
            )
        for opened in job_id, *part_ids:
            transaction.add("ZADD", keys.OPEN_JOBS, due, opened)
        with self._blobs.staging(on_disk) as blobs:
            inputs, own_digest = run_concurrently(
                lambda: Inputs.stage(request, blobs, self._datasets), digest
            )
            if call.idempotency_key:
                claim = keys.idempotency(call.idempotency_key)
                seconds = self._settings.job_retention_seconds
                transaction.require(0, "EXISTS", claim)
                transaction.add("SET", claim, f"{own_digest} {job_id}", "EX", seconds)
            for blob in inputs.owned:
                blob.keep(transaction)
            state = {"kind": kind, "queue": queue, "parts": " ".join(part_ids)}
            state["call_id"] = call.idempotency_key or job_id
            transaction.set_fields(
                keys.job(job_id), **shared, **state, inputs=inputs.model_dump_json()
            )
            stored = transaction.run()
        if not stored:  # A repeat of this call got there first.
            return self.submit(kind, request, call, queue, parts, on_disk)
        try:
            for sent_id, own in zip(part_ids or [job_id], parts or [queue], strict=True):
                self._broker.send(sent_id, own)
        except UnavailableError as error:
            with suppress(RedisError):
                self.fail(job_id, error)
            raise
        return job_id

    def persist_inputs(self, job_id: str) -> None:
        """Have an open job's inputs on disk, or fail it if a restart has already lost them."""
        self._fail_unless(self._blobs.write_to_disk, job_id)

    def count_open(self) -> int:
        return self._redis.zcard(keys.OPEN_JOBS)

    def field_of_open(self, field: str) -> dict[str, str]:
        """By id, for the open jobs that have it."""
        job_ids = [
            raw.decode() for raw in cast(list[bytes], self._redis.zrange(keys.OPEN_JOBS, 0, -1))
        ]
        reads = self._redis.pipeline(transaction=False)
        for job_id in job_ids:
            reads.hget(keys.job(job_id), field)
        values = zip(job_ids, reads.execute(), strict=True)
        return {job_id: value.decode() for job_id, value in values if value}

    def borrowed_blobs(self) -> set[str]:
        """The ids of the blobs that open jobs need."""
        inputs = map(Inputs.model_validate_json, self.field_of_open("inputs").values())
        return {table.blob.id for one in inputs for table in one.tables.values()}

    def request[SomeRequest: Request](
        self, job_id: str, request_type: type[SomeRequest]
    ) -> SomeRequest:
        return self.inputs(job_id).request(request_type, self._blobs)

    def inputs(self, job_id: str) -> Inputs:
        if (stored := self.state(job_id).get("inputs")) is None:
            raise ConflictError(f"job {job_id} has ended")
        return Inputs.model_validate_json(stored)

    def fingerprint(self, job_id: str, without: str) -> Hashable:
        """Equal for jobs with the same options and datasets, one matrix aside. None if another
        matrix came with the call, since no later job can then be known to have the same."""
        inputs = self.inputs(job_id)
        blobs = {name: table.blob for name, table in inputs.tables.items() if name != without}
        if inputs.files or any(blob in inputs.owned for blob in blobs.values()):
            return None
        return inputs.digest, *((name, blob.id) for name, blob in blobs.items())

    def get(self, job_id: str) -> tuple[Job, Blob | None]:
        """The job, and where the JSON of its result is kept, which may be large."""
        state = self.state(job_id)
        error = Problem.model_validate_json(state["error"]) if "error" in state else None
        job = Job.model_validate(state | {"id": job_id, "error": error, "result": None})
        if not job.ended and (parts := self._parts(state)):
            shares = [
                float(share) if status in (b"queued", b"running") else 1 for status, share in parts
            ]
            job.progress = round(_PARTS_SHARE * sum(shares) / len(shares), 3)
            job.status = "queued" if all(status == b"queued" for status, _ in parts) else "running"
        return job, _result(state)

    def times(self, job_id: str) -> list[datetime | None]:
        """When the job last started, and when it ended."""
        seconds: Any = self._redis.hmget(keys.job(job_id), ["started", "ended"])
        return [time and datetime.fromtimestamp(int(time), UTC) for time in seconds]

    def read(self, result: Blob) -> bytearray:
        return self._blobs.read(result)

    def read_in_chunks(self, result: Blob) -> Iterator[bytes]:
        return self._blobs.chunks(result)

    def state(self, job_id: str) -> dict[str, str]:
        state = cast(dict[bytes, bytes], self._redis.hgetall(keys.job(job_id)))
        if not state:
            raise NotFoundError("job", job_id)
        return {name.decode(): value.decode() for name, value in state.items()}

    def awaits_parts(self, state: dict[str, str]) -> bool:
        return any(status in (b"queued", b"running") for status, _ in self._parts(state))

    def finish(
        self, job_id: str, result: bytes, commit: Commit | None = None, basemap_id: str = ""
    ) -> None:
        """Store the result together with whatever `commit` adds, unless the job has ended.

        With a `basemap_id`, the job and its result are removed when that basemap is deleted.
        """
        transaction = self._ending(job_id)
        seconds = self._settings.job_retention_seconds
        with self._blobs.staging() as blobs:
            blob = blobs.stage(result)
            blob.keep(transaction, seconds)
            if commit:
                commit(transaction)
            if basemap_id:
                names = [keys.job(job_id), keys.job_ended(job_id), *blob.chunks]
                dependents.attach(
                    self._redis, transaction, basemap_id, names, STAGING_SECONDS + seconds
                )
            self._end(job_id, transaction, "done", progress="1", result=blob.model_dump_json())

    def fail(self, job_id: str, error: DrmapError) -> None:
        self._end(job_id, self._ending(job_id), "failed", error=Problem.of(error).model_dump_json())

    def cancel(self, job_id: str) -> None:
        transaction = self._ending(job_id)
        transaction.require(0, "HEXISTS", keys.job(job_id), "sealed")
        self._end(job_id, transaction, "cancelled")

    def forget(self, job_id: str) -> None:
        """Cancel the job if it is open, and remove it with its result."""
        self.cancel(job_id)
        if "queue" in self.state(job_id):
            raise ConflictError(f"job {job_id} is recording its points; try again when it is done")
        self._remove(job_id)

    def seal(self, job_id: str) -> None:
        """From here on the job cannot be cancelled, since that would leave half of its writes."""
        transaction = self._ending(job_id)
        transaction.set_fields(keys.job(job_id), sealed=1)
        if not transaction.run():
            raise ConflictError(f"job {job_id} has ended")

    def _fail_unless(self, succeeds: Callable[[Blob], None], job_id: str) -> None:
        """Try it on each of the job's inputs that was staged in memory only."""
        try:
            for blob in _owned(self.state(job_id)):
                if not blob.on_disk:
                    succeeds(blob)
        except UnavailableError as error:
            self.fail(job_id, error)

    def _ending(self, job_id: str) -> Transaction:
        transaction = Transaction(self._redis)
        transaction.require(1, "HEXISTS", keys.job(job_id), "queue")  # Only an open job has one.
        return transaction

    def _end(self, job_id: str, transaction: Transaction, status: Status, **more: str) -> None:
        state = self.state(job_id)
        key = keys.job(job_id)
        signal = keys.job_ended(job_id)
        for blob in _owned(state):
            blob.drop(transaction)
        transaction.add("HDEL", key, "inputs", "queue", "holder")
        transaction.set_fields(key, status=status, ended=now(self._redis), **more)
        transaction.add("ZREM", keys.OPEN_JOBS, job_id)
        transaction.add("XADD", signal, "*", "status", status)
        for kept in key, signal:
            transaction.add("EXPIRE", kept, self._settings.job_retention_seconds)
        if not transaction.run():
            return
        for part_id in state.get("parts", "").split():
            with suppress(NotFoundError):
                self._remove(part_id)
        if "whole" in state:
            with suppress(NotFoundError, UnavailableError):  # The sweeper would queue it later.
                whole = self.state(state["whole"])
                if "queue" in whole and not self.awaits_parts(whole):
                    self._broker.send(state["whole"], whole["queue"])

    def _remove(self, job_id: str) -> None:
        transaction = Transaction(self._redis)
        if result := _result(self.state(job_id)):
            result.drop(transaction)
        transaction.add("UNLINK", keys.job(job_id), keys.job_ended(job_id))
        transaction.add("ZREM", keys.OPEN_JOBS, job_id)
        transaction.run()

    def _parts(self, state: dict[str, str]) -> list[Any]:
        reads = self._redis.pipeline(transaction=False)
        for part_id in state.get("parts", "").split():
            reads.hmget(keys.job(part_id), ["status", "progress"])
        return reads.execute()

    def _earlier(self, call: Call, digest: Callable[[], str]) -> str | None:
        """The job that this key started, unless there is none or it failed by no fault of the
        call's. A gateway that judges points itself claims their key with an empty job id."""
        if not call.idempotency_key:
            return None
        claim = keys.idempotency(call.idempotency_key)
        if (held := cast(bytes | None, self._redis.get(claim))) is None:
            return None
        their_digest, _, job_id = held.decode().rpartition(" ")
        if their_digest != digest():
            raise ConflictError(KEY_REUSED)
        with suppress(NotFoundError):
            self._fail_unless(self._blobs.check_whole, job_id)
            error = self.state(job_id).get("error")
            if not error or Problem.model_validate_json(error).code != UnavailableError.code:
                return job_id
        transaction = Transaction(self._redis)
        transaction.require(held.decode(), "GET", claim)
        transaction.add("UNLINK", claim)
        transaction.run()
        return None


def _owned(state: dict[str, str]) -> list[Blob]:
    return Inputs.model_validate_json(state["inputs"]).owned if "inputs" in state else []


def _result(state: dict[str, str]) -> Blob | None:
    return Blob.model_validate_json(state["result"]) if "result" in state else None
