"""The thread that summarises monitors' new rows. A gateway has it, since it has their basemaps."""

import random
import threading
from contextlib import suppress

import structlog
from redis import RedisError

from drmap_backend.common.problems import NotFoundError
from drmap_backend.storage import keys
from drmap_backend.store import Store
from drmap_backend.trends.service import summarise

_PAUSE_SECONDS = 1

log = structlog.get_logger()


class Summariser(threading.Thread):
    def __init__(self, store: Store) -> None:
        super().__init__(name="summariser", daemon=True)
        self._store = store
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.wait(_PAUSE_SECONDS):
            with suppress(RedisError):  # Maintenance reports that.
                names = self._store.monitors.due(keys.UNSUMMARISED)
                random.shuffle(names)  # Gateways then seldom do the same work.
                for name in names:
                    self._summarise(name)

    def stop(self) -> None:
        self._stopping.set()

    def _summarise(self, name: str) -> None:
        try:
            summarise(self._store, self._store.monitors.definition(name))
        except NotFoundError:
            pass
        except RedisError:
            raise
        except Exception:  # One monitor's trouble must not stop the others' summaries.
            log.exception("a monitor was not summarised", monitor=name)
