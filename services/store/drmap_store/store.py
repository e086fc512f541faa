"""One connection pool, and the collections on it."""

import secrets
import time
from typing import Any, cast

from redis import Redis, RedisError
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.retry import Retry

from drcore.errors import DrmapError
from drmap_schemas.problems import UnavailableError
from drmap_store import keys
from drmap_store.basemaps import Basemaps
from drmap_store.broker import Broker
from drmap_store.datasets import Datasets
from drmap_store.history import History
from drmap_store.jobs import Jobs
from drmap_store.leases import Leases
from drmap_store.monitor import Monitor
from drmap_store.numbered import Numbered
from drmap_store.recorder import Recorder
from drmap_store.settings import PATIENCE_SECONDS, StoreSettings
from drmap_store.workers import Workers


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        # No silent retries: a write whose reply was lost may have happened.
        options: dict[str, Any] = {
            "socket_connect_timeout": PATIENCE_SECONDS,
            "socket_read_size": 1 << 18,
            "max_connections": 1000,
        }
        self.redis = Redis.from_url(
            settings.redis_url,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=PATIENCE_SECONDS,
            **options,
        )
        self.async_redis = AsyncRedis.from_url(
            settings.redis_url,
            retry=AsyncRetry(NoBackoff(), 0),
            socket_timeout=None,
            **options,
        )
        self.datasets = Datasets(self.redis)
        self.basemaps = Basemaps(self.redis, settings.cache_bytes)
        self.history = History(self.redis)
        recorder = Recorder(self.redis, self.async_redis, settings)
        self.monitor = Monitor(self.basemaps, self.datasets, recorder)
        self.settings, self.broker = settings, Broker(self.redis, settings)
        self.jobs = Jobs(self.redis, self.broker, settings)
        self.leases = Leases(self.redis, self.broker, self.jobs, settings)
        self.numbered = Numbered(self.redis, settings)
        self.workers = Workers(self.redis)

    def open(self, patience_seconds: float = 60) -> None:
        """Wait for Redis, and refuse data that another format version wrote."""
        deadline = time.monotonic() + patience_seconds
        while True:
            try:
                found = cast(bytes | None, self.redis.get(keys.FORMAT))
                break
            except RedisError as error:
                if time.monotonic() > deadline:
                    raise UnavailableError(f"Redis does not answer: {error}") from error
                time.sleep(0.05)
        if found is None:
            self.redis.set(keys.FORMAT, keys.FORMAT_VERSION, nx=True)
        elif found.decode() != str(keys.FORMAT_VERSION):
            raise DrmapError(
                f"Redis holds drmap data of format version {found.decode()}, and this release "
                f"reads version {keys.FORMAT_VERSION}; upgrade drmap"
            )

    def api_key(self) -> str:
        """The key that all gateways of this Redis share. The first to ask makes it."""
        if not self.redis.exists(keys.API_KEY):
            self.redis.set(keys.API_KEY, secrets.token_urlsafe(32), nx=True)
        return cast(bytes, self.redis.get(keys.API_KEY)).decode()

    def expire_datasets(self) -> None:
        if unused := self.datasets.unused(self.settings.dataset_retention_seconds):
            self.datasets.expire(unused, self.jobs.borrowed_blobs())
