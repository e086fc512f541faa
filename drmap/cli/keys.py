"""Commands about keys."""

import click

COMMANDS: tuple[click.Command, ...] = ()
