from typing import Any, ClassVar

from drcore.comparison.entrants import Lineup
from drcore.metrics.options import Options
from drmap_backend.common.schemas import EXAMPLE_ROWS, Matrices, Matrix, TableRequest, Vector


class _Scored(TableRequest, Options):
    data: Matrix
    """The original rows."""
    truth: Matrix = None
    """The same rows without noise, if they are known."""
    labels: Vector = None
    """Each row's cluster, as a number or text; -1 for none."""
    outlier_kind: Vector = None
    """-1 for a row of the bulk. Outliers of one kind share a number from 0 up."""
    population: Vector = None
    """1 for a row of the minority, else 0."""
    series: Vector = None
    """The trajectory that each row belongs to. Row order is time order."""
    position: Vector = None
    """Each row's place, from 0 to 1, around a ring of labelled states."""


class ScoreRequest(_Scored):
    embedding: Matrix
    """The same rows as the embedding drew them, in any number of columns."""
    plots: bool = False
    """Whether to add the numbers that plots need."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "embedding": [row[:2] for row in EXAMPLE_ROWS]}


class CompareRequest(_Scored, Lineup):
    embeddings: Matrices = None
    """Maps of your own to rank as well, by name. In a form, files, which give their names."""
    embedding: Matrix = None
    """One map of your own, called `embedding`."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "methods": ["bandmap", "pca"], "seeds": 2}

    def own(self) -> dict[str, Any]:
        single = {} if self.embedding is None else {"embedding": self.embedding}
        return (self.embeddings or {}) | single

    def scoring(self) -> dict[str, Any]:
        """The optional arguments of `Scorer`."""
        return {
            k: v for k, v in self.arguments().items() if k in _Scored.model_fields.keys() - {"data"}
        }
