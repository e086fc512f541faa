"""A checked matrix of numbers, and the checks."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from drcore.arrays import Floats, Numbers
from drcore.errors import InputError

# Squares of sums of squares stay finite below this.
LARGEST_VALUE = 1e60


@dataclass(frozen=True)
class Table:
    """Finite numbers in rows, with the columns' names where the source had them."""

    values: Numbers
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(self.values.shape[1])))

    def floats(self) -> Floats:
        """The values in the one layout that kernels are compiled for."""
        return np.require(self.values, np.float64, ["C", "W", "A", "E"])

    def in_order(self, columns: Sequence[str], field: str) -> "Table":
        """The table with exactly these columns: by name if it has names, else by position."""
        if not len(self):
            return Table(np.empty((0, len(columns))), tuple(columns))
        if self.names is None or self.names == tuple(columns):
            if self.values.shape[1] != len(columns):
                raise InputError(
                    f"{field}: expected {len(columns)} columns, as in the basemap, "
                    f"but got {self.values.shape[1]}"
                )
            return self
        position = {name: index for index, name in enumerate(self.names)}
        if absent := [name for name in columns if name not in position]:
            raise InputError(
                f"{field}: the basemap's columns {_listed(absent)} are absent; "
                f"got {_listed(self.names)}"
            )
        return Table(self.values[:, [position[name] for name in columns]], tuple(columns))


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...

    def to_numpy(self) -> Numbers: ...


Matrix = Table | Frame | ArrayLike | Sequence[Mapping[str, float]]


def as_table(matrix: object, field: str, names: Sequence[str] | None = None) -> Table:
    """Check any form of matrix. `field` names it in errors; `names` replaces its column names."""
    if isinstance(matrix, Table):
        if names is None:
            return matrix
        matrix = matrix.values
    own_names = None
    if hasattr(matrix, "columns") and hasattr(matrix, "to_numpy"):
        if list(matrix.columns) != list(range(len(matrix.columns))):
            own_names = [str(name) for name in matrix.columns]
        matrix = matrix.to_numpy()
    elif isinstance(matrix, list | tuple) and matrix and isinstance(matrix[0], Mapping):
        own_names = [str(name) for name in matrix[0]]
        matrix = _rows_of_records(matrix, field)
    names = own_names if names is None else names
    values = _as_numbers(matrix, field, names)
    if names is not None:
        _check_names(names, values.shape[1], field)
    _check_finite(values, field, names)
    return Table(values, None if names is None else tuple(names))


def check_same_rows(data: Sized, **others: Sized | None) -> None:
    """Each of `others` that is given must have one entry for each row of `data`."""
    for field, other in others.items():
        if other is not None and len(other) != len(data):
            raise InputError(f"{field} has {len(other)} rows, but data has {len(data)}")


def check_enough_rows(data: Sized, needed: int) -> None:
    if len(data) < needed:
        raise InputError(f"data: expected at least {needed} rows, but got {len(data)}")


def cell(field: str, row: int, column: int, names: Sequence[str] | None) -> str:
    """Where a cell is, for a message."""
    name = repr(names[column]) if names and column < len(names) else column
    return f"{field}: row {row}, column {name}"


def _rows_of_records(records: Sequence[Any], field: str) -> list[list[Any]]:
    first = records[0]
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"{field}: row {row} is not a record, but row 0 is")
        if record.keys() != first.keys():
            differing = sorted(map(str, record.keys() ^ first.keys()))
            raise InputError(f"{field}: rows 0 and {row} differ in columns {_listed(differing)}")
    return [[record[name] for name in first] for record in records]


def _as_numbers(matrix: Any, field: str, names: Sequence[str] | None) -> Numbers:
    if np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    try:
        values = np.asarray(matrix)
    except ValueError:
        raise InputError(_first_fault(matrix, field, names)) from None
    if values.shape == (0,):
        return np.empty((0, 0))
    if values.ndim != 2 or values.shape[1] == 0:
        got = f"shape {values.shape}" if values.ndim else f"a {type(matrix).__name__}"
        raise InputError(f"{field}: expected rows of numbers, as in [[1, 2], [3, 4]]; got {got}")
    if values.dtype.kind not in "fiub" and (fault := _first_fault(matrix, field, names)):
        raise InputError(fault)
    try:
        return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    except OverflowError:
        raise InputError(f"{field}: a number is larger than {LARGEST_VALUE:g}") from None


def _first_fault(rows: Any, field: str, names: Sequence[str] | None) -> str | None:
    for index, row in enumerate(rows):
        if not isinstance(row, list | tuple | np.ndarray):
            return f"{field}: row {index} is {row!r:.40}; expected a list of numbers"
        if len(row) != len(rows[0]):
            return f"{field}: row {index} has {len(row)} values, but row 0 has {len(rows[0])}"
        for column, value in enumerate(row):
            if not isinstance(value, Real | np.bool_):
                shown = "empty" if value is None else f"{value!r:.40}"
                return f"{cell(field, index, column, names)} is {shown}; expected a number"
    return None


def _check_finite(values: Numbers, field: str, names: Sequence[str] | None) -> None:
    if not values.size or max(-float(values.min()), float(values.max())) <= LARGEST_VALUE:
        return
    sound = np.abs(values) <= np.float64(LARGEST_VALUE)
    row, column = divmod(int(sound.argmin()), values.shape[1])
    shown = "NaN or empty" if np.isnan(values[row, column]) else values[row, column]
    raise InputError(
        f"{cell(field, row, column, names)} is {shown}; "
        f"expected a finite number of at most {LARGEST_VALUE:g} in size"
    )


def _check_names(names: Sequence[str], n_columns: int, field: str) -> None:
    if len(names) != n_columns:
        raise InputError(f"{field} has {n_columns} columns, but {len(names)} column names")
    if len(set(names)) < len(names):
        repeated, counts = np.unique(names, return_counts=True)
        raise InputError(f"{field}: column names {_listed(repeated[counts > 1].tolist())} repeat")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more
