"""The request to test a batch. drcore's report is its reply."""

from typing import ClassVar

from drmap_backend.basemaps.schemas import FalseAlarmRate
from drmap_backend.common.schemas import EXAMPLE_ID, EXAMPLE_ROWS, TableField
from drmap_backend.points.schemas import TargetedRequest


class DriftRequest(TargetedRequest):
    points: TableField
    """The batch. Named columns are matched by name, others by position."""
    columns: list[str] | None = None
    """Names for the columns of `points`."""
    false_alarm_rate: FalseAlarmRate | None = None
    """The share of normal batches to call drifted; by default the basemap's rate."""

    example: ClassVar = {"basemap_id": EXAMPLE_ID, "points": EXAMPLE_ROWS[:5]}
