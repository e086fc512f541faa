"""Scoring's optional inputs and its options, each with its default and its meaning.

The library's signatures, the HTTP requests and the client all take them from here.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal, TypedDict, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from drcore.numerics.arrays import LARGEST_SEED
from drcore.preprocessing.options import Preprocess, Role

# The forms that an input may take. The library, the service and the client each have their own.

Distance = Literal["euclidean", "cosine", "precomputed"]
Group = Literal[
    "shepard", "stress", "neighbours", "labels", "outliers", "populations", "series", "bridges",
    "findings", "per_point", "classic", "steadiness",
]  # fmt: skip

_OFF_BY_DEFAULT = "per_point", "classic", "steadiness"

# A row's fidelity, the findings and the verdict look at this many neighbours of each row.
ROW_NEIGHBOURS = 15

_NOT_GIVEN: Any = None


class Inputs[MatrixForm, VectorForm](BaseModel):
    """What is known about each row of the data. Each input switches on the metrics that need it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    truth: MatrixForm = _NOT_GIVEN
    """The same rows without noise, if they are known."""
    labels: VectorForm = _NOT_GIVEN
    """Each row's cluster, as a number or text; -1 for none."""
    outlier_kind: VectorForm = _NOT_GIVEN
    """-1 for a row of the bulk. Outliers of one kind share a number from 0 up."""
    population: VectorForm = _NOT_GIVEN
    """1 for a row of the minority, else 0."""
    series: VectorForm = _NOT_GIVEN
    """The trajectory that each row belongs to. Row order is time order."""
    position: VectorForm = _NOT_GIVEN
    """Each row's place, from 0 to 1, around a ring of labelled states."""


def as_list(value: object) -> object:
    """Make a list of one number, or of text with commas, as a form or a shell gives it."""
    if isinstance(value, str):
        return list(filter(None, value.split(",")))
    return [value] if isinstance(value, Real) else value


class Options(BaseModel):
    """How to measure distances, and which metrics to report."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    preprocess: Preprocess = "none"
    """The geometry in which the data's distances are measured."""
    roles: dict[str, Role] | None = None
    """Roles for columns of `data`, by name, in place of the inferred ones."""
    weights: dict[str, float] | None = None
    """Under `table`, weights for columns of `data`, by name, in place of the inferred ones."""
    distance: Distance = "euclidean"
    """`cosine` is 1 − cos. With `precomputed`, `data` is a square matrix of distances."""
    bands: tuple[Annotated[float, Field(gt=0, le=100)], ...] = Field(
        (5, 10, 20, 30, 50, 75), max_length=32
    )
    """The percentiles of the data's distances at which bands end."""
    k: tuple[Annotated[int, Field(ge=1, le=500)], ...] = Field((5, 15, 30), max_length=32)
    """The neighbourhood sizes for recall, trustworthiness and continuity."""
    groups: tuple[Group, ...] = tuple(
        group for group in get_args(Group) if group not in _OFF_BY_DEFAULT
    )
    """The groups of metrics to measure, if their inputs are given."""
    memory_gb: float = Field(5, ge=0, le=24)
    """Scoring is exact if its pairs fit in this much memory, and samples them otherwise."""
    seed: int = Field(0, ge=0, le=LARGEST_SEED)
    """The seed of any sampling."""
    name: str | None = Field(None, max_length=300)
    """What a saved report calls the data."""

    _listed = field_validator("bands", "k", "groups", mode="before")(as_list)

    @property
    def measured(self) -> tuple[Group, ...]:
        """The chosen groups, and those whose metrics the findings need."""
        if "findings" in self.groups:
            return (*self.groups, "shepard", "series", "bridges")
        return self.groups

    @property
    def largest_k(self) -> int:
        return max((*self.k, ROW_NEIGHBOURS))


class ScoreKeywords[MatrixForm, VectorForm](TypedDict, total=False):
    """`Inputs` and `Options` as keyword arguments, for type checkers. A test keeps them in step."""

    truth: MatrixForm | None
    labels: VectorForm | None
    outlier_kind: VectorForm | None
    population: VectorForm | None
    series: VectorForm | None
    position: VectorForm | None
    preprocess: Preprocess
    roles: Mapping[str, Role] | None
    weights: Mapping[str, float] | None
    distance: Distance
    bands: Sequence[float] | float
    k: Sequence[int] | int
    groups: Sequence[Group] | Group
    memory_gb: float
    seed: int
    name: str | None
