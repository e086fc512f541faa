"""Commands about keys."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from drmap_backend.access.schemas import Role

_url = click.option(
    "--url",
    help="The service, called with DRMAP_API_KEY if it is set.  [default: DRMAP_URL, or this "
    "machine's port 8000]",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def keys() -> None:
    """Make, list and revoke named keys with roles."""


@keys.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["read", "send", "operate", "admin"]),
    required=True,
    help="Each includes those before it.",
)
@_url
@_json
def create(name: str, role: Role, url: str | None, as_json: bool) -> None:
    """Make a key and print its secret, which cannot be shown again."""
    from drmap.cli.printing import print_json
    from drmap.client.client import Client

    with Client(url) as client:
        key = client.create_key(name, role)
    if as_json:
        print_json(key)
    else:
        click.echo(key.secret)


@keys.command("list")
@_url
@_json
def list_keys(url: str | None, as_json: bool) -> None:
    """List the named keys."""
    from drmap.cli.printing import print_json, print_table
    from drmap.client.client import Client

    with Client(url) as client:
        found = client.named_keys()
    if as_json:
        print_json(found)
    else:
        rows = ((key.name, key.role, f"{key.created:%Y-%m-%d %H:%M} UTC") for key in found)
        print_table(("name", "role", "created"), rows)


@keys.command()
@click.argument("name")
@_url
def revoke(name: str, url: str | None) -> None:
    """Revoke a key, and end its feeds."""
    from drmap.client.client import Client

    with Client(url) as client:
        client.revoke_key(name)


COMMANDS = (keys,)
