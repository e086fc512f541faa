"""The pictures and the page of one score."""

from datetime import UTC, datetime
from importlib.metadata import version

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drcore.metrics.baseline import RECALL
from drcore.metrics.report import ScoreReport
from drcore.metrics.wording import finding_text
from drcore.reports import pictures
from drcore.reports.fidelity_map import dots_of, draw_fidelity
from drcore.reports.lettering import set_title
from drcore.reports.page import Cell, Page, Picture, ReportTable, Section

FIDELITY_SCALE = "fidelity: 0 is chance, 1 the same neighbours"
_HEADLINES = {"shepard_full": "overall ρ", "shepard_near": "near ρ", RECALL: "recall"}


def plot_score(report: ScoreReport, axes: Axes | None) -> Axes:
    axes = axes or pictures.panels(1, 1, shown=True)[1][0]
    dots = draw_fidelity(axes, report)
    axes.figure.colorbar(dots, ax=axes, shrink=0.6, aspect=30, label=FIDELITY_SCALE)
    figures = [
        f"{title} {value:.2f}" + ("" if pca is None else f" (PCA {pca:.2f})")
        for metric, title in _HEADLINES.items()
        for value, pca in [(report.metrics.get(metric), report.pca.get(metric))]
        if value is not None
    ]
    name = report.settings.get("name")
    set_title(axes, ": ".join(filter(None, [name, ", ".join(figures)])), "small")
    return axes


def score_figure(report: ScoreReport) -> Figure:
    """The map, beside the Shepard diagram and ρ in each band if the report has them."""
    if not (plots := report.plots):
        figure, (axes,) = pictures.panels(1, 1)
        plot_score(report, axes)
        return figure
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    panels = figure.subplot_mosaic("ms;mp;mb", width_ratios=(2.4, 1))
    plot_score(report, panels["m"])
    profile = plots.distance_profile
    diagram = plots.shepard_diagram
    pictures.draw_shepard(panels["s"], diagram, profile.near_radius, "Shepard diagram")
    pictures.draw_profile(panels["p"], profile)
    pictures.draw_bands(panels["b"], {"ρ": report.metrics}, ["ρ"])
    return figure


def score_page(report: ScoreReport) -> Page:
    caption = "The map, coloured by each row's fidelity, with the findings marked."
    picture = [Picture.of(score_figure(report), caption)] if dots_of(report) else []
    findings = [*map(finding_text, report.findings), *(f"Note: {note}." for note in report.notes)]
    tables = [_cluster_table(report)] if report.clusters else []
    sections = [
        Section("Where the map lies", [*picture, *findings]),
        Section("Figures", [*tables, _metric_table(report)]),
    ]
    lead = report.verdict or "Findings were not asked for, so there is no verdict."
    return Page("Can this map be trusted?", lead, sections, about(report, datetime.now(UTC)))


def about(report: ScoreReport, date: datetime) -> str:
    """The data, its size, the settings and the date."""
    settings = dict(report.settings)
    name = settings.pop("name", "Unnamed data")
    listed = "; ".join(f"{key} {_spelled(value)}" for key, value in settings.items())
    return (
        f"{name}: {report.n_rows:,} rows and {report.n_columns:,} columns, scored "
        f"{'exactly' if report.exact else 'from samples'} by drmap {version('drmap')} on "
        f"{date:%Y-%m-%d at %H:%M %Z}. Settings: {listed}."
    )


def _spelled(value: object) -> str:
    return ", ".join(map(str, value)) or "none" if isinstance(value, list) else str(value)


def _cluster_table(report: ScoreReport) -> ReportTable:
    rows = [
        [c.name, f"{c.share:.1%}", f"{c.fidelity:.2f}", f"{c.dubious:.1%}", ", ".join(c.findings)]
        for c in report.clusters
    ]
    header = ["Cluster", "Rows", "Fidelity", "Dubious", "Findings"]
    return ReportTable("Each cluster.", header, [list(map(Cell, row)) for row in rows])


def _metric_table(report: ScoreReport) -> ReportTable:
    def shown(value: float | None) -> str:
        return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    rows = [
        [
            Cell(name),
            Cell(shown(value), " to ".join(map(shown, report.intervals.get(name, ())))),
            Cell("" if (pca := report.pca.get(name)) is None else f"{pca:.2f}"),
        ]
        for name, value in report.metrics.items()
    ]
    return ReportTable("Each metric.", ["Metric", "This map", "PCA"], rows)
