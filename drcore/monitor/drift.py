"""The drift alarm: a smoothed level of strangeness, which shows small shifts that last."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

from drcore.monitor.results import AddplotResult, Drift, RowError
from drcore.preprocessing.schema import Features

SMOOTHING = 0.1


@dataclass(frozen=True)
class Judgement:
    """Points' results before any stream has seen them, and what a stream needs to know."""

    results: list[AddplotResult | RowError]
    evidence: list[float]
    drift_line: float
    features: Features


@dataclass
class Stream:
    """The memory of one sequence of points. Pass the same one to each `addplot` call."""

    level: float = 0.0

    def follow(self, result: AddplotResult, judgement: Judgement, position: int) -> AddplotResult:
        """Take in one of the points, and give its result with the drift."""
        self.level = _step(self.level, judgement.evidence[position])
        score = max(self.level, 0.0) / judgement.drift_line
        return replace(result, drift=Drift(score, score > 1))


def smoothed(level: float, evidence: Iterable[float]) -> list[float]:
    return list(accumulate(evidence, _step, initial=level))[1:]


def _step(level: float, evidence: float) -> float:
    return level + SMOOTHING * (evidence - level)
