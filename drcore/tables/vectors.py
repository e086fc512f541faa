"""Inputs that hold one value for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drcore.errors import InputError
from drcore.numerics.arrays import Flags, Ints, Numbers
from drcore.tables.limits import check_characters
from drcore.tables.matrices import as_table
from drcore.tables.table import Table, quoted_list

Label = int | float | str
Vector = ArrayLike | Sequence[Label | None]


@dataclass(frozen=True)
class Groups:
    """Rows grouped by a label. Groups are numbered in the labels' sorted order."""

    numbers: Ints
    """Each row's group."""
    labels: tuple[Label | None, ...]
    """Each group's label. The rows without one come last, under None."""

    def __len__(self) -> int:
        return len(self.numbers)


def as_vector(vector: object, field: str) -> Numbers:
    """Numbers, or text if any value is text. Only `labels` may have empty ones, as None.

    Text is kept as objects: in an array of strings, each would take the room of the longest.
    """
    values = _one_dimensional(vector, field)
    if field == "labels" and values.dtype.kind in "fO" and (empty := _are_empty(values)).any():
        labels = np.full(len(values), None, object)
        labels[~empty] = as_vector(values[~empty], field).tolist()
        return labels
    if values.dtype == object:
        _check_scalars(values, field)
        if not any(isinstance(value, str) for value in values):
            values = np.array(values.tolist())
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise InputError(f"{field}: row {row} is {values[row]}; expected a finite number or text")
    if values.dtype.kind == "b":
        return values.astype(np.int64)
    if values.dtype.kind in "fiu":
        return values
    texts = list(map(str, values if values.dtype == object else values.astype(str)))
    check_characters(texts, f"{field}:")
    return np.array(texts, object)


def is_series(vector: object) -> bool:
    """Whether it is pandas' series, which has an index."""
    return hasattr(type(vector), "to_frame") and hasattr(vector, "index")


def keyed_vector(vector: Any, field: str) -> Numbers | Table:
    """As `as_vector`, but one that brings ids or an index is a table, by which it is matched."""
    if is_series(vector):
        groups = as_groups(vector, field)
        is_text = any(isinstance(label, str) for label in groups.labels)
        codes = [np.nan if x is None else n if is_text else x for n, x in enumerate(groups.labels)]
        values = np.array(codes, np.float64)[groups.numbers]
        keys = as_table(vector.index.to_frame()[[]].assign(value=0.0), field)
        # The values are put in afterwards, so that text such as "01" is not taken for a number.
        if len(keys.columns) <= 2:
            words = {len(keys.columns) - 1: tuple(map(str, groups.labels))} if is_text else {}
            cells = np.c_[keys.values[:, :-1], values]
            return replace(keys, values=cells, words=keys.words | words)
    if isinstance(vector, Table):
        has_ids = len(vector.columns) == 2 and len(np.unique(vector.values[:, 0])) == len(vector)
        if has_ids or (
            len(vector.columns) == 1 and (vector.origin.index or vector.origin.left_out)
        ):
            return vector
    return as_vector(vector, field)


def as_groups(vector: Vector, field: str) -> Groups:
    """Group the rows by the vector's values. A whole float becomes an integer label."""
    values = as_vector(vector, field)
    if values.dtype == object:  # NumPy would sort every row's text, and not only the distinct ones.
        distinct = set(values)
        labels = sorted(distinct - {None}) + [None] * (None in distinct)
        group_of = {label: number for number, label in enumerate(labels)}
        numbers = np.array([group_of[label] for label in values], np.int64)
    else:
        found, numbers = np.unique(values, return_inverse=True)
        labels = found.tolist()
    plain = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]
    return Groups(numbers, tuple(plain))


def _are_empty(values: Numbers) -> Flags:
    if values.dtype != object:
        return np.asarray(np.isnan(values))
    return np.array(
        [not isinstance(x, str) and str(x) in ("None", "nan", "<NA>") for x in values], np.bool_
    )


def _one_dimensional(vector: object, field: str) -> Numbers:
    if isinstance(vector, Table):
        if vector.values.shape[1] != 1:
            raise InputError(f"{field}: expected one column, but got {quoted_list(vector.columns)}")
        vector = vector.cells(0)
    values = vector if isinstance(vector, np.ndarray) else np.asarray(vector, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"{field}: expected one value for each row, but got shape {values.shape}")
    return values


def _check_scalars(values: Numbers, field: str) -> None:
    for row, value in enumerate(values):
        if not isinstance(value, str | Real | np.bool_) or value != value:  # NaN is unequal.
            shown = "empty" if value is None else f"{value!r:.40}"
            raise InputError(f"{field}: row {row} is {shown}; expected a number or text")
