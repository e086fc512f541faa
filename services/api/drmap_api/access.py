"""Who is calling, and whether they may.

Where the service has a key of its own, every caller needs that or a named key. Otherwise the
gateway is on loopback, where the only strangers are web pages in the user's own browser: by a
foreign `Origin`, or by a name that was pointed here. A named key is honoured there too.
"""

import hmac
import re
from dataclasses import dataclass, field
from functools import cached_property

from starlette.datastructures import Headers

from drmap_api.roles import role_needed
from drmap_backend.access.keyring import Keyring
from drmap_backend.access.schemas import SERVICE_KEY_NAME, Caller
from drmap_backend.access.service import is_secret
from drmap_backend.common.addresses import is_loopback
from drmap_backend.common.problems import ForbiddenError, UnauthorizedError

TOORPIA_PREFIX = "/toorpia"
_PORT = re.compile(r":\d+$")
_SERVICE = Caller(name=SERVICE_KEY_NAME, role="admin")
_LOCAL_USER = Caller(name=None, role="admin")
_EXPECTED_BEARER = (
    "expected the header `Authorization: Bearer KEY`, with a named key, the service's "
    "DRMAP_API_KEY, or else the key that `drmap key` prints"
)


@dataclass(frozen=True)
class Access:
    key: str | None = field(repr=False)
    keyring: Keyring

    async def check(self, method: str, path: str, headers: Headers) -> Caller | None:
        """The caller, or None if the route is open to anyone."""
        if self.key is None:
            _refuse_foreign_pages(headers)
        if (needed := role_needed(method, path)) is None:
            return None
        if is_toorpia(path):
            refusal = "the session key is not valid; create the client again"
            caller = await self._caller(headers.get("session-key", ""), self._session_key, refusal)
        else:
            caller = await self._caller(bearer_of(headers), self.key, _EXPECTED_BEARER)
        if not caller.has(needed):
            raise ForbiddenError(
                f"this call needs the role `{needed}`, and the key {caller.name!r} has "
                f"`{caller.role}`"
            )
        return caller

    async def log_in(self, offered: str) -> str:
        """The toorpia client's session key. A named key is its own, and so is revoked with it."""
        refusal = "expected a named key, or drmap's API key, which `drmap key` prints"
        caller = await self._caller(offered, self.key, refusal)
        return offered if is_named(caller) else self._session_key or "local"

    @cached_property
    def _session_key(self) -> str | None:
        """Derived from the API key, so that it holds on every gateway and across restarts."""
        return self.key and hmac.new(self.key.encode(), b"toorpia session", "sha256").hexdigest()

    async def _caller(self, offered: str, own: str | None, refusal: str) -> Caller:
        if own is not None and hmac.compare_digest(offered.encode(), own.encode()):
            return _SERVICE
        if is_secret(offered):
            if caller := await self.keyring.find(offered):
                return caller
            raise UnauthorizedError("this key was revoked, or belongs to another service")
        # A client may send a key from its environment that was meant for somewhere else.
        if own is None:
            return _LOCAL_USER
        raise UnauthorizedError(refusal)


def is_named(caller: Caller | None) -> bool:
    return caller is not None and caller.name not in (None, SERVICE_KEY_NAME)


def is_toorpia(path: str) -> bool:
    return path.startswith(f"{TOORPIA_PREFIX}/")


def bearer_of(headers: Headers) -> str:
    scheme, _, offered = headers.get("authorization", "").partition(" ")
    return offered.strip() if scheme.lower() == "bearer" else ""


def _refuse_foreign_pages(headers: Headers) -> None:
    host = headers.get("host", "")
    origin = headers.get("origin")
    if not is_loopback(_PORT.sub("", host)):
        raise ForbiddenError(
            f"Host: {host!r:.80} is not this machine's loopback; to be called by another "
            "name, set DRMAP_API_KEY"
        )
    if origin is not None and origin.partition("://")[2] != host:
        raise ForbiddenError(f"Origin: pages of {origin!r:.80} may not call this service")
