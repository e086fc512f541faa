"""Prometheus metrics. Counters are this gateway's own; most gauges are the whole service's."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError

from drcore.monitor.results import AddplotResult, RowError
from drmap_backend.notifications.store import Roster
from drmap_backend.store import Store

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 15, 60)


class _Fleet(Collector):
    """Reads monitors and destinations at each scrape, so that a deleted one leaves no series."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._roster = Roster(store.redis)

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            return [*self._monitors(), *self._destinations()]
        except RedisError:
            return []

    def _monitors(self) -> Iterator[GaugeMetricFamily]:
        state = _family("monitor_state", "1 for the state that it is in.", "monitor", "state")
        score = _family("monitor_score", "Its last alarm score; the line is at 1.", "monitor")
        age = _family("monitor_age_seconds", "Time since its last point.", "monitor")
        shelved = _family("monitor_shelved", "Whether it is shelved.", "monitor")
        monitors, now = self._store.monitors.summaries(), datetime.now(UTC)
        for monitor in monitors:
            state.add_metric([monitor.name, monitor.state], 1)
            shelved.add_metric([monitor.name], now < (monitor.shelved_until or now))
            if monitor.last_point:
                score.add_metric([monitor.name], monitor.last_point.alarm_score)
            if monitor.last_seen:
                age.add_metric([monitor.name], max((now - monitor.last_seen).total_seconds(), 0))
        yield from (state, score, age, shelved)

    def _destinations(self) -> Iterator[GaugeMetricFamily]:
        failing = _family("destination_failing", "Whether its last attempt failed.", "destination")
        waiting = _family("destination_waiting", "Messages yet to be delivered.", "destination")
        for name, health in self._roster.health().items():
            failing.add_metric([name], health.failing)
            waiting.add_metric([name], health.waiting)
        yield from (failing, waiting)


def _family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"drmap_{name}", meaning, labels=labels)


class Telemetry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._fleet = _Fleet(store)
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
        # A Redis that hangs is waited for only once.
        fleet = generate_latest(self._fleet) if values["redis_up"] else b""
        return generate_latest(self._registry) + fleet
