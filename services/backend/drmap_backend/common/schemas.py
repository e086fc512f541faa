"""What all requests and replies are built from."""

import re
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, core_schema

from drcore.numerics.arrays import Numbers
from drcore.tables.readers.options import NO_OPTIONS, ReadOptions
from drcore.tables.table import Table

PAGE_SIZE = 100
ID = re.compile(r"[0-9a-f]{30}")
EXAMPLE_ID = "0664a1c3e8f2b09d41c7a35e6f8012"
_READ_FIELDS = frozenset(ReadOptions.model_fields)
# A `type` statement would give the pair a name of its own in the OpenAPI document.
Item = TypeVar("Item")
Pair = Annotated[list[Item], Field(min_length=2, max_length=2)]
Limit = Annotated[int, Field(ge=1, le=10_000, description="The most entries on a page.")]


class FieldKind(Enum):
    """Marks a request field that may arrive as a file. drcore checks its values."""

    TABLE = "table"
    TABLES = "tables by name"
    VECTOR = "one value for each row"


TableSource = Table | bytes | str
"""A table, a file that is left for a worker to read, or the id of a dataset."""
VectorSource = Numbers | Table | bytes | str
"""Values, perhaps with ids, a file for a worker to read, a column's name, or a dataset's id."""


def _array_of(items: dict[str, Any], **more: str) -> dict[str, Any]:
    return {"type": "array", "items": items, **more}


_CELL = {"type": ["number", "string", "boolean", "null", "array"], "items": {"type": "number"}}
_ID = {"type": "string", "title": "Dataset id, or key in an .h5ad or .npz file"}
_NAME = {"type": "string", "title": "Column name or dataset id"}
_MATRIX = {
    "anyOf": [
        _array_of(_array_of(_CELL), title="Rows"),
        _array_of({"type": "object", "additionalProperties": _CELL}, title="Records"),
        _ID,
    ]
}
_VECTOR = {"anyOf": [_array_of({"type": ["number", "string", "null"]}, title="Values"), _NAME]}
# These arrive as JSON or as files. `sources.read_request` converts them, and names their faults.
_UNCHECKED = GetPydanticSchema(lambda *_: core_schema.any_schema())

TableField = Annotated[TableSource, FieldKind.TABLE, _UNCHECKED, WithJsonSchema(_MATRIX)]
OptionalTableField = Annotated[
    TableSource | None, FieldKind.TABLE, _UNCHECKED, WithJsonSchema(_MATRIX)
]
TablesField = Annotated[
    dict[str, Annotated[TableSource, _UNCHECKED]] | None,
    FieldKind.TABLES,
    WithJsonSchema({"type": "object", "additionalProperties": _MATRIX}),
]
VectorField = Annotated[VectorSource | None, FieldKind.VECTOR, _UNCHECKED, WithJsonSchema(_VECTOR)]


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


def _fail_fast(schema: object) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "tuple", "dict"):
            schema["fail_fast"] = True
        _fail_fast(list(schema.values()))
    elif isinstance(schema, list):
        for part in schema:
            _fail_fast(part)


class FailingFast(BaseModel):
    """Checks each collection only up to its first fault.

    pydantic would describe every one, at a thousand times the size of a wrong element.
    """

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _fail_fast(schema)
        return schema


class Request(FailingFast):
    """Fields have the names of drcore's arguments, so a task passes them on as they are."""

    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid", allow_inf_nan=False)

    example: ClassVar[dict[str, Any]]
    has_basemap: ClassVar[bool] = False
    """Whether its table is points for a basemap."""
    takes_sparse: ClassVar[bool] = False
    """Whether its first table may stay a sparse matrix."""

    def read_options(self) -> ReadOptions:
        """Those of its fields that say how its first table is read."""
        if not (given := self.model_fields_set & _READ_FIELDS):
            return NO_OPTIONS
        return ReadOptions.model_construct(**{name: getattr(self, name) for name in given})

    @classmethod
    @cache
    def fields_of(cls, kind: FieldKind) -> tuple[str, ...]:
        # pydantic 2.12 leaves the marks of a generic model's field in its annotation.
        fields = cls.model_fields.items()
        return tuple(name for name, field in fields if kind in get_args(field.rebuild_annotation()))

    @classmethod
    @cache
    def text_fields(cls) -> frozenset[str]:
        """Those that take only text, which a form must not mistake for JSON."""
        return frozenset(
            name
            for name, schema in cls.model_json_schema()["properties"].items()
            if all(part.get("type") in ("string", "null") for part in schema.get("anyOf", [schema]))
        )


class TableRequest(Request, ReadOptions):
    """`ReadOptions`'s fields are for the first table."""

    def arguments(self) -> dict[str, Any]:
        """The fields that are left for drcore once the files have been read."""
        return {name: value for name, value in self if name not in ReadOptions.model_fields}


class Page[Item](Reply):
    """One page of a list."""

    items: list[Item]
    """The entries on this page."""
    next: str | None
    """Pass this as `after` to get the next page; null on the last one."""


def zoned(time: datetime) -> datetime:
    """A time without a zone is taken for UTC."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


# Two operating modes of a pump: flow, pressure, temperature.
EXAMPLE_ROWS = [
    [10.1, 2.0, 40.2], [10.4, 2.2, 40.9], [9.7, 1.9, 39.5], [10.0, 2.1, 40.4], [9.9, 1.8, 39.9],
    [20.3, 4.1, 55.1], [19.6, 3.8, 54.2], [20.0, 4.0, 55.4], [20.5, 4.3, 55.9], [19.8, 3.9, 54.8],
]  # fmt: skip
