"""The two ways to send a message: a signed webhook, and a service that Apprise knows."""

import logging
import os
import re
import ssl
import threading
from abc import ABC, abstractmethod
from base64 import b64decode
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from urllib.request import getproxies

import httpx
import standardwebhooks
from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.plugins.email import NotifyEmail

from drcore.errors import DrmapError, InputError
from drmap_backend.common.addresses import is_loopback
from drmap_backend.notifications import wording
from drmap_backend.notifications.schemas import Message

_SILENCE_SECONDS = 15
# A receiver that answers byte by byte is never silent for long.
_ATTEMPT_SECONDS = 60
_LEAST_SECRET_BYTES = 24


class DeliveryError(DrmapError):
    """Its text is shown to users, so it has no address, no secret and none of a reply's words."""


class Destination(ABC):
    def send(self, message: Message, seconds: float = _ATTEMPT_SECONDS) -> None:
        """Make one attempt, and raise DeliveryError unless it succeeds within `seconds`."""
        outcome = Future[None]()

        def attempt() -> None:
            try:
                self._send(message)
                outcome.set_result(None)
            except DeliveryError as error:
                outcome.set_exception(error)
            except Exception as error:  # noqa: BLE001  Its text could quote the address.
                outcome.set_exception(DeliveryError(f"sending raised {type(error).__name__}"))

        # An executor's threads would keep the process from exiting.
        threading.Thread(target=attempt, name="sending", daemon=True).start()
        try:
            outcome.result(seconds)
        except TimeoutError:
            raise DeliveryError("no answer in time") from None

    @abstractmethod
    def _send(self, message: Message) -> None: ...


class Webhook(Destination):
    def __init__(self, url: str, secret: str) -> None:
        self._url = _http_url(url)
        self._signer = standardwebhooks.Webhook(_key(secret))
        # A client with a transport of its own takes no proxy from the environment.
        transport = httpx.HTTPTransport() if is_loopback(self._url.host) else None
        self._http = httpx.Client(
            transport=transport, timeout=_SILENCE_SECONDS, follow_redirects=False
        )

    def _send(self, message: Message) -> None:
        body, now = message.payload(), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": "drmap",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, body.decode()),
        }
        try:
            # The reply's body is never read, so its size does not matter.
            with self._http.stream("POST", self._url, content=body, headers=headers) as reply:
                if not reply.is_success:
                    raise _refusal(reply.status_code)
        except httpx.TimeoutException:
            raise DeliveryError("no answer in time") from None
        except httpx.TransportError as error:
            cause = "TLS failed" if _is_about_tls(error) else "the connection failed"
            raise DeliveryError(cause) from None


class AppriseService(Destination):
    def __init__(self, url: str, public_url: str = "") -> None:
        # Apprise's own lines name hosts and recipients, and parts of a URL that it cannot read.
        logging.getLogger("apprise").propagate = False
        asset = AppriseAsset(
            app_id="drmap",
            app_desc="drmap",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
            # Otherwise all destinations would share one pool of threads, which one can fill.
            async_mode=False,
            service_timeout=0,
        )
        service = Apprise.instantiate(url, asset=asset)
        if service is None:
            raise InputError(
                "Apprise cannot use this URL; see https://appriseit.com/services/ for its forms. "
                'A webhook is given as {"url": "...", "secret": "..."}'
            )
        self.service = service
        self._apprise = Apprise(service, asset=asset)
        self._public_url = public_url
        if is_loopback(service.host or ""):
            _bypass_proxies(service.host.strip("[]"))

    def _send(self, message: Message) -> None:
        lines = wording.lines(message, self._public_url)
        if isinstance(self.service, NotifyEmail):
            # A mail program would decode =?...?= in a header.
            title = lines[0].replace("=?", "=\N{ZERO WIDTH SPACE}?")
        else:
            # Apprise escapes the body for each service, but often not the title. Nor does it
            # stop @everyone, which some chats obey even in plain text.
            title = wording.title(message)
            lines = [re.sub(r"@(?=[\w&])", "@\N{ZERO WIDTH SPACE}", line) for line in lines]
        is_markdown = self.service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
        body = ("\n\n" if is_markdown else "\n").join(lines)
        tone = {"ended": NotifyType.SUCCESS, "test": NotifyType.INFO}
        with self._apprise.notify(
            body, title, tone.get(message.type, NotifyType.FAILURE), NotifyFormat.TEXT
        ) as result:
            if not result:
                raise _failure_in(" ".join(entry.message for entry in result.logs()))


def _http_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 1 << 16:
            return url
    raise InputError("url: expected http:// or https://, a host and perhaps a port and a path")


def _key(secret: str) -> bytes:
    with suppress(ValueError):
        encoded = secret.removeprefix("whsec_")
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if len(key) >= _LEAST_SECRET_BYTES:
            return key
    raise InputError(
        f"secret: expected whsec_ and at least {_LEAST_SECRET_BYTES} bytes in base64, as from "
        "`echo whsec_$(openssl rand -base64 32)`"
    )


def _refusal(status: int) -> DeliveryError:
    remark = "; redirects are not followed" if httpx.codes.is_redirect(status) else ""
    return DeliveryError(f"the answer was HTTP {status}{remark}")


def _is_about_tls(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, ssl.SSLError) or _is_about_tls(error.__cause__ or error.__context__)
    )


def _failure_in(log: str) -> DeliveryError:
    """Apprise gives causes only as lines of its log."""
    if status := re.search(r"error=(\d{3})\b", log):
        return _refusal(int(status[1]))
    if "connection error" in log.lower():
        return DeliveryError("the connection or the login failed")
    return DeliveryError("the message was refused")


def _bypass_proxies(host: str) -> None:
    """Apprise takes its proxies from the environment, and has no option for them."""
    listed = getproxies().get("no", "")
    if listed != "*" and host not in listed.split(","):
        os.environ["no_proxy"] = f"{listed},{host}".lstrip(",")
