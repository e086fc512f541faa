"""How large a table may be. Each check runs before the memory is taken."""

from drcore.errors import LimitError

MAX_CELLS = 200_000_000
MAX_COLUMNS = 100_000
MAX_UNPACKED_BYTES = 2 << 30
# Squares of sums of squares stay finite below this.
LARGEST_VALUE = 1e60
# A file may grow to this size as it is read, or by this factor, whichever is more.
_SMALL_BYTES, _GROWTH = 128 << 20, 200


def check_cells(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise LimitError(f"the table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if n_rows * n_columns > MAX_CELLS:
        raise LimitError(f"{n_rows:,} × {n_columns:,} is more than {MAX_CELLS:,} values")


def unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(_SMALL_BYTES, _GROWTH * packed_bytes))


def check_unpacked(size: int, packed_bytes: int) -> None:
    if size > (limit := unpacked_limit(packed_bytes)):
        raise LimitError(
            f"the file unpacks to more than {limit:,} bytes, the limit for a file of "
            f"{packed_bytes:,}; if it is real data, send it as plain CSV or .npy"
        )
