"""Results as text. Progress and notes go to standard error, so that output can be piped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

import click
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drcore.comparison.results import CompareReport
from drcore.metrics.report import RowScores, ScoreReport
from drcore.metrics.wording import finding_text
from drcore.monitor.batches.results import DriftReport
from drcore.monitor.results import (
    AddplotResult,
    Contribution,
    Neighbour,
    RecordingVerdict,
    RowError,
)
from drcore.monitor.streams.incidents import Incident, worth_naming
from drcore.support.documents import result_json
from drcore.support.progress import Progress
from drcore.tables.table import quoted_list
from drcore.tables.writing import csv_chunks
from drmap_backend.basemaps.schemas import Basemap
from drmap_backend.incidents.schemas import Incident as StoredIncident
from drmap_backend.monitors.schemas import MonitorSummary

_QUOTED_CHARACTERS = 120
_MOST_COLUMNS = 25
_LOGGED_STEP = 0.05
_VERDICTS = {
    "stopped": "stopped",
    "anomalous": "ANOMALY",
    "in alarm": "ALARM",
    "drifting": "DRIFT",
    "normal": "normal",
}
RESULT_HEADER = f"{'row':>5}  {'verdict':8} {'score':>8}  {'source':14} columns at fault"


@contextmanager
def progress_bar(title: str, *, logged: bool = False) -> Iterator[Progress]:
    """With `logged`, progress is also shown where there is no terminal, a line at a time."""
    console = Console(stderr=True)
    shown = 0.0
    columns = title, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)

        def report(share: float) -> None:
            nonlocal shown
            bar.update(task, completed=share, total=1)
            if logged and not console.is_terminal and share >= shown + _LOGGED_STEP:
                click.echo(f"{title}: {(shown := share):.0%}", err=True)

        yield report


def print_json(result: object) -> None:
    click.echo(result_json(result))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, wide: bool = False
) -> None:
    """With `wide`, no cell is cut to fit a terminal, so that an id can be copied."""
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_shown(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal and not wide else Console(width=200 * (1 + wide))).print(table)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {_shown(note)}", err=True)


def print_score(report: ScoreReport) -> None:
    header = ["Metric", "Value", *([] if report.exact else ["95% interval"])]
    rows = (
        [name, value, " to ".join(map(_shown, report.intervals.get(name, ())))][: len(header)]
        for name, value in report.metrics.items()
    )
    print_table(header, rows)
    for finding in report.findings:
        click.echo(f"\n{finding.code} – {_shown(finding_text(finding))}")
    click.echo(f"\n{report.verdict}", nl=bool(report.verdict))
    print_notes(report.notes)


def rows_csv(rows: RowScores) -> Iterator[str]:
    frame = rows.to_frame().reset_index()
    cells = (
        [" ".join(map(str, cell)) if isinstance(cell, list) else cell for cell in row]
        for row in frame.itertuples(index=False)
    )
    return csv_chunks(list(frame.columns), cells)


def print_comparison(report: CompareReport) -> None:
    metrics = [*(m for m in report.ranked_by if "shepard" in m), "stress_full", "recall_k15"]
    rows = (
        [s.rank, s.method, s.fidelity, *map(s.metrics.get, metrics), s.error or " ".join(s.flags)]
        for s in report.ranking
    )
    print_table(["Rank", "Method", "Fidelity", *metrics, "Flags"], rows)
    click.echo(f"\n{_shown(report.recommendation)}")
    print_notes(report.notes)


def print_drift(report: DriftReport) -> None:
    click.echo(f"{_shown(report.summary)}\nThe effect is {report.effect:.2f}, of at most 1.")
    if report.clusters:
        rows = ([c.cluster, c.label, c.normal_share, c.share] for c in report.clusters)
        print_table(["Cluster", "Label", "Normal share", "Share"], rows)
    if report.columns:
        rows = ([c.column, c.shift, c.spread] for c in report.columns)
        print_table(["Column", "Shift", "Spread"], rows)
    for group in report.groups:
        members = quoted_list(group.ids or group.rows, _MOST_COLUMNS)
        click.echo(f"A group of {len(group.rows):,} strange points: {_shown(members)}")
        for text in group.texts:
            click.echo(f'  "{_shown(text):.{_QUOTED_CHARACTERS}}"')
    print_notes(report.notes)


def print_basemap(basemap: Basemap) -> None:
    weights = basemap.weights or {}
    fidelity = basemap.fidelity
    columns = sorted(basemap.columns, key=lambda name: -weights.get(name, 2))
    shown = basemap.columns if len(columns) <= _MOST_COLUMNS else columns[:_MOST_COLUMNS]
    header = ["Column", "Role", "Weight", *(["Unit"] if basemap.units else [])]
    rows = (
        [n, basemap.roles[n], weights.get(n), basemap.units.get(n)][: len(header)] for n in shown
    )
    print_table(header, rows)
    click.echo(
        f"\n{basemap.n_rows:,} rows and {len(columns):,} columns, drawn by {basemap.method} with "
        f"preprocess={basemap.preprocess}. Overall ρ {_shown(fidelity['shepard_full'])}, "
        f"near ρ {_shown(fidelity['shepard_near'])}."
    )
    if basemap.id:
        click.echo(f"Its id is {basemap.id}. See it at {basemap.url}")
    print_notes(basemap.notes)


def verdict_of(result: AddplotResult | RowError) -> str:
    """The most pressing thing that a result says, as the summary counts it."""
    if isinstance(result, RowError):
        return "unreadable"
    states = {
        "stopped": result.stopped,
        "anomalous": result.anomaly,
        "in alarm": result.alarm and result.alarm.on,
        "drifting": result.drift and result.drift.alarm,
    }
    return next((name for name, holds in states.items() if holds), "normal")


def print_incidents(incidents: Sequence[Incident | StoredIncident]) -> None:
    if incidents:
        print_table(
            ["Incident", "Start", "End", "Peak", "Columns at fault"], map(_course, incidents)
        )


def print_reviews(incidents: Iterable[StoredIncident]) -> None:
    header = ["Id", "Monitor", "Incident", "Start", "End", "Peak", "Columns at fault", "Review"]
    print_table(header, ([i.id, i.monitor, *_course(i), _review(i)] for i in incidents), wide=True)


def event_line(event: str, incident: StoredIncident) -> str:
    cells = event, incident.id, incident.monitor, *_course(incident), _review(incident)
    return "  ".join(map(_shown, cells)).rstrip()


def print_monitors(monitors: Iterable[MonitorSummary]) -> None:
    rows = (
        [
            monitor.name,
            monitor.state,
            monitor.version,
            monitor.last_seen and f"{monitor.last_seen:%Y-%m-%d %H:%M:%S %Z}",
            "; ".join(f"{one.kind} {one.column or ''}".strip() for one in monitor.open_incidents),
            "; ".join(_remarks(monitor)),
        ]
        for monitor in monitors
    )
    print_table(["Monitor", "State", "Version", "Last seen", "Open incidents", "Remarks"], rows)


def _remarks(monitor: MonitorSummary) -> Iterator[str]:
    if monitor.shelved_until:
        yield f"shelved until {monitor.shelved_until:%Y-%m-%d %H:%M %Z}"
    yield from (f"{name} fails: {cause}" for name, cause in monitor.failing.items())


def _course(incident: Incident | StoredIncident) -> list[str | None]:
    def place(row: int | None, time: datetime | None) -> str:
        return "open" if row is None else f"{row} ({time:%Y-%m-%d %H:%M:%S})" if time else str(row)

    parts = worth_naming(incident.contributions)
    return [
        incident.kind,
        place(incident.start, incident.start_time),
        place(incident.end, incident.end_time),
        f"{incident.peak:.3g}" if incident.peak else None,
        "; ".join(part.column if part.expected is None else _reason(part) for part in parts),
    ]


def _review(incident: StoredIncident) -> str:
    seen = (
        f"acknowledged by {incident.acknowledged_by or 'someone'}" if incident.acknowledged else ""
    )
    like = incident.resembles and f"resembles {incident.resembles}"
    return "; ".join(filter(None, [seen, incident.label or like, incident.note]))


def result_line(row: int, result: AddplotResult | RowError, roles: Mapping[str, str]) -> str:
    """Of a fixed width, since rows are printed as they come."""
    if isinstance(result, RowError):
        return f"{row:5}  {'ERROR':8} {_shown(result.error)}"
    verdict = _VERDICTS[verdict_of(result)]
    label = result.source.label
    source = f"cluster {result.source.cluster}" if label is None else _shown(str(label))
    first, *others = result.contributions
    blamed = [first, *(part for part in others[:2] if part.share > 0.15)] if result.anomaly else []
    reasons = "; ".join(
        _strangeness(part) if roles.get(part.column) == "vector" and part.value else _reason(part)
        for part in blamed
    )
    own_id = f"  [{_shown(result.id)}]" if result.id else ""
    if (window := result.window) and window.start is not None:
        reasons = _shown(window.reason or "")
        own_id = f"  [{_shown(window.file)} at {window.start:.2f} s]"
    line = f"{row:5}  {verdict:8} {result.score:8.3g}  {source:13}  {reasons}".rstrip() + own_id
    if result.text:
        line += f'  "{_shown(result.text):.{_QUOTED_CHARACTERS}}"'
    nearest = (one for one in result.neighbours if result.anomaly and (one.text or one.id))
    return "\n".join([line, *(f"{'nearest:':>24}  {_quotation(one)}" for one in nearest)])


def recording_line(recording: RecordingVerdict) -> str:
    verdict = recording.verdict.replace("_", " ")
    return _shown(f"{recording.file}: {verdict}" + f": {recording.reason}" * bool(recording.reason))


def _quotation(row: Neighbour) -> str:
    own_id = f"[{_shown(row.id)}]" if row.id else f"row {row.row}"
    return f'{own_id}  "{_shown(row.text):.{_QUOTED_CHARACTERS}}"' if row.text else own_id


def _strangeness(part: Contribution) -> str:
    return _shown(
        f"{part.column} is {part.value:.1f} times as far from the normal rows as is usual"
    )


def _reason(part: Contribution) -> str:
    value, expected = (
        "empty" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else cell
        for cell in (part.value, part.expected)
    )
    normal = "" if part.low is None else f" ({part.low:.4g} to {part.high:.4g})"
    return _shown(f"{part.column} is {value}, expected {expected}{normal}")


def _shown(cell: object) -> str:
    """Users' text loses the control characters with which it could steer a terminal."""
    if cell is None:
        return "-"
    text = f"{cell:.3f}" if isinstance(cell, float) else str(cell)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
