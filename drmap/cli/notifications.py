"""Commands about the operator's destinations."""

from datetime import UTC, datetime

import click

from drcore.errors import InputError


@click.command("notify-test")
@click.argument("names", nargs=-1)
def notify_test(names: tuple[str, ...]) -> None:
    """Send a test message to these destinations of DRMAP_DESTINATIONS, or to all."""
    from drcore.monitor.results import Contribution
    from drmap_backend.incidents.schemas import Incident
    from drmap_backend.notifications.destinations import DeliveryError
    from drmap_backend.notifications.schemas import Message
    from drmap_backend.notifications.settings import NotificationSettings
    from drmap_backend.storage.keys import new_id

    destinations = NotificationSettings().read_destinations()
    if not destinations:
        raise InputError("DRMAP_DESTINATIONS names no destination; set it as for the workers")
    for name in names:
        if name not in destinations:
            raise InputError(f"DRMAP_DESTINATIONS has no {name!r}, only {', '.join(destinations)}")
    now = datetime.now(UTC)
    incident = Incident(
        id=f"{new_id()}-0",
        monitor="example",
        kind="fault",
        version=1,
        opened=now,
        start=0,
        start_time=now,
        peak=2.5,
        contributions=[Contribution("pressure", share=1.0, value=3.1, expected=2.0)],
    )
    failed = 0
    for name in names or destinations:
        try:
            destinations[name].send(Message(type="test", timestamp=now, incident=incident))
            click.echo(f"{name}: delivered")
        except DeliveryError as error:
            click.echo(f"{name}: {error}", err=True)
            failed += 1
    if failed:
        raise click.ClickException(f"{failed} destination(s) failed; see above")


COMMANDS = (notify_test,)
