"""Signs of life. They come from the main process, which no fit can keep busy."""

import logging
import threading

from celery.worker.state import reserved_requests
from redis import RedisError

from drmap_store import Store
from drmap_store.broker import postpone_redelivery
from drmap_store.workers import HEARTBEAT_SECONDS, Worker

log = logging.getLogger(__name__)


class Heartbeat(threading.Thread):
    def __init__(self, store: Store, worker: Worker) -> None:
        super().__init__(name="heartbeat", daemon=True)
        self._store, self._worker = store, worker
        self._stopping = threading.Event()

    def run(self) -> None:
        warm = False
        while not self._stopping.wait(HEARTBEAT_SECONDS):
            try:
                tags = [request.message.delivery_tag for request in list(reserved_requests)]
                postpone_redelivery(self._store.redis, tags)
                # The first announcement is a child's, once it has its kernels.
                warm = warm or self._worker in self._store.workers.alive()
                if warm:
                    self._store.workers.announce(self._worker)
            except (RedisError, RuntimeError) as error:  # The latter: requests changed meanwhile.
                log.warning("a heartbeat was missed: %s", error)

    def stop(self) -> None:
        self._stopping.set()
        self.join()
        self._store.workers.withdraw(self._worker)
