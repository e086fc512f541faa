"""Scoring: its speed beside ZADU's, over HTTP and at size, and the coverage of its intervals.

python benchmarks/scoring.py [zadu] [http] [size] [coverage]; needs the `peers` extra.
"""

import sys
import time
from collections import defaultdict
from functools import partial
from typing import Any, get_args

import numpy as np
from harness import alone, clustered_rows, heading, row, seconds, service

import drcore
from drcore import synthetic
from drcore.metrics.options import Group
from drcore.warmup import warm_up
from drmap import Client

SIZES = [(1000, 768), (2000, 20), (5000, 50)]
OTHER_SIZES = [(300, 10), (700, 3000), (3300, 130)]
K = 15


def case(n_rows: int, n_columns: int) -> tuple[Any, Any]:
    data = synthetic.clusters(n_rows=n_rows, n_columns=max(n_columns, 20)).data[:, :n_columns]
    return np.ascontiguousarray(data), drcore.embed(data, "pca")


def zadu_four(data: Any, embedding: Any) -> Any:
    from zadu import zadu

    neighbours = [{"id": name, "params": {"k": K}} for name in ("tnc", "lcmc")]
    return zadu.ZADU([{"id": "srho"}, {"id": "sn_stress"}, *neighbours], data).measure(embedding)


def our_four(data: Any, embedding: Any) -> Any:
    return drcore.score(
        data, embedding, groups=["shepard", "stress", "neighbours"], bands=[], k=[K]
    )


def beside_zadu() -> None:
    heading("Input", "ZADU, s", "The same four, s", "Ratio", "Default report, s", "Ratio")
    cases = {f"{n:,} × {d:,}": case(n, d) for n, d in SIZES + OTHER_SIZES}
    cases["2,000 × 20, integers"] = tuple(np.round(part) for part in case(2000, 20))
    cases["2,000 × 4, one decimal"] = tuple(np.round(part, 1) for part in case(2000, 4))
    cases["2,000 × 20, one cell of 1e9"] = wild = case(2000, 20)
    wild[0][0, 0] = wild[1][0, 0] = 1e9
    for title, pair in cases.items():
        theirs, four, whole = seconds(
            *(partial(f, *pair) for f in (zadu_four, our_four, drcore.score))
        )
        row(title, theirs, four, f"{theirs / four:.0f}×", whole, f"{theirs / whole:.0f}×")
    heading("3,000 × 100, with", "Data and embedding only, s", "With its other inputs, s")
    for name in ("transition", "outliers", "populations", "random_walk"):
        size = {"n_steps": 375} if name == "random_walk" else {"n_rows": 3000}
        inputs = synthetic.generate(name, size | {"n_columns": 100}).parts()
        data = inputs.pop("data")
        bare = partial(drcore.score, data, drcore.embed(data, "pca"))
        row(", ".join(inputs), *seconds(bare, partial(bare, **inputs)))


def over_http() -> None:
    heading("Input", "Added by the client and HTTP, ms")
    with service() as url, Client(url) as client:
        for n_rows, n_columns in SIZES + OTHER_SIZES:
            pair = case(n_rows, n_columns)
            local, remote = seconds(
                partial(drcore.score, *pair), partial(client.score, *pair), repeats=9
            )
            row(f"{n_rows:,} × {n_columns:,}", f"{1000 * (remote - local):.0f}")


def time_large(n_rows: int) -> float:
    warm_up()
    data = clustered_rows(n_rows, 50)
    embedding = data[:, :2].copy()
    start = time.perf_counter()
    assert drcore.score(data, embedding).exact == (n_rows <= 20_000)
    return time.perf_counter() - start


def at_size() -> None:
    heading("Input", "Seconds", "Peak of the process, input included, GB")
    for n_rows in (20_000, 100_000, 1_000_000):
        row(f"{n_rows:,} × 50", *alone(time_large, n_rows))


def coverage(n_rows: int = 6000, n_seeds: int = 8) -> None:
    hits = defaultdict(list)
    for name in ("density", "clusters", "transition", "outliers", "populations", "random_walk"):
        size = {"n_steps": n_rows // 8} if name == "random_walk" else {"n_rows": n_rows}
        inputs: dict[str, Any] = synthetic.generate(name, size | {"n_columns": 50}).parts()
        inputs |= {"embedding": drcore.embed(inputs["data"], "pca"), "groups": get_args(Group)}
        exact = drcore.score(**inputs).metrics
        for seed in range(n_seeds):
            for metric, (low, high) in drcore.score(
                **inputs, memory_gb=0, seed=seed
            ).intervals.items():
                family = metric.removeprefix("truth_").rstrip("0123456789")
                hits[family].append(low <= exact[metric] <= high)
    heading("Metrics", "Trials", "Covered")
    for family, covered in [*hits.items(), ("all", np.concatenate(list(hits.values())))]:
        row(family, len(covered), f"{np.mean(covered):.0%}")


if __name__ == "__main__":
    parts = {"zadu": beside_zadu, "http": over_http, "size": at_size, "coverage": coverage}
    for part in sys.argv[1:] or parts:
        parts[part]()
