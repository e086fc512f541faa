"""The requests and replies that the page uses to look into a basemap."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from drcore.monitor.inspection import Difference
from drmap_backend.basemaps.schemas import NameAndTags
from drmap_backend.common.schemas import (
    Pair,
    Reply,
    Request,
)

MAX_DRAWN_ROWS = 200_000

Scale = Literal["number", "time", "order", "text"]
_Coordinate = Annotated[float, Field(ge=-1e100, le=1e100)]
Polygon = Annotated[list[Pair[_Coordinate]], Field(min_length=3, max_length=5000)]
_EXAMPLE = {"region": [[0, -100], [100, -100], [100, 100], [0, 100]]}


class Chart(Reply):
    """What it takes to draw a basemap."""

    rows: list[int] | None
    """Above 200,000 rows, the sample that is given; else null."""
    x: list[float]
    """The first coordinate of each row."""
    y: list[float]
    """The second coordinate of each row."""
    clusters: list[int]
    """The cluster number of each row."""
    centre: Pair[float]
    """The map's centroid."""
    edge: float
    """The radius of the normal region. Anomalies are drawn outside it."""
    unit: float
    """The radius at which `radius_ratio` is 1."""


class Colouring(Reply):
    """A value for each row of the chart."""

    values: list[float | None]
    """A number, or a position in `levels`; null for an empty cell."""
    levels: list[str] | None = None
    """For a column of text with up to 200 values, those values."""
    scale: Scale = "number"
    """A `time` is in seconds since 1970, an `order` is a place in time, and `text` is a code."""


class Selection(Request):
    region: Polygon
    """The corners of an outline on the map."""

    example: ClassVar = _EXAMPLE


class ContrastRequest(Selection):
    against: Polygon | None = None
    """A second outline. Without one, the region is set against all other rows."""


class RefitRequest(Selection, NameAndTags):
    pass


class Contrast(Reply):
    """What sets one region apart from another."""

    n_rows: Pair[int]
    """The number of rows in each."""
    columns: list[Difference]
    """The 50 columns that differ most, largest first."""


class Example(Reply):
    """A made-up pump."""

    data: list[dict[str, Any]]
    """A day of normal rows, whose column `mode` can serve as labels."""
    points: list[dict[str, Any]]
    """The points that follow, with a knock, a leak, a dead sensor and slow wear among them."""
