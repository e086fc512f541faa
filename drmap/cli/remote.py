"""What the commands that only call a service share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from drmap.cli import options

SINCE = click.option("--since", metavar="TIME", help="From this time, such as 2026-03-09T14:00Z.")
UNTIL = click.option("--until", metavar="TIME", help="Before this time. Without a zone, UTC.")


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Add --url and --json, and pass a client in place of the first."""

    @options.service
    @wraps(command)
    def connected(url: str | None, **arguments: Any) -> None:
        from drmap.client.client import Client

        with Client(url) as client:
            command(client, **arguments)

    return connected


class InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)
