"""Who takes part in a comparison, and one attempt by one of them."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from drcore.errors import DrmapError, InputError, LimitError
from drcore.methods.registry import METHODS, configure
from drcore.metrics.options import as_list
from drcore.numerics.arrays import LARGEST_SEED, Floats
from drcore.support.progress import Progress, no_progress
from drcore.tables.table import quoted_list

MAX_ROWS = 100_000
MAX_RUNS = 200
DEFAULT_METHODS = ("bandmap", "pca", "isomap", "tsne", "umap", "dreams")


class Entrant(BaseModel):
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
        settings = (f"{key}={value}" for key, value in self.params.items())
        return self.name or " ".join([self.method, *settings])


def _counted(value: object) -> object:
    if isinstance(value, int) or (isinstance(value, str) and value.isdecimal()):
        return range(min(int(value), MAX_RUNS + 1))
    return as_list(value)


Seed = Annotated[int, Field(ge=0, le=LARGEST_SEED)]
Entrants = Annotated[
    tuple[Entrant, ...], BeforeValidator(as_list, json_schema_input_type=list[str | dict[str, Any]])
]
Seeds = Annotated[
    tuple[Seed, ...],
    Field(min_length=1, max_length=MAX_RUNS + 1),
    BeforeValidator(_counted, json_schema_input_type=list[Seed] | int),
]
EntrantChoices = Sequence[str | Mapping[str, object] | Entrant]


class Lineup(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    methods: Entrants = Field(DEFAULT_METHODS, validate_default=True, max_length=MAX_RUNS)
    """Methods by name, or as `{"method", "params", "name"}`."""
    seeds: Seeds = (0, 1, 2)
    """The seeds, or how many to take from 0. A method that uses none runs once."""

    def runs(self) -> list[tuple[Entrant, int]]:
        for entrant in self.methods:
            configure(entrant.method, entrant.params)
        seeds = list(dict.fromkeys(self.seeds))
        return [
            (entrant, seed)
            for entrant in self.methods
            for seed in (seeds if METHODS[entrant.method].seeded else seeds[:1])
        ]

    def check(self, n_rows: int, own: Sequence[str]) -> None:
        """`own` names the caller's embeddings."""
        titles = Counter([*(entrant.title for entrant in self.methods), *own])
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


@dataclass(frozen=True)
class Attempt:
    """A map, or why there is none."""

    name: str
    seed: int | None = None
    coordinates: Floats | None = None
    seconds: float | None = None
    error: str | None = None
    placed: Floats | None = None
    """Where the method's own transform put the added points."""


def attempt(
    entrant: Entrant,
    seed: int,
    rows: Floats,
    added: Floats | None = None,
    progress: Progress = no_progress,
) -> Attempt:
    """A method's failure becomes part of the result. What `progress` raises does not."""
    from drcore.methods.embedding import draw

    start, stops = time.perf_counter(), list[BaseException]()

    def watched(share: float) -> None:
        try:
            progress(share)
        except BaseException as stop:
            stops.append(stop)
            raise

    try:
        drawing = draw(configure(entrant.method, entrant.params), rows, seed, watched)
        seconds = time.perf_counter() - start
        placed = drawing.transform(added) if drawing.transform and added is not None else None
    except Exception as error:
        if stops:
            raise
        _raise_interruption(error)
        cause = str(error) if isinstance(error, DrmapError) else f"it failed with {error!r:.300}"
        return Attempt(entrant.title, seed, error=cause)
    return Attempt(entrant.title, seed, drawing.coordinates, seconds, placed=placed)


def _raise_interruption(error: BaseException) -> None:
    """A peer's numba code turns Ctrl-C into a SystemError, which is no failure of the method."""
    if not isinstance(error, Exception):
        raise error from None
    if error.__cause__:
        _raise_interruption(error.__cause__)
