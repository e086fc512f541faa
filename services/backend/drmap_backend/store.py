"""One connection pool, and each feature's store on it."""

import secrets
from typing import cast

from redis import RedisError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from drcore.errors import DrmapError
from drmap_backend.basemaps.store import Basemaps
from drmap_backend.common.settings import StoreSettings
from drmap_backend.datasets.store import Datasets
from drmap_backend.incidents.store import Incidents
from drmap_backend.jobs.broker import Broker
from drmap_backend.jobs.leases import Leases
from drmap_backend.jobs.store import Jobs
from drmap_backend.monitors.store import Monitors
from drmap_backend.operations.key_source import KeySource
from drmap_backend.points.history import History
from drmap_backend.points.recorder import Recorder
from drmap_backend.storage import keys
from drmap_backend.storage.connections import connect, connect_async
from drmap_backend.storage.outages import is_transient, unavailable
from drmap_backend.trends.store import Summaries
from drmap_backend.workers.store import Workers

_MOST_CONNECTIONS = 1000
_POLL_SECONDS = 0.05


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        self.redis = connect(settings.redis_url, max_connections=_MOST_CONNECTIONS)
        self.async_redis = connect_async(
            settings.redis_url, max_connections=_MOST_CONNECTIONS, socket_timeout=None
        )
        self.datasets = Datasets(self.redis)
        self.basemaps = Basemaps(self.redis, settings.cache_bytes)
        self.history = History(self.redis)
        self.recorder = Recorder(self.redis, self.async_redis, settings)
        self.monitors = Monitors(self.redis, self.basemaps)
        self.incidents = Incidents(self.redis)
        self.summaries = Summaries(self.redis, settings)
        self.settings = settings
        self.broker = Broker(self.redis, settings)
        self.jobs = Jobs(self.redis, self.broker, self.datasets, settings)
        self.leases = Leases(self.redis, self.broker, self.jobs, settings)
        self.workers = Workers(self.redis)
        self.key_source = KeySource(self.redis)

    def open(self, patience_seconds: float = 60) -> None:
        """Wait for Redis, and refuse data of a format version that this release cannot read."""
        retrying = Retrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_delay(patience_seconds),
            wait=wait_fixed(_POLL_SECONDS),
            reraise=True,
        )
        try:
            found = cast(bytes | None, retrying(self.redis.get, keys.FORMAT))
            if found is None:
                self.redis.set(keys.FORMAT, keys.FORMAT_VERSION, nx=True)
        except RedisError as error:
            raise unavailable(error) from error
        if found is not None and found.decode() not in keys.READABLE_VERSIONS:
            raise DrmapError(
                f"Redis holds drmap data of format version {found.decode()}, and this release "
                f"reads version {keys.FORMAT_VERSION}; upgrade drmap"
            )

    def api_key(self) -> str:
        """The key that all gateways of this Redis share. The first to ask makes it."""
        if not self.redis.exists(keys.API_KEY):
            self.redis.set(keys.API_KEY, secrets.token_urlsafe(32), nx=True)
        return cast(bytes, self.redis.get(keys.API_KEY)).decode()
