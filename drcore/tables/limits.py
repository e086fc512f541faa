"""How large a table may be. Each check runs before the memory is taken."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from drcore.errors import LimitError

MAX_CELLS = 200_000_000
MAX_COLUMNS = 100_000
MAX_UNPACKED_BYTES = 2 << 30
# A column's name, a label and a category's level are limited, since each result may repeat them.
MAX_CHARACTERS = 1000
_CELL_BYTES = 8
# Against decompression bombs: a file may grow by this factor as it is read, or else to this size.
_MAX_GROWTH = 200
_ALWAYS_ALLOWED_BYTES = 128 << 20
# Ragged rows and records are padded with empty cells. They may make this many cells for each value
# that they hold, or else this many in all.
_CELLS_PER_VALUE = 50
_ALWAYS_ALLOWED_CELLS = 100_000
TOO_SPARSE = f"their values would fill less than one in {_CELLS_PER_VALUE} of the table's cells"

_budget: ContextVar[float] = ContextVar("size_budget", default=math.inf)


class OverBudget(BaseException):
    """The input is within the limits, but costs more than the caller of `size_budget` will spend.

    It does not derive from Exception, so that no handler takes it for a fault of the input.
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
    """Call this before making a table of this shape."""
    _check_shape(n_rows, n_columns)
    check_budget(_CELL_BYTES * n_rows * n_columns)


def check_file_cells(n_rows: int, n_columns: int, file_bytes: int) -> None:
    """As `check_cells`, for a file in which empty or repeated cells may take no room."""
    _check_shape(n_rows, n_columns)
    check_unpacked(_CELL_BYTES * n_rows * n_columns, file_bytes)


def max_padded_cells(n_values: int) -> int:
    """The most cells that rows or records may make if they hold this many values."""
    return max(_ALWAYS_ALLOWED_CELLS, _CELLS_PER_VALUE * n_values)


def unpacked_limit(packed_bytes: int) -> int:
    """The most bytes that a file of this size may grow to as it is read."""
    return min(MAX_UNPACKED_BYTES, max(_ALWAYS_ALLOWED_BYTES, _MAX_GROWTH * packed_bytes))


def check_unpacked(size: int, packed_bytes: int) -> None:
    if size > (limit := unpacked_limit(packed_bytes)):
        raise LimitError(
            f"the file unpacks to more than {limit:,} bytes, the limit for a file of "
            f"{packed_bytes:,}; if it is real data, send it as plain CSV or .npy"
        )
    check_budget(size)


def check_characters(texts: Iterable[str], what: str) -> None:
    if len(longest := max(texts, key=len, default="")) > MAX_CHARACTERS:
        raise LimitError(f"{what} {too_long_message(longest)}")


def too_long_message(text: str) -> str:
    return f"{text!r:.40}... has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"


def check_budget(n_bytes: int) -> None:
    """Call this before a step that takes this much memory."""
    if n_bytes > _budget.get():
        raise OverBudget


def leave_to_a_worker() -> None:
    """Call this before reading a file whose cost cannot be known beforehand."""
    if _budget.get() < math.inf:
        raise OverBudget


def _check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise LimitError(f"the table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if n_rows * n_columns > MAX_CELLS:
        raise LimitError(f"{n_rows:,} × {n_columns:,} is more than {MAX_CELLS:,} values")
