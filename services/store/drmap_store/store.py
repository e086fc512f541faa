"""One connection pool, and the collections on it."""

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
from drmap_store.datasets import Datasets
from drmap_store.history import History
from drmap_store.jobs import Jobs
from drmap_store.monitor import Monitor
from drmap_store.recorder import Recorder
from drmap_store.settings import StoreSettings
from drmap_store.workers import Workers


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        # No silent retries: a write whose reply was lost may have happened.
        options: dict[str, Any] = {
            "socket_timeout": 30,
            "socket_read_size": 1 << 18,
            "max_connections": 1000,
        }
        self.redis = Redis.from_url(settings.redis_url, retry=Retry(NoBackoff(), 0), **options)
        self.async_redis = AsyncRedis.from_url(
            settings.redis_url, retry=AsyncRetry(NoBackoff(), 0), **options
        )
        self.datasets = Datasets(self.redis)
        self.basemaps = Basemaps(self.redis, settings.cache_bytes)
        self.history = History(self.redis)
        recorder = Recorder(self.redis, self.async_redis, settings.history_limit)
        self.monitor = Monitor(self.basemaps, self.datasets, recorder)
        self.jobs = Jobs(self.redis, settings.job_retention_seconds)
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
