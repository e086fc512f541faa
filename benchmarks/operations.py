"""The service under faults and load.

python -m benchmarks.operations [faults] [memory] [latency] [costs] [scaling] [million], from the
project's root. Needs the `dev` extra.
"""

import io
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import pandas as pd
import psutil

import drcore
from benchmarks.harness import clustered_rows, heading, row
from drcore import synthetic
from drmap import Client
from tests.support.cluster import Cluster, fault_run
from tests.support.data import npy
from tests.support.fleet_faults import FleetUnderFaults
from tests.support.forms import workbook
from tests.support.processes import Service
from tests.support.receivers import Receiver

QUIET = {"DRMAP_LOG_LEVEL": "warning"}
JSON = {"Content-Type": "application/json"}


@contextmanager
def running(workers: int = 2, **settings: str) -> Any:
    with (
        TemporaryDirectory() as folder,
        Service(folder, workers, **QUIET, **settings) as service,
        Client(service.url) as client,
        httpx.Client(base_url=service.url, timeout=600, trust_env=False) as http,
    ):
        time.sleep(5)  # The worker's second process may still be loading.
        yield service, client, http


def part(service: Any, word: str) -> psutil.Process:
    tethers = psutil.Process(service.popen.pid).children()
    return next(tether for tether in tethers if word in tether.cmdline()).children()[0]


def faults() -> None:
    """The receiver of messages is down throughout, and for a minute after the last kill."""
    receiver = Receiver()
    settings = QUIET | {"DRMAP_DESTINATIONS": json.dumps({"hook": receiver.destination})}
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), 2, 2, **settings) as cluster,
        FleetUnderFaults(cluster, receiver, Path(folder)) as fleet,
    ):
        streams = fault_run(cluster, 20_000)
        time.sleep(60)
        monitors = fleet.finish()
    for counts in streams, monitors:
        heading(*(name.capitalize() for name in counts))
        row(*counts.values())


def memory() -> None:
    """The cache is set to hold about half of the basemaps."""
    points, readings = clustered_rows(1000, 20, seed=1), []
    with running(DRMAP_CACHE_BYTES=str(60 << 20)) as (service, _, http):
        drcore.Basemap.fit(clustered_rows(1000, 20), method="pca").save(file := io.BytesIO())
        for number in range(1, 201):
            basemap_id = http.post("/basemap/import", files={"file": file.getvalue()}).json()["id"]
            for some in np.split(points, [*range(1, 20), *range(20, 1000, 70)]):
                body = {"basemap_id": basemap_id, "points": some.tolist(), "stream": "s"}
                http.post("/addplot", json=body).raise_for_status()
            if number % 25 == 0:
                readings.append(part(service, "api").memory_info().rss // 10**6)
    heading("Basemaps, with 1,000 points each", *map(str, range(25, 201, 25)))
    row("The gateway's memory, MB", *readings)


def latency() -> None:
    rows = clustered_rows(50_000, 50)
    bodies = {
        ".npy": {"files": {"data": npy(rows)}},
        "CSV": {"files": {"data": pd.DataFrame(rows).to_csv(index=False).encode()}},
        "JSON": {"content": json.dumps({"data": rows.tolist()}).encode(), "headers": JSON},
        "xlsx, 10 columns": {"files": {"data": workbook(a=rows[:, :10].tolist())}},
    }
    heading("A 50,000 × 50 upload and fit", "Idle p99, ms", "Meanwhile, ms", "Ratio", "Points")
    with running() as (service, client, http), ThreadPoolExecutor(1) as pool:
        basemap_id = client.fit_basemap(rows[:1000]).id
        point = json.dumps({"basemap_id": basemap_id, "points": rows[-1:].tolist()})

        def milliseconds() -> float:
            start = time.perf_counter()
            http.post("/addplot", content=point, headers=JSON).raise_for_status()
            return 1000 * (time.perf_counter() - start)

        for name, body in bodies.items():
            idle, busy = [milliseconds() for _ in range(1500)], []
            fit = pool.submit(
                httpx.post, f"{service.url}/basemap", **body, timeout=600, trust_env=False
            )
            while not fit.done():
                busy.append(milliseconds())
            fit.result().raise_for_status()
            before, during = np.quantile(idle, 0.99), np.quantile(busy, 0.99)
            row(name, f"{before:.1f}", f"{during:.1f}", f"{during / before:.1f}×", len(busy))


def costs() -> None:
    heading(
        "Points in a call",
        "Gateway CPU, µs a point",
        "Redis CPU, µs",
        "Log on disk, bytes",
        "Redis memory, bytes",
    )
    with running() as (service, client, http), service.connect() as redis:
        parts = [part(service, word) for word in ("api", "--appendonly")]

        def used() -> Any:
            info = redis.info("everything")
            seconds = [1e6 * sum(process.cpu_times()[:2]) for process in parts]
            return np.array([*seconds, info["aof_current_size"], info["used_memory"]])

        for size, calls in [(1, 4000), (100, 200)]:
            basemap_id = client.fit_basemap(clustered_rows(10_000, 50), method="pca").id
            points = clustered_rows(size, 50, seed=1).tolist()
            body = json.dumps({"basemap_id": basemap_id, "points": points, "stream": "s"})
            http.post("/addplot", content=body, headers=JSON)
            before = used()
            for _ in range(calls):
                http.post("/addplot", content=body, headers=JSON).raise_for_status()
            row(size, *(f"{cost:,.0f}" for cost in (used() - before) / (size * calls)))


def scaling() -> None:
    data, times = synthetic.clusters().data, []
    options: Any = {"methods": [{"method": "tsne", "params": {"library": "sklearn"}}]}
    for workers in (1, 2):
        with running(workers, DRMAP_THREADS="1") as (_, client, _):
            client.compare(data[:100], **options, seeds=4)
            start = time.perf_counter()
            client.compare(data, **options, seeds=12)
            times.append(time.perf_counter() - start)
    heading("Twelve t-SNE fits of 1,000 × 768", "One worker, s", "Two workers, s", "Ratio")
    row("`POST /compare`", *(f"{seconds:.1f}" for seconds in times), f"{times[0] / times[1]:.2f}×")


def million() -> None:
    rows = clustered_rows(1_000_000, 50)
    with running() as (_, client, _):
        start = time.perf_counter()
        basemap = client.fit_basemap(rows)
        fitted = time.perf_counter()
        client.addplot(basemap.id, rows[:1])
        heading("Through HTTP", "Upload and fit, s", "First point, s")
        row("1,000,000 × 50", f"{fitted - start:.0f}", f"{time.perf_counter() - fitted:.1f}")


if __name__ == "__main__":
    for step in (faults, memory, latency, costs, scaling, million):
        if not sys.argv[1:] or step.__name__ in sys.argv[1:]:
            step()
