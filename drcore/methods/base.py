"""The interface that every method implements."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from drcore.arrays import Floats
from drcore.progress import Progress


@dataclass(frozen=True)
class Drawing:
    coordinates: Floats
    transform: Callable[[Floats], Floats] | None = None
    """The method's own way to place new rows, if it has one. Basemaps never use it."""


class Method(BaseModel):
    """A method with its parameters, which are the fields. The docstring is its summary.

    A method imports its libraries inside `draw`, so that listing and validating stay light.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: ClassVar[str]

    @abstractmethod
    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        """Draw finite, centred rows, of which there are at least three."""
