"""Commands that fit a basemap and judge points."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

import click

from drmap.cli import options
from drmap.cli.options import FILE, TARGET, given

if TYPE_CHECKING:
    from drcore.monitor.results import AddplotResult, RowError
    from drmap.cli.engines import Local, Remote
    from drmap_backend.basemaps.schemas import Basemap
    from drmap_backend.points.schemas import AddplotReply

_PLOTTED_POINTS = 10_000
_DEMO_PACE = 0.05
_FOUND = "anomalous", "in alarm", "drifting"


@click.command()
@options.output
def demo(url: str | None, as_json: bool, plot: Path | None) -> None:
    """Fit a made-up pump, watch it develop faults, and then a small fleet of its kind."""
    from drcore.support.progress import no_progress
    from drcore.synthetic.pump import pump
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_basemap, progress_bar

    normal, points = pump()
    with engine_for(url) as engine:
        with progress_bar("Fitting") as progress:
            fitted = engine.fit(normal, {"labels": "mode", "name": "Example pump"}, progress)
        if not as_json:
            print_basemap(fitted)
            click.echo(
                f"\nNow {len(points)} new points, with a knock at row 25, a leak at 90, a dead "
                "sensor at 170 and slow wear from 250. Normal ones are not shown.\n"
            )

        def answers() -> Iterator[AddplotResult | RowError]:
            for point in points:
                yield from engine.addplot([point], {"stream": "demo"}, no_progress).results
                time.sleep(_DEMO_PACE if url and sys.stdout.isatty() else 0)  # Time to watch.

        with _incidents_of(engine, None, shown=not as_json):
            _report(answers(), fitted, as_json, plot, only_anomalies=not as_json)
        if not as_json:
            _play_fleet(engine, fitted)


def _play_fleet(engine: Local | Remote, fitted: Basemap) -> None:
    from drcore.synthetic.pump import fleet
    from drmap.cli.printing import print_incidents

    for story, points in fleet().items():
        name = f"demo {fitted.id[-4:]} {story} pump" if fitted.id else f"{story} pump"
        incidents = engine.watch(name, points)
        click.echo(f"\n{name}: {len(incidents)} incident(s) in {len(points)} rows")
        print_incidents(incidents)
    if fitted.id:
        click.echo("\nThese three are monitors now: see `drmap monitors list`.")


@click.command()
@click.argument("data", type=FILE, nargs=-1, required=True)
@click.option("-o", "--output", type=TARGET, help="The basemap file. Optional with --url.")
@click.option("--name", help="Your own name for it on a service.")
@options.rate
@options.running
@click.option("--embedding", type=FILE, help="A map of your own, in place of a method's.")
@options.drawing
@options.geometry("auto")
@options.output
@options.read_options
def basemap(
    data: tuple[Path, ...],
    output: Path | None,
    url: str | None,
    as_json: bool,
    plot: Path | None,
    **more: Any,
) -> None:
    """Fit a basemap on the normal rows in DATA, which may be several files."""
    if not output and not url:
        raise click.UsageError("name the file to write with -o, or a service with --url")
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_basemap, print_json, progress_bar

    with engine_for(url) as engine, progress_bar("Fitting") as progress:
        fitted = engine.fit(data, given(more), progress)
        if output:
            engine.save(output)
    (print_json if as_json else print_basemap)(fitted)
    if plot:
        _plot(fitted, [], plot)


@click.command()
@click.argument("name", metavar="BASEMAP")
@click.argument("points", type=options.FILE_OR_INPUT, nargs=-1)
@options.rate
@click.option(
    "--stream", metavar="NAME", help="Treat the points as a sequence, with alarms and drift."
)
@click.option("--state", type=TARGET, help="Resume the stream from this file, and save it there.")
@click.option(
    "--only-anomalies",
    is_flag=True,
    help="Show only anomalies, errors and where an alarm or drift starts.",
)
@options.output
@options.read_options
def addplot(
    name: str,
    points: tuple[Path, ...],
    state: Path | None,
    only_anomalies: bool,
    url: str | None,
    as_json: bool,
    plot: Path | None,
    **more: Any,
) -> None:
    """Judge POINTS against BASEMAP: a file, or with --url an id.

    Without POINTS, rows of CSV or JSON records are read from standard input and answered as they
    come. --json prints one result to a line. Exits with 3 if there was an anomaly, an alarm or a
    drift, and else with 4 if a row could not be read. Recordings get a last line each with their
    verdict, which then decides.
    """
    if state and url:
        raise click.UsageError("a service keeps its streams itself; leave out --state")
    more["stream"] = more["stream"] or (state and "stream")
    from drmap.cli.engines import engine_for

    with engine_for(url) as engine:
        opened = engine.open(name)
        with _incidents_of(engine, state, shown=not as_json):
            judge_and_report(engine, opened, points, more, as_json, plot, only_anomalies)


def judge_and_report(
    engine: Local | Remote,
    opened: Basemap | None,
    points: tuple[Path, ...],
    more: dict[str, Any],
    as_json: bool,
    plot: Path | None,
    only_anomalies: bool,
) -> NoReturn:
    """Judge files, or else standard input, against the basemap that the engine has opened."""
    from drmap.cli.piped import replies_to
    from drmap.cli.printing import print_json, print_notes, progress_bar, recording_line
    from drmap_backend.points.schemas import row_notes

    notes: dict[str, None] = {}
    recordings = []

    def results_of(replies: Iterable[AddplotReply]) -> Iterator[AddplotResult | RowError]:
        for reply in replies:
            counted = row_notes(reply.results)  # The summary counts those over all replies.
            notes.update(dict.fromkeys(note for note in reply.notes if note not in counted))
            recordings.extend(reply.recordings)
            yield from reply.results

    replies: Iterable[AddplotReply]
    if opened and points in ((), (Path("-"),)):
        replies = replies_to(cast(Any, sys.stdin.buffer), engine, opened.roles, given(more))
    else:
        with progress_bar("Judging") as progress:
            replies = [engine.addplot(points, given(more), progress)]
    code = _report(results_of(replies), opened, as_json, plot, only_anomalies=only_anomalies)
    for recording in recordings:
        if as_json:
            print_json(recording)
        else:
            click.echo(recording_line(recording))
    if recordings:  # Any long recording has some anomalous windows by chance.
        code = options.EXIT_FOUND * any(one.verdict != "normal" for one in recordings)
    print_notes(notes)
    raise SystemExit(code)


@contextmanager
def _incidents_of(engine: Local | Remote, state: Path | None, *, shown: bool) -> Iterator[None]:
    """Resume a local stream. Afterwards, even after a Ctrl-C, save it and list what is news."""
    import drcore
    from drmap.cli.engines import Local
    from drmap.cli.printing import print_incidents

    if not isinstance(engine, Local):
        yield
        return
    if state and state.exists():
        engine.stream = drcore.Stream.load(state)
    first = engine.stream.position
    try:
        yield
    finally:
        if state:
            engine.stream.save(state)
        news = [i for i in engine.stream.incidents if i.end is None or i.end >= first]
        if shown and news:
            click.echo()
            print_incidents(news)


def _report(
    results: Iterable[AddplotResult | RowError],
    opened: Basemap | None,
    as_json: bool,
    plot: Path | None,
    *,
    only_anomalies: bool,
) -> int:
    """Print each result as it comes, and give the exit code."""
    from collections import Counter, deque

    from drcore.monitor.results import RowError, late_notes
    from drmap.cli.printing import RESULT_HEADER, print_json, print_notes, result_line, verdict_of

    counts = Counter[str]()
    drawn = deque["AddplotResult"](maxlen=_PLOTTED_POINTS)
    standing = None
    n_late = 0
    for row, result in enumerate(results):
        kind = verdict_of(result)
        stood = standing
        if not isinstance(result, RowError):
            standing = (
                bool(result.alarm and result.alarm.on),
                bool(result.drift and result.drift.alarm),
            )
            drawn.append(result)
            n_late += result.late
        counts[kind] += 1
        if not row and not as_json:
            click.echo(RESULT_HEADER)
        is_news = kind in ("anomalous", "unreadable") or (kind in _FOUND and standing != stood)
        if only_anomalies and not is_news:
            continue
        if as_json:
            print_json({"row": row, **asdict(result)})
        else:
            click.echo(result_line(row, result, opened.roles if opened else {}))
    click.echo(
        ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "no points", err=True
    )
    print_notes(late_notes(n_late))
    if plot and opened:
        _plot(opened, list(drawn), plot)
    found = any(counts[kind] for kind in _FOUND)
    return options.EXIT_FOUND if found else options.EXIT_UNREAD if counts["unreadable"] else 0


def _plot(opened: Basemap, results: list[AddplotResult], path: Path) -> None:
    from drcore.errors import LimitError
    from drcore.reports import pictures
    from drcore.reports.basemap import plot_basemap
    from drcore.support.saving import save_figure

    if opened.coordinates is None or opened.clusters is None:
        raise LimitError("--plot draws up to 100,000 rows; the inspector draws any number")
    figure, (axes,) = pictures.panels(1, 1)
    title = opened.name or opened.method
    plot_basemap(axes, opened.coordinates, opened.clusters, opened.labels, title, results)
    save_figure(path, figure)


COMMANDS = demo, basemap, addplot
