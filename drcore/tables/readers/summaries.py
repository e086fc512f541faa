"""Last rows such as `Total`, which sum up a table and are no part of it."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from drcore.numerics.arrays import Floats
from drcore.tables.assembly import Scalars
from drcore.tables.readers.layout import is_value
from drcore.tables.table import Text

_STATISTICS: dict[str, Callable[[Floats], np.floating]] = {
    r"(grand )?totals?|sum(me)?|gesamt": np.sum,
    r"average|avg|mean": np.mean,
    r"median": np.median,
    r"min(imum)?": np.min,
    r"max(imum)?": np.max,
    r"count": lambda numbers: np.float64(len(numbers)),
    r"(st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev)\.?": partial(np.std, ddof=1),
}
# A summary may be rounded by this share of its column's standard deviation.
_ROUNDING = 0.2


def count_summaries(
    columns: list[pa.ChunkedArray], read: Callable[[pa.ChunkedArray], Scalars]
) -> int:
    """A row called `Max` may be a man's. Among names, its numbers must be what it says."""
    labels = [str(cell).strip() for cell in columns[0][-len(_STATISTICS) - 2 :].to_pylist()]
    statistics = []
    while len(labels) > 1 and (statistic := _statistic_called(labels[-1])):
        statistics.append(statistic)
        labels.pop()
    if not statistics or is_value(labels[-1]):
        return len(statistics)
    numeric = [column for column in map(read, columns[1:]) if not isinstance(column, Text)]
    for count, statistic in enumerate(statistics):
        pairs = [(column[: -len(statistics)], column[-count - 1]) for column in numeric]
        fits = [_fits(statistic, above, cell) for above, cell in pairs if np.isfinite(cell)]
        if 2 * sum(fits) <= len(fits):
            return count
    return len(statistics)


def _statistic_called(label: str) -> Callable[[Floats], np.floating] | None:
    named = (f for words, f in _STATISTICS.items() if re.fullmatch(f"(?i)(?:{words}):?", label))
    return next(named, None)


def _fits(statistic: Callable[[Floats], np.floating], above: Floats, cell: float) -> bool:
    above = above[np.isfinite(above)]
    with np.errstate(all="ignore"):
        return len(above) > 1 and bool(abs(statistic(above) - cell) <= _ROUNDING * above.std())
