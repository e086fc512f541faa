"""A gateway's copy of all named keys, so that checking one asks nothing of Redis.

One loop keeps the copy current. No call makes it read sooner, so wrong keys cost Redis nothing.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drmap_backend.access.schemas import Caller
from drmap_backend.access.service import digest_of
from drmap_backend.access.store import Keys
from drmap_backend.common.problems import UnavailableError
from drmap_backend.common.settings import PATIENCE_SECONDS
from drmap_backend.storage.outages import unavailable

_POLL_SECONDS = 0.2
# An older copy is not trusted: a gateway that is cut off from Redis would miss a revocation.
_TRUSTED_SECONDS = 1


class Keyring:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._callers: dict[str, Caller] = {}
        self._revision: bytes | None = None
        self._read_at = -math.inf
        self._next_read = asyncio.Event()
        self._fault: Exception | None = None
        self._watches: dict[Callable[[], None], str] = {}

    async def find(self, secret: str) -> Caller | None:
        digest = digest_of(secret)
        # An unknown key may have been made a moment ago, through another gateway.
        if digest not in self._callers or time.monotonic() - self._read_at > _TRUSTED_SECONDS:
            await self.catch_up()
        return self._callers.get(digest)

    async def catch_up(self) -> None:
        """Wait until the copy has every change that was made before this call."""
        try:
            await asyncio.wait_for(self._next_read.wait(), PATIENCE_SECONDS)
        except TimeoutError:
            raise UnavailableError("Redis does not answer, so the key cannot be checked") from None
        if self._fault:
            raise unavailable(self._fault)

    @contextmanager
    def watching(self, secret: str, on_revoked: Callable[[], None]) -> Iterator[None]:
        self._watches[on_revoked] = digest_of(secret)
        try:
            yield
        finally:
            del self._watches[on_revoked]

    async def follow(self) -> None:
        """Keep the copy current, until cancelled."""
        while True:
            this_read, self._next_read = self._next_read, asyncio.Event()
            started = time.monotonic()
            try:
                # On asyncio's threads, which calls cannot fill as they can anyio's.
                self._revision, self._callers = await asyncio.to_thread(self._read)
            except Exception as error:  # noqa: BLE001  Callers are told, and the loop must go on.
                self._fault = error
            else:
                self._read_at, self._fault = started, None
            this_read.set()
            for on_revoked, digest in self._watches.items():
                if digest not in self._callers:
                    on_revoked()
            await asyncio.sleep(_POLL_SECONDS)

    def _read(self) -> tuple[bytes | None, dict[str, Caller]]:
        # The revision is read first, so a change between the two reads is fetched again.
        if (revision := self._keys.revision()) == self._revision:
            return revision, self._callers
        keys = self._keys.everything()
        return revision, {key.digest: Caller(name=key.name, role=key.role) for key in keys}
