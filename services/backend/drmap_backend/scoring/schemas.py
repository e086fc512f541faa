"""The requests to score and to compare. drcore's reports are their replies."""

from typing import Any, ClassVar

from drcore.comparison.grid import MethodGrid
from drcore.metrics.options import Inputs, Options
from drmap_backend.common.schemas import (
    EXAMPLE_ROWS,
    OptionalTableField,
    TableField,
    TableRequest,
    TablesField,
    TableSource,
    VectorField,
)


class _WithData(TableRequest, Options):
    # In a class of its own, so that it stands before `truth` as the request's first table.
    data: TableField
    """The original rows."""


class _Scored(Inputs[OptionalTableField, VectorField], _WithData):
    takes_sparse: ClassVar = True

    def scoring(self) -> dict[str, Any]:
        """The keyword arguments of `Scorer`."""
        return {name: getattr(self, name) for name in Options.model_fields | Inputs.model_fields}


class ScoreRequest(_Scored):
    embedding: TableField
    """The same rows as the embedding drew them, in any number of columns."""
    per_row: bool = False
    """Whether to add each row's own score, as `rows`."""
    plots: bool = False
    """Whether to add the numbers that plots need."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "embedding": [row[:2] for row in EXAMPLE_ROWS]}


class CompareRequest(_Scored, MethodGrid):
    embeddings: TablesField = None
    """Maps of your own to rank as well, by name. In a form, files, which give their names."""
    embedding: OptionalTableField = None
    """One map of your own, called `embedding`."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "methods": ["bandmap", "pca"], "seeds": 2}

    def own(self) -> dict[str, TableSource]:
        """The caller's maps, by name."""
        single = {} if self.embedding is None else {"embedding": self.embedding}
        return (self.embeddings or {}) | single
