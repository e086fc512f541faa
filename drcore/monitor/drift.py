"""The drift alarm: an EWMA control chart of nonconformity, which shows small shifts that last."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

from drcore.monitor.results import AddplotResult, Drift, RowError
from drcore.preprocessing.schema import Features

# The newest point's weight in the exponentially weighted moving average (EWMA): a usual choice
# for small shifts, with a memory of about ten points.
EWMA_WEIGHT = 0.1


@dataclass(frozen=True)
class Judgement:
    """Points' results before any stream has seen them, and what a stream needs to know."""

    results: list[AddplotResult | RowError]
    z_scores: list[float]
    """For each point, what it adds to the EWMA."""
    control_limit: float
    """The EWMA above which a stream has drifted."""
    features: Features
    """The points, as they were matched to the basemap's columns."""


@dataclass
class Stream:
    """The memory of one sequence of points, which turns on the drift alarm.

    Pass the same stream to each `Basemap.addplot` call of the sequence, from one thread at a time.
    Each result then has a `drift`, from an exponentially weighted moving average (EWMA) of how
    unusual the points so far were.

    Args:
        level: The EWMA to start from. To resume a stream, pass the `level` that it had.
    """

    level: float = 0.0
    """The EWMA, in standard deviations of the normal rows' nonconformity; 0 is typical of them."""

    def follow(self, result: AddplotResult, judgement: Judgement, position: int) -> AddplotResult:
        """Take in one point. `Basemap.addplot` calls this for you.

        Args:
            result: The point's result.
            judgement: What `Basemap.judge` gave for the point's batch.
            position: The point's place in that batch, counted from 0.

        Returns:
            A copy of the result, with its `drift`.
        """
        self.level = _update(self.level, judgement.z_scores[position])
        score = max(self.level, 0.0) / judgement.control_limit
        return replace(result, drift=Drift(score, score > 1))


def ewma(values: Iterable[float]) -> list[float]:
    """The level after each value, starting from 0."""
    return list(accumulate(values, _update, initial=0.0))[1:]


def _update(level: float, value: float) -> float:
    return level + EWMA_WEIGHT * (value - level)
