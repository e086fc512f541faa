"""Commands about mqtt."""

import click

COMMANDS: tuple[click.Command, ...] = ()
