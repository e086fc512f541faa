from typing import ClassVar

from drcore.metrics.options import Options
from drmap_schemas.base import EXAMPLE_ROWS, Matrix, TableRequest, Vector


class ScoreRequest(TableRequest, Options):
    data: Matrix
    """The original rows."""
    embedding: Matrix
    """The same rows as the embedding drew them, in any number of columns."""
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
    plots: bool = False
    """Whether to add the numbers that plots need."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "embedding": [row[:2] for row in EXAMPLE_ROWS]}
