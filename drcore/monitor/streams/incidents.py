"""Incidents, the columns at fault in them, and which known fault one resembles."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from drcore.monitor.results import Contribution, Source
from drcore.numerics.arrays import Floats
from drcore.support.documents import documented
from drcore.support.point_times import PointTime

Kind = Literal["fault", "shift", "frozen", "dropout"]

# Signatures whose cosine is below this are of different faults. Tuned.
_RESEMBLANCE = 0.85


@documented
@dataclass
class Incident:
    """A stretch of a stream that a person should look at."""

    kind: Kind
    """A `shift` is a lasting change. `frozen` and `dropout` are faults of sensors."""
    start: int
    """The position of its first row in the stream, counted from 0."""
    end: int | None = None
    """That of its last row; null while it lasts."""
    start_time: PointTime | None = None
    """The time of its first row, if rows have times. One that had no zone counts as UTC."""
    end_time: PointTime | None = None
    """That of its last row."""
    peak: float = 0.0
    """Its highest score, where 1 is the alarm line; 0 for a sensor's fault."""
    source: Source | None = None
    """The cluster that it departed from."""
    contributions: list[Contribution] = field(default_factory=list)
    """The columns at fault over its whole stretch, with their mean values; largest share first."""
    label: str | None = None
    """Your name for it. Set this, and later incidents are compared with it."""
    resembles: str | None = None
    """The label of the known incident that it is most like; null if it is like none."""
    number: int = field(default=0, compare=False)
    """How many incidents its stream had opened before it. It stays when `kind` changes."""
    signature: list[float] = field(default_factory=list, repr=False)
    """What it is compared by: how each column's mean and spread changed at its onset."""

    @property
    def blamed(self) -> list[Contribution]:
        """The few `contributions` that are worth naming in a line of text."""
        return worth_naming(self.contributions)


def worth_naming(parts: list[Contribution]) -> list[Contribution]:
    """Of contributions with the largest first, those few that come near it."""
    return [part for part in parts[:5] if part.share >= parts[0].share / 4]


def most_alike(incident: Incident, others: Iterable[Incident]) -> str | None:
    """The label of the most similar of the others that have one, if it is similar enough."""
    best = None
    highest = _RESEMBLANCE
    for other in others:
        is_comparable = other is not incident and len(other.signature) == len(incident.signature)
        if other.label and is_comparable:
            pairs = zip(_readings(incident.signature), _readings(other.signature), strict=True)
            if (cosine := max(_cosine(*pair) for pair in pairs)) >= highest:
                best = other.label
                highest = cosine
    return best


def _readings(signature: list[float]) -> tuple[Floats, Floats]:
    """As it is, and with each spread counted only as far as it exceeds its column's shift.

    The alarm outlasts a step by some rows, so a short step that has ended seems to have a wide
    spread, and the same step has none while it is open.
    """
    shifts, spreads = np.reshape(signature, (2, -1))
    own_spreads = np.maximum(spreads - np.log1p(np.sinh(shifts) ** 2), 0)
    return np.array(signature), np.r_[shifts, own_spreads]


def _cosine(first: Floats, second: Floats) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
