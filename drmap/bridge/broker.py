"""The connection to the broker. One thread does all of it, so an acknowledgement can never go out
on a later connection than its message came on."""

import json
import queue
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import structlog
from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from drcore.errors import InputError
from drmap.bridge.complaints import Complaints
from drmap.bridge.spool import Delivery, Message, Spool
from drmap.bridge.topics import Publication, Subscription
from drmap_backend.incidents.schemas import IncidentEvent

MAX_PAYLOAD_BYTES = 1 << 20
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1
_KEEPALIVE_SECONDS = 30
# At most so many messages share one write to the disk.
_BATCH = 100
_log = structlog.get_logger()


@dataclass(frozen=True)
class Login:
    url: str
    client_id: str
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None

    def client(self) -> Client:
        """A client with a persistent session, which has yet to connect."""
        try:
            url = urlsplit(self.url)
            port = url.port or _PORTS[url.scheme]
            if url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.query:
                raise ValueError
        except ValueError, KeyError:
            raise InputError("broker: expected mqtt://[user@]host[:port], or mqtts://") from None
        if url.password is not None:
            raise InputError("broker: give the password in DRMAP_MQTT_PASSWORD, not in the URL")
        if self.password and not url.username:
            raise InputError("broker: a password needs a user, as in mqtt://user@host")
        if not self.client_id:
            raise InputError("client-id: expected a name, by which the broker keeps the session")
        client = Client(
            CallbackAPIVersion.VERSION2, self.client_id, clean_session=False, manual_ack=True
        )
        if url.username:
            client.username_pw_set(unquote(url.username), self.password)
        if url.scheme == "mqtts":
            ca_file, cert_file = (str(f) if f else None for f in (self.ca_file, self.cert_file))
            client.tls_set(ca_file, cert_file)
        elif self.ca_file or self.cert_file:
            raise InputError("broker: certificates need an mqtts:// URL")
        client.connect_async(url.hostname, port, _KEEPALIVE_SECONDS)
        return client


class Link:
    """Stores messages and then acknowledges them, and publishes incident events."""

    def __init__(
        self,
        client: Client,
        subscriptions: Sequence[Subscription],
        publication: Publication | None,
        spool: Spool,
        max_bytes: float,
        complain: Complaints,
    ) -> None:
        self.events = queue.Queue[IncidentEvent](_BATCH)
        """The events to publish."""
        self.listened = 0.0, 0.0
        """The latest span of time from which the spool has every message."""
        self._client = client
        self._name = f"{client.host}:{client.port}"
        self._subscriptions = subscriptions
        self._publication = publication
        self._spool = spool
        self._max_bytes = max_bytes
        self._complain = complain
        self._received: list[MQTTMessage] = []
        self._publishing: IncidentEvent | None = None
        self._was_connected = False
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_publish = self._on_publish
        client.on_message = lambda _client, _data, message: self._received.append(message)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if self._has_room():
                    self._client.reconnect()
                    self._converse(stop)
            except OSError as error:
                self._complain("broker away", self._name, error)
            stop.wait(_RETRY_SECONDS)

    def _has_room(self) -> bool:
        if not (has_room := self._spool.size() < self._max_bytes):
            self._complain("state file full", self._name, "messages wait at the broker meanwhile")
        return has_room

    def _converse(self, stop: threading.Event) -> None:
        while not stop.is_set() and self._has_room():
            now = time.time()
            outcome = self._client.loop(_POLL_SECONDS)
            count = 0
            while not outcome and count < len(self._received) < _BATCH:
                count = len(self._received)
                outcome = self._client.loop(0)
            received, self._received = self._received, []
            self._spool.receive(filter(None, map(self._delivery, received)))
            if outcome != MQTTErrorCode.MQTT_ERR_SUCCESS:
                raise ConnectionError("the connection was closed")
            for message in received:
                self._client.ack(message.mid, message.qos)
            if self._client.is_connected():
                self.listened = self.listened[0], now
                self._publish()
        self._client.disconnect()

    def _delivery(self, received: MQTTMessage) -> Delivery | None:
        topic, payload = received.topic, bytes(received.payload)
        if not payload:  # This is how a retained message is deleted.
            return None
        address = next(filter(None, (s.address(topic) for s in self._subscriptions)), None)
        if address is None:
            self._complain("message dropped", topic, "the topic matches no pattern")
        elif len(payload) > MAX_PAYLOAD_BYTES:
            self._complain("message dropped", topic, f"it has over {MAX_PAYLOAD_BYTES:,} bytes")
        else:
            message = Message(*address, payload, time.time(), received.retain)
            return Delivery(message, received.mid, received.dup)
        return None

    def _publish(self) -> None:
        """One event at a time, so that the cursor never passes one that the broker lacks."""
        if self._publication and not self._publishing and not self.events.empty():
            event = self._publishing = self.events.get()
            topic = self._publication.topic(event.incident.monitor)
            self._client.publish(topic, event.model_dump_json(), qos=1)

    def _on_publish(self, *_: object) -> None:
        if self._publishing:
            self._spool.set_note("cursor", self._publishing.cursor)
            self._publishing = None

    def _on_connect(
        self, client: Client, _data: Any, flags: ConnectFlags, reason: ReasonCode, _more: Any
    ) -> None:
        if reason.is_failure:
            if not self._was_connected and reason != "Server unavailable":
                raise InputError(f"the broker at {self._name} refused the connection: {reason}")
            self._complain("connection refused", self._name, reason)
            return
        self._was_connected = True
        self.listened = time.time(), 0.0
        if not flags.session_present:
            self._spool.forget_receipts()
        # The session remembers the subscriptions of earlier runs.
        filters = [subscription.filter for subscription in self._subscriptions]
        if former := set(json.loads(self._spool.note("filters") or "[]")) - set(filters):
            client.unsubscribe(sorted(former))
        self._spool.set_note("filters", json.dumps(filters))
        client.subscribe([(topic_filter, 1) for topic_filter in filters])

    def _on_subscribe(
        self, _client: Client, _data: Any, _packet: int, reasons: list[ReasonCode], _more: Any
    ) -> None:
        for subscription, reason in zip(self._subscriptions, reasons, strict=True):
            if reason.is_failure:
                raise InputError(f"the broker refused the subscription to {subscription.filter}")
        _log.info("subscribed", broker=self._name, topics=[s.filter for s in self._subscriptions])
