"""The request for a backtest, and its reply."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from drcore.monitor.streams.incidents import Incident as StreamIncident
from drcore.preprocessing.options import Role
from drcore.support.point_times import PointTime
from drmap_backend.basemaps.schemas import BasemapRequest
from drmap_backend.common.schemas import EXAMPLE_ROWS, Pair, Reply, TableField, TableRequest
from drmap_backend.monitors.schemas import Delays
from drmap_backend.trends.schemas import MOST_COLUMNS, Readings, Series

_Range = Pair[Annotated[int, Field(ge=0, le=2**62)] | str | None]
_Ranges = _Range | Annotated[list[_Range], Field(max_length=1000)]


class BacktestRequest(BasemapRequest, Delays):
    data: TableField
    """A machine's history, in time order. It may also be called `history`."""
    train: Annotated[int, Field(ge=1, le=2**62)] | _Ranges
    """The normal rows: a number of first rows, or ranges of rows or times without their ends."""
    exclude: _Ranges | None = None
    """Ranges that are neither fitted nor replayed."""
    keep: bool = False
    """Whether to store the basemap, to go live with."""

    example: ClassVar = {"data": 3 * EXAMPLE_ROWS, "train": 20, "method": "pca"}

    @model_validator(mode="before")
    @classmethod
    def _take_history(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "data" not in fields:
            return {"data" if name == "history" else name: v for name, v in fields.items()}
        return fields


class BacktestReport(Reply):
    """What a monitor would have reported. Rows are counted in the whole history, from 0."""

    summary: str
    """The result in one sentence."""
    incidents: list[StreamIncident]
    """Oldest first."""
    per_day: float | None
    """Incidents for each day that the replay covers; null if the rows have no times."""
    columns: dict[str, int]
    """For each column, the number of incidents that blame it first; the most frequent first."""
    rows: list[int]
    """The first row of each point of the trends."""
    times: list[PointTime | None]
    """Its time, on the rows' own clock."""
    series: list[Series]
    """The trends of up to 50 columns, those that cause incidents first."""
    basemap_id: str | None
    """The basemap's id, if it was kept."""
    notes: list[str]
    """What you should know about the fit and the replay."""


class OverviewRequest(TableRequest):
    data: TableField
    """A machine's history."""
    columns: list[str] = Field(min_length=1, max_length=MOST_COLUMNS)
    """The columns to give."""
    roles: dict[str, Role] = Field({})
    """Roles for columns, by name, in place of the inferred ones."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "columns": ["0", "2"]}


class Overview(Reply):
    """A history in up to 1,200 points, to choose `train` by. Rows are counted as in a backtest."""

    rows: list[int]
    """The first row of each point."""
    times: list[PointTime | None]
    """Its time, on the rows' own clock."""
    series: list[Readings]
    """One for each column."""
