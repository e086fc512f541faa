"""bandmap: the published cells, data that it was not tuned on, real tables, and speed.

python benchmarks/bandmap.py FOLDER [published] [unseen] [real] [landmarks] [balance] [speed]
[size] [gallery], where FOLDER holds benchmark/, maps/ and monitoring/. Needs the `peers` extra.
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import TABLES, alone, clustered_rows, heading, row, seconds, standardised
from sklearn.datasets import load_digits

import drcore
from drcore import synthetic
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


def real_sets(folder: Path) -> dict[str, Any]:
    sets = {name: np.load(folder / f"maps/{name}.npz")["X"] for name in ("pbmc700", "mammoth")}
    tables = {t: standardised(np.load(folder / f"monitoring/{t}.npz")["train"]) for t in TABLES}
    return sets | {"digits": load_digits().data} | tables


def umap_on_all_cores(data: Any) -> Any:
    import umap

    return umap.UMAP().fit_transform(data)


def opentsne_on_all_cores(data: Any) -> Any:
    import openTSNE

    method = "bh" if len(data) <= 10_000 else "fft"  # The quicker of its two at that size.
    return np.array(openTSNE.TSNE(n_jobs=-1, negative_gradient_method=method).fit(data))


def real(folder: Path) -> None:
    heading("Full ρ / near ρ / recall", "bandmap", "PCA", "UMAP", "openTSNE")
    methods = [
        drcore.embed,
        partial(drcore.embed, method="pca"),
        umap_on_all_cores,
        opentsne_on_all_cores,
    ]
    for name, data in real_sets(folder).items():
        scorer = drcore.Scorer(data, groups=["shepard", "neighbours"], bands=[], k=[15])
        row(name, *(shown(scorer.score(m(data)).metrics, [*RHOS, "recall_k15"]) for m in methods))


def turbofan(folder: Path, n_rows: int) -> Any:
    return standardised(np.load(folder / "monitoring/turbofan.npz")["X"][:n_rows])


def landmarks(folder: Path) -> None:
    heading("5,000 rows: full ρ / near ρ", "All pairs", "2,000 landmarks")
    sets = {name: synthetic.generate(name, {"n_rows": 5000, "seed": 105}).data for name in FIVE}
    sets |= {"mammoth": real_sets(folder)["mammoth"][::2], "turbofan": turbofan(folder, 5000)}
    for name, data in sets.items():
        inputs = {"data": data, "groups": ["shepard"]}
        row(name, *(shown(measure(inputs, landmarks=count), RHOS) for count in (5000, 2000)))


def balance(folder: Path) -> None:
    heading("`balance`", "Full ρ / near ρ / recall on digits")
    for value in (0, 0.5, 0.75, 1):
        row(
            str(value),
            shown(measure({"data": load_digits().data}, balance=value), [*RHOS, "recall_k15"]),
        )


def speed(folder: Path) -> None:
    heading("Input", "bandmap, s", "UMAP, s", "openTSNE, s", "Ratio to the faster")
    warm_up()
    umap_on_all_cores(clustered_rows(5000, 50))  # It compiles more kernels from 4,096 rows on.
    for data in synthetic.clusters().data, clustered_rows(10_000, 50), turbofan(folder, 50_000):
        fits = (
            partial(fit, data) for fit in (drcore.embed, umap_on_all_cores, opentsne_on_all_cores)
        )
        small = len(data) <= 1000
        ours, *peers = seconds(*fits, repeats=3 if small else 1, warm=small)
        row("{:,} × {}".format(*data.shape), ours, *peers, f"{min(peers) / ours:.1f}×")


def time_fit(n_rows: int) -> float:
    warm_up()
    return seconds(partial(drcore.embed, clustered_rows(n_rows, 50)), repeats=1, warm=False)[0]


def size(folder: Path) -> None:
    heading("Input", "Seconds", "Peak of the process, input included, GB")
    for n_rows in (100_000, 1_000_000):
        row(f"{n_rows:,} × 50", *alone(time_fit, n_rows))


def gallery(folder: Path) -> None:
    from matplotlib.figure import Figure

    sets = {name: synthetic.generate(name) for name in [*FIVE, "random_walk"]}
    panels = {
        name: (s.data, s.series if s.labels is None else s.labels) for name, s in sets.items()
    }
    digits = load_digits(return_X_y=True)
    panels |= {"digits": digits, "digits, balance 1": digits}
    figure = Figure(figsize=(14, 7), layout="constrained")
    for axes, (name, (data, groups)) in zip(
        figure.subplots(2, 4).flat, panels.items(), strict=True
    ):
        xy = drcore.embed(data, params={"balance": 1 if "balance" in name else 0.5})
        colours = [f"C{group}" if group >= 0 else "black" for group in groups]
        axes.scatter(*xy.T, c=colours, s=2 if len(xy) > 2000 else 6, linewidths=0)
        axes.set(title=name, xticks=[], yticks=[])
        axes.set_aspect("equal", "datalim")
    figure.savefig(Path(__file__).parents[1] / "docs/bandmap-gallery.png", dpi=90)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The peers warn of future defaults.
    parts = [published, unseen, real, landmarks, balance, speed, size, gallery]
    for part in parts:
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
