"""The `drmap` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys

import click

from drcore.errors import DrmapError, explaining
from drmap.commands import maps, monitoring, service


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            with explaining("setting"):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DrmapError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="drmap")
def main() -> None:
    """Score 2-D embeddings, fit basemaps on normal data, and judge new points.

    Exit codes: 0 done, 1 failed, 2 wrong usage, 3 an anomaly or a fault was found, 4 some rows
    could not be read.
    """
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # Users' text must not fail on a plain terminal.


for group in (monitoring, maps, service):
    for command in group.COMMANDS:
        main.add_command(command)
