"""One connection pool, and the collections on it."""

import time
from typing import cast

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from drcore.errors import DrmapError
from drcore.progress import Progress, silent
from drmap_schemas.addplot import AddplotReply, AddplotRequest
from drmap_schemas.problems import NotFoundError, UnavailableError
from drmap_store import keys
from drmap_store.basemaps import Basemaps
from drmap_store.datasets import Datasets
from drmap_store.history import History
from drmap_store.jobs import Jobs
from drmap_store.recorder import Recorder
from drmap_store.settings import StoreSettings
from drmap_store.workers import Workers


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        # No silent retries: a write whose reply was lost may have happened.
        self.redis = Redis.from_url(
            settings.redis_url,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=30,
            socket_read_size=1 << 18,
            max_connections=1000,
        )
        self.datasets = Datasets(self.redis)
        self.basemaps = Basemaps(self.redis, settings.cache_bytes)
        self.history = History(self.redis)
        self._recorder = Recorder(self.redis, settings.history_limit)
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

    def addplot(
        self, request: AddplotRequest, job_id: str | None = None, progress: Progress = silent
    ) -> AddplotReply:
        """Judge points against a stored basemap and record them, in the gateway or a worker."""
        basemap, rate = self.basemaps.load(request.basemap_id), request.false_alarm_rate
        points = self.datasets.load(request.points)
        judgement = basemap.judge(points, request.columns, rate, progress)
        try:
            results = self._recorder.record(request, points, judgement, job_id)
        except NotFoundError:
            self.basemaps.forget(request.basemap_id)
            raise
        return AddplotReply.model_construct(results=results, notes=basemap.rate_notes(rate))
