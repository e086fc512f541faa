"""The report of one comparison."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drcore.comparison.composite import COMPRESSION, NEGATIVE
from drcore.comparison.results import CompareReport, Standing
from drcore.comparison.standings import medians
from drcore.metrics.compression import CRUSHED
from drcore.metrics.wording import finding_text
from drcore.reports import pictures
from drcore.reports.fidelity_map import draw_fidelity
from drcore.reports.lettering import add_legend, set_title
from drcore.reports.page import Cell, Page, Picture, ReportTable, Section
from drcore.reports.score import FIDELITY_SCALE, about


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
_TERMS = {
    "Overall ρ": "The rank correlation between all distances in the data and in the map. "
    "1 keeps every one in order; 0 says nothing about them.",
    "Near ρ": "The same among close pairs only, which the overall figure outvotes.",
    "Stress": "The error in the distances' sizes, from 0 for none to 1.",
    "Recall": "The share of each row's 15 nearest neighbours that stay so.",
    "Wobble": "How much two seeds' maps differ once they are aligned, from 0 to 1.",
    "Marks": "Bold blue is a column's best, and orange with ⚠ a failure. Small figures are 95% "
    "intervals over the seeds; where two overlap, neither method is the better.",
}
_OWN_TERMS = {
    "Fidelity": "The geometric mean of how well a map keeps distances (its mean ρ) and how well it "
    "keeps neighbours (its mean recall), from 0 to 1.",
    "Compression": "How many times too small the worst cluster is drawn. Above 5 it is crushed.",
}
STUDY_TERMS = {
    "Points": "For each ρ that counts, the best five methods get 5 to 1 points. This is their sum.",
    "Compression": "How many times too small the tightest cluster is drawn. 1 is faithful, and the "
    "worst above 5 is a failure.",
} | _TERMS


def comparison_page(report: CompareReport, date: datetime | None = None) -> Page:
    """`date` is when it was made, if not now."""
    scores = [(standing.method, standing.report) for standing in report.ranking if standing.report]
    notes = [f"Note: {note}." for note in report.notes]
    sections = [Section("Ranking", [*comparison_blocks(report), *notes])]
    # A comparison that an earlier release stored has no rows to draw.
    if scores and scores[0][1].rows:
        figure, panels = _panels_for(len(scores))
        plot_comparison(report, panels)
        maps = Picture.of(figure, "The maps, coloured by each row's fidelity, with their findings.")
        findings = [
            f"{method} – {finding_text(finding)}"
            for method, score in scores
            for finding in score.findings
            if finding.severity != "note"
        ]
        sections.append(Section("What not to read from each map", [maps, *findings]))
    sections.append(Section("Terms", terms=_OWN_TERMS | _TERMS))
    made_from = about(scores[0][1], date or datetime.now(UTC)) if scores else ""
    seeds = sorted({run.seed for s in report.ranking for run in s.runs if run.seed is not None})
    made_from += f" The methods' seeds: {', '.join(map(str, seeds))}." * bool(seeds)
    return Page("Which map is the truest?", report.recommendation, sections, made_from)


def plot_comparison(report: CompareReport, given: Sequence[Axes] | None) -> list[Axes]:
    scores = [(standing.method, standing.report) for standing in report.ranking if standing.report]
    if not scores:
        return []
    panels = (
        _panels_for(len(scores), shown=True)[1]
        if given is None
        else np.ravel(np.array(given, object)).tolist()
    )
    panels = panels[: len(scores)]
    for axes, (method, score) in zip(panels, scores, strict=False):
        dots = draw_fidelity(axes, score, named=False)
        set_title(axes, method, "medium")
    panels[0].figure.colorbar(dots, ax=panels, shrink=0.6, aspect=30, label=FIDELITY_SCALE)
    return list(panels)


def _panels_for(count: int, *, shown: bool = False) -> tuple[Figure, list[Axes]]:
    """Few in a row, since each has a legend of its own."""
    return pictures.panels(count, 2 if count == 4 else 3, 1.15, shown=shown)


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
    is_study = all(standing.fidelity is None for standing in ranking)
    metrics = [m for m in COLUMNS if medians(ranking, m) and (is_study or m != COMPRESSION)]
    has_stability = any(standing.stability for standing in ranking)
    header = [
        "Method",
        "Points" if is_study else "Fidelity",
        *(COLUMNS[m].heading for m in metrics),
        *["Compression"] * (not is_study),
        *["Wobble"] * has_stability,
    ]
    rows = []
    for standing in ranking:
        if standing.report is None:
            rows.append([Cell(standing.method), Cell(standing.error or "", span=len(header))])
            continue
        merit = str(standing.composite) if is_study else f"{standing.fidelity:.3f}"
        disparity = Cell(f"{standing.stability.disparity:.3f}" if standing.stability else "–")
        rows.append(
            [
                Cell(standing.method, standing.error or ""),
                Cell(merit, mark="best" if standing.rank == 1 else ""),
                *(_cell(standing, metric, ranking) for metric in metrics),
                *[_compression_cell(standing.report.compression)] * (not is_study),
                *[disparity] * has_stability,
            ]
        )
    if not is_study:
        return ReportTable("Medians over the seeds, ranked by fidelity.", header, rows)
    counted = " and ".join(COLUMNS[metric].heading.lower() for metric in report.ranked_by)
    return ReportTable(f"Medians over the seeds, ranked by points for {counted}.", header, rows)


def _compression_cell(factor: float | None) -> Cell:
    if factor is None:
        return Cell("–")
    return Cell(f"⚠ {factor:,.0f}", mark="failed") if factor > CRUSHED else Cell(f"{factor:.1f}")


def gallery(report: CompareReport) -> Figure:
    """Every method's map, the best first."""
    drawn = [(s.method, s.coordinates) for s in report.ranking if s.coordinates]
    figure, panels = pictures.panels(len(drawn), _panels_per_row(len(drawn)))
    for axes, (method, coordinates) in zip(panels, drawn, strict=True):
        pictures.draw_map(axes, coordinates, report.groups, method)
    add_legend(figure, pictures.group_keys(figure, report.group_names, -1 in report.groups))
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
    if metric in map((NEGATIVE | {"crushed": COMPRESSION}).get, standing.flags):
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
