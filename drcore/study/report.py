"""The report of a whole benchmark."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from drcore.comparison.standings import medians
from drcore.reports import pictures
from drcore.reports.comparison import COLUMNS, STUDY_TERMS, comparison_blocks
from drcore.reports.page import Cell, Page, Picture, ReportTable, Section
from drcore.study.addplot import AddplotRun
from drcore.study.external import Published
from drcore.study.plan import MAIN_SETS, Study
from drcore.study.running import Outcome
from drcore.synthetic import generate

_CREDIT = "DR Fidelity Benchmark (Yoshio Takaeda, toor Inc., doi:10.5281/zenodo.21189374)"
_ABOUT = {
    "density": "A uniform cube (0), a tight core (1) and a sparse shell (2). A map may keep the "
    "distances in order and still crush the core to a dot, which shows as compression.",
    "clusters": "Seven clusters, all equally far apart. Is anything left of their insides?",
    "transition": "Seven states, joined into a ring by bridges (black). A bridge is torn if its "
    "widest gap is over a third of the way between its states.",
    "outliers": "Five clusters, and three pairs of far outliers (black). Outlier ρ counts only the "
    "pairs that involve an outlier.",
    "populations": "A majority (0 to 4) and a distant minority of 5% (5 to 9). Minority ρ counts "
    "only the pairs that involve the minority.",
    "random_walk": "Eight jagged walks from one origin. Saw-tooth is the share of their roughness "
    "that the map keeps; the ρ columns count pairs within one walk, and across two.",
}
_ADDPLOT_COLUMNS = {
    "radius_ratio_median": "Radius ratio",
    "radius_ratio_min": "Least radius ratio",
    "attribution_accuracy": "Share toward own source",
    "source_angle_max": "Widest angle to source, °",
    "control_radius_ratio": "Controls' radius",
}
# For each sweep: its study, the metrics to plot, the label of the x axis, and the caption.
_SWEEPS: list[tuple[Study, list[str], str, str]] = [
    (
        "noise",
        ["label_accuracy"],
        "columns, of which three hold the clusters",
        "Noise columns: the share of rows whose neighbours in the map are of their own cluster; a "
        "third is chance. “bandmap, table” weighs the columns first, and the rest take them raw.",
    ),
    (
        "outliers",
        ["shepard_full", "outlier_shepard"],
        "the outliers' distance, in radii of the bulk",
        "Outliers moved farther out: the overall ρ barely notices whether they are drawn right.",
    ),
    (
        "minority",
        ["shepard_full", "minority_shepard"],
        "the minority's share of the rows",
        "A shrinking minority: the overall ρ can stay high while the minority is misplaced.",
    ),
]
# A figure is listed if it differs from the published one by more than this.
_NOTABLE = 0.05


def benchmark_html(outcomes: Sequence[Outcome], published: Published) -> str:
    """The whole report, as one HTML page."""
    order = list(dict.fromkeys(s.method for outcome in outcomes for s in outcome.report.ranking))
    main = _in_study(outcomes, "sets")
    (added,) = _in_study(outcomes, "addplot")
    sections = [Section("Summary", _summary(main), STUDY_TERMS)]
    for outcome in main + _in_study(outcomes, "walks"):
        name = outcome.case.recipe
        blocks = comparison_blocks(outcome.report, order)
        sections.append(Section(name.replace("_", " ").capitalize(), [_ABOUT[name], *blocks]))
    sections += [_addplot(added), _sweeps(outcomes, order)]
    if published:
        sections.append(_against_published(published, outcomes))
    firsts = [s.method for outcome in main for s in outcome.report.ranking if s.rank == 1]
    wins = ", ".join(f"{name} on {firsts.count(name)}" for name in dict.fromkeys(firsts))
    return Page(
        "drmap benchmark", f"First place on the five main sets: {wins or 'none'}.", sections
    ).html()


def composite_table(outcomes: Sequence[Outcome]) -> ReportTable:
    """Each method's points on each main set, the best method first."""
    main = _in_study(outcomes, "sets")
    rows: dict[str, list[Cell]] = defaultdict(lambda: len(main) * [Cell("–")])
    totals: dict[str, int] = defaultdict(int)
    for place, outcome in enumerate(main):
        for s in (standing for standing in outcome.report.ranking if standing.rank):
            points = Cell(str(s.composite), mark="best" if s.rank == 1 else "")
            rows[s.method][place] = Cell(f"⚠ {s.composite}", mark="failed") if s.flags else points
            totals[s.method] += s.composite
    best_first = sorted(rows, key=lambda name: -totals[name])
    caption = "Points on each main set: at most 10, or 15 on the last two."
    return ReportTable(caption, ["Method", *MAIN_SETS], [[Cell(n), *rows[n]] for n in best_first])


def _in_study(outcomes: Sequence[Outcome], study: Study) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.case.study == study]


def _summary(main: Sequence[Outcome]) -> list[str | ReportTable | Picture]:
    return [
        "How well does each method keep the distances of data whose shape is known? The sets, "
        f"the settings and the scoring are those of the {_CREDIT}. Every figure was measured in "
        "this run, unless it is marked as quoted; maps from outside were scored, but not drawn.",
        "bandmap is drmap's own method. Its loss is close to the scores that give points, and it "
        "was tuned on these sets, so weigh the columns that give none too.",
        composite_table(main),
    ]


def _addplot(outcome: Outcome) -> Section:
    groups: dict[tuple[str, bool], list[AddplotRun]] = defaultdict(list)
    for run in outcome.addplot_runs:
        groups[run.method, run.own_transform].append(run)
    rows = [
        [
            Cell(method),
            Cell("itself" if own else "drmap"),
            *(Cell(f"{np.median([p.metrics[r] for p in seeds]):.2f}") for r in _ADDPLOT_COLUMNS),
        ]
        for (method, own), seeds in groups.items()
    ]
    blocks: list[str | ReportTable | Picture] = [
        "A map is fitted on five normal clusters. Then ten anomalies and 50 normal controls are "
        "added: by the method's own transform, if it has one, and by drmap on the same map.",
        ReportTable(
            "The radius ratio is the anomalies' distance from the map's centre, over the normal "
            "rows': near 1, they are hidden among them. The controls' radius should be near 1. "
            "drmap draws an anomaly toward the source it names, so a right one has an angle of 0.",
            ["Method", "Placed by", *_ADDPLOT_COLUMNS.values()],
            rows,
        ),
    ]
    parts = generate(outcome.case.recipe, outcome.case.params).parts()
    is_anomaly = parts["added_is_anomaly"] == 1
    for own, who in [(True, "Each method's own transform"), (False, "drmap's placement")]:
        if shown := [seeds[0] for (_, kind), seeds in groups.items() if kind == own]:
            figure, panels = pictures.panels(len(shown), 4 if len(shown) < 9 else 5)
            for axes, p in zip(panels, shown, strict=True):
                pictures.draw_map(axes, p.coordinates, parts["labels"], p.method)
                pictures.draw_added(
                    axes,
                    p.placed[~is_anomaly],
                    p.placed[is_anomaly],
                    parts["added_source"][is_anomaly],
                )
            caption = "stars are anomalies, in their source's colour, and crosses are controls"
            blocks.append(Picture.of(figure, f"{who}: {caption}."))
    return Section("Added points", blocks)


def _curves(axes: Axes, outcomes: Sequence[Outcome], metric: str, order: Sequence[str]) -> None:
    curves: dict[str, dict[float, float]] = defaultdict(dict)
    for outcome in outcomes:
        for method, median in medians(outcome.report.ranking, metric).items():
            curves[method][outcome.case.value] = median
    pictures.draw_curves(axes, curves, order)
    axes.set_ylabel(COLUMNS[metric].heading if metric in COLUMNS else "Label accuracy")


def _sweeps(outcomes: Sequence[Outcome], order: Sequence[str]) -> Section:
    blocks = []
    for study, metrics, label, caption in _SWEEPS:
        figure, panels = pictures.panels(len(metrics), 2, 0.55)
        for axes, metric in zip(panels, metrics, strict=True):
            _curves(axes, _in_study(outcomes, study), metric, order)
            axes.set(xlabel=label, xscale="log" if study == "noise" else "linear")
        pictures.add_curve_legend(figure)
        blocks.append(Picture.of(figure, caption))
    return Section("Sweeps", blocks + _settings(_in_study(outcomes, "settings")))


def _settings(outcomes: Sequence[Outcome]) -> list[Picture]:
    sweeps: dict[tuple[str, str, str], dict[str, dict[float, float]]] = {}
    headings = {
        metric: COLUMNS[metric].heading for metric in ("shepard_full", "shepard_near", "recall_k15")
    }
    for outcome in outcomes:
        case = outcome.case
        (standing,) = outcome.report.ranking
        curves = sweeps.setdefault(
            (case.recipe, standing.method, case.parameter), defaultdict(dict)
        )
        for metric, heading in headings.items():
            if (median := standing.metrics.get(metric)) is not None:
                curves[heading][case.value] = median
    if not sweeps:
        return []
    figure, panels = pictures.panels(len(sweeps), len({key[1] for key in sweeps}), 0.8)
    for axes, ((name, method, parameter), curves) in zip(panels, sweeps.items(), strict=True):
        pictures.draw_curves(axes, curves, list(headings.values()))
        axes.set(title=f"{method} on {name}", xlabel=parameter, ylim=(0, 1))
    pictures.add_curve_legend(figure)
    return [
        Picture.of(figure, "Each method's main setting: would another value change its scores?")
    ]


def differences(
    published: Published, outcomes: Sequence[Outcome]
) -> list[tuple[str, str, str, float, float]]:
    """Set, method, metric, our median and the published one, for the figures in the tables."""
    ours: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for outcome in outcomes:
        case = outcome.case
        names = {m: m for m in COLUMNS} if case.study in ("sets", "walks") else {}
        if case.study == "noise":
            names = {"label_accuracy": f"label_accuracy_d{case.value}"}
        for metric, their_name in names.items():
            for method, median in medians(outcome.report.ranking, metric).items():
                ours[case.recipe, method, their_name].append(median)
        for run in (run for run in outcome.addplot_runs if run.own_transform):
            for metric in _ADDPLOT_COLUMNS:
                ours[case.recipe, run.method, metric].append(run.metrics[metric])
    return [
        (name, method, metric, float(np.median(values)), theirs)
        for (name, method, metric), values in ours.items()
        if (theirs := published.get(name, {}).get(method, {}).get(metric)) is not None
    ]


def _against_published(published: Published, outcomes: Sequence[Outcome]) -> Section:
    compared = differences(published, outcomes)
    rows = [
        [*map(Cell, names), Cell(f"{ours:.3f}"), Cell(f"{theirs:.3f}")]
        for *names, ours, theirs in compared
        if abs(ours - theirs) > _NOTABLE
    ]
    caption = (
        f"Of {len(compared)} figures, these {len(rows)} differ by more than {_NOTABLE} from the "
        f"ones quoted from the {_CREDIT}."
    )
    header = ["Set", "Method", "Metric", "This run", "Published (quoted)"]
    return Section("Against the published figures", [ReportTable(caption, header, rows)])
