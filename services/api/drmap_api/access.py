"""Who may call.

With a key, whoever has it. Without one the gateway is on loopback, where the only strangers are
web pages in the user's own browser: by a foreign `Origin`, or by a name that was pointed here.
"""

import hmac
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers

from drmap_backend.common.addresses import is_loopback
from drmap_backend.common.problems import ForbiddenError, UnauthorizedError

# These hold no data. The toorpia client proves itself with a header of its own.
_PUBLIC = re.compile(r"/(|health|ready|docs|openapi\.json|(static|toorpia)/.*)")
_PORT = re.compile(r":\d+$")


@dataclass(frozen=True)
class Access:
    key: str | None = field(repr=False)

    def check(self, path: str, headers: Headers) -> None:
        if self.key is None:
            host = headers.get("host", "")
            origin = headers.get("origin")
            if not is_loopback(_PORT.sub("", host)):
                raise ForbiddenError(
                    f"Host: {host!r:.80} is not this machine's loopback; to be called by another "
                    "name, set DRMAP_API_KEY"
                )
            if origin is not None and origin.partition("://")[2] != host:
                raise ForbiddenError(f"Origin: pages of {origin!r:.80} may not call this service")
        elif not _PUBLIC.fullmatch(path):
            scheme, _, offered = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not self.accepts(offered.strip()):
                raise UnauthorizedError(
                    "expected the header `Authorization: Bearer KEY`, with the service's "
                    "DRMAP_API_KEY, or else the key that `drmap key` prints"
                )

    def accepts(self, offered: str) -> bool:
        return self.key is None or hmac.compare_digest(offered.encode(), self.key.encode())
