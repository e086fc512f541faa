"""How large a table may be. Each check runs before the memory is taken."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from drcore.errors import LimitError

MAX_CELLS = 200_000_000
MAX_COLUMNS = 100_000
MAX_UNPACKED_BYTES = 2 << 30
# For a column's name, a label and a category's level, since each result may repeat them.
MAX_CHARACTERS = 1000
_CELL_BYTES = 8
# A file may grow to this size as it is read, or by this factor, whichever is more.
_SMALL_BYTES, _GROWTH = 128 << 20, 200
# Rows and records may make a table of this many cells, or this many for each value that they hold.
_FEW_CELLS, _CELLS_PER_VALUE = 100_000, 50
TOO_SPARSE = f"their values would fill less than one in {_CELLS_PER_VALUE} of the table's cells"

_budget: ContextVar[float] = ContextVar("size_budget", default=math.inf)


class OverBudget(BaseException):
    """The input is within the limits, but costs more than the caller of `size_budget` will spend.

    It is no Exception, so that nothing on the way takes it for a fault of the input.
    """


@contextmanager
def size_budget(n_bytes: int) -> Iterator[None]:
    """In the block, reading gives up on a file or a table that would take more than this."""
    token = _budget.set(n_bytes)
    try:
        yield
    finally:
        _budget.reset(token)


def check_cells(n_rows: int, n_columns: int) -> None:
    _check_shape(n_rows, n_columns)
    check_budget(_CELL_BYTES * n_rows * n_columns)


def check_file_cells(n_rows: int, n_columns: int, file_bytes: int) -> None:
    """Empty and repeated cells take no room in some files, but they do in a table."""
    _check_shape(n_rows, n_columns)
    check_unpacked(_CELL_BYTES * n_rows * n_columns, file_bytes)


def most_cells(n_values: int) -> int:
    """For a table of rows or records that hold this many values between them."""
    return max(_FEW_CELLS, _CELLS_PER_VALUE * n_values)


def unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(_SMALL_BYTES, _GROWTH * packed_bytes))


def check_unpacked(size: int, packed_bytes: int) -> None:
    if size > (limit := unpacked_limit(packed_bytes)):
        raise LimitError(
            f"the file unpacks to more than {limit:,} bytes, the limit for a file of "
            f"{packed_bytes:,}; if it is real data, send it as plain CSV or .npy"
        )
    check_budget(size)


def check_characters(texts: Iterable[str], what: str) -> None:
    if len(longest := max(texts, key=len, default="")) > MAX_CHARACTERS:
        raise LimitError(f"{what} {too_long(longest)}")


def too_long(text: str) -> str:
    return f"{text!r:.40}... has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"


def check_budget(n_bytes: int) -> None:
    """Before a step that takes this much memory."""
    if n_bytes > _budget.get():
        raise OverBudget


def _check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise LimitError(f"the table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if n_rows * n_columns > MAX_CELLS:
        raise LimitError(f"{n_rows:,} × {n_columns:,} is more than {MAX_CELLS:,} values")
