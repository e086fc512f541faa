from typing import ClassVar

from drcore.tables.geometry import Preprocess
from drmap_schemas.base import EXAMPLE_ROWS, Matrix, Request


class ScoreRequest(Request):
    data: Matrix
    """The original rows."""
    embedding: Matrix
    """The same rows as the embedding drew them."""
    preprocess: Preprocess = "none"
    """The geometry in which the data's distances are measured."""

    example: ClassVar = {"data": EXAMPLE_ROWS, "embedding": [row[:2] for row in EXAMPLE_ROWS]}
