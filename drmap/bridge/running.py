"""The bridge's three threads: the broker's, the service's, and that of the incident feed."""

import signal
import sqlite3
import threading
import time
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
from drmap_backend.common.problems import ForbiddenError, Problem, UnauthorizedError
from drmap_backend.operations.logs import configure_logs

_RETRY_SECONDS = 2
# The service's clock may be so far behind the bridge's.
_SKEW_SECONDS = 60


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
    configure_logs("INFO")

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
            # Without a cursor from the outset, a restart before the first event could skip some.
            spool.setdefault("start", f"{1000 * int(time.time() - _SKEW_SECONDS)}-0")
            start(partial(_follow, client, spool, link, complain, stop))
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
    client: Client, spool: Spool, link: Link, complain: Complaints, stop: threading.Event
) -> None:
    def on_gap(problem: Problem) -> None:
        complain("incident events missed", client.url, problem.detail)

    after = spool.note("cursor") or spool.note("start") or ""
    while True:
        try:
            for event in client.incident_events(after=after, on_gap=on_gap):
                link.events.put(event)
                after = event.cursor
        except ServiceError as error:
            complain("incident feed away", client.url, error)
        if stop.wait(_RETRY_SECONDS):
            return
