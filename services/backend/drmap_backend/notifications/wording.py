"""A message in plain text, for people."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

from drcore.monitor.results import Contribution
from drmap_backend.common.schemas import zoned
from drmap_backend.incidents.schemas import Kind
from drmap_backend.notifications.schemas import Message

_MOST_COLUMNS = 5
_MOST_CHARACTERS = 200
_KINDS: dict[Kind, str] = {
    "fault": "fault",
    "shift": "shift",
    "frozen": "frozen sensor",
    "dropout": "sensor dropout",
    "silent": "silence",
}
# What would begin a new line, or turn the rest of this one round.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def title(message: Message) -> str:
    """It has none of the users' text."""
    return f"drmap: {_event(message)}"


def lines(message: Message, public_url: str) -> list[str]:
    """The first can stand alone, as a subject."""
    incident = message.incident
    told = [f"Monitor {_name(incident.monitor)}: {_event(message)}"]
    if incident.withdrawn:
        told.append("Withdrawn: it was the doing of a frozen sensor")
    told.append(f"Began: {_time(incident.start_time)}")
    if incident.end_time:
        told.append(f"Ended: {_time(incident.end_time)}")
    if incident.peak:
        told.append(f"Peak score: {_apart(incident.peak, 1.0)[0]}, where 1 is the alarm line")
    told += map(_column, incident.contributions[:_MOST_COLUMNS])
    if others := incident.contributions[_MOST_COLUMNS:]:
        told.append(f"Other columns: {len(others)}")
    if incident.resembles:
        told.append(f"Resembles: {_name(incident.resembles)}")
    if public_url and message.type != "test":
        told.append(f"{public_url.rstrip('/')}/incidents/{quote(incident.id, safe='')}")
    return [*told, f"Message {message.id}"]


def _event(message: Message) -> str:
    if message.type == "test":
        return "test message"
    if message.type == "worsened":
        return "a shift has become a fault"
    return f"{_KINDS[message.incident.kind]} {message.type}"


def _column(part: Contribution) -> str:
    if part.value is part.expected is None:  # It has no mean, or no readings.
        return f"Column {_name(part.column)}"
    if isinstance(part.value, float) and isinstance(part.expected, float):
        value, expected = _apart(part.value, part.expected)
    else:
        value, expected = _cell(part.value), _cell(part.expected)
    told = f"Column {_name(part.column)}: {value}"
    return told if part.expected is None else f"{told}, expected {expected}"


def _cell(value: float | str | None) -> str:
    if value is None:
        return "empty"
    return _name(value) if isinstance(value, str) else _number(value, 6)


def _apart(one: float, other: float) -> tuple[str, str]:
    """With four digits, or as many more as show their difference to within a tenth."""
    for digits in range(4, 18):
        shown = _number(one, digits), _number(other, digits)
        if abs(float(shown[0]) - float(shown[1]) - (one - other)) <= abs(one - other) / 10:
            break
    return shown


def _number(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _time(time: datetime) -> str:
    return f"{zoned(time).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _name(text: str) -> str:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}…"
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
