"""The methods and seeds of a comparison. Each method runs once for each seed."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from drcore.errors import InputError, LimitError
from drcore.methods.registry import METHODS, configure
from drcore.metrics.options import as_list
from drcore.numerics.arrays import LARGEST_SEED
from drcore.tables.table import quoted_list

# These bound the time that one comparison takes, and the size of its report, which holds every map.
MAX_ROWS = 100_000
MAX_RUNS = 200
DEFAULT_METHODS = ("bandmap", "pca", "isomap", "tsne", "umap", "dreams")


class MethodSpec(BaseModel):
    """A method with its parameters. Its name alone stands for its defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    method: str
    """The method's name."""
    params: dict[str, Any] = {}
    """Its parameters."""
    name: str | None = Field(None, max_length=100)
    """What to call it in the ranking."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"method": value.strip()} if isinstance(value, str) else value

    @property
    def title(self) -> str:
        """Its name in the ranking."""
        settings = (f"{key}={value}" for key, value in self.params.items())
        return self.name or " ".join([self.method, *settings])


def _as_seeds(value: object) -> object:
    """A count becomes that many seeds. One too many is kept, so that the limit is reported."""
    if isinstance(value, int) or (isinstance(value, str) and value.isdecimal()):
        return range(min(int(value), MAX_RUNS + 1))
    return as_list(value)


Seed = Annotated[int, Field(ge=0, le=LARGEST_SEED)]
MethodSpecs = Annotated[
    tuple[MethodSpec, ...],
    BeforeValidator(as_list, json_schema_input_type=list[str | dict[str, Any]]),
]
Seeds = Annotated[
    tuple[Seed, ...],
    Field(min_length=1, max_length=MAX_RUNS + 1),
    BeforeValidator(_as_seeds, json_schema_input_type=list[Seed] | int),
]
MethodChoices = Sequence[str | Mapping[str, object] | MethodSpec]


class MethodGrid(BaseModel):
    """The methods to compare, and the seeds to run them with."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    methods: MethodSpecs = Field(DEFAULT_METHODS, validate_default=True, max_length=MAX_RUNS)
    """Methods by name, or as `{"method", "params", "name"}`."""
    seeds: Seeds = (0, 1, 2)
    """The seeds, or how many to take from 0. A method that uses none runs once."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = None
    """For a single method: values to try for its parameters, by name, in every combination."""

    def specs(self) -> list[MethodSpec]:
        """The methods, or each setting of the grid."""
        if not self.grid:
            return list(self.methods)
        if len(self.methods) != 1:
            raise InputError(f"grid: expected one method with it; got {len(self.methods)}")
        if math.prod(map(len, self.grid.values())) > MAX_RUNS:
            raise LimitError(f"grid: it has more than {MAX_RUNS} settings")
        (spec,) = self.methods
        settings = (dict(zip(self.grid, own, strict=True)) for own in product(*self.grid.values()))
        return [MethodSpec(method=spec.method, params=spec.params | own) for own in settings]

    def own_title(self, name: str) -> str:
        """What the ranking calls a map of the caller's, which may be named as a method is."""
        return f"your {name}" if any(spec.title == name for spec in self.methods) else name

    def runs(self) -> list[tuple[MethodSpec, int]]:
        """Each method with each of its seeds. Refuses an unknown method or parameter."""
        specs = self.specs()
        for spec in specs:
            configure(spec.method, spec.params)
        seeds = list(dict.fromkeys(self.seeds))
        return [
            (spec, seed)
            for spec in specs
            for seed in (seeds if METHODS[spec.method].seeded else seeds[:1])
        ]

    def check(self, n_rows: int, own: Sequence[str]) -> None:
        """Refuse an empty, ambiguous or too large comparison. `own` names the caller's maps."""
        titles = Counter([*(spec.title for spec in self.specs()), *map(self.own_title, own)])
        if not titles:
            raise InputError("methods: expected at least one method or embedding")
        if repeated := [title for title, count in titles.items() if count > 1]:
            raise InputError(f"methods: {quoted_list(repeated)} would stand twice in the ranking")
        if (count := len(self.runs()) + len(own)) > MAX_RUNS:
            raise LimitError(f"methods and seeds make {count} runs; the limit is {MAX_RUNS}")
        check_row_count(n_rows)


def check_row_count(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise LimitError(f"data has {n_rows:,} rows; compare a sample of at most {MAX_ROWS:,}")
