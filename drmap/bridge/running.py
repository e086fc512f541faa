"""The bridge's three threads: the broker's, the service's, and that of the incident feed."""

import signal
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from drcore.errors import DrmapError
from drmap.bridge.broker import Link, Login
from drmap.bridge.complaints import Complaints
from drmap.bridge.forwarder import Forwarder
from drmap.bridge.rows import Timing
from drmap.bridge.spool import Spool
from drmap.bridge.topics import Publication, Subscription
from drmap.client.client import Client
from drmap.client.transport import ServiceError
from drmap_backend.common.problems import ForbiddenError, UnauthorizedError

_RETRY_SECONDS = 2


def run(
    login: Login,
    subscriptions: Sequence[Subscription],
    publication: Publication | None,
    url: str | None,
    timing: Timing,
    state: Path,
    max_bytes: float,
) -> None:
    """Run until SIGTERM or Ctrl-C."""
    stop = threading.Event()
    failures: list[Exception] = []
    complain = Complaints()
    mqtt = login.client()

    def start(work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:  # noqa: BLE001  The main thread raises it.
                if not stop.is_set():
                    failures.append(error)
                    stop.set()

        # No call needs to be waited for: the spool keeps whatever the service has not confirmed.
        threading.Thread(target=guarded, daemon=True).start()

    with Client(url, patience=0) as client, closing(Spool(state)) as spool:
        _check_key(client)
        link = Link(mqtt, subscriptions, publication, spool, max_bytes, complain)
        start(partial(Forwarder(spool, client, timing, complain).run, lambda: link.listened, stop))
        if publication:
            start(partial(_follow, client, spool.note("cursor"), link, complain, stop))
        for number in (signal.SIGTERM, signal.SIGINT):
            # A handler that set the event itself could meet its own thread holding the lock.
            signal.signal(number, lambda *_: start(stop.set))
        try:
            link.run(stop)
            if failures:
                raise failures[0]
        except sqlite3.Error as error:
            raise DrmapError(f"{state}: {error}") from error
        finally:
            stop.set()


def _check_key(client: Client) -> None:
    """A wrong key is refused at once. A service that is away may yet come."""
    try:
        client.monitors()
    except ServiceError as error:
        if error.code in (UnauthorizedError.code, ForbiddenError.code):
            raise


def _follow(
    client: Client, after: str | None, link: Link, complain: Complaints, stop: threading.Event
) -> None:
    while True:
        try:
            for event in client.incident_events(after=after):
                link.events.put(event)
                after = event.cursor
        except ServiceError as error:
            complain("incident feed away", client.url, error)
        if stop.wait(_RETRY_SECONDS):
            return
