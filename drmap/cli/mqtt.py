"""The command that feeds monitors from an MQTT broker."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
from platformdirs import user_state_path

from drmap.bridge.topics import Publication, Subscription
from drmap.cli.options import FILE


def _duration(text: str) -> float:
    from pydantic import TypeAdapter, ValidationError

    from drcore.tables.durations import Duration

    try:
        return TypeAdapter[float](Duration).validate_python(text)
    except ValidationError:
        raise ValueError(f"expected a length such as 10s, 5min or 1h; got {text!r}") from None


def _option[Command: Callable[..., Any]](
    flag: str, metavar: str, text: str, **settings: Any
) -> Callable[[Command], Command]:
    variable = "DRMAP_MQTT_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, metavar=metavar, help=text, envvar=variable, **settings)


@click.command()
@_option("--broker", "URL", "mqtt://[user@]host[:port], or mqtts://.", default="mqtt://127.0.0.1")
@_option(
    "--topic",
    "PATTERN",
    "Such as plant/{monitor} for records, or plant/{monitor}/{tag} for single readings.",
    type=Subscription,
    multiple=True,
    required=True,
)
@_option("--publish", "PATTERN", "Where incident events go.", type=Publication)
@_option("--every", "STEP", "The rows' step.  [default: the basemap's]", type=_duration)
@_option("--max-age", "TIME", "How long a reading holds.  [default: the basemap's]", type=_duration)
@_option("--grace", "TIME", "How long a step waits for stragglers.", type=_duration, default="5s")
@_option("--client-id", "NAME", "The session's name at the broker.", default="drmap")
@_option(
    "--state",
    "FILE",
    "Where messages wait for the service.  [default: in the user's state folder]",
    type=click.Path(dir_okay=False, path_type=Path),
)
@_option(
    "--max-state",
    "MB",
    "Past this size, messages are left at the broker.",
    type=click.FloatRange(1),
    default=1000,
)
@_option("--ca-file", "FILE", "The authorities to trust, in place of the system's.", type=FILE)
@_option("--cert-file", "FILE", "The bridge's own certificate and key, as PEM.", type=FILE)
@click.option("--url", help="The service's address.  [default: DRMAP_URL, or this machine]")
def mqtt(
    broker: str,
    topic: tuple[Subscription, ...],
    publish: Publication | None,
    every: float | None,
    max_age: float | None,
    grace: float,
    client_id: str,
    state: Path | None,
    max_state: float,
    ca_file: Path | None,
    cert_file: Path | None,
    url: str | None,
) -> None:
    """Send an MQTT broker's messages to monitors, and publish their incidents.

    The broker's password is read from DRMAP_MQTT_PASSWORD and the service's key from
    DRMAP_API_KEY. Each option but --url is also a variable, such as DRMAP_MQTT_MAX_AGE.
    """
    from drmap.bridge.broker import Login
    from drmap.bridge.rows import Timing
    from drmap.bridge.running import run

    password = os.environ.get("DRMAP_MQTT_PASSWORD") or None
    login = Login(broker, client_id, password, ca_file, cert_file)
    state = state or user_state_path("drmap") / f"mqtt-{quote(client_id, safe='')}.sqlite"
    run(login, topic, publish, url, Timing(every, max_age, grace), state, max_state * 1e6)


COMMANDS: tuple[click.Command, ...] = (mqtt,)
