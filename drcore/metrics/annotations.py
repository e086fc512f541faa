"""The inputs that hold one value for each row, such as labels, checked and converted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.tables.vectors import Groups, Label, Vector, as_groups, as_vector


@dataclass(frozen=True)
class Annotations:
    """The fields are those of `options.Inputs`, apart from `truth`."""

    labels: Groups | None
    outlier_kind: Floats | None
    population: Flags | None
    """True for a row of the minority."""
    series: Groups | None
    position: Floats | None

    @classmethod
    def of(cls, vectors: Mapping[str, Vector | None]) -> Annotations:
        population = _minority(_numbers(vectors, "population"))
        outlier_kind = _outlier_kinds(_numbers(vectors, "outlier_kind"))
        if vectors["position"] is not None and vectors["labels"] is None:
            raise InputError("position: needs labels too: the states, and -1 for bridge rows")
        return cls(
            labels=_groups(vectors, "labels"),
            outlier_kind=outlier_kind,
            population=population,
            series=_groups(vectors, "series"),
            position=_numbers(vectors, "position"),
        )


def clusters_of(labels: Groups, at_least: int = 1) -> dict[Label, Ints]:
    """The rows of each label. A negative number marks rows that belong to no cluster."""
    by_label = np.argsort(labels.numbers, kind="stable")
    members = np.split(by_label, np.cumsum(np.bincount(labels.numbers))[:-1])
    return {
        label: rows
        for label, rows in zip(labels.labels, members, strict=True)
        if label is not None
        and len(rows) >= at_least
        and not (label == "-1" if isinstance(label, str) else label < 0)
    }


def _minority(population: Floats | None) -> Flags | None:
    if population is None:
        return None
    if not (valid := np.isin(population, (0, 1))).all():
        row = int(valid.argmin())
        raise InputError(
            f"population: row {row} is {population[row]:g}; expected 0, or 1 for minority"
        )
    return population.astype(bool)


def _outlier_kinds(kinds: Floats | None) -> Floats | None:
    """Refuse two other conventions, which would otherwise be scored with no error.

    A mask of 0 and 1 has no bulk, and scikit-learn marks the bulk with 1 and outliers with -1.
    """
    if kinds is None:
        return None
    if np.all(kinds >= 0) or (np.all(np.abs(kinds) == 1) and kinds.sum() > 0):
        raise InputError(
            "outlier_kind: expected -1 for the bulk, and 0 or more for outliers; "
            f"{np.sum(kinds < 0):,} of {len(kinds):,} rows are negative"
        )
    return kinds


def _groups(vectors: Mapping[str, Vector | None], field: str) -> Groups | None:
    vector = vectors[field]
    return None if vector is None else as_groups(vector, field)


def _numbers(vectors: Mapping[str, Vector | None], field: str) -> Floats | None:
    if (vector := vectors[field]) is None:
        return None
    values = as_vector(vector, field)
    if values.dtype == object:
        raise InputError(f"{field}: expected numbers, but got text")
    return values.astype(np.float64)
