"""Who runs a job. A worker holds a lease and renews it; a job whose lease lapses is queued again.

So a job survives the loss of its worker, or of its message, and a long one is never run twice.
"""

from collections.abc import Mapping
from typing import Any, Literal

from redis import Redis

from drcore.errors import DrmapError, LimitError
from drmap_backend.common.problems import NotFoundError
from drmap_backend.common.settings import StoreSettings
from drmap_backend.jobs.broker import Broker
from drmap_backend.jobs.store import Jobs
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import EVEN_WHEN_FULL, Transaction, now

MAX_ATTEMPTS = 3

_START = f"""
local job, open = unpack(KEYS)
local id, holder, lease = unpack(ARGV)
if redis.call('HGET', job, 'status') ~= 'queued' then return 0 end
{EVEN_WHEN_FULL}
local now = redis.call('TIME')[1]
redis.call('HSET', job, 'status', 'running', 'progress', 0, 'holder', holder, 'started', now)
redis.call('ZADD', open, now + lease, id)
return redis.call('HINCRBY', job, 'attempts', 1)
"""


class Leases:
    def __init__(self, redis: Redis, broker: Broker, jobs: Jobs, settings: StoreSettings) -> None:
        self._redis = redis
        self._broker = broker
        self._jobs = jobs
        self._settings = settings
        self._start = redis.register_script(_START)

    def start(self, job_id: str, holder: str) -> bool:
        """False if the job has ended, or another holds it."""
        terms: list[Any] = [job_id, holder, self._settings.lease_seconds]
        return bool(self._start([keys.job(job_id), keys.OPEN_JOBS], terms))

    def report(self, job_id: str, holder: str, progress: float) -> bool:
        """Store the progress. False if the job is no longer this holder's."""
        transaction = self._held(job_id, holder)
        transaction.set_fields(keys.job(job_id), progress=round(progress, 3))
        return transaction.run()

    def renew(self, held: Mapping[str, str]) -> set[str]:
        """Renew the leases of these jobs, by holder. Gives the holders that should stop."""
        time = now(self._redis)
        limit = self._settings.job_seconds
        unwanted = set()
        for holder, job_id in held.items():
            transaction = self._held(job_id, holder)
            transaction.add("ZADD", keys.OPEN_JOBS, time + self._settings.lease_seconds, job_id)
            if not transaction.run():
                unwanted.add(holder)
            elif time - int(self._redis.hget(keys.job(job_id), "started") or time) > limit:
                cause = f"the job ran for over {limit:,} seconds (DRMAP_JOB_SECONDS)"
                self._jobs.fail(job_id, LimitError(cause))
        return unwanted

    def release(self, job_id: str, holder: str, attempt: Literal["counts", "is free"]) -> None:
        """Let the lease lapse now, if the holder is gone and the job has not ended."""
        transaction = self._held(job_id, holder)
        transaction.add("ZADD", keys.OPEN_JOBS, 0, job_id)
        transaction.add("HDEL", keys.job(job_id), "holder")
        transaction.add("HINCRBY", keys.job(job_id), "attempts", -(attempt == "is free"))
        transaction.run()

    def sweep(self) -> None:
        """Look after each job that is due: one whose lease has lapsed, or that is still waiting."""
        time = now(self._redis)
        due: Any = self._redis.zrangebyscore(keys.OPEN_JOBS, "-inf", time, withscores=True)
        waiting = self._broker.waiting() if due else set()
        for member, score in due:
            job_id = member.decode()
            transaction = Transaction(self._redis)
            # Of several sweepers only one gets the job, and none if its holder came back.
            transaction.require(int(score), "ZSCORE", keys.OPEN_JOBS, job_id)
            transaction.add("ZADD", keys.OPEN_JOBS, time + self._settings.lease_seconds, job_id)
            try:
                self._revive(job_id, transaction, waiting)
            except NotFoundError:
                self._redis.zrem(keys.OPEN_JOBS, job_id)

    def _revive(self, job_id: str, transaction: Transaction, waiting: set[str]) -> None:
        state = self._jobs.state(job_id)
        exhausted = int(state.get("attempts", 0)) >= MAX_ATTEMPTS
        if state["status"] == "running" and not exhausted:
            transaction.add("HDEL", keys.job(job_id), "holder")
            transaction.set_fields(keys.job(job_id), status="queued", progress=0)
        if not transaction.run():
            return
        if exhausted:
            cause = f"the job's worker died {MAX_ATTEMPTS} times, most likely for lack of memory"
            self._jobs.fail(job_id, DrmapError(cause))
        elif job_id not in waiting and not self._jobs.awaits_parts(state):
            self._broker.send(job_id, state["queue"])

    def _held(self, job_id: str, holder: str) -> Transaction:
        transaction = Transaction(self._redis)
        transaction.require(holder, "HGET", keys.job(job_id), "holder")
        return transaction
