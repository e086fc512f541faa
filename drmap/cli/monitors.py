"""Commands about a service's monitors."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from drmap.cli import options
from drmap.cli.monitoring import judge_and_report
from drmap.cli.options import given
from drmap.cli.remote import SINCE, UNTIL, InOrder, with_client

if TYPE_CHECKING:
    from drmap.client.client import Client
    from drmap_backend.monitors.schemas import MonitorSummary

_NAME = click.argument("name")
_ROWS = click.IntRange(1)


@click.group(cls=InOrder)
def monitors() -> None:
    """Make, list and teach a service's monitors: one for each machine."""


@monitors.command("list")
@with_client
def list_monitors(client: Client, as_json: bool) -> None:
    """Show each monitor's state, last point and open incidents."""
    _show(client.monitors(), as_json)


@monitors.command()
@_NAME
@click.argument("basemap_id", metavar="[BASEMAP]", required=False)
@options.rate
@options.running
@click.option("--on-delay", type=_ROWS, help="Rows before an alarm goes on.")
@click.option("--off-delay", type=_ROWS, help="Rows before it goes off.")
@click.option("--merge", type=_ROWS, help="Quiet rows that end a fault.")
@click.option("--settle", type=_ROWS, help="Rows after which a fault is a shift.")
@click.option("--interval", metavar="TIME", help="How often points are due, such as 1min.")
@click.option(
    "--notify", metavar="DESTINATION", multiple=True, help="Tell only these; '' for none."
)
@with_client
def put(client: Client, name: str, basemap_id: str | None, as_json: bool, **more: Any) -> None:
    """Make the monitor NAME, give it the basemap with this id, or change its options."""
    chosen = given(more)
    if "notify" in chosen:
        chosen["notify"] = list(filter(None, chosen["notify"]))
    _show([client.put_monitor(name, basemap_id, **chosen)], as_json)


@monitors.command()
@_NAME
@click.argument("incidents", nargs=-1, required=True)
@with_client
def teach(client: Client, name: str, incidents: tuple[str, ...], as_json: bool) -> None:
    """Make a version for which the rows of INCIDENTS are normal."""
    _show([client.teach(name, incidents)], as_json)


@monitors.command()
@_NAME
@with_client
def accept(client: Client, name: str, as_json: bool) -> None:
    """Make a version for which the level of the open shift is normal."""
    _show([client.accept_shift(name)], as_json)


@monitors.command()
@_NAME
@SINCE
@UNTIL
@click.option("--with-incidents", is_flag=True, help="Count the rows of faults as normal too.")
@with_client
def retrain(client: Client, name: str, as_json: bool, **more: Any) -> None:
    """Make a version from a range of the monitor's history."""
    _show([client.retrain(name, **given(more))], as_json)


@monitors.command()
@_NAME
@with_client
def versions(client: Client, name: str, as_json: bool) -> None:
    """List a monitor's versions."""
    from drmap.cli.printing import print_json, print_table

    found = client.versions(name)
    if as_json:
        print_json(found)
    else:
        rows = (
            [v.version, v.basemap_id, f"{v.created:%Y-%m-%d %H:%M %Z}", v.reason] for v in found
        )
        print_table(["Version", "Basemap", "Since", "Reason"], rows)


@monitors.command()
@_NAME
@click.argument("version", type=_ROWS, required=False)
@with_client
def rollback(client: Client, name: str, version: int | None, as_json: bool) -> None:
    """Go back to the basemap of VERSION, or else of the version before."""
    _show([client.roll_back(name, version)], as_json)


@monitors.command()
@_NAME
@click.argument("duration")
@with_client
def shelve(client: Client, name: str, duration: str, as_json: bool) -> None:
    """Send no messages about a monitor for DURATION, such as 8h. 0 ends that."""
    _show([client.shelve(name, None if duration == "0" else duration)], as_json)


@monitors.command()
@_NAME
@SINCE
@UNTIL
@click.option("--points", type=_ROWS, help="The most points.  [default: 1000]")
@click.option("--column", multiple=True, help="Only these.")
@with_client
def trend(client: Client, name: str, as_json: bool, **more: Any) -> None:
    """Print a monitor's lowest, highest, mean and expected values over time, as CSV."""
    from drcore.tables.writing import csv_chunks
    from drmap.cli.printing import print_json

    found = client.trend(name, **given(more))
    if as_json:
        print_json(found)
        return
    columns: dict[str, Any] = {"time": found.times, "rows": found.rows, "score": found.score}
    for series in found.series:
        columns |= {
            f"{series.column} {part}": values for part, values in series if part != "column"
        }
    for chunk in csv_chunks(list(columns), zip(*columns.values(), strict=True)):
        click.echo(chunk, nl=False)


@monitors.command()
@_NAME
@SINCE
@UNTIL
@with_client
def history(client: Client, name: str, as_json: bool, **more: Any) -> None:
    """Print a monitor's records as CSV, or with --json one to a line, with their values."""
    from drmap.cli.printing import print_json
    from drmap_backend.points.history_csv import history_csv

    records = client.monitor_history(name, **given(more))
    if as_json:
        for record in records:
            print_json(record)
    else:
        for chunk in history_csv(records):
            click.echo(chunk, nl=False)


@monitors.command()
@_NAME
@click.confirmation_option(prompt="Delete it with its history and its incidents?")
@with_client
def delete(client: Client, name: str, as_json: bool) -> None:
    """Delete a monitor. Its basemaps stay."""
    client.delete_monitor(name)


@click.command()
@click.argument("monitor")
@click.argument("points", type=options.FILE_OR_INPUT, nargs=-1)
@click.option(
    "--by-column", is_flag=True, help="MONITOR is a column that names each row's monitor."
)
@click.option("--only-anomalies", is_flag=True, help="Show only anomalies, errors and new alarms.")
@options.read_options
@with_client
def send(
    client: Client,
    monitor: str,
    points: tuple[Path, ...],
    by_column: bool,
    only_anomalies: bool,
    as_json: bool,
    **more: Any,
) -> None:
    """Send POINTS, or else standard input, to a service's MONITOR. It answers as addplot does."""
    from drmap.cli.engines import Sending

    if by_column and not points:
        raise click.UsageError("--by-column needs files")
    engine = Sending(client, None if by_column else monitor)
    opened = None if by_column else engine.open(client.monitor(monitor).basemap_id)
    more["monitor_column"] = monitor if by_column else None
    judge_and_report(engine, opened, points, more, as_json, None, only_anomalies)


def _show(found: list[MonitorSummary], as_json: bool) -> None:
    from drmap.cli.printing import print_json, print_monitors

    if as_json:
        for monitor in found:
            print_json(monitor)
    else:
        print_monitors(found)


COMMANDS = monitors, send
