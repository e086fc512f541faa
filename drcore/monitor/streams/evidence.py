"""What judging a batch of points leaves for a stream to go on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from drcore.monitor.results import AddplotResult, RecordingVerdict, RowError
from drcore.monitor.streams.state import StateSpace
from drcore.monitor.vectors.model import Measures
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.preprocessing.schema import Features
from drcore.tables.timeline import is_newest_first, time_order


class Evidence(NamedTuple):
    """Arrays by point, over the features that the detector sees."""

    values: Floats
    """Normalised, and with empty cells filled in."""
    points: Floats
    """As in `Assessment`."""
    z_scores: Floats
    """As in `Residuals`."""
    verdicts: Floats
    """As in `Rows`."""


@dataclass(frozen=True)
class Sequel:
    """All that a stream needs to know of a batch. Arrays are by point."""

    space: StateSpace
    rate: float
    """The call's false-alarm rate."""
    evidence: Evidence
    written: Floats
    """The features as they were given."""
    roles: Ints
    """`LIVE`, `STOPPED` or `UNREADABLE`. A caller may make one `FRESH`."""
    times: Floats
    """As `as_seconds` gives them."""
    without: Callable[[Ints, Flags], Evidence]
    """The evidence of these points, had those features been empty."""


@dataclass(frozen=True)
class Judgement:
    """Points' results before any stream has seen them."""

    results: list[AddplotResult | RowError]
    features: Features
    """The points, as they were matched to the basemap's columns."""
    sequel: Sequel | None
    """Only if the points were judged for a stream."""
    timestamps: Sequence[datetime | None] | None = None
    """The points' times, if they have any and were judged for a stream."""
    vectors: Sequence[Measures] = ()
    """For each column of vectors."""
    recordings: Sequence[RecordingVerdict] = ()
    """For each file, if the basemap is one of recordings."""

    def in_turn(self) -> Ints:
        """The points' positions in the order for a stream: as they lie, unless that is backwards.

        The rows of several files go by their times.
        """
        positions = np.arange(len(self.results))
        if self.sequel is None or len(positions) < 3:
            return positions
        instants = self.sequel.times[:, 0]
        if self.features.table.origin.files and (order := time_order(instants)) is not None:
            return order
        return positions[::-1].copy() if is_newest_first(instants) else positions
