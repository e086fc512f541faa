"""The requests to score and to compare. drcore's reports are their replies."""

from typing import Any, ClassVar

from drcore.comparison.grid import MethodGrid
from drcore.metrics.options import Options
from drmap_backend.common.schemas import (
    EXAMPLE_ROWS,
    OptionalTableField,
    TableField,
    TableRequest,
    TablesField,
    TableSource,
    VectorField,
)


class _Scored(TableRequest, Options):
    data: TableField
    """The original rows."""
    truth: OptionalTableField = None
    """The same rows without noise, if they are known."""
    labels: VectorField = None
    """Each row's cluster, as a number or text; -1 for none."""
    outlier_kind: VectorField = None
    """-1 for a row of the bulk. Outliers of one kind share a number from 0 up."""
    population: VectorField = None
    """1 for a row of the minority, else 0."""
    series: VectorField = None
    """The trajectory that each row belongs to. Row order is time order."""
    position: VectorField = None
    """Each row's place, from 0 to 1, around a ring of labelled states."""

    def scoring(self) -> dict[str, Any]:
        """The optional arguments of `Scorer`."""
        shared = _Scored.model_fields.keys() - {"data"}
        return {name: value for name, value in self.arguments().items() if name in shared}


class ScoreRequest(_Scored):
    embedding: TableField
    """The same rows as the embedding drew them, in any number of columns."""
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
