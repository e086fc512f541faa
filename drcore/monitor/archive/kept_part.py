"""The kept part of a basemap file: what the user gave and saw, which no release may change.

The names of the models' fields and of the members are the format. To change one, raise
`FORMAT_VERSION` and add a migration. The classes that they are mapped to may be renamed freely.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat

from drcore.monitor.archive import FORMAT_VERSION
from drcore.monitor.derived import DerivedPart
from drcore.monitor.taught_rows import TaughtRows
from drcore.numerics.arrays import Numbers
from drcore.preprocessing.categories import Category
from drcore.preprocessing.fleets import MAX_LEVELS
from drcore.preprocessing.geometry import Geometry
from drcore.preprocessing.schema import Schema, vector_lengths
from drcore.preprocessing.trends import Course
from drcore.preprocessing.weighting import Weighting
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Provenance, Table
from drcore.tables.timeline import day_order

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap

# Validation stops at the first bad item, since a report on each would cost more than the file.
type Items[Item] = Annotated[tuple[Item, ...], Field(fail_fast=True)]


class CategoryEntry(BaseModel):
    column: NonNegativeInt
    # Each level becomes a feature of every row, so a small file must not be able to list many.
    levels: Annotated[Items[str], Field(max_length=MAX_LEVELS)]
    rare_levels: Items[str]
    new_level_rate: float


class CourseEntry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    first: float
    last: float
    times: tuple[float, float] | None
    top_rate: float


class Document(BaseModel):
    """The member `document`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    format_version: int

    columns: Items[str]
    columns_named: bool
    texts: dict[NonNegativeInt, Items[str]]
    decimal: Literal[".", ","] | None
    reader_notes: Items[str]
    read_options: ReadOptions = ReadOptions()
    tag_ages: dict[str, PositiveFloat] = {}
    units: dict[str, str] = {}
    list_columns: Items[NonNegativeInt] = ()
    gathered: Items[str] = ()

    method: str
    params: dict[str, Any]
    seed: int
    false_alarm_rate: float
    given_weights: dict[str, float]
    labels: Items[int | float | str | None] | None
    labels_are_found: bool = False
    running: str | None = None
    lessons: Items[NonNegativeInt] = ()

    preprocess: Literal["none", "table", "cosine"]
    roles: Items[
        Literal[
            "number",
            "angle",
            "trend",
            "vector",
            "category",
            "label",
            "text",
            "time",
            "id",
            "ignored",
        ]
    ]
    categories: Items[CategoryEntry]
    sentinels: dict[NonNegativeInt, float]
    courses: dict[NonNegativeInt, CourseEntry] = {}

    fidelity: dict[str, bool | int | float | None]


def to_members(basemap: Basemap) -> tuple[Document, dict[str, Numbers]]:
    """The document, and the arrays by the names of their members."""
    table = basemap.table
    geometry = basemap.geometry
    categories = [
        CategoryEntry(
            column=category.column,
            levels=category.levels,
            rare_levels=category.rare_levels,
            new_level_rate=category.new_level_rate,
        )
        for category in geometry.schema.categories
    ]
    document = Document(
        format_version=FORMAT_VERSION,
        columns=basemap.columns,
        columns_named=table.names is not None,
        texts=table.words,
        decimal=table.origin.decimal,
        reader_notes=table.origin.notes,
        read_options=table.origin.options,
        tag_ages=table.origin.ages,
        units=geometry.schema.units,
        list_columns=tuple(table.lists),
        gathered=table.origin.gathered,
        method=basemap.method,
        params=basemap.params,
        seed=basemap.seed,
        false_alarm_rate=basemap.false_alarm_rate,
        given_weights=basemap.given_weights,
        labels=basemap.labels,
        labels_are_found=basemap.labels_are_found,
        running=basemap.running,
        lessons=basemap.lessons.sizes,
        preprocess=geometry.kind,
        roles=geometry.schema.roles,
        categories=tuple(categories),
        sentinels=geometry.schema.sentinels,
        courses={k: CourseEntry(**asdict(one)) for k, one in geometry.schema.courses.items()},
        fidelity=basemap.fidelity,
    )
    arrays: dict[str, Numbers] = {
        "rows": table.values,
        "coordinates": basemap.coordinates,
        "clusters": basemap.clusters,
        "row_fidelity": basemap.row_fidelity,
        "empty_counts": geometry.empty_counts,
        "monitored": geometry.monitored,
    }
    arrays |= {f"lists/{column}": numbers for column, numbers in table.lists.items()}
    if basemap.lessons:
        arrays["taught_times"] = basemap.lessons.times
    if weighting := geometry.weighting:
        arrays["weighting/centre"] = weighting.centre
        arrays["weighting/scale"] = weighting.scale
        arrays["weighting/fences"] = weighting.fences
        arrays["weighting/weights"] = weighting.weights
    return document, arrays


def from_members(
    kind: type[Basemap],
    fields: object,
    arrays: Mapping[str, Numbers],
    derived: DerivedPart | None,
) -> Basemap:
    """The basemap of a parsed document and its arrays. Each class checks its own shapes."""
    document = Document.model_validate(fields)
    table = Table(
        arrays["rows"],
        document.columns if document.columns_named else None,
        document.texts,
        Provenance(
            notes=document.reader_notes,
            decimal=document.decimal,
            options=document.read_options,
            units=document.units,
            ages=document.tag_ages,
            gathered=document.gathered,
        ),
        {column: arrays[f"lists/{column}"] for column in document.list_columns},
    )
    return kind(
        method=document.method,
        params=document.params,
        seed=document.seed,
        table=table,
        coordinates=arrays["coordinates"],
        clusters=arrays["clusters"],
        labels=document.labels,
        labels_are_found=document.labels_are_found,
        fidelity=document.fidelity,
        row_fidelity=arrays["row_fidelity"],
        given_weights=document.given_weights,
        false_alarm_rate=document.false_alarm_rate,
        geometry=_geometry(document, arrays, table),
        running=document.running,
        lessons=TaughtRows(document.lessons, arrays["taught_times"])
        if document.lessons
        else TaughtRows(),
        _derived=derived,
    )


def _geometry(document: Document, arrays: Mapping[str, Numbers], table: Table) -> Geometry:
    weighting = None
    if document.preprocess == "table":
        weighting = Weighting(
            arrays["weighting/centre"],
            arrays["weighting/scale"],
            arrays["weighting/fences"],
            arrays["weighting/weights"],
        )
    elif document.categories:
        raise ValueError("it has categories, but its preprocessing takes none")
    categories = tuple(
        Category(entry.column, entry.levels, entry.rare_levels, entry.new_level_rate)
        for entry in document.categories
    )
    schema = Schema(
        document.columns,
        document.roles,
        categories,
        document.sentinels,
        {column: Course(**entry.model_dump()) for column, entry in document.courses.items()},
        document.units,
        day_order(table, [k for k, role in enumerate(document.roles) if role == "time"]),
        vector_lengths(table, document.roles),
    )
    return Geometry(
        document.preprocess, schema, weighting, arrays["empty_counts"], arrays["monitored"]
    )
