"""Commands about monitors."""

import click

COMMANDS: tuple[click.Command, ...] = ()
