"""Columns of vectors: what is caught beside cosine 3-NN, and a large file's memory and speed.

python benchmarks/vectors.py FOLDER [caught] [large], where FOLDER holds embeddings/ and
monitoring/. Other models' vectors are made with transformers.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import alone, heading, row, seconds
from sklearn.metrics import roc_auc_score

import drcore

MODELS = {"intfloat/e5-small-v2": "query: ", "sentence-transformers/all-mpnet-base-v2": ""}
SPLITS = "test", "oos", "near"
LENGTH = 768


def embedded(texts: list[str], model: str) -> Any:
    from transformers import pipeline

    embed = pipeline("feature-extraction", model)
    return np.array([np.mean(own[0], axis=0) for own in embed([MODELS[model] + t for t in texts])])


def knn_distances(normal: Any, points: Any, skipped: int = 0) -> Any:
    """The mean cosine distance to the three nearest rows."""
    normal, points = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (normal, points))
    return np.sort(1 - points @ normal.T, axis=1)[:, skipped : skipped + 3].mean(axis=1)


def fit(vectors: Any) -> drcore.Basemap:
    return drcore.Basemap.fit(pd.Series(list(vectors)), method="pca")


def caught(folder: Path) -> None:
    arrays = np.load(folder / "embeddings/intents.npz")
    texts, split = arrays["text"].tolist(), arrays["split"]
    heading("Model", "Method", "False alarms", "Out of scope", "Unseen intents")
    for model in "all-MiniLM-L6-v2", *MODELS:
        vectors = embedded(texts, model) if model in MODELS else arrays["X"]
        normal = vectors[split == "train"]
        name = model.rpartition("/")[2]
        shuffled = np.random.default_rng(0).permutation(normal)
        for title, rows in ("drmap, sorted", normal), ("drmap, shuffled", shuffled):
            results = map(fit(rows).addplot, (vectors[split == own] for own in SPLITS))
            row(name, title, *(f"{np.mean([r.anomaly for r in own]):.1%}" for own in results))
        line = np.quantile(knn_distances(normal, normal, 1), 0.99)
        flags = (knn_distances(normal, vectors[split == own]) > line for own in SPLITS)
        row(name, "Cosine 3-NN", *(f"{own.mean():.1%}" for own in flags))
    news = np.load(folder / "monitoring/news_bert.npz")
    ours = [result.score for result in fit(news["train"]).addplot(news["test"])]
    theirs = knn_distances(news["train"], news["test"])
    heading("news_bert, AUROC: drmap", "Cosine 3-NN")
    row(*(float(roc_auc_score(news["y"], own)) for own in (ours, theirs)))


def topics(n_rows: int, seed: int) -> Any:
    """Unit vectors about 200 centres, whose variances fall as a text model's do."""
    scales = (np.arange(1, LENGTH + 1) ** -0.5).astype(np.float32)
    centres = np.random.default_rng(0).standard_normal((200, LENGTH), np.float32)
    rng = np.random.default_rng(seed)
    rows = centres[rng.integers(0, 200, n_rows)] + rng.standard_normal((n_rows, LENGTH), np.float32)
    return rows * scales / np.linalg.norm(rows * scales, axis=1, keepdims=True)


def fit_file(path: Path) -> float:
    start = time.perf_counter()
    basemap = drcore.Basemap.fit(drcore.read_table(path))
    elapsed = time.perf_counter() - start
    basemap.save(path.with_suffix(".drmap"))
    return elapsed


def large(folder: Path) -> None:
    sizes = 2000, 200_000
    point = [{"text": "a query", "embedding": topics(1, 2)[0]}]
    with TemporaryDirectory() as temporary:
        paths = [Path(temporary, f"{n_rows}.parquet") for n_rows in sizes]
        fits = []
        for n_rows, path in zip(sizes, paths, strict=True):
            offsets = np.arange(n_rows + 1, dtype=np.int32) * LENGTH
            vectors = pa.ListArray.from_arrays(offsets, topics(n_rows, 1).ravel())
            texts = [f"query number {n}" for n in range(n_rows)]
            pq.write_table(pa.table({"text": texts, "embedding": vectors}), path)
            fits.append(alone(fit_file, path))
        basemaps = [drcore.Basemap.load(path.with_suffix(".drmap")) for path in paths]

    def points(basemap: drcore.Basemap) -> None:
        for _ in range(200):
            basemap.addplot(point)

    costs = seconds(*(partial(points, basemap) for basemap in basemaps))
    heading("Rows", "Reading and fitting, s", "Peak memory, GB", "One point, ms")
    for n_rows, (elapsed, memory), cost in zip(sizes, fits, costs, strict=True):
        row(f"{n_rows:,}", f"{elapsed:.1f}", f"{memory:.1f}", f"{5 * cost:.2f}")


if __name__ == "__main__":
    parts = {"caught": caught, "large": large}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
