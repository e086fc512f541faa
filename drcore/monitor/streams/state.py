"""A stream's numeric state, which fits one basemap, and what it says of the columns at fault."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drcore.errors import FormatError
from drcore.monitor.detector.attribution import MOST_CONTRIBUTIONS
from drcore.monitor.detector.model import Detector
from drcore.monitor.results import Contribution, Source
from drcore.monitor.streams.alarm import STREAM
from drcore.monitor.streams.charts import INNOVATION, LEVEL, new_columns, new_levels
from drcore.monitor.streams.clock import CLOCK
from drcore.monitor.streams.forecast import PAST
from drcore.monitor.streams.mix import Mix
from drcore.monitor.streams.model import StreamModel
from drcore.monitor.streams.sensors import SENSOR
from drcore.numerics.arrays import Flags, Floats, Numbers

# A column with a smaller share of an incident is not named.
_LEAST_SHARE = 0.01

_LAYOUT = CLOCK, STREAM, SENSOR, PAST, INNOVATION, LEVEL


class State(NamedTuple):
    """Arrays of records, in the order of `_LAYOUT`. The first two have one record each."""

    clocks: Numbers
    streams: Numbers
    sensors: Numbers
    past: Numbers
    columns: Numbers
    levels: Numbers


class Summary(NamedTuple):
    """As in `Incident`."""

    contributions: list[Contribution]
    signature: list[float]


@dataclass(frozen=True)
class StateSpace:
    """What a state's numbers mean, for one basemap."""

    model: StreamModel
    detector: Detector
    names: list[str]
    """For each feature that the detector sees, the name of its column."""
    is_number: Flags
    """For each, whether it is its column's own value, and so is worth showing."""
    sources: list[Source]
    mix: Mix | None

    @cached_property
    def fingerprint(self) -> int:
        """A state is understood only by a space with the same one."""
        shape = repr([_LAYOUT, list(map(len, self.new_state()))]).encode()
        model = self.detector.standardiser.mean, self.detector.stage_offsets[1:]
        return zlib.crc32(shape + b"".join(array.tobytes() for array in model))

    def new_state(self) -> State:
        width = len(self.names)
        clocks = np.full(1, np.nan, CLOCK)
        clocks["n_since_pause"] = 0
        clocks["interval"] = self.model.interval
        sensors = np.zeros(width, SENSOR)
        sensors["value"] = np.nan
        levels = new_levels(len(self.model.charts.tails))
        columns = new_columns(width)
        columns["recent_value"] = self.detector.standardiser.mean
        return State(clocks, np.zeros(1, STREAM), sensors, np.zeros(width, PAST), columns, levels)

    def read_state(self, content: bytes) -> State:
        """From the arrays' bytes, one after another."""
        state = self.new_state()
        if len(content) != sum(array.nbytes for array in state):
            raise FormatError("the saved stream is damaged")
        offset = 0
        for array in state:
            array[:] = np.frombuffer(content, array.dtype, len(array), offset)
            offset += array.nbytes
        return state

    def describe_fault(self, state: State) -> Summary:
        """Over the rows at which the open fault's alarm was on."""
        means = state.levels["mean"].astype(np.float64)
        variances = np.maximum(state.levels["mean_square"] - means**2, 0)
        spreads = np.sqrt(variances) / state.levels["reference_spread"]
        unrest = np.sqrt(state.columns["mean_square"]) / state.columns["reference_spread"]
        return self._summary(state, means, spreads, unrest, state.columns["mean_value"])

    def describe_shift(self, state: State) -> Summary:
        """How the latest rows differ from the anchor."""
        means = state.levels["recent"].astype(np.float64) - state.levels["anchor"]
        spreads = state.levels["recent_spread"] / state.levels["anchor_spread"]
        unrest = np.ones(len(self.names))
        return self._summary(state, means, spreads, unrest, state.columns["recent_value"])

    def _summary(
        self, state: State, means: Floats, spreads: Floats, unrest: Floats, values: Numbers
    ) -> Summary:
        """By level, its mean and spread. By feature, its innovations' size and its mean value."""
        width = len(self.names)
        features = np.r_[np.arange(width), self.model.rhythms.columns]
        shifts = means / state.levels["reference_spread"]
        excess = shifts**2 + np.maximum(spreads**2 - 1, 0)
        by_feature = np.bincount(features, excess) + np.maximum(unrest**2 - 1, 0)
        # Squared, so that a few columns far out outweigh the noise in many.
        shares = by_feature**2 / (by_feature @ by_feature or 1)

        units = np.r_[self.detector.conditional_deviations, self.model.rhythms.deviations]
        # A column with a rhythm has two levels, and the one that is farther out has the say.
        offsets = np.empty(width)
        order = np.argsort(excess, kind="stable")
        offsets[features[order]] = (means * self.model.charts.tails * units)[order]
        mean = self.detector.standardiser.mean
        deviation = self.detector.standardiser.deviation
        expected = np.where(deviation > 0, values - offsets * deviation, mean)

        parts: dict[str, Contribution] = {}
        for k in np.argsort(-shares, kind="stable")[:MOST_CONTRIBUTIONS]:
            if not parts or shares[k] >= _LEAST_SHARE:
                cells = (
                    (float(values[k]), float(expected[k])) if self.is_number[k] else (None, None)
                )
                part = parts.setdefault(self.names[k], Contribution(self.names[k], 0.0, *cells))
                part.share += float(shares[k])
        signature = np.r_[np.arcsinh(shifts), np.log(np.maximum(spreads**2, 1))].round(3)
        return Summary(sorted(parts.values(), key=lambda part: -part.share), signature.tolist())
