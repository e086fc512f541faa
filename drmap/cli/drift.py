"""The command that tests a batch as a whole."""

from pathlib import Path
from typing import Any

import click

from drmap.cli import options
from drmap.cli.options import FILE, given


@click.command()
@click.argument("basemap")
@click.argument("batch", type=FILE, nargs=-1, required=True)
@options.url
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.rate
@options.read_options
def drift(
    basemap: str, batch: tuple[Path, ...], url: str | None, as_json: bool, **more: Any
) -> None:
    """Say whether BATCH, taken as a whole, differs from the normal rows of BASEMAP.

    BASEMAP is a file, or with --url an id. Exits with 3 if the batch has drifted. Unlike addplot,
    it lets a batch pass that has no more anomalies than chance gives.
    """
    from drmap.cli.engines import engine_for
    from drmap.cli.printing import print_drift, print_json, progress_bar

    with engine_for(url) as engine, progress_bar("Testing") as progress:
        engine.open(basemap)
        report = engine.drift(batch, given(more), progress)
    (print_json if as_json else print_drift)(report)
    raise SystemExit(options.EXIT_FOUND if report.drifted else 0)


COMMANDS = (drift,)
