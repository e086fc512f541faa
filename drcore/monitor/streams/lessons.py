"""What taught rows say as a sequence: how hard they are to forecast, and how far off rhythm."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from drcore.monitor.detector.lessons import Spread
from drcore.monitor.detector.model import Detector
from drcore.monitor.streams.alarm import STREAM
from drcore.monitor.streams.charts import RMS_WEIGHT, SPIKE
from drcore.monitor.streams.forecast import PAST, innovations
from drcore.monitor.streams.rhythms import with_rhythms
from drcore.monitor.streams.sensors import LIVE, SWITCHED
from drcore.numerics.arrays import Floats, Ints, Numbers, check_shapes
from drcore.numerics.kernels import kernel

if TYPE_CHECKING:
    from drcore.monitor.streams.model import StreamModel

# A move between stages that are this many whitened deviations apart is a switch of mode.
_SWITCH = 4.0
# Beyond this multiple of the alarm line, a fault may have thrown a row near another stage. The move
# must then be this long for each such multiple.
_ODD = 1.2
_ODD_SWITCH = 12.0
# A taught row's innovations must stay below this share of the way to the line for spikes. Up to so
# many rows that do not each widen the spread.
_SPIKE_SHARE = 0.6
_MOST_SPIKES = 30
# So many rows lead into the taught ones and out of them, so that both steps are learnt.
_LEAD_ROWS = 3
# A rhythm's band ends this many deviations inside these quantiles of the taught departures.
_BAND_QUANTILES = (0.01, 0.5, 0.99)
_BAND_INSET = 2.5


@dataclass(frozen=True)
class SequenceLesson:
    spread: Spread
    """Of the innovations."""
    band: Floats
    """The least and the greatest taught departure from each rhythm."""

    @classmethod
    def fit(
        cls, model: StreamModel, detector: Detector, rows: Floats, local_times: Floats
    ) -> SequenceLesson:
        """From standardised rows in time order, and a detector that has learnt them."""
        stages = detector.assess_standardised(rows).stages
        ends = rows[[0, -1]] - detector.stage_offsets[stages[[0, -1]]]
        before, after = np.repeat(ends[:, None], _LEAD_ROWS, axis=1)
        sequence = np.vstack([before, rows, after])
        stages = np.pad(stages, _LEAD_ROWS)
        roles = np.full(len(sequence), LIVE)
        mark_stage_switches(roles, stages, np.zeros(len(roles)), detector, np.zeros(1, STREAM))
        past = np.zeros(rows.shape[1], PAST)
        offsets = detector.stage_offsets[stages]
        errors = innovations(model.forecaster, past, sequence, roles, offsets=offsets)
        limit = model.charts.medians[SPIKE] + _SPIKE_SHARE * model.charts.spans[SPIKE]

        departures = with_rhythms(model.rhythms, rows[:, :0], rows, local_times)
        low, middle, high = np.quantile(departures, _BAND_QUANTILES, axis=0)
        band = np.minimum(low + _BAND_INSET, middle), np.maximum(high - _BAND_INSET, middle)
        return cls(_enclosing(errors, limit), np.array(band))

    def check_fits(self, width: int, n_rhythms: int) -> None:
        self.spread.check_fits(width)
        check_shapes(np.float64, (2, n_rhythms), self.band)


def excuse(lessons: tuple[SequenceLesson, ...], errors: Floats, departures: Floats) -> None:
    """Replace each row's innovations, and its departures, with the least that a lesson leaves."""
    _keep_least(errors, [(one.spread.narrowed(errors), one.spread.cost) for one in lessons])
    if departures.size:
        # A departure of exactly 0 is one that could not be measured.
        left = [(departures - departures.clip(*one.band)) * (departures != 0) for one in lessons]
        _keep_least(departures, [(rows, 0.0) for rows in left])


def mark_stage_switches(
    roles: Ints, stages: Ints, nonconformity: Floats, detector: Detector, streams: Numbers
) -> None:
    """Give the role `SWITCHED` to each row whose stage lies far from that of the row before."""
    oddness = nonconformity / detector.calibration.threshold(0.01)
    least_moves = np.where(oddness < _ODD, _SWITCH, _ODD_SWITCH * oddness)
    _mark_switches(roles, stages, least_moves, detector.stage_places, streams)


@kernel
def _mark_switches(
    roles: Ints, stages: Ints, least_moves: Floats, places: Floats, streams: Numbers
) -> None:
    stream = streams[0]
    for i, role in enumerate(roles):
        if role <= SWITCHED:
            before = min(max(stream.stage, 0), len(places) - 1)  # A saved state may be damaged.
            square = 0.0
            for k in range(places.shape[1]):
                square += (places[stages[i], k] - places[before, k]) ** 2
            if role == LIVE and square > least_moves[i] ** 2:
                roles[i] = SWITCHED
            stream.stage = stages[i]


def _keep_least(rows: Floats, rivals: list[tuple[Floats, float]]) -> None:
    """Each rival is another form of the rows, with what is added to its squares."""
    least = np.square(rows).sum(axis=1)
    for rival, cost in rivals:
        squares = np.square(rival).sum(axis=1) + cost
        np.copyto(rows, rival, where=(squares < least)[:, None])
        least = np.minimum(least, squares)


def _enclosing(errors: Floats, limit: float) -> Spread:
    """A spread under which no row's size, as the chart for spikes takes it, is above the limit."""
    spikes = errors[:0]
    for _ in range(_MOST_SPIKES):
        spread = Spread.fit(errors, spikes)
        narrowed = spread.narrowed(errors)
        sizes = np.abs(narrowed).max(axis=1) + RMS_WEIGHT * np.sqrt(np.mean(narrowed**2, axis=1))
        if sizes.max() <= limit:
            break
        spikes = np.vstack([spikes, errors[sizes.argmax()] / 3])
    return spread
