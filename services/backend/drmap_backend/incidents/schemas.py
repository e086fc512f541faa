"""An incident as the service shows it, and what can be asked and said about one."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from drcore.monitor.results import Contribution, Source
from drcore.support.point_times import PointTime
from drmap_backend.common.schemas import PAGE_SIZE, Limit, Reply, Request, zoned

Kind = Literal["fault", "shift", "frozen", "dropout", "silent"]
EventType = Literal["opened", "changed", "worsened", "ended", "reviewed"]


class Facts(Reply):
    """What a monitor found."""

    id: str
    """The incident's id."""
    monitor: str
    """The name of its monitor."""
    kind: Kind
    """As in a stream, or `silent` if no points came. A `fault` may become a `shift`, and back."""
    version: int
    """The monitor's version when it opened."""
    opened: datetime
    """When the service raised it."""
    start: int
    """The position of its first row among the monitor's, counted from 0."""
    end: int | None = None
    """That of its last row; null while it lasts. A silence ends at the row that breaks it."""
    start_time: PointTime
    """The time of its first row, or else when that was recorded."""
    end_time: PointTime | None = None
    """The same for its last row."""
    peak: float = 0.0
    """Its highest score, where 1 is the alarm line; 0 for a sensor's fault or a silence."""
    source: Source | None = None
    """The cluster that it departed from."""
    contributions: list[Contribution] = Field([])
    """The columns at fault over its whole stretch, with their mean values; largest share first."""
    withdrawn: bool = False
    """Whether it turned out to be the doing of a frozen sensor, which has its own incident."""


class Incident(Facts):
    """A stretch of a monitor's history that a person should look at."""

    acknowledged: bool = False
    """Whether a person has seen it."""
    acknowledged_by: str | None = None
    """The name of that person's key; null if the service needs no key."""
    acknowledged_at: datetime | None = None
    """When that was."""
    note: str | None = None
    """Your text about it."""
    label: str | None = None
    """Your name for this kind of fault. Later incidents are compared with it."""
    resembles: str | None = None
    """The label of the most similar incident on the same basemap; null if it is like none."""


class IncidentEvent(Reply):
    """A change to an incident."""

    cursor: str
    """Its place in the feed; pass it as `after` to get the later ones."""
    type: EventType
    """`changed`: a fault became a shift. `worsened`: the reverse. `reviewed`: a person spoke."""
    incident: Incident
    """As it was then."""


class IncidentChange(Request):
    """Fields that are left out stay as they are."""

    acknowledged: bool | None = None
    """Whether you have seen it."""
    note: str | None = Field(None, max_length=10_000)
    """Your text about it; null removes it."""
    label: str | None = Field(None, max_length=200)
    """Your name for this kind of fault; null removes it."""

    example: ClassVar = {"acknowledged": True, "label": "stuck valve"}


class IncidentFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    monitor: str | None = Field(None, description="Only this monitor's.")
    kind: Kind | None = Field(None, description="Only this kind.")
    acknowledged: bool | None = Field(None, description="Only those that are, or are not.")
    open: bool | None = Field(None, description="Only those that last, or have ended.")
    label: str | None = Field(None, description="Only those with this label.")
    since: datetime | None = Field(None, description="Only those that had not ended by this time.")
    until: datetime | None = Field(None, description="Only those that began before this time.")

    def admits(self, incident: Incident) -> bool:
        ended = incident.end_time
        return (
            self.kind in (None, incident.kind)
            and self.acknowledged in (None, incident.acknowledged)
            and self.open in (None, incident.end is None)
            and self.label in (None, incident.label)
            and (self.since is None or ended is None or zoned(self.since) <= ended)
            and (self.until is None or incident.start_time < zoned(self.until))
        )


class IncidentPage(IncidentFilter):
    after: str | None = Field(
        None, pattern=r"^[0-9a-f]{26} ", description="The `next` of the page before."
    )
    limit: Limit = PAGE_SIZE
