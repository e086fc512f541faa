"""The requests and replies about datasets."""

from datetime import datetime
from typing import Any, ClassVar

from pydantic import Field

from drcore.preprocessing.options import Role
from drmap_backend.common.schemas import (
    Reply,
    Request,
    TableField,
    TableRequest,
)


class DatasetRequest(TableRequest):
    file: TableField
    """A table: CSV, TSV, JSON, Parquet, xlsx or .npy, gzipped or not. Repeat it for several."""
    columns: list[str] | None = None
    """Names for the columns, in place of the file's own."""

    example: ClassVar = {"file": [[10.1, 2.0], [10.4, 2.2], [9.7, 1.9]]}


class SheetsRequest(Request):
    file: bytes = Field(strict=True)
    """An xlsx file."""


class Dataset(Reply):
    """An uploaded table. Its id stands for it wherever a matrix is asked for."""

    id: str
    """The dataset's id."""
    n_rows: int
    """The number of rows."""
    n_columns: int
    """The number of columns."""
    columns: list[str]
    """The columns' names: those of the header, or "0", "1", ..."""
    roles: dict[str, Role]
    """The role that a basemap would give each column."""
    raw_roles: dict[str, Role] = Field({})
    """Those that are different under the `preprocess` options `none` and `cosine`."""
    units: dict[str, str] = Field({})
    """The units of the columns that showed one."""
    notes: list[str]
    """What was skipped or decided in reading the file, and cells that a fit would refuse."""
    created: datetime
    """When it was stored."""


class SyntheticRequest(Request):
    name: str
    """The recipe; `GET /datasets/synthetic` lists them."""
    params: dict[str, Any] | None = None
    """Its parameters. The defaults give the published benchmark's data."""

    example: ClassVar = {"name": "clusters", "params": {"n_rows": 200, "n_columns": 20}}


class SyntheticDatasets(Reply):
    """A synthetic set, with each of its parts stored as a dataset."""

    datasets: dict[str, str]
    """The ids by part: `data`, and `truth`, `labels` and others where the recipe has them."""


class RecipeInfo(Reply):
    """A recipe for synthetic data."""

    name: str
    """The name to ask for."""
    summary: str
    """What the data looks like."""
    params: dict[str, Any]
    """The JSON schema of each parameter."""
