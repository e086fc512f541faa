"""The requests and replies about monitors."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from drcore.support.point_times import PointTime
from drcore.tables.durations import Duration
from drmap_backend.basemaps.schemas import FalseAlarmRate
from drmap_backend.common.schemas import EXAMPLE_ID, Reply, Request
from drmap_backend.incidents.schemas import Kind

MAX_MONITORS = 10_000

State = Literal["ok", "alarm", "shifted", "sensor_fault", "silent", "stopped"]
Reason = Literal["put", "taught", "accepted", "retrained", "rolled_back"]
# A name is a part of a path, so it has no slash and is not only dots.
NAME_PATTERN = r"^\.*[^./\x00-\x1f\x7f][^/\x00-\x1f\x7f]*$"
_Rows = Annotated[int, Field(ge=1, le=10**9)]


class Delays(Request):
    on_delay: _Rows = 1
    """For how many rows on end the score must be above 1 for the alarm to go on."""
    off_delay: _Rows | None = None
    """For how many it must be low for the alarm to go off; by default 2."""
    merge: _Rows = 30
    """A fault ends after this many rows without an alarm."""
    settle: _Rows = 800
    """A fault that lasts this many rows becomes a shift."""


class MonitorOptions(Delays):
    """Fields that are left out stay as they are. A new monitor gets the defaults."""

    false_alarm_rate: FalseAlarmRate | None = None
    """Replaces the basemap's rate."""
    running: str | None = Field(None, max_length=2000)
    """When the machine runs, such as `speed > 100`, in place of the basemap's; "" for always."""
    interval: Duration | None = None
    """How often points are due, such as `1min`. By default that is learnt."""
    notify: list[Annotated[str, Field(max_length=200)]] | None = Field(None, max_length=50)
    """The names of the operator's destinations that are told of incidents; by default all."""

    example: ClassVar = {"on_delay": 3, "interval": "1min"}


class MonitorRequest(MonitorOptions):
    basemap_id: str | None = None
    """The basemap that judges from the next point on. A new monitor needs one."""

    example: ClassVar = {"basemap_id": EXAMPLE_ID, "interval": "1min"}


class OpenIncident(Reply):
    """An incident in brief."""

    id: str
    """Its id."""
    kind: Kind
    """Its kind."""
    start_time: PointTime
    """When it began."""
    column: str | None
    """The column most at fault."""


class LastPoint(Reply):
    """A monitor's latest point."""

    position: int
    """Its place among the monitor's points, counted from 0."""
    timestamp: PointTime | None
    """Its own time."""
    score: float
    """Its verdict's score."""
    alarm_score: float
    """The stream's score; the alarm goes on above 1."""
    stopped: bool
    """Whether it failed the running condition."""


class Status(Reply):
    """What a monitor's points have made of it."""

    state: State = "ok"
    """The first that holds of `silent`, `stopped`, `alarm`, `sensor_fault` and `shifted`."""
    last_seen: datetime | None = None
    """When its latest point was recorded; null before the first."""
    last_point: LastPoint | None = None
    """That point."""
    open_incidents: list[OpenIncident] = Field([])
    """Oldest first."""


class MonitorSummary(Status):
    """A monitor at a glance."""

    name: str
    """Its name."""
    basemap_id: str
    """The basemap that judges its points."""
    version: int
    """The number of that basemap among the monitor's, from 1."""
    shelved_until: datetime | None = None
    """Until this time, no messages are sent about it."""
    failing: dict[str, str] = Field({})
    """Its destinations whose last message could not be delivered, each with the cause."""


class Version(Reply):
    """One of the basemaps that a monitor has had."""

    version: int
    """Its number, from 1."""
    basemap_id: str
    """The basemap."""
    created: datetime
    """When it took over."""
    reason: Reason
    """The call that made it."""
    previous: int | None
    """The version that a rollback goes to from this one."""
    taught: list[str] = Field([])
    """The ids of the monitor's incidents that have been taught to this basemap."""


class Monitor(MonitorSummary):
    """A named stream, such as a machine's, with its own history and incidents."""

    created: datetime
    """When it was made."""
    options: MonitorOptions
    """Its options."""


class TeachRequest(Request):
    incidents: list[Annotated[str, Field(max_length=100)]] = Field(min_length=1, max_length=100)
    """The ids of this monitor's incidents whose rows were normal."""

    example: ClassVar = {"incidents": [f"{EXAMPLE_ID}-0"]}


class RetrainRequest(Request):
    since: datetime | None = None
    """From this `timestamp`, or else `recorded`. By default from the oldest row that is kept."""
    until: datetime | None = None
    """Before this time. Without a zone, UTC."""
    with_incidents: bool = False
    """Whether the rows of faults and of failed sensors count as normal too."""

    example: ClassVar = {"since": "2026-03-01T00:00:00Z", "until": "2026-03-15T00:00:00Z"}


class RollbackRequest(Request):
    version: int | None = Field(None, ge=1, le=2**31)
    """The version whose basemap takes over again; by default the one before the present."""

    example: ClassVar = {}


class ShelveRequest(Request):
    duration: Duration
    """For how long no messages are sent, such as `8h`. Incidents are still recorded."""

    example: ClassVar = {"duration": "8h"}
