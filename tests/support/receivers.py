"""Receivers of messages, on loopback."""

import json
import threading
from base64 import b64encode
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.processes import free_port

SECRET = "whsec_" + b64encode(b"a secret that only the tests use").decode()


class Delivery(NamedTuple):
    id: str
    body: dict


class Receiver:
    """A webhook's receiver, which can be stopped and started again on its port.

    `attempts` has each call with a good signature, and `accepted` those that got a 2xx. `status`
    is the answer, or a function from the body to it. While `answering` is clear, calls hang.
    With `secret=None` it checks nothing, as for a chat; `tls` is a server's SSL context.
    """

    def __init__(self, secret=SECRET, status=200, location=None, tls=None):
        self.secret, self.status, self.location, self.tls = secret, status, location, tls
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        self.attempts, self.accepted, self.forged = [], [], 0
        self.answering = threading.Event()
        self.answering.set()
        self._server = None

    @property
    def destination(self):
        """Its entry in DRMAP_DESTINATIONS."""
        return {"url": self.url, "secret": self.secret}

    def about(self, monitor):
        return [taken for taken in self.accepted if taken.body["data"]["monitor"] == monitor]

    def types(self, monitor):
        return [taken.body["type"] for taken in self.about(monitor)]

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.answering.set()
        self.stop()

    def take(self, content, headers):
        try:
            body = Webhook(self.secret).verify(content, headers) if self.secret else None
        except WebhookVerificationError:
            self.forged += 1
            return 401
        delivery = Delivery(headers.get("webhook-id"), body or json.loads(content))
        self.attempts.append(delivery)
        if not self.answering.is_set():
            self.answering.wait()
            return 504
        status = self.status(delivery.body) if callable(self.status) else self.status
        if status < 300:
            self.accepted.append(delivery)
        return status


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        content = self.rfile.read(int(self.headers["content-length"]))
        status = receiver.take(content, {k.lower(): v for k, v in self.headers.items()})
        with suppress(OSError):  # The sender may have given up.
            self.send_response(status)
            if receiver.location:
                self.send_header("location", receiver.location)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mailbox:
    """An SMTP server. `mails` has what it took, and `recipients` for whom."""

    def __init__(self):
        self.mails, self.recipients = [], []
        port = free_port()
        self._server = Controller(self, hostname="127.0.0.1", port=port, ready_timeout=60)
        self.destination = f"mailto://127.0.0.1:{port}?from=drmap@example.com&to=ops@example.com"

    def about(self, monitor):
        return [mail for mail in self.mails if mail["subject"].startswith(f"Monitor {monitor}:")]

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()
