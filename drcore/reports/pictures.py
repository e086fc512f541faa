"""Maps, Shepard diagrams, distance profiles and curves."""

import math
import re
from collections.abc import Mapping, Sequence
from importlib import import_module

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike

from drcore.metrics.report import DistanceProfile, Metrics, ShepardDiagram
from drcore.numerics.arrays import Floats
from drcore.reports.lettering import fonts, label, name_places, room_for_a_key, set_title

# Okabe and Ito's colours, then Tol's: both stay apart for colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933",
    "#882255", "#888888",
)  # fmt: skip
_MARKERS = "osD^vPX*<>"
# Sizes of figures, in inches.
_FIGURE_WIDTH = 12.0
_WIDEST_PANEL = 7.0
_LEGEND_HEIGHT = 0.5
# All the dots of a map share this area, in square points, within these limits for each.
_DOTS_AREA = 6000
_DOT_AREA_LIMITS = (1, 24)
# Up to so many rows without a group are drawn this large, since they are most likely outliers.
_FEW_UNGROUPED = 30
_OUTLIER_DOT_AREA = 30
# Beyond so many groups, a legend would be larger than its map.
_MOST_IN_LEGEND = 60
# Names are shortened until a legend has so many lines, but not to fewer characters than these.
_LEGEND_LINES = 10
_SHORTEST_KEY = 14
_BAND = re.compile(r"shepard_p([\d.]+)")


def panels(
    count: int, per_row: int, aspect: float = 1.0, *, shown: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels. `aspect` is a panel's height over its width.

    A figure that is to be `shown` belongs to pyplot, which a notebook or `plt.show()` displays.
    """
    per_row = min(per_row, count)
    n_rows = math.ceil(count / per_row)
    width = min(_FIGURE_WIDTH / per_row, _WIDEST_PANEL)
    size = (per_row * width, n_rows * width * aspect + _LEGEND_HEIGHT)
    make = import_module("matplotlib.pyplot").figure if shown else Figure
    figure: Figure = make(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(n_rows, per_row, n + 1) for n in range(count)]


def draw_map(axes: Axes, coordinates: ArrayLike, groups: ArrayLike, title: str) -> None:
    """Rows in the colours of their groups. A negative number is no group, and is drawn black."""
    xy = _two_columns(coordinates)
    numbers = np.asarray(groups)
    ungrouped = numbers < 0
    area = dot_area(len(xy))
    colours = np.array(COLOURS)[numbers % len(COLOURS)]
    shapes = numbers // len(COLOURS) % len(_MARKERS)
    for shape in np.unique(shapes[~ungrouped]):
        own = ~ungrouped & (shapes == shape)
        axes.scatter(
            xy[own, 0], xy[own, 1], c=colours[own], s=area, marker=_MARKERS[shape], linewidths=0
        )
    black_area = area if ungrouped.sum() > _FEW_UNGROUPED else _OUTLIER_DOT_AREA
    axes.scatter(xy[ungrouped, 0], xy[ungrouped, 1], c="black", s=black_area, linewidths=0)
    frame_map(axes, title)
    # Colours repeat, so each group's number in the legend stands on the map too.
    if len(COLOURS) <= numbers.max() < _MOST_IN_LEGEND:
        present = np.unique(numbers[~ungrouped])
        name_places(axes, [(str(n + 1), np.median(xy[numbers == n], axis=0)) for n in present])


def dot_area(n_dots: int) -> float:
    return float(np.clip(_DOTS_AREA / n_dots, *_DOT_AREA_LIMITS))


def frame_map(axes: Axes, title: str) -> None:
    set_title(axes, title)
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", "datalim")


def draw_added(axes: Axes, normal: Floats, anomalies: Floats, sources: ArrayLike) -> None:
    """Normal points as crosses, and anomalies as stars in the colours of their sources."""
    colours = np.array(COLOURS)[np.asarray(sources, np.int64) % len(COLOURS)]
    axes.scatter(normal[:, 0], normal[:, 1], c="black", marker="+", s=16, linewidths=0.6)
    axes.scatter(
        anomalies[:, 0],
        anomalies[:, 1],
        c=colours,
        marker="*",
        s=150,
        edgecolors="black",
        linewidths=0.6,
    )


def group_keys(
    holder: Figure | Axes, names: Sequence[str], ungrouped: bool = False
) -> list[Line2D]:
    """For a legend of the groups of `draw_map`, unless there is only one, or very many."""
    if len(names) + ungrouped < 2 or len(names) > _MOST_IN_LEGEND:
        return []
    keys = []
    room = room_for_a_key(holder, math.ceil((len(names) + ungrouped) / _LEGEND_LINES))
    for number, name in enumerate(names):
        shape, colour = divmod(number, len(COLOURS))
        prefix = f"{number + 1} " if len(names) > len(COLOURS) else ""
        text = prefix + label(name, max(room - len(prefix), _SHORTEST_KEY))
        keys.append(legend_key(text, COLOURS[colour], _MARKERS[shape]))
    return keys + [legend_key("no group", "black", "o")] * ungrouped


def legend_key(
    text: str, colour: str, marker: str, line: LineStyleType = "", fill: bool = True
) -> Line2D:
    face = colour if fill else "none"
    return Line2D([], [], color=colour, marker=marker, linestyle=line, mfc=face, label=text)


def draw_shepard(axes: Axes, diagram: ShepardDiagram, near_radius: float, title: str) -> None:
    counts = np.ma.masked_equal(np.array(diagram.counts).T, 0)
    axes.pcolormesh(
        diagram.data_edges, diagram.embedding_edges, counts, norm=LogNorm(), cmap="viridis_r"
    )
    axes.axvline(near_radius, color="black", linestyle="--", linewidth=1)
    start = diagram.data_edges[int(counts.count(axis=0).astype(bool).argmax())]
    set_title(axes, title)
    axes.set(xlabel="distance in the data", ylabel="in the map", yticks=[])
    axes.set_xlim(left=min(start, near_radius))


def draw_profile(axes: Axes, profile: DistanceProfile) -> None:
    axes.stairs(profile.counts, profile.edges, fill=True, color="#9fb3c8")
    axes.axvspan(
        profile.edges[0], profile.near_radius, color=COLOURS[1], alpha=0.25, label="near band"
    )
    axes.set(title="The data's distances", xlabel="distance", ylabel="pairs")
    axes.legend(frameon=False)


def draw_curves(
    axes: Axes, curves: Mapping[str, Mapping[float, float]], order: Sequence[str]
) -> None:
    """`order` gives each name the same colour and marker in every picture."""
    for name, points in curves.items():
        style = order.index(name) % len(COLOURS)
        xs = sorted(points)
        axes.plot(
            xs,
            [points[x] for x in xs],
            color=COLOURS[style],
            marker=_MARKERS[style],
            markersize=5,
            label=label(name),
        )
    axes.grid(alpha=0.3)


def draw_bands(axes: Axes, metrics_by_name: Mapping[str, Metrics], order: Sequence[str]) -> None:
    draw_curves(axes, {name: _band_profile(own) for name, own in metrics_by_name.items()}, order)
    axes.set(title="ρ among the closest pairs", xlabel="closest % of all pairs", ylabel="ρ")


def add_curve_legend(figure: Figure) -> None:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, prop=fonts())


def _band_profile(metrics: Metrics) -> dict[float, float]:
    """ρ by the percentage of closest pairs that it covers."""
    percents = {float(found[1]): name for name in metrics if (found := _BAND.fullmatch(name))}
    named = percents | {100.0: "shepard_full"}
    return {p: rho for p, name in named.items() if (rho := metrics.get(name)) is not None}


def _two_columns(coordinates: ArrayLike) -> Floats:
    """The first two columns. If there is only one, the second is zero."""
    given = np.asarray(coordinates, np.float64)[:, :2]
    return np.pad(given, ((0, 0), (0, 2 - given.shape[1])))
