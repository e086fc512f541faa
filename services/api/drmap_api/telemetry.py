"""Prometheus metrics. Counters are this gateway's own; gauges of jobs and Redis are shared."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from redis import RedisError

from drcore.monitor.results import AddplotResult, RowError
from drmap_backend.store import Store

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 15, 60)


class Telemetry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "drmap", "registry": self._registry}
        ProcessCollector(registry=self._registry)
        self._calls = Counter("requests", "Calls answered.", ["method", "route", "status"], **own)
        self._seconds = Histogram(
            "request_seconds", "Time to answer.", ["method", "route"], buckets=_SECONDS, **own
        )
        points = Counter("points", "Points that this gateway judged itself.", ["verdict"], **own)
        self._points = {name: points.labels(name) for name in ("normal", "anomaly", "unreadable")}
        self._gauges = {
            name: Gauge(name, meaning, **own)
            for name, meaning in {
                "cache_bytes": "Basemaps in this gateway's memory.",
                "redis_up": "Whether Redis answers. If not, the gauges below are stale.",
                "open_jobs": "Jobs that are queued or running.",
                "workers": "Workers that are ready.",
                "redis_used_bytes": "Redis's memory.",
                "redis_max_bytes": "Redis's maxmemory; 0 for none.",
            }.items()
        }

    def count_call(self, method: str, route: str, status: int, seconds: float) -> None:
        self._calls.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def count_points(self, results: Iterable[AddplotResult | RowError]) -> None:
        for result in results:
            if isinstance(result, RowError):
                self._points["unreadable"].inc()
            else:
                self._points["anomaly" if result.anomaly else "normal"].inc()

    def exposition(self) -> bytes:
        values = {"cache_bytes": self._store.basemaps.cached_bytes, "redis_up": 0}
        with suppress(RedisError):
            memory: Any = self._store.redis.info("memory")
            values |= {
                "redis_up": 1,
                "open_jobs": self._store.jobs.count_open(),
                "workers": len(self._store.workers.alive()),
                "redis_used_bytes": memory["used_memory"],
                "redis_max_bytes": memory["maxmemory"],
            }
        for name, value in values.items():
            self._gauges[name].set(value)
        return generate_latest(self._registry)
