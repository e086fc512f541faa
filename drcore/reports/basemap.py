"""The picture of one map, or of one score."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from drcore.metrics.report import ScoreReport
from drcore.monitor.results import AddplotResult
from drcore.reports import pictures


def map_figure(
    coordinates: ArrayLike,
    groups: ArrayLike,
    names: Sequence[object],
    title: str,
    results: Sequence[AddplotResult] = (),
) -> Figure:
    """A map in the colours of its `groups`, which `names` names, with any added points."""
    figure, (axes,) = pictures.panels(1, 1)
    pictures.draw_map(axes, coordinates, groups, title)
    if results:
        xy = np.array([[r.x, r.y] for r in results])
        is_anomaly = np.array([r.anomaly for r in results])
        pictures.draw_added(
            axes, xy[~is_anomaly], xy[is_anomaly], [r.source.cluster for r in results if r.anomaly]
        )
        axes.set_xlabel("Crosses are normal points. Stars are anomalies, in their source's colour.")
    pictures.add_group_legend(figure, list(map(str, names)))
    return figure


def score_figure(report: ScoreReport) -> Figure:
    """The Shepard diagram, the distance profile, and ρ in each band."""
    figure, (left, middle, right) = pictures.panels(3, 3, 0.85)
    if plots := report.plots:
        profile = plots.distance_profile
        pictures.draw_shepard(left, plots.shepard_diagram, profile.near_radius, "Shepard diagram")
        pictures.draw_profile(middle, profile)
    pictures.draw_bands(right, {"ρ": report.metrics}, ["ρ"])
    return figure
