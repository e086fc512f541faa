"""The `drmap` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import gc
import signal
import sys

import click

from drcore.errors import DrmapError, as_input_errors
from drmap.cli import (
    backtesting,
    drift,
    incidents,
    keys,
    maps,
    monitoring,
    monitors,
    mqtt,
    notifications,
    service,
)
from drmap.cli.remote import InOrder


class _Commands(InOrder):
    def invoke(self, ctx: click.Context) -> object:
        try:
            with as_input_errors("setting"):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DrmapError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from error


@click.group(cls=_Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="drmap")
@click.pass_context
def main(context: click.Context) -> None:
    """Score 2-D embeddings, fit basemaps on normal data, and judge new points.

    Exit codes: 0 done, 1 failed, 2 wrong usage, 3 an anomaly or a fault was found, 4 some rows
    could not be read.
    """
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # Users' text must not fail on a plain terminal.
    # The last collection would spend a third of a second on modules that are about to go.
    atexit.register(gc.freeze)
    if context.invoked_subcommand not in ("serve", "api", "worker"):  # These have their own ways.
        # As after Ctrl-C, pools are closed, drafts removed and a remote job cancelled.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        context.call_on_close(lambda: signal.signal(signal.SIGTERM, before))


for group in (
    monitoring,
    drift,
    backtesting,
    monitors,
    incidents,
    mqtt,
    maps,
    service,
    keys,
    notifications,
):
    for command in group.COMMANDS:
        main.add_command(command)
