"""What routes work with."""

import threading
from typing import Annotated, cast

from anyio import CapacityLimiter
from fastapi import Depends, Query, Request

from drmap_api.access import Access
from drmap_api.gathering import Gatherer
from drmap_api.settings import GatewaySettings
from drmap_api.telemetry import Telemetry
from drmap_api.toorpia.store import ToorpiaStore
from drmap_backend.access.keyring import Keyring
from drmap_backend.access.store import Keys
from drmap_backend.store import Store
from drmap_backend.watcher import Watcher


class Gateway:
    def __init__(self, settings: GatewaySettings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.toorpia = ToorpiaStore(self.store)
        self.keys = Keys(self.store.redis)
        own_key = settings.api_key.get_secret_value() if settings.api_key else None
        self.access = Access(own_key, Keyring(self.keys))
        self.telemetry = Telemetry(self.store)
        self.gatherer = Gatherer(self.store)
        self.watcher = Watcher(settings.redis_url)
        # Threads of their own, which no upload can fill; more would only fight over the GIL.
        self.point_lane = CapacityLimiter(3)
        self.compiled = threading.Event()


def gateway_of(request: Request) -> Gateway:
    return cast(Gateway, request.app.state.gateway)


async def _gateway(request: Request) -> Gateway:
    return gateway_of(request)


Context = Annotated[Gateway, Depends(_gateway)]
After = Annotated[str | None, Query(description="The `next` of the page before.")]
