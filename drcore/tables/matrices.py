"""Tables from what a program holds: arrays, rows, records and data frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from drcore.errors import InputError, LimitError, prefix_errors
from drcore.numerics.arrays import Numbers
from drcore.tables.annotated import AnnotatedMatrix, as_annotated
from drcore.tables.assembly import (
    Column,
    assemble,
    explicit_names,
    infer_type,
    shuffled_index,
    strip_words,
)
from drcore.tables.limits import (
    MAX_CHARACTERS,
    TOO_SPARSE,
    check_budget,
    check_cells,
    max_padded_cells,
)
from drcore.tables.lists import LIST_TYPES, Lists
from drcore.tables.names import ID_NAME, normalise_name
from drcore.tables.table import Provenance, Table, Text, quoted_list
from drcore.tables.times import epoch_seconds, is_time

# A float holds every integer up to this. A larger one is probably an id, and stays text.
_MAX_EXACT_INTEGER = 2**53
# How the missing values of NumPy and pandas print.
_NULL_TEXTS = ("nan", "NaT", "<NA>")
# So many first records show how they all are laid out.
_NESTING_ROWS = 20
_MAX_NESTING = 8


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...

    def to_numpy(self) -> Numbers: ...


class Shaped(Protocol):
    """A SciPy sparse matrix, or an AnnData."""

    @property
    def shape(self) -> tuple[int, ...]: ...


_Rows = Sequence[Sequence[object]] | Sequence[Mapping[str, object]]
Matrix = Table | Frame | Shaped | AnnotatedMatrix | ArrayLike | _Rows
"""Rows in any form: a table, a data frame, an array, dense or sparse, an AnnData, or a list."""


def as_table(matrix: object, field: str, names: Sequence[str] | None = None) -> Table:
    """Any form of matrix as a table. `field` names it in errors; `names` replaces its own."""
    if isinstance(matrix, Table):
        table = matrix
    else:
        with prefix_errors(field):
            table = table_of(matrix)
    if names is None or not table.values.shape[1]:
        return table
    names = list(map(str, names))
    if len(names) != table.values.shape[1]:
        raise InputError(
            f"{field} has {table.values.shape[1]} columns, but {len(names)} column names"
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"{field}: column names {quoted_list(repeated)} repeat")
    return replace(table, names=tuple(names))


def table_of(matrix: Any) -> Table:
    """As `as_table`, for a caller that names the input in errors itself."""
    if not isinstance(matrix, list | np.ndarray) and (annotated := as_annotated(matrix)):
        return _from_annotated(annotated)
    if hasattr(type(matrix), "to_frame") and _holds_lists(matrix.to_numpy()):
        frame = matrix.to_frame()
        table = table_of(frame)
        return table if matrix.name else as_table(table, "", [*table.columns[:-1], "vector"])
    if hasattr(matrix, "columns") and hasattr(matrix, "shape"):
        return _from_frame(matrix.to_pandas() if hasattr(matrix, "to_pandas") else matrix)
    if isinstance(matrix, list | tuple):
        if not matrix:
            return Table(np.empty((0, 0)))
        if hasattr(matrix[0], "_asdict"):
            return _from_records([row._asdict() for row in matrix])
        return _from_records(matrix) if isinstance(matrix[0], Mapping) else _from_rows(matrix)
    if isinstance(matrix, Mapping):
        return _from_mapping(matrix)
    if isinstance(matrix, str | bytes | PathLike):
        raise InputError("expected rows; read a file with `drcore.read_table` or `read_waveform`")
    return _from_array(matrix)


def _from_annotated(source: AnnotatedMatrix) -> Table:
    """The matrix, made dense, after a column of any ids."""
    if source.is_sparse:
        check_cells(*source.matrix.shape)
    table = table_of(source.matrix.toarray() if source.is_sparse else source.matrix)
    names = tuple(source.column_names or table.columns)
    if len({"id", *names}) != len(table.columns) + 1:  # The names of genes often repeat.
        names = table.columns
    if source.ids is None or "id" in names:
        return replace(table, names=explicit_names(names))
    ids = source.id_table()
    words = ids.words | {column + 1: own for column, own in table.words.items()}
    return Table(np.hstack([ids.values, table.values]), ("id", *names), words)


def _from_array(matrix: Any) -> Table:
    if np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    array = np.asarray(matrix)
    if array.ndim == 1 and array.dtype.names:
        return _from_records([dict(zip(array.dtype.names, r, strict=True)) for r in array.tolist()])
    if array.ndim == 1 and _holds_lists(array):
        return _from_records([{"vector": cell} for cell in array])
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "fiubOU":
        got = f"{array.dtype} of shape {array.shape}" if array.ndim else type(matrix).__name__
        raise InputError(f"expected rows, as in [[1, 2], [3, 4]]; got {got}")
    check_cells(*array.shape)
    if array.dtype.kind in "OU":
        return table_of(array.tolist())
    return Table(array if array.dtype == np.float32 else array.astype(np.float64, copy=False))


def _from_rows(rows: Sequence[Any]) -> Table:
    """The commonest length is the table's width. Any other row is kept in its place, as broken."""
    widths = Counter(len(row) for row in rows if isinstance(row, LIST_TYPES))
    if not (width := max(widths, key=widths.__getitem__, default=0)):
        raise InputError(f"expected rows, as in [[1, 2], [3, 4]]; row 0 is {rows[0]!r:.40}")
    n_values = sum(length * count for length, count in widths.items())
    if len(rows) * width > max_padded_cells(len(rows) + n_values):
        raise LimitError(f"few of the rows are lists of {width:,} values, and {TOO_SPARSE}")
    check_cells(len(rows), width)
    with suppress(ValueError, TypeError, OverflowError):  # The quick way, if all are numbers.
        if (values := np.array(rows, np.float64)).ndim == 2:
            return Table(values)
    broken = {
        n: f"has {len(row)} values; expected {width}"
        if isinstance(row, LIST_TYPES)
        else f"is {row!r:.40}; expected a list of values"
        for n, row in enumerate(rows)
        if not isinstance(row, LIST_TYPES) or len(row) != width
    }
    padded = (width * [None] if n in broken else row for n, row in enumerate(rows))
    columns = [column_of_cells(cells) for cells in zip(*padded, strict=True)]
    return assemble(columns, None, Provenance(broken=broken))


def _from_records(records: Sequence[Any]) -> Table:
    broken = {n: "is not a record" for n, r in enumerate(records) if not isinstance(r, Mapping)}
    records = [{} if n in broken else record for n, record in enumerate(records)]
    if any(type(cell) is dict for record in records[:_NESTING_ROWS] for cell in record.values()):
        records = _flattened(records)
    if not (keys := list(dict.fromkeys(chain.from_iterable(records)))):
        raise InputError("the records are empty")
    absent = {}
    rare_keys = 0
    if any(len(record) < len(keys) for record in records):
        records = _merge_key_spellings(records, keys)
        keys, rare_keys = _common_keys(records)
        check_cells(len(records), len(keys))
        lacking = (tuple(n for n, r in enumerate(records) if key not in r) for key in keys)
        absent = {column: rows for column, rows in enumerate(lacking) if rows}
    table = _from_rows([list(map(record.get, keys)) for record in records])
    origin = Provenance(broken=table.origin.broken | broken, absent=absent, rare_keys=rare_keys)
    return replace(table, names=tuple(map(str, keys)), origin=origin)


def _flattened(records: Sequence[Any]) -> list[dict[str, object]]:
    """A nested value is named by its own key, or by its whole path if another has that key."""

    def leaves(record: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
        for key, cell in record.items():
            if type(cell) is dict and len(path) < _MAX_NESTING:
                yield from leaves(cell, (*path, str(key)[:MAX_CHARACTERS]))
            else:
                yield (*path, str(key)), cell

    flat = [dict(leaves(record, ())) for record in records]
    paths = set(chain.from_iterable(flat))
    uses = Counter(path[-1] for path in paths)
    check_budget(sum(len(key) for path in paths for key in path))
    names = {path: path[-1] if uses[path[-1]] == 1 else ".".join(path) for path in paths}
    return [{names[path]: cell for path, cell in record.items()} for record in flat]


def _merge_key_spellings(records: Sequence[Any], keys: list[Any]) -> Sequence[Any]:
    """Merge keys that differ only in letter case or padding, unless some record has both."""
    spellings = {normalise_name(str(key)): key for key in reversed(keys)}
    same = {key: spellings[normalise_name(str(key))] for key in keys}
    if any(len(set(map(same.get, record))) < len(record) for record in records):
        return records
    return [{same[key]: cell for key, cell in record.items()} for record in records]


def _common_keys(records: Sequence[Any]) -> tuple[list[Any], int]:
    """The keys that become columns, and how many do not.

    If each record brought a key of its own, the table would grow with the square of their number.
    Added points need only the basemap's columns, and any other use refuses an incomplete table.
    """
    counts = Counter(chain.from_iterable(records))
    max_columns = max(max_padded_cells(counts.total()) // len(records), 1)
    common = {key for key, _ in counts.most_common(max_columns)}
    return [key for key in counts if key in common], len(counts) - len(common)


def column_of_cells(cells: Sequence[Any]) -> Column:
    if all(cell is None or _fits_a_float(cell) for cell in cells):
        return np.array(cells, np.float64)
    if _holds_lists(cells):
        if lists := Lists.of_cells(cells):
            return lists
        # NumPy would print only the ends of a long array.
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    codes = np.empty(len(cells))
    code_of: dict[str, int] = {}
    for row, cell in enumerate(cells):
        word = "" if cell is None or str(cell) in _NULL_TEXTS else str(cell)
        codes[row] = code_of.setdefault(word, len(code_of))
    return infer_type(strip_words(Text(codes, tuple(code_of))))


def _holds_lists(cells: Iterable[object]) -> bool:
    """Going by the first cell that is not empty."""
    filled = (c for c in cells if isinstance(c, LIST_TYPES) or str(c) not in ("None", *_NULL_TEXTS))
    return isinstance(next(filled, None), LIST_TYPES)


def _fits_a_float(cell: Any) -> bool:
    """Whether the cell is a number that a float holds without loss."""
    return isinstance(cell, float) or (
        isinstance(cell, int | np.integer) and abs(int(cell)) <= _MAX_EXACT_INTEGER
    )


def _from_mapping(matrix: Mapping[Any, Any]) -> Table:
    """Columns by name, rows by label as pandas writes them, or one record."""
    if not matrix or not all(isinstance(part, (*LIST_TYPES, Mapping)) for part in matrix.values()):
        return _from_records([matrix])
    import pandas as pd

    first = next(iter(matrix.values()))
    by_row = False
    if isinstance(first, Mapping):
        by_row = _are_row_labels(matrix)
        # pandas writes columns unless told otherwise, and they are seldom more than the rows.
        if by_row == _are_row_labels(first) and len(matrix) >= len(first):
            raise InputError(
                f"the keys {quoted_list(matrix)} could name columns or rows; expected a list of "
                "records, as pandas writes with orient='records'"
            )
        by_row &= not _are_row_labels(first)
    check_cells(max(map(len, matrix.values())), len(matrix))
    try:
        frame = pd.DataFrame.from_dict(dict(matrix), orient="index" if by_row else "columns")
    except ValueError, AttributeError, TypeError:
        raise InputError(
            f"the keys {quoted_list(matrix)} do not make a table; expected columns of one length, "
            "or a list of records"
        ) from None
    keeps_index = len(frame) and is_time_label(frame.index[0]) and "time" not in frame
    return _from_frame(frame.reset_index(names="time", drop=not keeps_index))


def is_time_label(label: object) -> bool:
    """Whether a row's label in pandas' JSON is a time."""
    text = str(label)
    return is_time(text) or (text.isdecimal() and epoch_seconds(float(text)) is not None)


def _are_row_labels(keys: Iterable[object]) -> bool:
    return all(key.isdecimal() or is_time(key) for key in map(str, islice(keys, _NESTING_ROWS)))


def _from_frame(frame: Any) -> Table:
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    if not names:
        raise InputError("the data frame has no columns")
    check_cells(*frame.shape)
    levels = list(map(frame.index.get_level_values, range(frame.index.nlevels)))
    is_timed = any(level.dtype.kind == "M" for level in levels)
    series = [level.to_series() for level in levels if _is_worth_keeping(level, names, is_timed)]
    names[:0] = [str(level.name or "index") for level in series]
    is_numbered = (
        not series and isinstance(frame.index.dtype, np.dtype) and frame.index.dtype.kind in "iu"
    )
    origin = Provenance(index=shuffled_index(frame.index.to_numpy()) if is_numbered else ())
    floats = all(dtype.kind == "f" for dtype in frame.dtypes)
    if floats and not series and len(set(names)) == len(names):
        return Table(frame.to_numpy(np.float64, na_value=np.nan), explicit_names(names), {}, origin)
    series += [column for _, column in frame.items()]
    return assemble(list(map(_from_series, series)), names, origin)


def _is_worth_keeping(index: Any, names: list[str], is_timed: bool) -> bool:
    """Times, ids, and the tags or machines beside times. Any other would enter the distances."""
    if not len(index) or index.name in names:
        return False
    named = index.dtype.kind in "iuO" and bool(ID_NAME.fullmatch(str(index.name)))
    named |= is_timed and index.name is not None
    return named or index.dtype.kind == "M" or (index.dtype.kind == "O" and index.is_unique)


def _from_series(series: Any) -> Column:
    if series.dtype.kind == "m":  # Durations.
        series = series.dt.total_seconds()
    if series.dtype.kind in "fiub":
        numbers: Numbers = series.to_numpy(np.float64, na_value=np.nan)
        if series.dtype.kind == "f" or not (np.abs(numbers) > _MAX_EXACT_INTEGER).any():
            return numbers
    # Going through a column of any other type would first make an object of each cell.
    if (
        series.dtype.kind == "O"
        and series.dtype.type in (np.object_, list)
        and _holds_lists(series)
    ):
        return column_of_cells(series.to_numpy(object))
    try:
        codes, distinct = series.factorize()
    except TypeError, NotImplementedError:  # Such cells as dictionaries can only be text.
        return column_of_cells(series.to_numpy(object))
    text = Text(np.where(codes < 0, np.nan, codes), tuple(distinct.astype(str).tolist()))
    return infer_type(strip_words(text))
