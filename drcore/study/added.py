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
class Placing:
    method: str
    seed: int | None
    own: bool
    """Whether the method's own transform placed the points, or a drmap basemap."""
    coordinates: Floats
    placed: Floats
    readings: dict[str, float]


def placings(made: SyntheticSet, drawn: RunOutput) -> list[Placing]:
    if drawn.coordinates is None or made.added is None:
        return []
    results = Basemap.fit(made.data, embedding=drawn.coordinates).addplot(made.added)
    ours = np.array([[r.x, r.y] for r in results if isinstance(r, AddplotResult)])
    return [
        Placing(
            drawn.name, drawn.seed, own, drawn.coordinates, xy, _read(made, drawn.coordinates, xy)
        )
        for own, xy in [(True, drawn.placed), (False, ours)]
        if xy is not None
    ]


def _read(made: SyntheticSet, coordinates: Floats, placed: Floats) -> dict[str, float]:
    parts, centroid = made.parts(), coordinates.mean(axis=0)
    labels, odd = parts["labels"], parts["added_is_anomaly"] == 1
    rows, anomalies = coordinates - centroid, placed[odd] - centroid
    sources = parts["added_source"][odd]
    homes = np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    ratios = np.linalg.norm(anomalies, axis=1) / np.median(np.linalg.norm(rows, axis=1))
    to_homes = angles(anomalies[:, None], homes)
    to_source, in_pair = (
        to_homes[range(len(sources)), sources],
        angles(anomalies[::2], anomalies[1::2]),
    )
    readings = {
        "radius_ratio_median": np.median(ratios),
        "radius_ratio_min": ratios.min(),
        "attribution_accuracy": np.mean(to_homes.argmin(axis=1) == sources),
        "source_angle_median": np.median(to_source),
        "source_angle_max": to_source.max(),
        "pair_angle_median": np.median(in_pair),
        "pair_angle_max": in_pair.max(),
        "control_radius_ratio": _reach(coordinates, placed[~odd])
        / _reach(made.data, parts["added"][~odd]),
    }
    return {name: float(value) for name, value in readings.items()}


def _reach(rows: Floats, points: Floats) -> float:
    """The points' median distance from the rows' centroid, in RMS radii of the rows."""
    distances = np.linalg.norm(points - rows.mean(axis=0), axis=1)
    return float(np.median(distances) / np.sqrt(rows.var(axis=0).sum()))
