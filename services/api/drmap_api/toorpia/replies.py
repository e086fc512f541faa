"""drmap's results in the shapes that the client expects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import drcore
from drcore.monitor.results import AddplotResult, RecordingVerdict
from drcore.numerics.arrays import Floats
from drmap_api.toorpia.uploads import Window

_FAR = 2.0


def centred(basemap: drcore.Basemap, coordinates: Floats) -> list[list[float]]:
    """Only a map that the user brought can be off centre."""
    offsets: list[list[float]] = (coordinates - basemap.centred_map.centroid).tolist()
    return offsets


def status_of(results: Sequence[AddplotResult], window: Window) -> str:
    """Abnormal if the share of anomalies in some run of points reaches the rate."""
    size = min(window.maxWindow, len(results))
    counts = np.cumsum([0, *(r.anomaly for r in results)])
    worst = (counts[size:] - counts[:-size]).max() / size
    return "abnormal" if worst >= window.rateThreshold - 1e-9 else "normal"


def verdict(
    basemap: drcore.Basemap,
    results: Sequence[AddplotResult],
    window: Window,
    recordings: Sequence[RecordingVerdict],
) -> dict[str, Any]:
    status = status_of(results, window)
    if recordings and window == Window():  # Windows overlap, so chance alone makes runs of them.
        status = "normal" if all(one.verdict == "normal" for one in recordings) else "abnormal"
    # Higher is more normal, whatever the field is called; the alarm line is at a half.
    normality = float(np.mean([1 / (1 + result.score) for result in results]))
    xy = centred(basemap, np.array([[result.x, result.y] for result in results]))
    distances = np.linalg.norm(xy, axis=1)
    radius = float(np.sqrt(basemap.coordinates.var(axis=0).sum())) or 1.0
    far = bool(distances.mean() > _FAR * radius)
    diagnostics = {
        "detabn": {
            "normalityScore": normality,
            "abnormalityScore": 1 - normality,
            "status": status,
            "params": window.model_dump(),
            "identnaParams": {},
        },
        "distance": {
            "meanDistance": float(distances.mean()),
            "distanceStd": float(distances.std()),
            "radiusOfGyration": radius,
            "normalizedDistance": float(distances.mean() / radius),
            "threshold": _FAR * radius,
            "exceedanceRatio": float(np.mean(distances > _FAR * radius)),
            "status": "abnormal" if far else "normal",
            "distancesPerPoint": distances.round(6).tolist(),
            "normalizedDistancesPerPoint": (distances / radius).round(4).tolist(),
        },
        "compositeStatus": status if status == "normal" else "danger" if far else "warning",
        "points": results,
        "recordings": recordings,
    }
    return {
        "resdata": xy,
        "abnormalityStatus": status,
        "abnormalityScore": normality,
        "diagnosticScore": diagnostics,
    }
