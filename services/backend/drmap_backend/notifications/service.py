"""The threads that send: one for each destination, so that none holds up another."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import structlog
from redis import RedisError

from drmap_backend.notifications.courier import Courier
from drmap_backend.notifications.destinations import Destination
from drmap_backend.notifications.store import LeaseLostError, Roster
from drmap_backend.store import Store
from drmap_backend.workers.store import HEARTBEAT_SECONDS

# Also the pause after a failure, which spares a receiver that is down a whole backlog at once.
_POLL_SECONDS = 0.25
_RELEASE_SECONDS = 2
_PARTING_SECONDS = 2

log = structlog.get_logger()


class Notifier:
    """Every worker runs one. Of those that have a destination, one at a time sends to it."""

    def __init__(self, store: Store, destinations: Mapping[str, Destination], holder: str) -> None:
        self._roster = Roster(store.redis)
        self._holder = holder
        self._lease_seconds = store.settings.lease_seconds
        self._couriers = {
            name: Courier(store, name, destination, holder)
            for name, destination in destinations.items()
        }
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """The destinations are listed by the time that this returns."""
        self._announce()
        loops = [self._keep_roster, *(partial(self._send, c) for c in self._couriers.values())]
        for loop in loops:
            thread = threading.Thread(target=self._persist, args=[loop], daemon=True)
            self._threads.append(thread)
            thread.start()

    def stop(self) -> None:
        """A message that is still on its way after a moment is left for the next worker."""
        self._stopping.set()
        deadline = time.monotonic() + _PARTING_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())
        with suppress(RedisError):
            for courier in self._couriers.values():
                with suppress(LeaseLostError):
                    courier.outbox.hand_back()

    def _persist(self, loop: Callable[[], None]) -> None:
        reported = None
        while not self._stopping.is_set():
            try:
                with suppress(LeaseLostError):
                    loop()
            except Exception as error:  # noqa: BLE001  Whatever it was, messages must go on.
                if repr(error) != reported:
                    log.warning("notifications were interrupted", cause=(reported := repr(error)))
                self._stopping.wait(HEARTBEAT_SECONDS)

    def _announce(self) -> None:
        self._roster.announce(self._couriers, self._holder, self._lease_seconds)

    def _keep_roster(self) -> None:
        # After an outage, every destination looks abandoned until its workers have had their say.
        patient_until = time.monotonic() + self._lease_seconds
        while not self._stopping.is_set():
            self._announce()
            if time.monotonic() > patient_until:
                self._roster.prune(self._lease_seconds)
            self._stopping.wait(HEARTBEAT_SECONDS)

    def _send(self, courier: Courier) -> None:
        next_release = 0.0
        while not self._stopping.is_set():
            if courier.outbox.is_mine():
                courier.collect()
                if time.monotonic() > next_release:
                    courier.release()
                    next_release = time.monotonic() + _RELEASE_SECONDS
                if courier.deliver():
                    continue
            self._stopping.wait(_POLL_SECONDS)
