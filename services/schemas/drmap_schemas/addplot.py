from datetime import datetime
from typing import ClassVar

from drcore.monitor.results import AddplotResult
from drmap_schemas.base import Matrix, Reply, Request
from drmap_schemas.basemaps import FalseAlarmRate

EXAMPLE_ID = "0664a1c3e8f2b09d41c7a35e6f8012"


class AddplotRequest(Request):
    basemap_id: str
    """The basemap to judge against."""
    points: Matrix
    """The new points. Named columns are matched by name, others by position."""
    columns: list[str] | None = None
    """Names for the columns of `points`."""
    false_alarm_rate: FalseAlarmRate | None = None
    """Replaces the basemap's rate for this call."""
    record: bool = True
    """Whether the results enter the basemap's history."""

    example: ClassVar = {"basemap_id": EXAMPLE_ID, "points": [[10.2, 2.1, 40.5], [10.2, 3.9, 40.5]]}


class AddplotReply(Reply):
    """The verdicts."""

    results: list[AddplotResult]
    """One result for each point, in order."""
    notes: list[str]
    """What you should know about these verdicts."""


class Record(Reply):
    """An entry in a basemap's history."""

    cursor: str
    """Its place in the history; pass it as `after` to get the later ones."""
    recorded: datetime
    """When it was recorded."""
    result: AddplotResult
    """The result as it was answered."""
