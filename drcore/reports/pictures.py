"""Maps, Shepard diagrams, distance profiles and curves."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from drcore.metrics.report import DistanceProfile, Metrics, ShepardDiagram
from drcore.numerics.arrays import Floats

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
_LONGEST_LABEL = 40
# A legend fits about so many characters in an inch, and a key takes so many besides its label.
_CHARACTERS_PER_INCH = 10
_KEY_CHARACTERS = 6
_BAND = re.compile(r"shepard_p([\d.]+)")


def panels(count: int, per_row: int, aspect: float = 1.0) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels. `aspect` is a panel's height over its width."""
    per_row = min(per_row, count)
    n_rows = math.ceil(count / per_row)
    width = min(_FIGURE_WIDTH / per_row, _WIDEST_PANEL)
    size = (per_row * width, n_rows * width * aspect + _LEGEND_HEIGHT)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(n_rows, per_row, n + 1) for n in range(count)]


def draw_map(axes: Axes, coordinates: ArrayLike, groups: ArrayLike, title: str) -> None:
    """Rows in the colours of their groups. A negative number is no group, and is drawn black."""
    xy = _two_columns(coordinates)
    numbers = np.asarray(groups)
    ungrouped = numbers < 0
    area = np.clip(_DOTS_AREA / len(xy), *_DOT_AREA_LIMITS)
    colours = np.array(COLOURS)[numbers[~ungrouped] % len(COLOURS)]
    axes.scatter(xy[~ungrouped, 0], xy[~ungrouped, 1], c=colours, s=area, linewidths=0)
    black_area = area if ungrouped.sum() > _FEW_UNGROUPED else _OUTLIER_DOT_AREA
    axes.scatter(xy[ungrouped, 0], xy[ungrouped, 1], c="black", s=black_area, linewidths=0)
    axes.set(title=_label(title), xticks=[], yticks=[])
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


def add_group_legend(figure: Figure, names: Sequence[str], ungrouped: bool = False) -> None:
    """Name the groups' colours, unless there is only one or they repeat."""
    if len(names) + ungrouped > 1 and len(names) <= len(COLOURS):
        keys = [*zip(names, COLOURS, strict=False), *[("no group", "black")] * ungrouped]
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in keys]
        labels = [_label(name) for name, _ in keys]
        room = int(_CHARACTERS_PER_INCH * figure.get_figwidth())
        per_row = min(len(keys), max(2, room // (max(map(len, labels)) + _KEY_CHARACTERS)))
        figure.legend(dots, labels, loc="outside lower center", ncols=per_row, frameon=False)


def draw_shepard(axes: Axes, diagram: ShepardDiagram, near_radius: float, title: str) -> None:
    counts = np.ma.masked_equal(np.array(diagram.counts).T, 0)
    axes.pcolormesh(
        diagram.data_edges, diagram.embedding_edges, counts, norm=LogNorm(), cmap="viridis_r"
    )
    axes.axvline(near_radius, color="black", linestyle="--", linewidth=1)
    start = diagram.data_edges[int(counts.count(axis=0).astype(bool).argmax())]
    axes.set(title=_label(title), xlabel="distance in the data", ylabel="in the map", yticks=[])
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
            label=_label(name),
        )
    axes.grid(alpha=0.3)


def draw_bands(axes: Axes, metrics_by_name: Mapping[str, Metrics], order: Sequence[str]) -> None:
    draw_curves(axes, {name: _band_profile(own) for name, own in metrics_by_name.items()}, order)
    axes.set(title="ρ among the closest pairs", xlabel="closest % of all pairs", ylabel="ρ")


def add_curve_legend(figure: Figure) -> None:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False)


def _band_profile(metrics: Metrics) -> dict[float, float]:
    """ρ by the percentage of closest pairs that it covers."""
    percents = {float(found[1]): name for name in metrics if (found := _BAND.fullmatch(name))}
    named = percents | {100.0: "shepard_full"}
    return {p: rho for p, name in named.items() if (rho := metrics.get(name)) is not None}


def _label(text: str) -> str:
    """Shorten a user's text, and keep Matplotlib from reading it as mathematics."""
    short = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return short.replace("$", r"\$")


def _two_columns(coordinates: ArrayLike) -> Floats:
    """The first two columns. If there is only one, the second is zero."""
    given = np.asarray(coordinates, np.float64)[:, :2]
    return np.pad(given, ((0, 0), (0, 2 - given.shape[1])))
