"""The metrics written the slow, obvious way."""

from math import dist

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr


def tolerance(rows):
    return 8 * 2.0**-52 * (pdist(rows).max() + np.abs(rows).max())


def tied_distances(rows):
    """Pair distances, with those that only rounding tells apart made equal."""
    d = pdist(rows)
    order = np.argsort(d)
    starts = np.r_[True, np.diff(d[order]) > tolerance(rows)]
    d[order] = d[order][starts][np.cumsum(starts) - 1]
    return d


def rho(d, e):
    return spearmanr(d, e).statistic if len(set(d)) > 1 and len(set(e)) > 1 else None


def stress(d, e):
    if not d.any():
        return None
    scale = d @ e / (e @ e) if e.any() else 0.0
    return np.linalg.norm(d - scale * e) / np.linalg.norm(d)


def near_radius(d, slack):
    edges = np.linspace(d.min(), d.max(), 257)
    heights = np.bincount(np.searchsorted(edges[1:-1] - slack, d), minlength=256)
    for _ in range(2):
        heights = np.array([heights[max(i - 4, 0) : i + 5].sum() for i in range(256)])
    modes = [
        i
        for i in range(256)
        if heights[i] >= 0.05 * heights.max()
        and all(heights[i] > heights[min(max(i + o, 0), 255)] for o in range(-4, 5) if o)
    ]
    if len(modes) > 1:
        valley = modes[0] + heights[modes[0] : modes[1]].argmin()
        centre = (edges[valley] + edges[valley + 1]) / 2
        if centre < np.median(d) and heights[valley] < 0.95 * heights[modes[0]]:
            return centre, False
    return np.percentile(d, 5), True


def band_metrics(data, embedding, percents=(5, 10, 20, 30, 50, 75)):
    d, e = tied_distances(data), tied_distances(embedding)
    radius, fallback = near_radius(d, tolerance(data))
    bands = {"full": d >= 0, "near": d <= radius + tolerance(data)}
    bands |= {f"p{p:g}": d <= np.percentile(d, p, method="lower") for p in percents}
    metrics = {"near_band_percent": 100 * bands["near"].mean(), "near_band_fallback": fallback}
    for name, band in bands.items():
        metrics[f"shepard_{name}"] = rho(d[band], e[band])
        metrics[f"stress_{name}"] = stress(pdist(data)[band], pdist(embedding)[band])
    return metrics


def neighbour_order(rows):
    """Each row's others, nearest first, and the lower row first among equals."""
    square = squareform(tied_distances(rows))
    np.fill_diagonal(square, np.inf)
    return np.argsort(square, kind="stable")[:, :-1]


def trustworthiness(true_order, drawn_order, k):
    n = len(true_order)
    if k >= n / 2:
        return None
    places = [list(true_order[i]).index(j) + 1 for i in range(n) for j in drawn_order[i, :k]]
    return 1 - 2 * sum(max(place - k, 0) for place in places) / (n * k * (2 * n - 3 * k - 1))


def neighbour_metrics(data, embedding, sizes):
    true, drawn, metrics = neighbour_order(data), neighbour_order(embedding), {}
    for k in sizes:
        kept = [len(set(a[:k]) & set(b[:k])) / k for a, b in zip(true, drawn, strict=True)]
        metrics[f"recall_k{k}"] = np.mean(kept) if k < len(data) else None
        metrics[f"trustworthiness_k{k}"] = trustworthiness(true, drawn, k)
        metrics[f"continuity_k{k}"] = trustworthiness(drawn, true, k)
    return metrics


def per_point_metrics(data, embedding, percents):
    d, e = squareform(tied_distances(data)), squareform(tied_distances(embedding))
    metrics = {}
    for percent in percents:
        others = neighbour_order(data)[:, : round(percent / 100 * (len(data) - 1))]
        pooled = (np.take_along_axis(side, others, axis=1).ravel() for side in (d, e))
        metrics[f"per_point_shepard_p{percent:g}"] = rho(*pooled)
    return metrics


def subset_metrics(data, embedding, outlier_kind, population, series):
    d, e = tied_distances(data), tied_distances(embedding)
    i, j = np.triu_indices(len(data), 1)
    step = np.array([np.sum(series[:row] == series[row]) for row in range(len(data))])
    in_minority, together = population[i] + population[j], series[i] == series[j]
    subsets = {
        "outlier": (outlier_kind[i] >= 0) | (outlier_kind[j] >= 0),
        "minority": in_minority >= 1,
        "within_minority": in_minority == 2,
        "within_majority": in_minority == 0,
        "cross_population": in_minority == 1,
        "within_series": together,
        "cross_series": ~together,
        "within_series_near": together & (step[j] - step[i] <= 20),
    }
    return {f"{name}_shepard": rho(d[pairs], e[pairs]) for name, pairs in subsets.items()}


def label_accuracy(embedding, labels):
    voters = neighbour_order(embedding)[:, :10]
    return np.mean([np.bincount(labels[rows]).argmax() for rows in voters] == labels)


def compression(truth, embedding, labels):
    tightest = min(set(labels), key=lambda label: np.median(pdist(truth[labels == label])))
    true, drawn = (
        np.median(pdist(rows[labels == tightest])) / np.median(pdist(rows))
        for rows in (truth, embedding)
    )
    return true / drawn


def saw_tooth(data, embedding, series):
    def tortuosity(rows):
        paths = [rows[series == name] for name in set(series)]
        windows = [path[s : s + 21] for path in paths for s in range(len(path) - 20)]
        lengths = [
            (np.linalg.norm(np.diff(w, axis=0), axis=1).sum(), dist(w[0], w[-1])) for w in windows
        ]
        return np.median([path / straight for path, straight in lengths if straight])

    return (tortuosity(embedding) - 1) / (tortuosity(data) - 1)


def bridge_gaps(embedding, labels, position):
    count, gaps = labels.max() + 1, []
    for state in range(count):
        start, end = embedding[labels == state], embedding[labels == (state + 1) % count]
        between = (labels < 0) & (position > state / count) & (position < (state + 1) / count)
        joined = squareform(cophenet(linkage(np.r_[start, embedding[between], end], "single")))
        gaps.append(joined[: len(start), -len(end) :].min() / dist(start.mean(0), end.mean(0)))
    return np.array(gaps)
