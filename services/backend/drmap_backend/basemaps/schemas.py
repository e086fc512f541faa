"""The requests and replies about basemaps."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from drcore.methods.registry import DEFAULT_METHOD
from drcore.metrics.report import Metrics
from drcore.numerics.arrays import LARGEST_SEED
from drcore.preprocessing.options import GeometryKind, Preprocess, Role
from drcore.tables.table import Cell
from drcore.tables.vectors import Label
from drmap_backend.common.schemas import (
    EXAMPLE_ROWS,
    OptionalTableField,
    Pair,
    Reply,
    Request,
    TableField,
    TableRequest,
    VectorField,
)

if TYPE_CHECKING:
    import drcore

MAX_INLINE_ROWS = 100_000

FalseAlarmRate = Annotated[float, Field(gt=0, le=0.5)]


class NameAndTags(Request):
    name: str | None = Field(None, max_length=200)
    """Your own name for the basemap."""
    tags: dict[str, Annotated[str, Field(max_length=10_000)]] = Field({}, max_length=50)
    """Any other text to keep with it."""


class BasemapRequest(TableRequest, NameAndTags):
    data: TableField
    """Rows that are known to be normal."""
    method: str = DEFAULT_METHOD
    """How the map is drawn; `GET /methods` lists the choices."""
    params: dict[str, Any] | None = None
    """The method's parameters."""
    seed: int = Field(0, ge=0, le=LARGEST_SEED)
    """The same data and seed give the same basemap."""
    preprocess: Preprocess = "auto"
    """The map's geometry. `auto` takes `table` if there are categories, gaps or different units."""
    columns: list[str] | None = None
    """Names for the columns of `data`."""
    roles: dict[str, Role] | None = None
    """Roles for columns, by name, in place of the inferred ones."""
    weights: dict[str, float] | None = None
    """Weights in the map for columns, by name. At 0 a column is not drawn, but still watched."""
    labels: VectorField = None
    """A cluster label for each row, or their column's name. Else clusters are found in the data."""
    false_alarm_rate: FalseAlarmRate = 0.01
    """The share of normal points that may be flagged."""
    embedding: OptionalTableField = None
    """Your own two coordinates for each row, used in place of a method."""
    running: str | None = Field(None, max_length=2000)
    """When the machine runs, such as `speed > 100`. Other rows are neither fitted nor flagged."""

    example: ClassVar = {
        "data": EXAMPLE_ROWS,
        "columns": ["flow", "pressure", "temperature"],
        "labels": 5 * ["idle"] + 5 * ["loaded"],
        "name": "pump",
    }

    def arguments(self) -> dict[str, Any]:
        """Those of `Basemap.fit`."""
        return {k: v for k, v in super().arguments().items() if k not in NameAndTags.model_fields}


class BasemapInfo(Reply):
    """A basemap without its rows."""

    id: str
    """The basemap's id."""
    name: str | None
    """Your own name for it."""
    tags: dict[str, str]
    """Your other text about it."""
    created: datetime
    """When it was stored."""
    method: str
    """The method that drew it, or `embedding` if you brought your own."""
    params: dict[str, Any]
    """The method's parameters, defaults included."""
    seed: int
    """The seed of the fit."""
    preprocess: GeometryKind
    """The geometry that was used. Added points inherit it."""
    n_rows: int
    """The number of normal rows."""
    columns: list[str]
    """The columns' names."""
    roles: dict[str, Role]
    """Each column's role. An added point must have the numbers, angles, vectors and categories."""
    units: dict[str, str] = Field({})
    """The units of the columns that showed one."""
    every: float | None = None
    """If its rows were pivoted from a long table: their step, in seconds."""
    window: float | None = None
    """If its rows are the spectra of recordings: how many seconds each stands for."""
    max_ages: dict[str, float] = Field({})
    """For each tag of that table, for how many seconds a reading holds."""
    weights: dict[str, float] | None
    """Under `table`, the weight in the map of each number and category."""
    labels: list[Label | None] | None
    """Your label for each cluster number, or else its most telling words if there are texts."""
    false_alarm_rate: float
    """The rate that addplot uses unless a call gives another."""
    fidelity: Metrics
    """How faithfully the map keeps distances, with the names of a score report."""
    notes: list[str]
    """What you should know about this fit."""
    url: str
    """Where the inspector shows it, relative to the service."""

    @classmethod
    def describe(
        cls,
        basemap: drcore.Basemap,
        basemap_id: str,
        name: str | None,
        tags: dict[str, str] | None = None,
    ) -> BasemapInfo:
        return cls(
            id=basemap_id,
            name=name,
            tags=tags or {},
            created=datetime.now(UTC),
            method=basemap.method,
            params=basemap.params,
            seed=basemap.seed,
            preprocess=basemap.preprocess,
            n_rows=len(basemap.coordinates),
            columns=basemap.columns,
            roles=basemap.roles,
            units=basemap.units,
            every=basemap.table.origin.options.every,
            window=basemap.table.origin.options.window,
            max_ages=basemap.table.origin.ages,
            weights=basemap.weights,
            labels=basemap.labels,
            false_alarm_rate=basemap.false_alarm_rate,
            fidelity=basemap.fidelity,
            notes=basemap.notes,
            url=f"/#/basemap/{basemap_id}",
        )


class Basemap(BasemapInfo):
    """A map of normal rows, against which new points are judged. It never changes."""

    coordinates: list[Pair[float]] | None = None
    """Each row's place; null above 100,000 rows, where `/rows` gives them."""
    clusters: list[int] | None = None
    """Each row's cluster number; null above 100,000 rows."""

    @classmethod
    def of(cls, info: BasemapInfo, basemap: drcore.Basemap) -> Basemap:
        if info.n_rows > MAX_INLINE_ROWS:
            return cls(**dict(info))
        coordinates = basemap.coordinates.tolist()
        clusters = basemap.clusters.tolist()
        return cls(**dict(info), coordinates=coordinates, clusters=clusters)


class BasemapRow(Reply):
    """One of the normal rows."""

    row: int
    """Its number, counted from 0."""
    x: float
    """The first map coordinate."""
    y: float
    """The second map coordinate."""
    cluster: int
    """Its cluster number."""
    values: list[Cell]
    """Its values, in the order of the basemap's columns."""


class ImportRequest(NameAndTags):
    file: bytes = Field(strict=True)
    """A basemap file, from an export or from `Basemap.save`."""
