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
    on_delay: int | None,
    off_delay: int | None,
    **more: Any,
) -> None:
    """Fit on a part of HISTORY, replay the rest, and list its incidents.

    Exits with 3 if there was one.
    """
    import drcore
    from drmap.cli.printing import print_incidents, print_json, print_notes, progress_bar
    from drmap_backend.basemaps.schemas import BasemapRequest
    from drmap_backend.common.sources import read_request

    fitting = read_request(BasemapRequest, {"data": history, **given(more)}).arguments()
    stream = drcore.Stream(on_delay=on_delay or 1, off_delay=off_delay, keep=None)
    with progress_bar("Replaying") as progress:
        found = drcore.backtest(
            fitting.pop("data"), train, exclude=exclude, stream=stream, progress=progress, **fitting
        )
    if as_json:
        fields = "incidents", "per_day", "columns", "notes"
        print_json({field: getattr(found, field) for field in fields})
    else:
        print_incidents(found.incidents)
        click.echo(f"\n{found.summary}.")
        print_notes(found.notes)
    if basemap:
        found.basemap.save(basemap)
    if output:
        found.save_html(output)
    raise SystemExit(options.EXIT_FOUND if found.incidents else 0)


COMMANDS = (backtest,)
