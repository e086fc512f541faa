"""Signs of life. They come from the main process, which no fit can keep busy."""

import os
import signal
from contextlib import suppress

import structlog
from celery.worker.state import active_requests

from drmap_store import Store
from drmap_store.workers import Worker

# A cancelled job gets this many beats to stop by itself.
_GRACE_BEATS = 2

log = structlog.get_logger()


def holder_of(message_id: str, process_id: int) -> str:
    return f"{message_id} {process_id}"


class Heartbeat:
    def __init__(self, store: Store, worker: Worker) -> None:
        self._store, self._worker, self._warm = store, worker, False
        self._held: dict[str, str] = {}
        self._unwanted: dict[str, int] = {}

    def beat(self) -> None:
        requests = {holder_of(r.id, r.worker_pid): r for r in list(active_requests)}
        held = {holder: request.args[0] for holder, request in requests.items()}
        for holder in self._held.keys() - held.keys():
            self._store.leases.release(self._held[holder], holder, "counts")
        self._held = held
        unwanted = self._store.leases.renew(held)
        self._unwanted = {holder: self._unwanted.get(holder, 0) + 1 for holder in unwanted}
        for holder, beats in self._unwanted.items():
            if beats > _GRACE_BEATS and requests[holder] in active_requests:
                log.info("killing the process of an unwanted job", job_id=held[holder])
                with suppress(ProcessLookupError):
                    os.kill(requests[holder].worker_pid, signal.SIGKILL)
        # The first announcement is a child's, once it has its kernels.
        self._warm = self._warm or self._worker in self._store.workers.alive()
        if self._warm:
            self._store.workers.announce(self._worker)

    def hand_back(self) -> None:
        """The worker is stopping, which is no fault of its jobs."""
        for holder, job_id in self._held.items():
            self._store.leases.release(job_id, holder, "is free")
        self._store.workers.withdraw(self._worker)
