"""The test of a batch beside a permutation MMD test: calibration, power, groups and speed.

python benchmarks/drift.py FOLDER [texts] [tables] [speed], where FOLDER holds embeddings/ and
monitoring/.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import clustered_rows, heading, row, seconds, standardised
from sklearn.metrics.pairwise import euclidean_distances

import drcore

LEVEL = 0.01
BATCHES = 200
ROWS = 100


def mmd_p_value(normal: Any, batch: Any, n_permutations: int = 500) -> float:
    """A Gaussian kernel as wide as the median distance. All permutations are one matrix product."""
    kernel = euclidean_distances(np.r_[normal, batch].astype(np.float32), squared=True)
    kernel /= -np.median(kernel[:: 1 + len(kernel) // 500])
    np.exp(kernel, out=kernel)
    signs = np.r_[np.full(len(normal), -1 / len(normal)), np.full(len(batch), 1 / len(batch))]
    shuffled = np.random.default_rng(0).permuted(np.tile(signs, (n_permutations, 1)), axis=1)
    weights = np.vstack([signs, shuffled]).astype(np.float32)
    statistics = np.sum(weights @ kernel * weights, axis=1)
    return float(np.mean(statistics >= statistics[0]))


def rates(
    basemap: drcore.Basemap, normal: Any, draw: Callable[[], Any], count: int = BATCHES
) -> tuple[Any, ...]:
    """Our reports, and the share of batches in which each test finds a drift."""
    scale = (
        (lambda rows: rows)
        if basemap.preprocess == "cosine"
        else (lambda r: standardised(r, normal))
    )
    batches = [draw() for _ in range(count)]
    reports = [basemap.drift(batch) for batch in batches]
    theirs = np.mean([mmd_p_value(scale(normal), scale(batch)) <= LEVEL for batch in batches])
    return reports, f"{np.mean([report.drifted for report in reports]):.1%}", f"{theirs:.1%}"


def texts(folder: Path) -> None:
    arrays = dict(np.load(folder / "embeddings/intents.npz"))
    vectors, intents, domains = arrays["X"], arrays["intent"], arrays["domain"]
    train, test, oos = (np.flatnonzero(arrays["split"] == s) for s in ("train", "test", "oos"))
    rng = np.random.default_rng(0)

    def fit(rows: Any) -> drcore.Basemap:
        return drcore.Basemap.fit(vectors[rows], method="pca", labels=intents[rows])

    def mixed(special: Any, count: int) -> Any:
        others = rng.choice(np.setdiff1d(test, special), ROWS - count, replace=False)
        return vectors[np.r_[rng.choice(special, count, replace=False), others]]

    basemap = fit(train)
    risen = test[np.isin(domains[test], np.unique(domains[test])[:2])]

    def names_a_domain(report: drcore.DriftReport) -> bool:
        return any(
            c.label in intents[risen] and c.share > c.normal_share for c in report.clusters[:3]
        )

    cases = {
        "None": (lambda: mixed(oos, 0), None),
        "Two domains rise from 20% to 55%": (lambda: mixed(risen, 55), names_a_domain),
        "Two domains rise to 40%": (lambda: mixed(risen, 40), names_a_domain),
        "10% are out of scope": (lambda: mixed(oos, 10), lambda r: "are anomalies" in r.summary),
        "5% are out of scope": (lambda: mixed(oos, 5), lambda r: "are anomalies" in r.summary),
    }
    heading("Change", "drmap", "MMD", "With the cause named")
    for title, (draw, names) in cases.items():
        reports, *found = rates(basemap, vectors[train], draw)
        row(title, *found, f"{np.mean(list(map(names, reports))):.1%}" if names else "")
    sizes = []
    for intent in np.unique(intents[train]):
        normal = rng.choice(test[intents[test] != intent], 300, replace=False)
        batch = vectors[np.r_[train[intents[train] == intent][:30], normal]]
        groups = fit(train[intents[train] != intent]).drift(batch).groups
        own = [sum(member < 30 for member in group.rows) for group in groups] or [0]
        sizes.append([len(groups), own[0], len(groups[0].rows) - own[0] if groups else 0])
    counts, own, strangers = np.transpose(sizes)
    heading(
        "Intents held out",
        "Came back as one group",
        "Of its 30 rows: median",
        "Least",
        "Most other rows",
    )
    row(
        len(sizes),
        int(np.sum(counts == 1)),
        int(np.median(own)),
        int(own.min()),
        int(strangers.max()),
    )


def tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    heading("Table", "Change", "drmap", "MMD")
    for name in "cardio", "pendigits", "satellite":
        arrays = np.load(folder / f"monitoring/{name}.npz")
        normal, test, is_odd = arrays["train"][:1500], arrays["test"], arrays["y"] == 1
        basemap = drcore.Basemap.fit(normal, method="pca")
        spread = normal.std(axis=0)

        def draw(n_odd: int = 0, shift: Any = 0, test: Any = test, is_odd: Any = is_odd) -> Any:
            usual = rng.choice(test[~is_odd], ROWS - n_odd, replace=False)
            return np.r_[usual, rng.choice(test[is_odd], n_odd, replace=False)] + shift

        cases = {
            "None": {},
            "10% anomalies": {"n_odd": 10},
            "One column, by 0.5σ": {"shift": spread * (np.arange(len(spread)) == 0) / 2},
            "All columns, by 0.15σ": {"shift": 0.15 * spread},
        }
        for title, change in cases.items():
            row(name, title, *rates(basemap, normal, partial(draw, **change), BATCHES // 2)[1:])
    plant = np.load(folder / "monitoring/tep.npz")
    basemap = drcore.Basemap.fit(plant["train"], method="pca")
    runs = {"None": [0], "One of its 21 faults": range(1, 22)}
    for title, numbers in runs.items():
        stretches = [
            plant[f"test{n:02}"][s : s + ROWS]
            for n in numbers
            for s in range(160, 861, 20 if len(numbers) == 1 else 350)
        ]
        row(
            "Tennessee Eastman",
            title,
            *rates(basemap, plant["train"], iter(stretches).__next__, len(stretches))[1:],
        )


def speed(folder: Path) -> None:
    heading("Batch against normal rows", "drmap, s", "MMD, s", "Ratio")
    for n_columns, kind in (20, "columns"), (384, "columns"), (384, "in a vector"):
        normal, batch = clustered_rows(10_000, n_columns), clustered_rows(1000, n_columns, 1)
        if kind != "columns":
            normal, batch = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (normal, batch))
        basemap = drcore.Basemap.fit(normal, method="pca")
        ours, theirs = seconds(partial(basemap.drift, batch), partial(mmd_p_value, normal, batch))
        row(f"1,000 against 10,000 × {n_columns} {kind}", ours, theirs, f"{theirs / ours:.1f}×")


if __name__ == "__main__":
    parts = {"texts": texts, "tables": tables, "speed": speed}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
