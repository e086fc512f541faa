"""The command that replays a history."""

from pathlib import Path
from typing import Any

import click

from drmap.cli import options
from drmap.cli.options import FILE, TARGET, given

_Range = tuple[int | str | None, int | str | None]


def _ranges(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> list[_Range]:
    def bound(text: str) -> int | str | None:
        return int(text) if text.isdecimal() else text or None

    ranges = []
    for text in texts:
        start, dots, end = (part.strip() for part in text.rpartition(".."))
        if not dots and not (end.isdecimal() and option.name == "train"):
            raise click.BadParameter(f"expected START..END, in rows or times; got {text!r}")
        ranges.append((bound(start), bound(end)))
    return ranges


@click.command()
@click.argument("history", type=FILE, nargs=-1, required=True)
@click.option(
    "--train",
    metavar="N|START..END",
    required=True,
    multiple=True,
    callback=_ranges,
    help="The normal rows: the first N, or a range of rows or times without its end.",
)
@click.option("--exclude", metavar="START..END", multiple=True, callback=_ranges, help="Left out.")
@click.option("-o", "--output", type=TARGET, help="Save the report, as an HTML page.")
@click.option("--basemap", type=TARGET, help="Save the basemap, to go live with.")
@click.option("--keep", is_flag=True, help="With --url: store the basemap on the service.")
@options.url
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.running
@options.rate
@click.option("--on-delay", type=click.IntRange(1), help="Rows before an alarm goes on.")
@click.option("--off-delay", type=click.IntRange(1), help="Rows before it goes off.")
@options.drawing
@options.geometry("auto")
@options.read_options
def backtest(
    history: tuple[Path, ...],
    train: list[_Range],
    exclude: list[_Range],
    output: Path | None,
    basemap: Path | None,
    as_json: bool,
    url: str | None,
    **more: Any,
) -> None:
    """Fit on a part of HISTORY, replay the rest, and list its incidents.

    Exits with 3 if there was one.
    """
    if url and output:
        raise click.UsageError("the page is made by a local run; leave out --url or -o")
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_incidents, print_json, print_notes, progress_bar

    more["keep"] = more["keep"] or bool(basemap)
    chosen = given(more) | {"train": train, "exclude": exclude or None}
    with engine_for(url) as engine, progress_bar("Replaying") as progress:
        report, whole = engine.backtest(history, chosen, progress)
        if basemap:
            engine.save(basemap)
    if as_json:
        print_json(report.model_dump(exclude={"rows", "times", "series"}))
    else:
        print_incidents(report.incidents)
        click.echo(f"\n{report.summary}.")
        if report.basemap_id:
            click.echo(f"The basemap's id is {report.basemap_id}.")
        print_notes(report.notes)
    if output and whole:
        whole.save_html(output)
    raise SystemExit(options.EXIT_FOUND if report.incidents else 0)


COMMANDS = (backtest,)
