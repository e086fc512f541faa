"""Scoring: its speed beside ZADU's, over HTTP and at size, and the coverage of its intervals.

python benchmarks/scoring.py [zadu] [classic] [http] [size] [coverage]; needs the `peers` extra.
"""

import sys
import time
from collections import defaultdict
from functools import partial
from typing import Any, get_args

import numpy as np
from harness import alone, clustered_rows, heading, row, seconds, service
from scipy.sparse import csr_array

import drcore
from drcore import synthetic
from drcore.metrics.options import Group
from drcore.warmup import warm_up
from drmap import Client

SIZES = [(1000, 768), (2000, 20), (5000, 50)]
OTHER_SIZES = [(300, 10), (700, 3000), (3300, 130)]
K = 15
OUR_NAMES = {
    "mrre_false": f"mrre_false_k{K}",
    "mrre_missing": f"mrre_missing_k{K}",
    "neighborhood_hit": f"neighbourhood_hit_k{K}",
    "procrustes": f"procrustes_k{K}",
    "pearson_r": "pearson",
}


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
    heading(
        "Input",
        "ZADU, s",
        "The same four, s",
        "Ratio",
        "Default report, s",
        "Ratio",
        "With `per_row`",
    )
    cases = {f"{n:,} × {d:,}": case(n, d) for n, d in SIZES + OTHER_SIZES}
    cases["2,000 × 20, integers"] = tuple(np.round(part) for part in case(2000, 20))
    cases["2,000 × 4, one decimal"] = tuple(np.round(part, 1) for part in case(2000, 4))
    cases["2,000 × 20, one cell of 1e9"] = wild = case(2000, 20)
    wild[0][0, 0] = wild[1][0, 0] = 1e9
    for title, pair in cases.items():
        contenders = zadu_four, our_four, drcore.score, partial(drcore.score, per_row=True)
        theirs, four, whole, rows = seconds(*(partial(f, *pair) for f in contenders))
        ratios = f"{theirs / four:.0f}×", f"{theirs / whole:.0f}×", f"{rows / whole:.2f}×"
        row(title, theirs, four, ratios[0], whole, *ratios[1:])
    heading("3,000 × 100, with", "Data and embedding only, s", "With its other inputs, s")
    for name in ("transition", "outliers", "populations", "random_walk"):
        size = {"n_steps": 375} if name == "random_walk" else {"n_rows": 3000}
        inputs = synthetic.generate(name, size | {"n_columns": 100}).parts()
        data = inputs.pop("data")
        bare = partial(drcore.score, data, drcore.embed(data, "pca"))
        row(", ".join(inputs), *seconds(bare, partial(bare, **inputs)))


def zadu_others(data: Any, embedding: Any, labels: Any, seed: int = 0) -> dict[str, float]:
    from zadu import zadu

    measures = [{"id": name, "params": {"k": K}} for name in ("mrre", "nh", "proc")]
    measures += [{"id": name} for name in ("dsc", "nm_stress", "pr")]
    measures += [{"id": "snc", "params": {"random_state": seed}}]
    results = zadu.ZADU(measures, data).measure(embedding, label=labels)
    return {OUR_NAMES.get(name, name): value for own in results for name, value in own.items()}


def our_others(data: Any, embedding: Any, labels: Any, seed: int = 0) -> Any:
    options = {"groups": ["classic", "steadiness"], "bands": [], "k": K, "seed": seed}
    return drcore.score(data, embedding, labels=labels, **options).metrics


def other_measures(n_seeds: int = 5) -> None:
    sampled = ["steadiness", "cohesiveness"]
    heading("Input", "ZADU, s", "Ours, s", "Ratio", "Largest difference", *sampled)
    for n_rows, n_columns in SIZES:
        inputs = (*case(n_rows, n_columns), synthetic.clusters(n_rows=n_rows).labels)
        contenders = [partial(measure, *inputs) for measure in (zadu_others, our_others)]
        theirs, ours = seconds(*contenders, repeats=3)
        runs = [[measure(seed) for seed in range(n_seeds)] for measure in contenders]
        exact = [abs(v - runs[1][0][name]) for name, v in runs[0][0].items() if name not in sampled]
        spreads = (
            " against ".join(f"{np.mean(v):.3f} ± {np.std(v, ddof=1):.3f}" for v in values)
            for name in sampled
            for values in [[[run[name] for run in own] for own in runs[::-1]]]
        )
        title = f"{n_rows:,} × {n_columns:,}"
        row(title, theirs, ours, f"{theirs / ours:.0f}×", f"{max(exact):.0e}", *spreads)


def over_http() -> None:
    heading("Input", "Added by the client and HTTP, ms")
    with service() as url, Client(url) as client:
        for n_rows, n_columns in SIZES + OTHER_SIZES:
            pair = case(n_rows, n_columns)
            local, remote = seconds(
                partial(drcore.score, *pair), partial(client.score, *pair), repeats=9
            )
            row(f"{n_rows:,} × {n_columns:,}", f"{1000 * (remote - local):.0f}")


def sparse_rows(n_rows: int, n_columns: int, spacing: int = 20) -> Any:
    """One value in each run of `spacing` columns. SciPy's `random` would take gigabytes more."""
    rng = np.random.default_rng(0)
    each = n_columns // spacing
    columns = rng.integers(0, spacing, (n_rows, each), np.int32)
    columns += np.arange(each, dtype=np.int32) * spacing
    starts = np.arange(n_rows + 1, dtype=np.int32) * each
    return csr_array((rng.random(columns.size), columns.ravel(), starts), (n_rows, n_columns))


def time_large(n_rows: int, n_columns: int, per_row: bool) -> float:
    warm_up()
    data = (clustered_rows if n_columns < 1000 else sparse_rows)(n_rows, n_columns)
    embedding = data @ np.random.default_rng(1).normal(size=(n_columns, 2))
    start = time.perf_counter()
    assert drcore.score(data, embedding, per_row=per_row).exact == (n_rows <= 20_000)
    return time.perf_counter() - start


def at_size() -> None:
    heading("Input", "Seconds", "Peak, input included, GB", "With `per_row`, s", "Peak, GB")
    for size in (20_000, 50), (100_000, 50), (1_000_000, 50), (50_000, 20_000):
        figures = (figure for rows in (False, True) for figure in alone(time_large, *size, rows))
        row("{:,} × {:,}".format(*size), *figures)


def coverage(n_rows: int = 6000, n_seeds: int = 8) -> None:
    hits = defaultdict(list)
    for name in ("density", "clusters", "transition", "outliers", "populations", "random_walk"):
        size = {"n_steps": n_rows // 8} if name == "random_walk" else {"n_rows": n_rows}
        inputs: dict[str, Any] = synthetic.generate(name, size | {"n_columns": 50}).parts()
        inputs |= {"embedding": drcore.embed(inputs["data"], "pca")}
        # Steadiness has no exact value.
        inputs["groups"] = [group for group in get_args(Group) if group != "steadiness"]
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
    parts = {
        "zadu": beside_zadu,
        "classic": other_measures,
        "http": over_http,
        "size": at_size,
        "coverage": coverage,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
