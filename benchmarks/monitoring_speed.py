"""Monitoring: the cost of a point and of a fit.

python benchmarks/monitoring_speed.py [point] [batch] [http] [scale] [fit]
"""

import asyncio
import json
import os
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import alone, clustered_rows, free_port, heading, row, seconds, service

import drcore
from drcore import synthetic
from drcore.numerics import index
from drcore.warmup import warm_up
from drmap import Client
from drmap.launcher.embedded_redis import embedded_redis


def one_by_one(place: Any, points: Any) -> None:
    for point in points:
        place(point[None])


def point() -> None:
    import umap

    made = synthetic.addplot().parts()
    basemap, model, points = (
        drcore.Basemap.fit(made["data"]),
        umap.UMAP().fit(made["data"]),
        made["added"],
    )
    times = seconds(
        *(partial(one_by_one, place, points) for place in (basemap.addplot, model.transform))
    )
    ours, theirs = 1000 * np.array(times) / len(points)
    heading("One point, 994 × 768", "drmap, ms", "UMAP's transform, ms", "Ratio")
    row("Library", ours, theirs, f"{theirs / ours:.0f}×")


def batch() -> None:
    from pyod.models.knn import KNN

    heading("20,000 points against", "pyod's KNN, s", "`NoveltyDetector`", "`addplot`")
    for n_rows, n_columns in (2000, 8), (10_000, 50), (5000, 384):
        rows = clustered_rows(n_rows, n_columns)
        points = clustered_rows(20_000, n_columns, seed=1)
        theirs, *ours = seconds(
            partial(KNN().fit(rows).decision_function, points),
            partial(drcore.NoveltyDetector().fit(rows).score_samples, points),
            partial(drcore.Basemap.fit(rows, method="pca").addplot, points),
        )
        ratios = (f"{own:.3f} s, {theirs / own:.1f}×" for own in ours)
        row(f"{n_rows:,} × {n_columns}", theirs, *ratios)


async def requests_per_second(port: int, body: bytes, n_clients: int, duration: float = 2) -> float:
    """A client this plain leaves most of the machine to the server."""
    head = f"POST /addplot HTTP/1.1\r\nHost: localhost:{port}\r\nContent-Type: application/json\r\n"
    request, deadline = (
        f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body,
        time.monotonic() + duration,
    )

    async def client() -> int:
        (reader, writer), count = await asyncio.open_connection("127.0.0.1", port), 0
        while time.monotonic() < deadline:
            writer.write(request)
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200"), reply
            await reader.readexactly(int(reply.split(b"content-length: ")[1].split()[0]))
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*(client() for _ in range(n_clients)))) / duration


def http() -> None:
    made, bare_port = synthetic.addplot().parts(), free_port()
    bare = [
        sys.executable,
        "-m",
        "uvicorn",
        "bare_route:app",
        f"--port={bare_port}",
        "--log-level=error",
    ]
    with (
        TemporaryDirectory() as folder,
        embedded_redis(Path(folder)) as (_, redis_url),
        patch.dict(os.environ, DRMAP_REDIS_URL=redis_url),
        subprocess.Popen(bare, cwd=Path(__file__).parent) as peer,
        service() as url,
        Client(url) as client,
    ):
        try:
            basemap_id, ports = (
                client.fit_basemap(made["data"]).id,
                (int(url.split(":")[-1]), bare_port),
            )
            body = json.dumps(
                {"basemap_id": basemap_id, "points": made["added"][-1:].tolist()}
            ).encode()
            heading("Clients", "drmap, requests/s", "Bare route, requests/s", "Share")
            for n_clients in (1, 16):
                rounds = [
                    [asyncio.run(requests_per_second(p, body, n_clients)) for p in ports]
                    for _ in range(3)
                ]
                ours, theirs = np.median(rounds, axis=0)
                row(n_clients, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.0%}")
            heading("Points in a call", "Library, ms a point", "Client and HTTP, ms a point")
            local = drcore.Basemap.fit(made["data"])
            for size in (1, 60, 3000):
                points = np.resize(made["added"], (size, 768))
                times = seconds(
                    partial(local.addplot, points), partial(client.addplot, basemap_id, points)
                )
                row(size, *(1000 * np.array(times) / size))
        finally:
            peer.terminate()


def scale() -> None:
    rows, points = clustered_rows(100_000, 50), clustered_rows(2000, 50, seed=1)
    rare = np.random.default_rng(2).normal(size=(600, 50)) + 15 * np.eye(50)[20]
    rows[50_000:50_100] = rare[:100]
    small, large = (drcore.Basemap.fit(rows[:n], method="pca") for n in (1000, 100_000))
    times = (
        np.array(seconds(*(partial(one_by_one, b.addplot, points[:500]) for b in (small, large))))
        * 2
    )
    points[1000:, 30] += 6  # Puts half of them around the alarm line.
    quick = [result.anomaly for result in large.addplot(points)]
    with patch.object(index, "_budget", lambda _: len(rows)):
        same = np.equal(quick, [result.anomaly for result in large.addplot(points)])
    heading(
        "1,000 rows, ms",
        "100,000 rows, ms",
        "Ratio",
        "As exact: normal / borderline",
        "Rare mode flagged",
    )
    flagged = np.mean([result.anomaly for result in large.addplot(rare[100:])])
    agreement = f"{same[:1000].mean():.1%} / {same[1000:].mean():.1%}"
    row(*times, f"{times[1] / times[0]:.1f}×", agreement, f"{flagged:.1%}")


def time_fit(n_rows: int, n_columns: int) -> float:
    warm_up()
    call = partial(drcore.Basemap.fit, clustered_rows(n_rows, n_columns))
    return seconds(call, repeats=1, warm=False)[0]


def fit() -> None:
    heading("Input", "`Basemap.fit`, s", "Peak of the fit, input included, GB")
    for shape in [(1000, 768), (10_000, 50), (1000, 20_000), (1_000_000, 50)]:
        row("{:,} × {:,}".format(*shape), *alone(time_fit, *shape))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # UMAP warns of future defaults.
    for part in (point, batch, http, scale, fit):
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
