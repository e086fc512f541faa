"""Monitors: real faults row by row, a large fleet, and the room that a year takes.

python -m benchmarks.monitors FOLDER [valves] [fleet] [room] [year], from the project's root, where
FOLDER holds streams/. Needs the `dev` extra.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import drcore
from benchmarks.harness import heading, row
from benchmarks.operations import JSON, running

WIDTH = 20
YEAR = 365 * 24 * 60


def readings(n_rows: int, seed: int = 0) -> Any:
    """Related sensors, with all their digits so that nothing compresses by luck."""
    mixing = np.random.default_rng(0).normal(size=(WIDTH, WIDTH))
    return 50 + np.random.default_rng(seed).normal(size=(n_rows, WIDTH)) @ mixing


def times(first: int, count: int) -> list[str]:
    start = pd.Timestamp("2026-01-01") + pd.Timedelta(minutes=first)
    return list(pd.date_range(start, periods=count, freq="min").astype(str))


def median_ms(*calls: Any, repeats: int = 300) -> list[float]:
    """The calls take turns."""
    spent = np.empty((repeats, len(calls)))
    for turn, number in np.ndindex(spent.shape):
        start = time.perf_counter()
        calls[number]()
        spent[turn, number] = time.perf_counter() - start
    return list(1000 * np.median(spent, axis=0))


def valves(folder: Path) -> None:
    skab = np.load(folder / "streams/skab.npz")
    names = [key.removesuffix(".train") for key in skab if "valve" in key and "train" in key]
    same = []
    counts = []
    with running() as (_, client, _):
        for name in names:
            train, test = skab[f"{name}.train"], skab[f"{name}.test"]
            client.put_monitor(name, client.fit_basemap(train, method="pca").id, interval="1d")
            results = [result for one in test for result in client.send(name, one[None])]
            basemap = drcore.Basemap.fit(train, method="pca")
            same.append(results == basemap.addplot(test, stream=drcore.Stream()))
            counts.append(len(list(client.incidents(name))))
    heading("SKAB's valve runs", "As in the library", "With no incident", "One", "More")
    row(len(names), sum(same), *np.bincount(np.minimum(counts, 2), minlength=3))


def fleet(folder: Path) -> None:
    """Two services side by side, one with 10 monitors and one with 1,000."""
    with running(1) as small, running(1) as large:
        points = iter(readings(100_000, seed=1).tolist())
        calls: dict[str, list[Any]] = {
            "`GET /monitors`": [],
            "With its JSON parsed": [],
            "A point": [],
        }
        for (_, client, http), count in (small, 10), (large, 1000):
            basemap_id = client.fit_basemap(readings(2000), method="pca").id
            names = [f"pump {number:04}" for number in range(count)]
            for name in names:
                client.put_monitor(name, basemap_id, interval="1d")

            def send(http: Any, monitor: Any, n_points: int = 1) -> None:
                body = {"monitor": monitor, "points": [next(points) for _ in range(n_points)]}
                http.post("/addplot", content=json.dumps(body), headers=JSON).raise_for_status()

            for name in names:
                send(http, name)
            turns = iter(100 * names)
            calls["`GET /monitors`"].append(partial(http.get, "/monitors"))
            calls["With its JSON parsed"].append(lambda http=http: http.get("/monitors").json())
            calls["A point"].append(lambda http=http, turns=turns: send(http, next(turns)))
        heading("Median, ms", "10 monitors", "1,000", "Ratio")
        for title, pair in calls.items():
            few, many = median_ms(*pair)
            row(title, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}×")
        heading("One call with a row for each of", "ms a row")
        for count in 10, 200, 1000:
            (spent,) = median_ms(partial(send, http, names[:count], count), repeats=5)
            row(f"{count:,} monitors", f"{spent / count:.2f}")


def room(folder: Path) -> None:
    heading("A row of 20 numbers a minute", "Bytes for the row", "For its summaries")
    n_rows = 20_000
    with running() as (service, client, http), service.connect() as redis:
        basemap_id = client.fit_basemap(readings(2000), method="pca").id
        for name, more in {"Plain": {}, "With `ids`": {"ids": range(n_rows)}}.items():
            client.put_monitor(name, basemap_id, interval="1d")
            lists = {"points": readings(n_rows, 1).tolist(), "timestamps": times(0, n_rows)} | more
            for start in range(0, n_rows, 200):
                part = {key: list(values[start : start + 200]) for key, values in lists.items()}
                http.post("/addplot", json={"monitor": name, **part}).raise_for_status()
            client.trend(name)
            owner = json.loads(redis.hget("drmap:monitors", name))["id"]
            sizes = {key: redis.memory_usage(key, samples=0) for key in redis.keys(f"*{owner}*")}
            levels = b"minutes", b"hours", b"days"
            summaries = sum(n for key, n in sizes.items() if any(word in key for word in levels))
            row(name, (sum(sizes.values()) - summaries) // n_rows, summaries // n_rows)


def send_a_year(client: Any, name: str) -> None:
    client.put_monitor(name, client.fit_basemap(readings(2000), method="pca").id, interval="1d")
    for start in range(0, YEAR, 14_600):
        client.send(name, readings(14_600, 1 + start), timestamps=times(start, 14_600))
    client.trend(name)


def year(folder: Path) -> None:
    with running() as (service, client, http), service.connect() as redis:
        send_a_year(client, "pump")
        owner = json.loads(redis.hget("drmap:monitors", "pump"))["id"]
        size = sum(redis.memory_usage(key, samples=0) for key in redis.keys(f"*{owner}*"))
        print(f"\nA year takes {size / 1e6:.0f} MB.")
        heading("A trend of 20 columns over the last", "Points", "ms")
        for span, minutes in {"hour": 60, "day": 1440, "month": 43_200, "year": YEAR}.items():
            get = partial(
                http.get, "/monitors/pump/trend", params={"since": times(YEAR - minutes, 1)}
            )
            row(span, len(get().json()["times"]), f"{median_ms(get, repeats=9)[0]:.0f}")


if __name__ == "__main__":
    for step in (valves, fleet, room, year):
        if not sys.argv[2:] or step.__name__ in sys.argv[2:]:
            step(Path(sys.argv[1]))
