"""Robust statistics: each feature's location and scale, whatever its outliers and empty cells."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Flags, Floats, sample_rows
from drcore.numerics.magnitudes import WILD, deviations, wild_cells

# The statistics come from a sample of about this many cells, to bound the time. The least number
# of rows leaves 20 of them beyond each outer quantile.
_SAMPLE_CELLS = 2_000_000
_MIN_SAMPLE_ROWS = 2000
_QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)

# Columns in one unit seldom have a largest spread this many times the median one, or this many
# times the least.
_MAX_RATIO_TO_MEDIAN = 10.0
_MAX_RATIO_TO_LEAST = 20.0


@dataclass(frozen=True)
class RobustStatistics:
    """One value of each statistic for each feature."""

    median: Floats
    spread: Floats
    """The standard deviation after winsorising at `low` and `high`. It is 0 for a constant."""
    low: Floats
    """The 1st percentile, or less far out if more than 1% of the values are outliers."""
    high: Floats
    """The 99th percentile, likewise."""
    dense: Flags
    """Whether the interquartile range is above 0, as it is not in a sparse column."""

    @classmethod
    def fit(cls, features: Floats) -> RobustStatistics:
        n_rows = max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // features.shape[1])
        sample = features[sample_rows(len(features), n_rows)]
        sample[wild_cells(sample)] = np.nan
        ordered = np.sort(sample.T, axis=1)  # NaNs go to the end.
        last = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
        ordered[last == 0] = np.nan_to_num(ordered[last == 0, :1])
        ranks = np.rint(last * np.array(_QUANTILES)[:, None]).astype(np.int64)
        p1, p5, p25, median, p75, p95, p99 = ordered[np.arange(len(ordered)), ranks]
        # If more than 1% are outliers, the outer percentiles are outliers too, so they are capped.
        reach = np.where(p95 > p5, p95 - p5, np.inf)
        low = np.maximum(p1, p5 - reach)
        high = np.minimum(p99, p95 + reach)
        winsorised = np.where(
            (high > low)[:, None], ordered.clip(low[:, None], high[:, None]), ordered
        )
        winsorised -= median[:, None]  # A constant then has a spread of exactly 0.
        return cls(median, deviations(winsorised), low, high, p75 > p25)

    def suggest_different_units(self) -> bool:
        """Whether the spreads differ so much that the columns are unlikely to share a unit."""
        # One huge cell in an otherwise constant column says nothing about that column's unit.
        widest = self.spread[self.high > self.low].max(initial=0) or np.inf
        spreads = np.sort(self.spread[(self.spread > 0) & (self.spread < WILD * widest)])
        if len(spreads) < 2:
            return False
        median = spreads[(len(spreads) - 1) // 2]
        least = self.spread[self.dense].min(initial=np.inf)
        return bool(spreads[-1] > min(_MAX_RATIO_TO_MEDIAN * median, _MAX_RATIO_TO_LEAST * least))
