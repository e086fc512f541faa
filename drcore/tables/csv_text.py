"""Plain CSV: UTF-8, commas, decimal points, and at most one header row."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pandas as pd

from drcore.arrays import Numbers
from drcore.errors import InputError
from drcore.tables.table import Table, as_table
from drcore.tables.vectors import as_vector

_EXPECTED = "expected .npy, or UTF-8 CSV with commas, decimal points and at most one header row"


def read_csv(content: bytes, field: str) -> Table:
    with _explaining(field):
        head = list(islice(_records(content), 20))
        if not head:
            raise InputError(f"{field}: the file is empty")
        header = head[0][1] if _starts_with_header([row for _, row in head], field) else None
        if header and len(head) == 1:
            raise InputError(f"{field}: no rows follow the header {header[:5]}; {_EXPECTED}")
        try:
            values = pd.read_csv(
                io.BytesIO(content),
                header=None,
                skiprows=head[0][0] if header else 0,
                dtype=np.float64,
                skipinitialspace=True,
            ).to_numpy()
        except ValueError as error:
            raise InputError(_first_fault(content, field, header) or f"{field}: {error}") from None
        suspect = values.shape[1] != len(head[0][1]) or np.isnan(values).any()
        if suspect and (fault := _first_fault(content, field, header)):
            raise InputError(fault)
    if header and not header[0]:
        # pandas and R write their row index under an empty name.
        header, values = header[1:], values[:, 1:]
    return as_table(values, field, None if header is None or _counts_up(header) else header)


def read_csv_column(content: bytes, field: str, n_rows: int) -> Numbers:
    with _explaining(field):
        rows = [row for _, row in _records(content)]
    if rows and len(rows[0]) == 2 and not rows[0][0]:
        rows = [row[1:] for row in rows]
    if any(len(row) != 1 for row in rows):
        raise InputError(f"{field}: expected a file with one column")
    cells = [row[0] for row in rows]
    # Text cannot show whether it is a header, but the row count can. pandas writes "0" as one.
    if len(cells) == n_rows + 1 and (cells[0] == "0" or cells[0] not in cells[1:]):
        cells = cells[1:]
    numeric = all(map(_is_number, cells))
    return as_vector(np.array(cells, dtype=np.float64 if numeric else str), field)


@contextmanager
def _explaining(field: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{field}: the file is not readable text ({error}); {_EXPECTED}") from None


def _records(content: bytes) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is not blank."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    reader = csv.reader(text, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if len(cells) > 1 or any(cells):
            yield reader.line_num, cells


def _starts_with_header(rows: list[list[str]], field: str) -> bool:
    first = rows[0]
    if not first[0] and _counts_up(first[1:]):
        return True
    if _counts_up(first) and len(rows) > 1:
        if any("." in cell for row in rows[1:] for cell in row):
            return True
        raise InputError(
            f"{field}: the first row, {','.join(first[:4])}, could be column numbers or data; "
            "give the file a header of names"
        )
    words = [cell for cell in first if cell and not _is_number(cell)]
    if words and any(map(_is_number, first)):
        raise InputError(
            f"{field}: the first row mixes numbers with text ({words[0]!r:.40}), so it could be a "
            "header or damaged data; expected all names or all numbers"
        )
    return bool(words)


def _counts_up(cells: list[str]) -> bool:
    """Whether these are the names that pandas gives to unnamed columns."""
    return cells == [str(number) for number in range(len(cells))]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _first_fault(content: bytes, field: str, header: list[str] | None) -> str | None:
    width = len(header or next(_records(content))[1])
    for line, row in islice(_records(content), 1 if header else 0, None):
        if len(row) != width:
            return f"{field}: line {line} has {len(row)} values, the first has {width}; {_EXPECTED}"
        for column, cell in enumerate(row):
            if not _is_number(cell):
                name = repr(header[column]) if header else column
                shown = f"{cell!r:.40}" if cell else "empty"
                return f"{field}: line {line}, column {name} is {shown}; expected a number"
    return None
