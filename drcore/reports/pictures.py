"""Maps, Shepard diagrams, distance profiles and curves."""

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
_WIDTH = 12.0
_BAND = re.compile(r"shepard_p([\d.]+)")


def panels(count: int, across: int, aspect: float = 1.0) -> tuple[Figure, list[Axes]]:
    across = min(across, count)
    down, side = -(-count // across), min(_WIDTH / across, 7.0)
    figure = Figure(figsize=(across * side, down * side * aspect + 0.5), layout="constrained")
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]


def plain(text: str) -> str:
    """Users' text must not be taken for Matplotlib's mathematics."""
    return (text if len(text) <= 40 else text[:39] + "…").replace("$", r"\$")


def draw_map(axes: Axes, coordinates: ArrayLike, groups: ArrayLike, title: str) -> None:
    xy, numbers = _flat(coordinates), np.asarray(groups)
    size, loose = np.clip(6000 / len(xy), 1, 24), numbers < 0
    colours = np.array(COLOURS)[numbers[~loose] % len(COLOURS)]
    axes.scatter(xy[~loose, 0], xy[~loose, 1], c=colours, s=size, linewidths=0)
    axes.scatter(
        xy[loose, 0], xy[loose, 1], c="black", s=size if loose.sum() > 30 else 30, linewidths=0
    )
    axes.set(title=plain(title), xticks=[], yticks=[])
    axes.set_aspect("equal", "datalim")


def draw_added(axes: Axes, normal: Floats, anomalies: Floats, sources: ArrayLike) -> None:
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


def name_groups(figure: Figure, names: Sequence[str], loose: bool = False) -> None:
    """A legend, unless colours repeat."""
    if len(names) + loose > 1 and len(names) <= len(COLOURS):
        keys = [*zip(names, COLOURS, strict=False), *[("no group", "black")] * loose]
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in keys]
        labels = [plain(name) for name, _ in keys]
        across = min(
            len(keys), max(2, int(10 * figure.get_figwidth()) // (max(map(len, labels)) + 6))
        )
        figure.legend(dots, labels, loc="outside lower center", ncols=across, frameon=False)


def draw_shepard(axes: Axes, diagram: ShepardDiagram, near_radius: float, title: str) -> None:
    counts = np.ma.masked_equal(np.array(diagram.counts).T, 0)
    axes.pcolormesh(
        diagram.data_edges, diagram.embedding_edges, counts, norm=LogNorm(), cmap="viridis_r"
    )
    axes.axvline(near_radius, color="black", linestyle="--", linewidth=1)
    start = diagram.data_edges[int(counts.count(axis=0).astype(bool).argmax())]
    axes.set(title=plain(title), xlabel="distance in the data", ylabel="in the map", yticks=[])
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
        place, xs = order.index(name) % len(COLOURS), sorted(points)
        axes.plot(
            xs,
            [points[x] for x in xs],
            color=COLOURS[place],
            marker=_MARKERS[place],
            markersize=5,
            label=plain(name),
        )
    axes.grid(alpha=0.3)


def draw_bands(axes: Axes, metrics_by_name: Mapping[str, Metrics], order: Sequence[str]) -> None:
    draw_curves(axes, {name: _band_profile(own) for name, own in metrics_by_name.items()}, order)
    axes.set(title="ρ among the closest pairs", xlabel="closest % of all pairs", ylabel="ρ")


def name_curves(figure: Figure) -> None:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False)


def _band_profile(metrics: Metrics) -> dict[float, float]:
    percents = {float(found[1]): name for name in metrics if (found := _BAND.fullmatch(name))}
    named = percents | {100.0: "shepard_full"}
    return {p: rho for p, name in named.items() if (rho := metrics.get(name)) is not None}


def _flat(coordinates: ArrayLike) -> Floats:
    """The first two columns; a line if there is only one."""
    given = np.asarray(coordinates, np.float64)[:, :2]
    return np.pad(given, ((0, 0), (0, 2 - given.shape[1])))
