"""A map in the colours of its rows' fidelity, with its findings marked."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from drcore.errors import InputError
from drcore.metrics.report import Dots, Finding, ScoreReport
from drcore.metrics.verdict import TITLES
from drcore.reports import pictures
from drcore.reports.lettering import add_legend, characters, label, name_places, room_for_a_key

_DUBIOUS_COLOUR = "#d55e00"
# By code: a colour, a marker, and the line that joins a pair. Other findings have no place.
_MARKS: dict[str, tuple[str, str, LineStyleType]] = {
    "cluster_split": ("#e6198a", "o", ""),
    "clusters_merged": ("#b30000", "h", "-"),
    "clusters_swapped": ("#7b3294", "D", "-."),
    "clusters_too_far": ("#e69f00", "o", "--"),
    "clusters_too_close": ("#0072b2", "o", ":"),
    "cluster_crushed": ("#555555", "v", ""),
    "cluster_inflated": ("#555555", "^", ""),
    "outliers_buried": ("black", "s", ""),
    "minority_misplaced": ("#882255", "d", ""),
}
# These mark rows. The others mark the centres of their clusters.
_OF_ROWS = "cluster_split", "outliers_buried", "minority_misplaced"
_MOST_MARKED_ROWS = 60
_MOST_MARKED_PAIRS = 6
# More names than these would hide the map, so then only clusters with findings are named.
_MOST_NAMES = 12
_SHORTEST_NAME = 10
_LONGEST_NAME = 22
_CENTRE_AREA = 260
_OVER_NAMES = 11


def dots_of(report: ScoreReport) -> Dots | None:
    return Dots.of(report.rows) if report.rows else report._dots


def draw_fidelity(axes: Axes, report: ScoreReport, *, named: bool = True) -> PathCollection:
    """Returns the dots, for a colour bar. With `named`, clusters' names stand on the map."""
    if (dots := dots_of(report)) is None:
        raise InputError("the report has no rows to draw; score with per_row=True")
    area = pictures.dot_area(len(dots.rows))
    # The least faithful rows lie on top, where others cannot hide them.
    order = np.argsort(-dots.fidelity, stable=True)
    xy, fidelity = dots.coordinates[order], dots.fidelity[order]
    drawn = axes.scatter(
        xy[:, 0], xy[:, 1], c=fidelity, s=2 * area, cmap="viridis_r", vmin=0, vmax=1, linewidths=0
    )
    drawn.set_rasterized(len(xy) > 10_000)
    pictures.frame_map(axes, "")
    keys = []
    if count := int(dots.dubious.sum()):
        dubious = dots.coordinates[dots.dubious]
        axes.scatter(
            dubious[:, 0], dubious[:, 1], c=_DUBIOUS_COLOUR, s=3 * area, marker="x", linewidths=0.8
        )
        text = f"dubious: {count:,} of {len(xy):,} rows"
        keys.append(pictures.legend_key(text, _DUBIOUS_COLOUR, "x"))
    centres = {cluster.name: cluster.centre for cluster in report.clusters}
    keys += [_mark(axes, f, dots, centres) for f in report.findings if f.code in _MARKS and f.rows]
    if named:
        is_labelled = "labels" in report.settings.get("inputs", ())
        has_room = is_labelled and len(report.clusters) <= _MOST_NAMES
        known = {cluster.name: cluster for cluster in report.clusters}
        concerned = (name for f in report.findings for name in f.clusters if name in known)
        shown = report.clusters if has_room else [known[name] for name in dict.fromkeys(concerned)]
        name_places(axes, [(label(c.name, _LONGEST_NAME), c.centre) for c in shown[:_MOST_NAMES]])
    add_legend(axes, keys)
    return drawn


def _mark(axes: Axes, finding: Finding, dots: Dots, centres: Mapping[str, list[float]]) -> Line2D:
    """Draw the finding, and return its key for the legend."""
    colour, marker, line = _MARKS[finding.code]
    pairs = finding.pairs[:_MOST_MARKED_PAIRS]
    names = [name for pair in pairs for name in pair] or finding.clusters
    if finding.code in _OF_ROWS or not set(names) <= centres.keys():
        places = dots.coordinates[np.isin(dots.rows, finding.rows)]
        places = places[:: 1 + len(places) // _MOST_MARKED_ROWS]
        area, width = _CENTRE_AREA / 6, 0.8
    else:
        places = np.array([centres[name] for name in names])
        area, width = _CENTRE_AREA, 1.5
    axes.scatter(
        places[:, 0],
        places[:, 1],
        s=area,
        marker=marker,
        c="none",
        edgecolors=colour,
        linewidths=width,
        zorder=_OVER_NAMES,
    )
    for pair in pairs:
        axes.plot(*np.array([centres[name] for name in pair]).T, color=colour, linestyle=line)
    room = room_for_a_key(axes) - len(title := TITLES[finding.code]) - len(": , …")
    groups = finding.pairs or [[name] for name in finding.clusters]
    each = max(min(room / 2 - len(" & "), _LONGEST_NAME), _SHORTEST_NAME)
    entries = [" & ".join(label(name, each) for name in group) for group in groups]
    count = max(int(np.sum(np.cumsum([characters(entry) + 2 for entry in entries]) <= room)), 1)
    text = (
        ", ".join(entries[:count] + ["…"] * (len(entries) > count))
        or f"{len(finding.rows):,} row(s)"
    )
    return pictures.legend_key(f"{title}: {text}", colour, marker, line, fill=False)
