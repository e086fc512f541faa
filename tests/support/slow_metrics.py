"""The metrics written the slow, obvious way."""

import numpy as np
from scipy.spatial.distance import pdist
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
