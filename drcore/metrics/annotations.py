"""What the caller knows about the rows. Each optional input switches on a group of metrics."""

from dataclasses import dataclass

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.tables.vectors import Groups, Label, Vector, as_groups, as_vector


@dataclass(frozen=True)
class Annotations:
    labels: Groups | None = None
    outlier_kind: Floats | None = None
    minority: Flags | None = None
    series: Groups | None = None
    position: Floats | None = None

    @classmethod
    def check(
        cls,
        labels: Vector | None,
        outlier_kind: Vector | None,
        population: Vector | None,
        series: Vector | None,
        position: Vector | None,
    ) -> "Annotations":
        side = _numbers(population, "population")
        if side is not None and not (known := np.isin(side, (0, 1))).all():
            row = int(known.argmin())
            raise InputError(
                f"population: row {row} is {side[row]:g}; expected 0, or 1 for minority"
            )
        kinds = _numbers(outlier_kind, "outlier_kind")
        if kinds is not None and _is_another_convention(kinds):
            raise InputError(
                "outlier_kind: expected -1 for the bulk, and 0 or more for outliers; "
                f"{np.sum(kinds < 0):,} of {len(kinds):,} rows are negative"
            )
        if position is not None and labels is None:
            raise InputError("position: needs labels too: the states, and -1 for bridge rows")
        return cls(
            None if labels is None else as_groups(labels, "labels"),
            kinds,
            None if side is None else side == 1,
            None if series is None else as_groups(series, "series"),
            _numbers(position, "position"),
        )


def clusters_of(labels: Groups, at_least: int = 1) -> dict[Label, Ints]:
    """The rows of each label. A negative number marks rows that belong to no cluster."""
    by_label = np.argsort(labels.numbers, kind="stable")
    members = np.split(by_label, np.cumsum(np.bincount(labels.numbers))[:-1])
    return {
        label: rows
        for label, rows in zip(labels.labels, members, strict=True)
        if len(rows) >= at_least and not (label == "-1" if isinstance(label, str) else label < 0)
    }


def _is_another_convention(kinds: Floats) -> bool:
    """A mask has no bulk, and scikit-learn marks the bulk with 1 and outliers with -1."""
    return bool(np.all(kinds >= 0) or (np.all(np.abs(kinds) == 1) and kinds.sum() > 0))


def _numbers(vector: Vector | None, field: str) -> Floats | None:
    if vector is None:
        return None
    values = as_vector(vector, field)
    if values.dtype == object:
        raise InputError(f"{field}: expected numbers, but got text")
    return values.astype(np.float64)
