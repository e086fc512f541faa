"""What one destination is told, and when."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from drmap_backend.common.problems import NotFoundError
from drmap_backend.incidents.schemas import IncidentEvent
from drmap_backend.monitors.schemas import Monitor
from drmap_backend.notifications.destinations import DeliveryError, Destination
from drmap_backend.notifications.schemas import Message
from drmap_backend.notifications.store import Outbox
from drmap_backend.store import Store

_TOLD = b"opened", b"worsened", b"ended"
_SHORTEST_WAIT = timedelta(seconds=1)
_LONGEST_WAIT = timedelta(minutes=5)
# A receiver that breaks on Friday evening may not be mended before Monday.
_PATIENCE = timedelta(days=3)


def retry_time(failing_since: datetime, now: datetime) -> datetime | None:
    """A message is late by at most a quarter of the outage. None means give up."""
    outage = now - failing_since
    if outage >= _PATIENCE:
        return None
    return now + min(max(outage / 4, _SHORTEST_WAIT), _LONGEST_WAIT)


class Courier:
    def __init__(self, store: Store, name: str, destination: Destination, holder: str) -> None:
        self.outbox = Outbox(store.redis, name, holder)
        self._store = store
        self._name = name
        self._destination = destination
        self._log = structlog.get_logger(destination=name)

    def collect(self) -> None:
        """Turn the events since the cursor into messages."""
        while entries := self.outbox.new_entries():
            told = [entry for entry in entries if entry[1][b"type"] in _TOLD]
            for event in self._store.incidents.events(told):
                self._take_in(event)
            self.outbox.move_to(entries[-1][0].decode())

    def release(self) -> None:
        """Let go of the messages whose monitors are no longer shelved."""
        for name, message_ids in self.outbox.held().items():
            if (monitor := self._monitor(name)) and self._is_shelved(monitor):
                continue
            messages = filter(None, map(self.outbox.get, message_ids))
            for message in sorted(messages, key=lambda message: message.timestamp):
                self.outbox.schedule(self._after_shelf(message), self.outbox.now())

    def deliver(self) -> bool:
        """Deal with the message that has been due longest. False if none is, or if it fails."""
        if (message := self.outbox.next_due()) is None:
            return False
        if (monitor := self._monitor_of(message)) is None:
            self.outbox.remove(message)
        elif self._is_shelved(monitor):
            self.outbox.hold(message)
        elif opening := self._opening_before(message):
            turn = self.outbox.due_time(opening.id) or self.outbox.now()
            self.outbox.schedule(message, turn + _SHORTEST_WAIT)
        else:
            return self._attempt(message)
        return True

    def _take_in(self, event: IncidentEvent) -> None:
        if (monitor := self._monitor(event.incident.monitor)) is None:
            return
        time = datetime.fromtimestamp(int(event.cursor.partition("-")[0]) / 1000, UTC)
        message = Message(type=event.type, timestamp=time, incident=event.incident)
        shelved, opening = self._is_shelved(monitor), self._opening_before(message)
        now = self.outbox.now()
        # The second case is a shelf that ran out before this worker came to the event.
        if opening and (until := opening.shelved_until) and (shelved or time < until <= now):
            self.outbox.remove(opening, cursor=event.cursor)
        elif shelved:
            message.shelved_until = monitor.shelved_until
            self.outbox.hold(message, cursor=event.cursor)
        else:
            self.outbox.schedule(message, now, cursor=event.cursor)

    def _attempt(self, message: Message) -> bool:
        try:
            self._destination.send(message)
        except DeliveryError as error:
            self._note_failure(message, str(error))
            return False
        self.outbox.mark_delivered(message)
        self._log.info("a message was delivered", message_id=message.id)
        return True

    def _note_failure(self, message: Message, cause: str) -> None:
        self.outbox.mark_failing(cause)
        now = self.outbox.now()
        if message.failing_since is None:
            message.failing_since = now
            self._log.warning("a message will be retried", message_id=message.id, cause=cause)
        if due := retry_time(message.failing_since, now):
            self.outbox.schedule(message, due)
        else:
            self.outbox.remove(message)
            self._log.error("a message was given up", message_id=message.id, cause=cause)

    def _after_shelf(self, message: Message) -> Message:
        """An opening that nobody has seen yet tells of the incident as it is now."""
        if message.type == "opened" and message.shelved_until:
            with suppress(NotFoundError):
                if (incident := self._store.incidents.get(message.incident.id)).end is None:
                    message.incident = incident
        message.shelved_until = message.failing_since = None
        return message

    def _opening_before(self, message: Message) -> Message | None:
        return self.outbox.get(message.opening_id) if message.type == "ended" else None

    def _monitor_of(self, message: Message) -> Monitor | None:
        """None if the message is not wanted here."""
        try:
            # A new monitor may have the name of a deleted one, but not its incidents.
            self._store.incidents.get(message.incident.id)
        except NotFoundError:
            return None
        return self._monitor(message.incident.monitor)

    def _monitor(self, name: str) -> Monitor | None:
        try:
            monitor = self._store.monitors.get(name)
        except NotFoundError:
            return None
        chosen = monitor.options.notify
        return monitor if chosen is None or self._name in chosen else None

    def _is_shelved(self, monitor: Monitor) -> bool:
        return monitor.shelved_until is not None and self.outbox.now() < monitor.shelved_until
