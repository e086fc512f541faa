"""bandmap: the published cells, other draws of those sets, what each term is worth, and speed.

python benchmarks/bandmap.py FOLDER [published] [unseen] [ablation] [speed] [size], where FOLDER
holds benchmark/ and maps/.
"""

import json
import sys
import warnings
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import alone, clustered_rows, heading, row, seconds
from maps import FIGURES, FIVE_REAL, pacmap_map, real_set, scorer, umap_map

import drcore
from drcore import synthetic
from drcore.methods.bandmap import weights
from drcore.warmup import warm_up

FIVE = ["density", "clusters", "transition", "outliers", "populations"]
# Besides the two ρ, the metrics that a set was made to test.
SET_METRICS = {
    "outliers": ["outlier_shepard"],
    "populations": ["minority_shepard"],
    "random_walk": ["within_series_shepard", "cross_series_shepard"],
}
# These are not main terms of the loss, so they show whether its ρ comes at a hidden cost.
SIDE_METRICS = ["tight_cluster_compression", "stress_full", "recall_k15", "truth_shepard_near"]
SHAPES = ["bridges_torn", "pair_angle_max", "saw_tooth"]
# The values at which these weights do nothing. For the others it is 0.
IDLE_WEIGHTS = {"exaggeration": 1, "gathering": 1, "boost": 1, "remote_reach": 1, "densest": 1000}
RHOS = ["shepard_full", "shepard_near"]


def measure(inputs: dict[str, Any], **params: object) -> Any:
    return drcore.score(embedding=drcore.embed(inputs["data"], params=params), **inputs).metrics


def arrays(folder: Path, name: str) -> dict[str, Any]:
    return {k: v for k, v in np.load(folder / f"benchmark/{name}.npz").items() if k != "toorpia"}


def shown(metrics: Any, names: list[str]) -> str:
    return " / ".join("undefined" if metrics[n] is None else f"{metrics[n]:.3f}" for n in names)


def published(folder: Path) -> None:
    figures = json.loads((folder / "benchmark/published.json").read_text())
    ours = {name: measure(arrays(folder, name)) for name in [*FIVE, "random_walk"]}
    heading("Set", "Metric", "bandmap", "Best published", "By")
    for name, metrics in ours.items():
        for metric in [*RHOS, *SET_METRICS.get(name, [])]:
            if rivals := {m: f[metric] for m, f in figures[name].items() if metric in f}:
                best = max(rivals, key=rivals.__getitem__)
                row(name, f"`{metric}`", f"{metrics[metric]:.4f}", f"{rivals[best]:.4f}", best)
    print(f"\nMean near ρ: {np.mean([ours[name]['shepard_near'] for name in FIVE]):.4f}")
    heading(
        "Set", "Compression", "Stress (toorPIA, PCA)", "Recall (toorPIA)", "Truth near ρ (DREAMS)"
    )
    quoted = [[], ["toorPIA", "PCA"], ["toorPIA"], ["DREAMS"]]
    for name in FIVE:
        cells = []
        for metric, methods in zip(SIDE_METRICS, quoted, strict=True):
            theirs = ", ".join(f"{figures[name][method][metric]:.3f}" for method in methods)
            cells.append(f"{ours[name][metric]:.3f}" + (f" ({theirs})" if theirs else ""))
        row(name, *cells)
    print(
        {
            metric: metrics[metric]
            for metrics in ours.values()
            for metric in SHAPES
            if metric in metrics
        }
    )
    print("noise_dims_200:", measure(arrays(folder, "noise_dims_200"))["label_accuracy"])


def unseen(folder: Path) -> None:
    heading("Data", "Mean full ρ / near ρ", "PCA's", "Compression", "Torn bridges", "Pair angle")
    for params in [
        {"seed": 101},
        {"seed": 102, "snr": 0.5, "n_rows": 600},
        {"seed": 103, "snr": 5, "n_columns": 200},
        {"seed": 104, "snr": 2, "n_rows": 4000, "n_columns": 300},
    ]:
        sets = [synthetic.generate(name, params).parts() for name in FIVE]
        ours = list(map(measure, sets))
        pca = [drcore.score(s["data"], drcore.embed(s["data"], "pca")).metrics for s in sets]
        means = [{m: np.mean([one[m] for one in side]) for m in RHOS} for side in (ours, pca)]
        sizes = [metrics["tight_cluster_compression"] for metrics in ours]
        row(
            ", ".join(f"{key} {value}" for key, value in params.items()),
            *(shown(mean, RHOS) for mean in means),
            f"{min(sizes):.2f} to {max(sizes):.2f}",
            ours[2]["bridges_torn"],
            f"{ours[3]['pair_angle_max']:.0f}°",
        )


def ablation(folder: Path) -> None:
    """Each weight in turn is set to where it does nothing, and the largest changes are shown."""
    scorers = {
        name: drcore.Scorer(**arrays(folder, name), bands=[]) for name in [*FIVE, "random_walk"]
    }
    sets = {name: real_set(folder, name) for name in FIVE_REAL[:3]}
    real_scorers = {name: scorer(*both) for name, both in sets.items()}
    watched = {*RHOS, *SIDE_METRICS, *SHAPES, *chain(*SET_METRICS.values())}

    def on_published() -> dict[str, float]:
        return {
            f"{name} {metric}": value
            for name, ready in scorers.items()
            for metric, value in ready.score(
                drcore.embed(arrays(folder, name)["data"])
            ).metrics.items()
            if metric in watched and value is not None
        }

    def on_real() -> dict[str, float]:
        return {
            f"{name} {metric}": value
            for name, score in real_scorers.items()
            for metric, value in zip(FIGURES, score(drcore.embed(sets[name][0])), strict=True)
        }

    heading("Weights", "Without", "Largest changes")
    for preset, figures in ("DISTANCES", on_published), ("GROUPS", on_real):
        whole, before = getattr(weights, preset), figures()
        for field in fields(whole):
            idle = IDLE_WEIGHTS.get(field.name, 0.0)
            if getattr(whole, field.name) != idle and field.name != "kernel_widths":
                with patch.object(weights, preset, replace(whole, **{field.name: idle})):
                    after = figures()
                ranked = sorted(after, key=lambda key: -abs(after[key] - before[key]))
                changes = (f"{key} {before[key]:.3f} to {after[key]:.3f}" for key in ranked[:4])
                row(preset, field.name, "; ".join(changes))


def speed(folder: Path) -> None:
    heading("Input", "bandmap, s", "PaCMAP, s", "UMAP, s", "Ratios")
    methods = (drcore.embed, pacmap_map, umap_map)
    for method in methods:
        method(clustered_rows(5000, 50))  # UMAP compiles more kernels from 4,096 rows on.
    inputs = {name: real_set(folder, name)[0] for name in ("mnist5k", "letters")}
    for name, data in (inputs | {"clusters": clustered_rows(100_000, 50)}).items():
        fits = (partial(method, data) for method in methods)
        ours, *peers = seconds(*fits, repeats=3 if len(data) < 100_000 else 1, warm=False)
        ratios = ", ".join(f"{peer / ours:.1f}×" for peer in peers)
        row("{}, {:,} × {}".format(name, *data.shape), ours, *peers, ratios)


def time_fit(n_rows: int) -> float:
    warm_up()
    return seconds(partial(drcore.embed, clustered_rows(n_rows, 50)), repeats=1, warm=False)[0]


def size(folder: Path) -> None:
    heading("Input", "Seconds", "Peak of the process, input included, GB")
    for n_rows in (100_000, 1_000_000):
        row(f"{n_rows:,} × 50", *alone(time_fit, n_rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The peers warn of future defaults.
    parts = [published, unseen, ablation, speed, size]
    for part in parts:
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
