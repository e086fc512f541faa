"""Commands about a service's incidents."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from drmap.cli.options import given
from drmap.cli.remote import SINCE, UNTIL, InOrder, with_client

if TYPE_CHECKING:
    from drmap.client.client import Client
    from drmap_backend.incidents.schemas import Incident

_MONITOR = click.option("--monitor", metavar="NAME", help="Only this monitor's.")


@click.group(cls=InOrder)
def incidents() -> None:
    """List, follow and acknowledge a service's incidents."""


@incidents.command("list")
@_MONITOR
@click.option("--kind", type=click.Choice(["fault", "shift", "frozen", "dropout", "silent"]))
@click.option("--acknowledged/--unacknowledged", default=None)
@click.option("--open/--ended", default=None)
@click.option("--label", help="Only those with this label.")
@SINCE
@UNTIL
@click.option("--limit", type=click.IntRange(1), default=100, help="The most to show.")
@with_client
def list_incidents(client: Client, limit: int, as_json: bool, **wanted: Any) -> None:
    """Show incidents, newest first."""
    _show(islice(client.incidents(**given(wanted)), limit), as_json)


@incidents.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--acknowledge/--unacknowledge", "acknowledged", default=None)
@click.option("--note", help="Your text about it.")
@click.option("--label", help="Your name for this kind of fault; '' for none.")
@with_client
def review(client: Client, ids: tuple[str, ...], as_json: bool, **change: Any) -> None:
    """Acknowledge, annotate or label incidents."""
    said: Any = {name: None if value == "" else value for name, value in given(change).items()}
    _show([client.review(incident_id, **said) for incident_id in ids], as_json)


@incidents.command()
@_MONITOR
@with_client
def follow(client: Client, monitor: str | None, as_json: bool) -> None:
    """Print each incident as it opens, changes, ends or is reviewed, until Ctrl-C."""
    from drmap.cli.printing import event_line, print_json

    for event in client.incident_events(monitor=monitor):
        if as_json:
            print_json(event)
        else:
            click.echo(event_line(event.type, event.incident))


def _show(found: Iterable[Incident], as_json: bool) -> None:
    from drmap.cli.printing import print_json, print_reviews

    if as_json:
        for incident in found:
            print_json(incident)
    else:
        print_reviews(found)


COMMANDS = (incidents,)
