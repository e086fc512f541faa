"""The picture of a basemap, with the points that were added to it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from drcore.monitor.results import AddplotResult, RowError
from drcore.reports import pictures
from drcore.reports.lettering import add_legend


def plot_basemap(
    axes: Axes | None,
    coordinates: ArrayLike,
    clusters: ArrayLike,
    labels: Sequence[object] | None,
    title: str,
    results: Sequence[AddplotResult | RowError] = (),
) -> Axes:
    """A map in the colours of its `clusters`, for each of which `labels` may have a name."""
    axes = axes or pictures.panels(1, 1, shown=True)[1][0]
    pictures.draw_map(axes, coordinates, clusters, title)
    names = labels or (int(np.max(np.asarray(clusters))) + 1) * [None]
    keys = pictures.group_keys(
        axes, [f"cluster {n}" if x is None else str(x) for n, x in enumerate(names)]
    )
    if judged := [result for result in results if isinstance(result, AddplotResult)]:
        xy = np.array([[result.x, result.y] for result in judged])
        is_anomaly = np.array([result.anomaly for result in judged])
        sources = [result.source.cluster for result in judged if result.anomaly]
        pictures.draw_added(axes, xy[~is_anomaly], xy[is_anomaly], sources)
        keys.append(pictures.legend_key("normal point", "black", "+"))
        keys.append(pictures.legend_key("anomaly", "black", "*", fill=False))
    add_legend(axes, keys)
    return axes
