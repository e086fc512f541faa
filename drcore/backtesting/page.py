"""A backtest as one HTML page."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from drcore.backtesting.results import Backtest
from drcore.monitor.streams.incidents import Incident
from drcore.numerics.arrays import Numbers
from drcore.reports.page import Cell, Page, Picture, ReportTable, Section
from drcore.reports.pictures import COLOURS

_MOST_INCIDENTS = 500
_MOST_SENSORS = 60
_ACTUAL, _EXPECTED = COLOURS[:2]
_BANDS = {"fault": "#d55e00", "shift": "#cc79a7", "frozen": "#56b4e9", "dropout": "#888888"}
_SIZE_INCHES = (11, 1.9)
# A score above this is drawn at it, so that the line at 1 stays visible.
_HIGHEST_SCORE = 5


def backtest_page(backtest: Backtest) -> str:
    trends = backtest.trends
    blamed = [name for name in backtest.columns if name in trends.columns]
    sensors = list(dict.fromkeys([*blamed, *trends.columns]))
    how = (
        "Blue is what was measured, with its range where a point stands for several rows. Orange "
        "is what was expected, given the other columns. Bands are incidents that blame the sensor."
    )
    if len(sensors) > _MOST_SENSORS:
        how += f" The first {_MOST_SENSORS} of {len(sensors):,} sensors are shown."
    causes = [[Cell(name), Cell(f"{count:,}")] for name, count in backtest.columns.items()]
    blocks: list[str | ReportTable | Picture] = [_alarm_picture(backtest)]
    if causes:
        blocks.append(ReportTable("The columns blamed first", ["Column", "Incidents"], causes))
        blocks.append(_incident_table(backtest.incidents))
    sections = [
        Section("Incidents", blocks),
        Section("Sensors", [how, *(_trend(backtest, name) for name in sensors[:_MOST_SENSORS])]),
        Section("Notes", [f"Fitted on {len(backtest.basemap.table):,} rows.", *backtest.notes]),
    ]
    return Page("Backtest", f"{backtest.summary}.", sections).html()


def _incident_table(incidents: list[Incident]) -> ReportTable:
    def place(row: int | None, time: datetime | None) -> Cell:
        if row is None:
            return Cell("still open")
        return Cell(f"{time:%Y-%m-%d %H:%M:%S}", f"row {row:,}") if time else Cell(f"row {row:,}")

    rows = [
        [
            Cell(incident.kind, f"like {incident.resembles}" if incident.resembles else ""),
            place(incident.start, incident.start_time),
            place(incident.end, incident.end_time),
            Cell(f"{incident.peak:.3g}" if incident.peak else ""),
            Cell(", ".join(f"{part.column} ({part.share:.0%})" for part in incident.blamed)),
        ]
        for incident in incidents[:_MOST_INCIDENTS]
    ]
    caption = "Oldest first" if len(rows) == len(incidents) else f"The first {len(rows)}"
    return ReportTable(caption, ["Kind", "Start", "End", "Peak", "Columns at fault"], rows)


def _alarm_picture(backtest: Backtest) -> Picture:
    figure, axes, places = _panel(backtest, backtest.incidents)
    peaks = np.fmax.reduceat(backtest.scores, backtest.rows.searchsorted(backtest.trends.rows))
    axes.plot(places, np.minimum(peaks, _HIGHEST_SCORE), color="#1c2530", linewidth=0.7)
    axes.axhline(1, color=_BANDS["fault"], linewidth=0.8, linestyle="--")
    axes.set_ylim(0, _HIGHEST_SCORE * 1.03)
    keys = [Patch(color=colour, alpha=0.35, label=kind) for kind, colour in _BANDS.items()]
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), frameon=False)
    return Picture.of(figure, "The alarm's score, which turns it on above 1, and all incidents")


def _trend(backtest: Backtest, name: str) -> Picture:
    trends = backtest.trends
    k = trends.columns.index(name)
    blaming = [i for i in backtest.incidents if any(part.column == name for part in i.blamed)]
    figure, axes, places = _panel(backtest, blaming)
    axes.fill_between(
        places, trends.lowest[:, k], trends.highest[:, k], color=_ACTUAL, alpha=0.25, lw=0
    )
    axes.plot(places, trends.actual[:, k], color=_ACTUAL, linewidth=0.8)
    # A fault elsewhere can throw the expected value far out, which must not flatten the trend.
    axes.set_ylim(*_widened(*axes.get_ylim()))
    axes.plot(places, trends.expected[:, k], color=_EXPECTED, linewidth=0.8, zorder=1.5)
    return Picture.of(figure, name)


def _widened(low: float, high: float) -> tuple[float, float]:
    return low - (high - low) / 5, high + (high - low) / 5


def _panel(backtest: Backtest, incidents: list[Incident]) -> tuple[Figure, Axes, Numbers]:
    """A figure with the incidents as bands, and where on its axis each point of a trend lies."""
    figure = Figure(figsize=_SIZE_INCHES, layout="constrained")
    axes = figure.add_subplot()
    trends = backtest.trends
    places: Numbers = trends.rows
    if (np.diff(trends.times) >= 0).all() and np.isfinite(trends.times).all():
        places = (1000 * trends.times).astype("datetime64[ms]")
    else:
        axes.set_xlabel("row")
    for kind, first, last in _bands(trends.rows, incidents):
        axes.axvspan(places[first], places[last], color=_BANDS[kind], alpha=0.25, zorder=0)
    axes.margins(x=0)
    return figure, axes, places


def _bands(rows: Numbers, incidents: list[Incident]) -> Iterator[tuple[str, int, int]]:
    """Each incident's kind and its first and last point of the trend, with no band twice."""
    starts = rows.searchsorted([incident.start for incident in incidents], "right") - 1
    ends = rows.searchsorted([rows[-1] if i.end is None else i.end for i in incidents])
    kinds = [incident.kind for incident in incidents]
    yield from dict.fromkeys(zip(kinds, starts, np.minimum(ends, len(rows) - 1), strict=True))
