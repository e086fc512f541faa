"""The drift's chart: an EWMA of nonconformity, which shows that a stream has left its basemap."""

from collections.abc import Iterable
from itertools import accumulate

from drcore.numerics.kernels import kernel

# The newest point's weight in the exponentially weighted moving average (EWMA): a usual choice
# for small shifts, with a memory of about ten points.
EWMA_WEIGHT = 0.1


def ewma(values: Iterable[float]) -> list[float]:
    """The level after each value, starting from 0."""
    return list(accumulate(values, next_level, initial=0.0))[1:]


@kernel
def next_level(level: float, value: float) -> float:
    return level + EWMA_WEIGHT * (value - level)
