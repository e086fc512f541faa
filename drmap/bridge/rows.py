"""From one monitor's messages to the points that the service takes."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from drcore.errors import InputError
from drcore.preprocessing.options import Role
from drcore.tables.holding import PATIENCE
from drcore.tables.names import normalise_name
from drcore.tables.table import quoted_list
from drcore.tables.times import as_seconds
from drmap.bridge.assembler import Assembler, Row, Rule
from drmap.bridge.complaints import Complaints
from drmap.bridge.payloads import Record, as_quantity, read_reading, read_records, time_in
from drmap.bridge.spool import Message, Point
from drmap_backend.basemaps.schemas import BasemapInfo

# A local time without a zone is taken for UTC, and may so be 14 hours ahead.
_MAX_SECONDS_AHEAD = 86_400


class Timing(NamedTuple):
    """The bridge's own options, in seconds. None stands for the basemap's."""

    every: float | None
    max_age: float | None
    grace: float


class Layout:
    """What the bridge needs to know of a basemap."""

    def __init__(self, basemap: BasemapInfo, timing: Timing) -> None:
        self.roles: Mapping[str, Role] = basemap.roles
        self._columns = {normalise_name(name): name for name in self.roles}
        every = timing.every or basemap.every
        ages = {
            name: timing.max_age or basemap.max_ages.get(name) or PATIENCE * (every or 0)
            for name, role in self.roles.items()
            if role != "time"
        }
        optional = frozenset(name for name in ages if self.roles[name] in ("id", "ignored"))
        self.rule = Rule(every=every, ages=ages, grace=timing.grace, optional=optional)

    def column(self, name: str) -> str | None:
        return name if name in self.roles else self._columns.get(normalise_name(name))


@dataclass
class RowMaker:
    layout: Layout
    assembler: Assembler | None
    """None until the monitor's first reading of a single tag."""
    complain: Complaints

    def points(self, message: Message, message_id: str) -> list[Point]:
        """What a message brings about. One that cannot be read is logged."""
        subject = message.monitor if message.tag is None else f"{message.monitor}/{message.tag}"
        try:
            if message.tag is not None:
                return points_of(self._add_reading(message, message.tag, subject))
            if message.retained:  # It comes again with each subscription, and is no news.
                return []
            records = enumerate(read_records(message.payload))
            return [self._point(r, f"{message_id}-{k}", message.arrived) for k, r in records]
        except (ValueError, OverflowError) as error:
            self.complain("message dropped", subject, error)
            return []

    def _point(self, record: Record, fallback_id: str, arrived: float) -> Point:
        roles = {key: self.layout.roles[c] for key in record if (c := self.layout.column(key))}
        time = None
        has_time_column = any(record[key] for key, role in roles.items() if role == "time")
        if not has_time_column and not (time := time_in(record, without=roles)):
            return Point(fallback_id, datetime.fromtimestamp(arrived, UTC), record)
        # With its time a record is unique, so even a publisher's repeat has the same id.
        content = json.dumps(record, sort_keys=True).encode()
        return Point(f"mqtt-{hashlib.blake2s(content, digest_size=10).hexdigest()}", time, record)

    def _add_reading(self, message: Message, name: str, subject: str) -> list[Row]:
        rule = self.layout.rule
        if (tag := self.layout.column(name)) is None or tag not in rule.ages:
            self.complain("unknown tag", subject, f"expected one of {quoted_list(rule.ages)}")
            return []
        value, time = read_reading(message.payload)
        if not rule.every and not (rule.ages[tag] and (time or message.retained)):
            raise InputError("the basemap has no step to make rows by; give --every")
        if time and as_seconds([time])[0, 0] > message.arrived + _MAX_SECONDS_AHEAD:
            raise InputError(f"its time, {time}, is more than a day ahead")
        if self.layout.roles[tag] in ("number", "angle", "trend"):
            try:
                value = as_quantity(value)
            except InputError as error:  # As a word it would spoil each row for which it holds.
                self.complain("reading taken as empty", subject, error)
                value = None
        assembler = self.assembler = self.assembler or Assembler(rule=rule)
        assembler.rule = rule
        if message.retained:
            assembler.add_retained(tag, value, time)
            return []
        time = time or datetime.fromtimestamp(message.arrived, UTC)
        if (rows := assembler.add(tag, value, time, message.arrived)) is None:
            self.complain("late reading", subject, f"the step of {time} is closed; see --grace")
        return rows or []


def points_of(rows: Iterable[Row]) -> list[Point]:
    """A step has one row, so its time is its id."""
    return [
        Point(f"mqtt-{as_seconds([t])[0, 0]:.6f}".rstrip("0").rstrip("."), t, c) for t, c in rows
    ]
