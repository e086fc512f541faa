"""The addplot test: does a map show a new anomaly outside, and in its source's direction?"""

from dataclasses import dataclass

import numpy as np

from drcore.comparison.runs import RunOutput
from drcore.metrics.rare_rows import angles
from drcore.monitor.basemap import Basemap
from drcore.monitor.results import AddplotResult
from drcore.numerics.arrays import Floats
from drcore.synthetic import SyntheticSet


@dataclass(frozen=True)
class AddplotRun:
    """One map with the added points on it."""

    method: str
    seed: int | None
    own_transform: bool
    """Whether the method's own transform placed the points, or a drmap basemap."""
    coordinates: Floats
    placed: Floats
    metrics: dict[str, float]


def addplot_runs(made: SyntheticSet, drawn: RunOutput) -> list[AddplotRun]:
    """The points as the method's own transform placed them, if it has one, and as drmap does."""
    if drawn.coordinates is None or made.added is None:
        return []
    results = Basemap.fit(made.data, embedding=drawn.coordinates).addplot(made.added)
    ours = np.array([[r.x, r.y] for r in results if isinstance(r, AddplotResult)])
    return [
        AddplotRun(
            drawn.name,
            drawn.seed,
            own,
            drawn.coordinates,
            xy,
            _measure(made, drawn.coordinates, xy),
        )
        for own, xy in [(True, drawn.placed), (False, ours)]
        if xy is not None
    ]


def _measure(made: SyntheticSet, coordinates: Floats, placed: Floats) -> dict[str, float]:
    """The benchmark's metrics. Radii and angles are taken at the map's centroid."""
    parts = made.parts()
    labels = parts["labels"]
    is_anomaly = parts["added_is_anomaly"] == 1
    sources = parts["added_source"][is_anomaly]
    centroid = coordinates.mean(axis=0)
    rows = coordinates - centroid
    anomalies = placed[is_anomaly] - centroid
    centres = np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    ratios = np.linalg.norm(anomalies, axis=1) / np.median(np.linalg.norm(rows, axis=1))
    to_centres = angles(anomalies[:, None], centres)
    to_source = to_centres[range(len(sources)), sources]
    in_pair = angles(anomalies[::2], anomalies[1::2])
    metrics = {
        "radius_ratio_median": np.median(ratios),
        "radius_ratio_min": ratios.min(),
        "attribution_accuracy": np.mean(to_centres.argmin(axis=1) == sources),
        "source_angle_median": np.median(to_source),
        "source_angle_max": to_source.max(),
        "pair_angle_median": np.median(in_pair),
        "pair_angle_max": in_pair.max(),
        "control_radius_ratio": _relative_radius(coordinates, placed[~is_anomaly])
        / _relative_radius(made.data, parts["added"][~is_anomaly]),
    }
    return {name: float(value) for name, value in metrics.items()}


def _relative_radius(rows: Floats, points: Floats) -> float:
    """The points' median distance from the rows' centroid, in RMS radii of the rows."""
    distances = np.linalg.norm(points - rows.mean(axis=0), axis=1)
    return float(np.median(distances) / np.sqrt(rows.var(axis=0).sum()))
