"""Signs of life. They come from the main process, which no fit can keep busy."""

import os
import signal
from contextlib import suppress

import structlog
from billiard import active_children
from celery.worker import state

from drmap_backend.store import Store
from drmap_backend.workers.store import Worker

# A cancelled job gets this many beats to stop by itself.
_GRACE_BEATS = 2

log = structlog.get_logger()


def holder_of(worker: Worker, message_id: str, process_id: int) -> str:
    return f"{worker.name} {message_id} {process_id}"


class Heartbeat:
    def __init__(self, store: Store, worker: Worker) -> None:
        self._store = store
        self._worker = worker
        self._warm = False
        self._held: dict[str, str] = {}
        self._gone: dict[str, str] = {}
        self._unwanted: dict[str, int] = {}

    def beat(self) -> None:
        if state.should_terminate is not None:
            # Celery would wait for a child that is warming up, or has only just been given a job.
            for child in active_children():
                _kill(child.pid)
        requests = {
            holder_of(self._worker, r.id, r.worker_pid): r for r in list(state.active_requests)
        }
        held = {holder: request.args[0] for holder, request in requests.items()}
        # A beat late, since Celery ends its children just before it says that it is stopping.
        if state.should_terminate is None and state.should_stop is None:
            for holder, job_id in self._gone.items():
                self._store.leases.release(job_id, holder, "counts")
        self._gone = {holder: self._held[holder] for holder in self._held.keys() - held.keys()}
        self._held = held
        unwanted = self._store.leases.renew(held)
        self._unwanted = {holder: self._unwanted.get(holder, 0) + 1 for holder in unwanted}
        for holder, beats in self._unwanted.items():
            if beats > _GRACE_BEATS and requests[holder] in state.active_requests:
                log.info("killing the process of an unwanted job", job_id=held[holder])
                _kill(requests[holder].worker_pid)
        # The first announcement is a child's, once it has its kernels.
        self._warm = self._warm or self._worker in self._store.workers.alive()
        if self._warm:
            self._store.workers.announce(self._worker)

    def hand_back(self) -> None:
        """The worker is stopping, which is no fault of its jobs."""
        for job_id, holder in self._store.jobs.field_of_open("holder").items():
            if holder.startswith(f"{self._worker.name} "):
                self._store.leases.release(job_id, holder, "is free")
        self._store.workers.withdraw(self._worker)


def _kill(process_id: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(process_id, signal.SIGKILL)
