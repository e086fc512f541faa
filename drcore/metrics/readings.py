"""What measuring a metric gives: a value, an estimate with its interval, or a reason for none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Numbers

BATCHES = 16
_STUDENT_T = 2.131  # The 97.5th percentile, with BATCHES - 1 degrees of freedom.
# Typical distances are about 1. A divisor below this counts as 0, so that quotients stay finite.
_VANISHING = 1e-80


@dataclass(frozen=True)
class Undefined:
    reason: str


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def covering(self, others: Iterable["Reading"]) -> "Estimate":
        """Widened for a choice that the sample could not settle, which gives these values."""
        values = [self.value, *(number for number in map(value_of, others) if number is not None)]
        below, above = self.value - min(values), max(values) - self.value
        return Estimate(self.value, self.low - below, self.high + above)


Reading = bool | int | float | Estimate | Undefined
Readings = dict[str, Reading]

NO_ORDER = Undefined("these pairs are too few, or their distances are all equal on one side")


def value_of(reading: Reading | None) -> float | None:
    if isinstance(reading, Estimate):
        return reading.value
    return None if isinstance(reading, Undefined) else reading


def replicate(statistic: Callable[..., object], *columns: Numbers, sampled: bool) -> Floats:
    """A statistic of the whole and then, if that is a random sample, of each of its batches."""
    batches = zip(*(np.array_split(column, BATCHES) for column in columns), strict=True)
    parts = [columns, *batches] if sampled else [columns]
    return np.array([statistic(*part) for part in parts], np.float64)


def reading_of(replicates: Floats, undefined: Undefined, slack: float = 0.0) -> Reading:
    """The whole's value, with a 95% interval from the spread of the batches, plus `slack`."""
    value, batches = float(replicates[0]), replicates[1:]
    if not np.isfinite(value):
        return undefined
    if not len(batches):
        return value
    if not (np.abs(batches) < 1 / _VANISHING).all():
        return Undefined("the sample holds too few cases for an estimate")
    margin = _STUDENT_T * float(batches.std(ddof=1)) / BATCHES**0.5 + slack
    return Estimate(value, value - margin, value + margin)


def mean_over_rows(values: Numbers, n_rows: int) -> Reading:
    """The mean of a score between -1 and 1 that is known for all rows, or for a sample."""
    replicates = replicate(np.mean, values, sampled=len(values) < n_rows)
    # The slack allows for rare rows, unlike the rest, that the sample has missed.
    return reading_of(replicates, NO_ORDER, slack=1 / len(values))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN, and so undefined as a reading, where the denominator is 0."""
    return numerator / np.where(np.abs(denominator) < _VANISHING, np.nan, denominator)
