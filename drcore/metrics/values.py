"""A metric's value: a number, an estimate with its interval, or the reason why there is none.

Intervals come from the method of batch means: the sample is cut into equal batches, and the
spread of the statistic over the batches gives its standard error.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Numbers

# Enough batches to estimate a spread, and few enough that each still holds some rare cases.
BATCHES = 16
# The 97.5th percentile of Student's t with BATCHES - 1 degrees of freedom, for a 95% interval.
_STUDENT_T = 2.131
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

    def widened_to(self, alternatives: Iterable[MetricValue]) -> Estimate:
        """Move each end out by the distance to the farthest alternative on its side.

        The alternatives are what the metric would be under choices that the sample cannot settle.
        """
        others = (number for number in map(number_of, alternatives) if number is not None)
        values = [self.value, *others]
        below = self.value - min(values)
        above = max(values) - self.value
        return Estimate(self.value, self.low - below, self.high + above)


MetricValue = bool | int | float | Estimate | Undefined
MetricValues = dict[str, MetricValue]
NamedValues = Iterator[tuple[str, MetricValue]]

NO_CORRELATION = Undefined("these pairs are too few, or their distances are all equal on one side")


def number_of(value: MetricValue | None) -> float | None:
    if isinstance(value, Estimate):
        return value.value
    return None if isinstance(value, Undefined) else value


def batch_replicates(statistic: Callable[..., object], *columns: Numbers, sampled: bool) -> Floats:
    """The statistic of the whole columns and then, if they are a random sample, of each batch."""
    batches = zip(*(np.array_split(column, BATCHES) for column in columns), strict=True)
    parts = [columns, *batches] if sampled else [columns]
    return np.array([statistic(*part) for part in parts], np.float64)


def batch_means_estimate(
    replicates: Floats, undefined: Undefined, bias: float = 0.0
) -> MetricValue:
    """The first replicate, with a 95% interval if batches follow it.

    `bias` bounds an error that the batches cannot show, and widens the interval on both sides.
    """
    value = float(replicates[0])
    batches = replicates[1:]
    if not np.isfinite(value):
        return undefined
    if not len(batches):
        return value
    if not (np.abs(batches) < 1 / _VANISHING).all():
        return Undefined("the sample holds too few cases for an estimate")
    margin = _STUDENT_T * float(batches.std(ddof=1)) / BATCHES**0.5 + bias
    return Estimate(value, value - margin, value + margin)


def mean_over_rows(scores: Numbers, n_rows: int) -> MetricValue:
    """The mean of a score between -1 and 1 that is known for all rows, or for a sample of them."""
    replicates = batch_replicates(np.mean, scores, sampled=len(scores) < n_rows)
    # The sample may have missed rare rows whose scores are unlike the rest.
    return batch_means_estimate(replicates, NO_CORRELATION, bias=1 / len(scores))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, or NaN where the denominator is 0, which makes the metric undefined."""
    return numerator / np.where(np.abs(denominator) < _VANISHING, np.nan, denominator)
