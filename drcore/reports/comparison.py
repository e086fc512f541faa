"""The report of one comparison."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from drcore.comparison.ranking import COMPRESSION, FLAGS, medians
from drcore.comparison.results import CompareReport, Standing
from drcore.reports import pictures
from drcore.reports.page import Cell, Picture, ReportTable, Section, render


class MetricColumn(NamedTuple):
    """How a table shows a metric."""

    heading: str
    ideal: float
    digits: int = 3


COLUMNS = {
    "shepard_full": MetricColumn("Overall ρ", 1.0),
    "shepard_near": MetricColumn("Near ρ", 1.0),
    "outlier_shepard": MetricColumn("Outlier ρ", 1.0),
    "minority_shepard": MetricColumn("Minority ρ", 1.0),
    "within_series_shepard": MetricColumn("Within-series ρ", 1.0),
    "cross_series_shepard": MetricColumn("Cross-series ρ", 1.0),
    "saw_tooth": MetricColumn("Saw-tooth", 1.0),
    "bridge_gap_max": MetricColumn("Widest gap", 0.0),
    "bridges_torn": MetricColumn("Torn bridges", 0.0, digits=0),
    COMPRESSION: MetricColumn("Compression", 1.0, digits=2),
    "stress_full": MetricColumn("Stress", 0.0),
    "recall_k15": MetricColumn("Recall", 1.0),
}
TERMS = {
    "Overall ρ": "The rank correlation between all distances in the data and in the map. "
    "1 keeps every one in order; 0 says nothing about them.",
    "Near ρ": "The same among close pairs only, which the overall figure outvotes.",
    "Points": "For each ρ that counts, the best five methods get 5 to 1 points. This is their sum.",
    "Compression": "How many times too small the tightest cluster is drawn. 1 is faithful.",
    "Stress": "The error in the distances' sizes, from 0 for none to 1.",
    "Recall": "The share of each row's 15 nearest neighbours that stay so. It favours methods that "
    "are built on neighbours, and gives no points.",
    "Wobble": "How much two seeds' maps differ once they are aligned, from 0 to 1.",
    "Marks": "Bold blue is a column's best. Orange with ⚠ is an outright failure: a negative ρ, or "
    "the worst compression when it is above 5. Small figures are 95% intervals over the seeds; "
    "where two overlap, neither method is the better.",
}


def compare_html(report: CompareReport) -> str:
    """The whole report, as one HTML page."""
    findings = [
        f"{standing.method}: {finding.message}"
        for standing in report.ranking
        for finding in (standing.report.faults if standing.report else ())
    ]
    notes = [f"Note: {note}." for note in report.notes]
    sections = [
        Section("Ranking", [*comparison_blocks(report), *notes]),
        Section(
            "What not to read from each map", findings or ["No map has a fault that we test for."]
        ),
        Section("Terms", terms=TERMS),
    ]
    return render("Which map keeps the distances?", report.recommendation, sections)


def comparison_blocks(
    report: CompareReport, order: Sequence[str] = ()
) -> list[ReportTable | Picture]:
    """The table and the pictures. `order` keeps each method's colour over comparisons."""
    drawn = [standing for standing in report.ranking if standing.report]
    if not drawn:
        return [ranking_table(report)]
    order = order or [standing.method for standing in drawn]
    maps = "Each method's map, best first, from its middling seed. Colours mark the rows' groups."
    return [
        ranking_table(report),
        Picture.of(gallery(report), maps),
        *_distance_pictures(drawn, order),
    ]


def ranking_table(report: CompareReport) -> ReportTable:
    ranking = report.ranking
    metrics = [metric for metric in COLUMNS if medians(ranking, metric)]
    has_stability = any(standing.stability for standing in ranking)
    header = [
        "Method",
        "Points",
        *(COLUMNS[m].heading for m in metrics),
        *["Wobble"] * has_stability,
    ]
    rows = []
    for standing in ranking:
        if standing.report is None:
            rows.append([Cell(standing.method), Cell(standing.error or "", span=len(header))])
            continue
        points = Cell(str(standing.composite), mark="best" if standing.rank == 1 else "")
        disparity = Cell(f"{standing.stability.disparity:.3f}" if standing.stability else "–")
        figures = (_cell(standing, metric, ranking) for metric in metrics)
        rows.append(
            [
                Cell(standing.method, standing.error or ""),
                points,
                *figures,
                *[disparity] * has_stability,
            ]
        )
    counted = " and ".join(COLUMNS[metric].heading.lower() for metric in report.ranked_by)
    return ReportTable(f"Medians over the seeds, ranked by points for {counted}.", header, rows)


def gallery(report: CompareReport) -> Figure:
    """Every method's map, the best first."""
    drawn = [(s.method, s.coordinates) for s in report.ranking if s.coordinates]
    figure, panels = pictures.panels(len(drawn), _panels_per_row(len(drawn)))
    for axes, (method, coordinates) in zip(panels, drawn, strict=True):
        pictures.draw_map(axes, coordinates, report.groups, method)
    pictures.add_group_legend(figure, report.group_names, -1 in report.groups)
    return figure


def _panels_per_row(count: int) -> int:
    """Up to four panels stand in one row. More take two rows, or as many as rows of five need."""
    return count if count <= 4 else min(math.ceil(count / 2), 5)


def _cell(standing: Standing, metric: str, ranking: Sequence[Standing]) -> Cell:
    if (value := standing.metrics.get(metric)) is None:
        return Cell("–")
    digits = COLUMNS[metric].digits
    low, high = (f"{end:.{digits}f}" for end in standing.intervals.get(metric, (0, 0)))
    text = f"{value:.{digits}f}"
    detail = "" if low == high else f"{low} to {high}"
    if metric in map(FLAGS.get, standing.flags):
        return Cell(f"⚠ {text}", detail, "failed")
    ideal = COLUMNS[metric].ideal
    best = min(medians(ranking, metric).values(), key=lambda other: abs(other - ideal))
    return Cell(text, detail, "best" if value == best else "")


def _distance_pictures(drawn: Sequence[Standing], order: Sequence[str]) -> list[Picture]:
    plots = {s.method: s.report.plots for s in drawn if s.report and s.report.plots}
    if not plots:
        return []
    profile = next(iter(plots.values())).distance_profile
    diagrams, panels = pictures.panels(len(plots), _panels_per_row(len(plots)), 0.9)
    for axes, (method, own) in zip(panels, plots.items(), strict=True):
        pictures.draw_shepard(axes, own.shepard_diagram, profile.near_radius, method)
    bands, (left, right) = pictures.panels(2, 2, 0.5)
    pictures.draw_profile(left, profile)
    pictures.draw_bands(right, {s.method: s.metrics for s in drawn}, order)
    pictures.add_curve_legend(bands)
    return [
        Picture.of(
            diagrams,
            "Shepard diagrams: every pair's distance in the data against its distance in the map, "
            "darker where there are more pairs. A faithful map gives a thin rising line; left of "
            "the dashes are the near pairs.",
        ),
        Picture.of(
            bands,
            "Most pairs are far apart (left), so the overall ρ, at 100% on the right, can hide how "
            "a method treats the close ones.",
        ),
    ]
