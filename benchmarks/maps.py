"""What the benchmarks of maps share: real sets, the peers with their own defaults, and scores."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import standardised
from sklearn.decomposition import PCA

import drcore

FIVE_REAL = ["pbmc700", "mnist5k", "pen", "beans", "letters"]
FIGURES = ["shepard_full", "shepard_near", "recall_k15", "label_accuracy"]


def real_set(folder: Path, name: str) -> tuple[Any, Any]:
    """The rows as they are mapped, and their labels."""
    if name == "intents":
        arrays = np.load(folder / "embeddings/intents.npz")
        train = arrays["split"] == "train"
        return arrays["X"][train].astype(float), arrays["intent"][train]
    arrays = np.load(folder / f"maps/{name}.npz")
    rows = arrays["X"].astype(float)
    if name == "mnist5k":
        rows = PCA(50, svd_solver="covariance_eigh").fit_transform(rows)
    return standardised(rows) if name == "beans" else rows, arrays.get("y")


def scorer(rows: Any, labels: Any = None) -> Callable[[Any], list[float]]:
    """Gives a map's `FIGURES`, with NaN for one that is undefined. Large sets are sampled."""
    groups = ["shepard", "neighbours", "labels"]
    ready = drcore.Scorer(rows, labels=labels, groups=groups, bands=[], k=[15], memory_gb=1)

    def figures(xy: Any) -> list[float]:
        metrics = ready.score(xy).metrics
        return np.array([metrics[name] for name in FIGURES if name in metrics], float).tolist()

    return figures


def shown(figures: Any) -> str:
    return " / ".join("undefined" if np.isnan(figure) else f"{figure:.3f}" for figure in figures)


def umap_map(rows: Any, seed: int | None = None) -> Any:
    """Without a seed it uses all cores."""
    import umap

    return umap.UMAP(random_state=seed).fit_transform(rows)


def pacmap_map(rows: Any, seed: int | None = None) -> Any:
    """Without a seed it uses all cores."""
    import pacmap

    return pacmap.PaCMAP(random_state=seed).fit_transform(rows)


def opentsne_map(rows: Any, seed: int | None = None) -> Any:
    import openTSNE

    return np.array(openTSNE.TSNE(random_state=seed).fit(rows))
