"""The request for a trend, and its reply."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from drcore.support.point_times import PointTime
from drmap_backend.common.schemas import Reply

MOST_COLUMNS = 50


class TrendQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: datetime | None = Field(None, description="From this time; by default the oldest.")
    until: datetime | None = Field(None, description="Before this time. Without a zone, UTC.")
    points: int = Field(1000, ge=1, le=5000, description="The most points to give.")
    column: list[Annotated[str, Field(max_length=1000)]] | None = Field(
        None, max_length=MOST_COLUMNS, description="Repeat it for several; by default the first 50."
    )
    columns: bool = Field(True, description="Whether to give any columns, or only the scores.")


class Readings(Reply):
    """One column over a trend's points. A value is null where the column had none."""

    column: str
    """Its name."""
    low: list[float | None]
    """The lowest value."""
    high: list[float | None]
    """The highest."""
    mean: list[float | None]
    """The mean."""


class Series(Readings):
    """One column over a trend's points, with what was expected of it."""

    expected: list[float | None]
    """The mean of what it should have been, given the other columns."""


class Trend(Reply):
    """A monitor's rows over time. Each point stands for the rows of one step that has any."""

    step: float
    """In seconds; 0 if each point is one row, or else a run of rows that have `positions`."""
    positions: list[int] | None = None
    """For rows that came together and have no times of their own: each point's first row."""
    times: list[PointTime]
    """When each step starts."""
    rows: list[int]
    """How many rows it has."""
    score: list[float]
    """Their highest score."""
    alarm_score: list[float]
    """Their highest score of the alarm."""
    series: list[Series]
    """One for each column."""
