"""The interface that every method implements."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from drcore.errors import LimitError
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


@dataclass(frozen=True)
class Drawing:
    """A method's result."""

    coordinates: Floats
    """Two coordinates for each row."""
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
    """What callers ask for it by."""
    max_rows: ClassVar[int | None] = None
    """Beyond this, its memory or time would be out of all proportion."""
    merges_duplicates: ClassVar[bool] = True
    """Whether it sees each distinct row once. Otherwise copies fill up each other's lists of
    neighbours, and may be drawn apart."""
    keeps_units: ClassVar[bool] = False
    """Whether its map is in the units of the data."""
    seeded: ClassVar[bool] = True
    """Whether another seed gives another map."""
    extra: ClassVar[str | None] = None
    """The extra of drmap that installs `modules`."""
    modules: ClassVar[tuple[str, ...]] = ()
    """The modules that it imports and that the default install lacks."""
    variables: ClassVar[tuple[str, ...]] = ()
    """Environment variables that the operator must set."""

    @abstractmethod
    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        """Draw rows that are neither huge nor tiny, and centred unless it `needs_origin`.

        At least four are distinct.
        """

    @property
    def needs_origin(self) -> bool:
        """Whether it measures angles at the data's origin, so that the rows are not centred."""
        return False

    @classmethod
    def available(cls) -> bool:
        """Whether it can run in this process. Imports nothing."""
        return all(map(find_spec, cls.modules)) and all(map(os.environ.get, cls.variables))

    @classmethod
    def setup(cls) -> str | None:
        """What makes it available, if it is not part of the default install."""
        if cls.extra is None:
            return None
        settings = f" and set {' and '.join(cls.variables)}" if cls.variables else ""
        return f'run `pip install "drmap[{cls.extra}]"`{settings}'

    def check_size(self, n_rows: int) -> None:
        """Refuse more than `max_rows` rows."""
        if self.max_rows is not None and n_rows > self.max_rows:
            raise LimitError(
                f"data has {n_rows:,} rows, and {self.name} takes at most {self.max_rows:,}; "
                "bandmap and pca take any number"
            )


class NeighbourMethod(Method):
    """A method that needs only each row's neighbours, and so can find them by any metric."""

    metric: Literal["euclidean", "manhattan", "chebyshev", "cosine"] = "euclidean"
    """The distance by which neighbours are found."""

    @property
    def needs_origin(self) -> bool:
        return self.metric == "cosine"
