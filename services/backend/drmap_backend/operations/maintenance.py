"""Work that no call asks for. Every gateway and worker does it, so that any one is enough."""

import threading
from collections.abc import Callable

import structlog

from drmap_backend.datasets.service import expire_unused
from drmap_backend.storage.transaction import now
from drmap_backend.store import Store
from drmap_backend.workers.store import HEARTBEAT_SECONDS

# After Redis was away, every lease looks lapsed until its holder has had time to renew it.
_PATIENT_BEATS = 3

log = structlog.get_logger()


class Maintenance(threading.Thread):
    def __init__(self, store: Store, beat: Callable[[], None] = lambda: None) -> None:
        super().__init__(name="maintenance", daemon=True)
        self._store = store
        self._beat = beat
        self._stopping = threading.Event()

    def run(self) -> None:
        unbroken = 0
        while not self._stopping.wait(HEARTBEAT_SECONDS):
            try:
                self._beat()
                if (unbroken := unbroken + 1) > _PATIENT_BEATS:
                    self._store.leases.sweep()
                    expire_unused(self._store)
                    self._store.monitors.sweep()
                    self._store.incidents.trim_events(now(self._store.redis))
                else:
                    self._store.redis.ping()
            except Exception as error:  # noqa: BLE001  Whatever it was, the next beat must come.
                if unbroken:
                    log.warning("maintenance was interrupted", cause=repr(error))
                unbroken = 0

    def stop(self) -> None:
        self._stopping.set()
        self.join()
