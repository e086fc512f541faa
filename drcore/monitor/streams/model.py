"""What a basemap knows of its rows as a sequence, and how that is fitted."""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.detector.training import Training
from drcore.monitor.streams import charts
from drcore.monitor.streams.alarm import STREAM
from drcore.monitor.streams.charts import N_STATISTICS, Charts, measure, new_columns, new_levels
from drcore.monitor.streams.clock import usual_interval
from drcore.monitor.streams.forecast import (
    Forecaster,
    check_forecaster,
    fit_forecaster,
    mark_switches,
)
from drcore.monitor.streams.lessons import SequenceLesson
from drcore.monitor.streams.rhythms import Rhythms, check_rhythms, fit_rhythms, with_rhythms
from drcore.monitor.streams.sensors import LIVE, SensorLimits, check_limits, fit_limits
from drcore.numerics.arrays import Flags, Floats, Numbers, check_shapes
from drcore.numerics.kernels import kernel

# The charts are calibrated on the latest rows, up to this many and this many cells.
_MOST_ROWS = 20_000
_MOST_CELLS = 4_000_000
# If a larger share of rows switch modes, that is among the usual errors of a forecast.
_RARE_SWITCHES = 0.03
# For each chart, its line is this many times as far above its median as the normal rows' 99th
# percentile is. Tuned. A stream of 1,000 rows would otherwise have 10 alarms from each.
_LINES = (1.55, 2.5, 5.5, 2.7, 1.95, 2.2, 4.0)
# The same for the anchor's three. Creep must pass one of them before it can raise the alarm.
_ANCHOR_LINES = (3.0, 1.3, 2.0)
# Few rows show few independent values of an average, so its line is raised by this many times its
# memory's share of them.
_FEW_ROWS = 2.0
# If columns wander within fewer rows than this, those rows are too short a sample of their noise as
# well, and the lines for innovations rise in proportion to what is lacking. Tuned.
_SHORT_RECORD = 1000
_DOUBT = 10.0
# The detector widens a column that wanders. What it adds is slow, so this share of that deviation
# is left after averaging.
_SLOW_SHARE = 0.35
# A normal distribution's 99th percentile, of its values and of their sizes.
_Z_99 = 2.33
_SIZE_99 = 2.58
# The highest of a column's variances counts as this many deviations, so that bursts are ordinary.
_HIGHEST_Z = 3.0


@dataclass(frozen=True)
class StreamModel:
    limits: SensorLimits
    forecaster: Forecaster
    rhythms: Rhythms
    charts: Charts
    interval: float
    """The usual seconds from one row to the next; 0 if the rows had no times."""
    is_steady: Flags
    """By mode, whether rows stay in it for long, so that a forecast starts afresh there."""
    is_ordered: float
    """1 if rows that were close in the table resembled each other, and else 0."""
    lessons: tuple[SequenceLesson, ...] = ()

    @classmethod
    def fit(cls, training: Training, numbers: Floats, times: Floats) -> StreamModel:
        """`numbers` are all rows' numeric cells. `times` are the sampled rows', as `as_seconds`."""
        normal = training.normal
        detector = training.detector
        width = normal.rows.shape[1]
        count = min(len(normal.sample), _MOST_ROWS, max(_MOST_CELLS // width, 100))
        sample = normal.sample[-count:]
        is_shuffled = (np.diff(normal.sample) < 0).any()
        # A sample has jumps between its runs, which a forecast would take for spikes.
        in_order = sample if is_shuffled else normal.numbers[-count:]
        modes = normal.modes[in_order]
        roles = np.full(count, LIVE)
        is_steady = ~normal.is_rare & (np.sum(~normal.is_rare) > 1)
        is_steady &= np.count_nonzero(np.diff(modes[is_steady[modes]])) < _RARE_SWITCHES * count
        mark_switches(roles, modes, is_steady, np.zeros(1, STREAM))
        forecaster, innovations = fit_forecaster(normal.rows[in_order], roles)

        interval = usual_interval(times[:, 0])
        sampled = normal.rows[normal.sample] if interval else normal.rows[:0]
        rhythms = fit_rhythms(sampled, times[: len(sampled), 1], interval, detector.widenings)
        z_scores = training.held_out_z_scores[-count:]
        return cls(
            limits=fit_limits(numbers),
            forecaster=forecaster,
            rhythms=rhythms,
            charts=_calibrate(
                with_rhythms(rhythms, z_scores, normal.rows[sample], times[-count:, 1]),
                innovations,
                detector.calibration.held_out[-count:],
                detector.calibration.threshold(0.01),
                float(np.log10(detector.widenings).mean()),
            ),
            interval=interval,
            is_steady=is_steady,
            is_ordered=float(training.is_ordered),
        )

    def check_fits(self, width: int, n_numbers: int, n_modes: int) -> None:
        """The kernels trust these shapes, so a damaged file must not get past here."""
        check_limits(self.limits, n_numbers)
        check_forecaster(self.forecaster, width)
        check_rhythms(self.rhythms, width)
        check_shapes(np.bool_, (n_modes,), self.is_steady)
        for lesson in self.lessons:
            lesson.check_fits(width, len(self.rhythms.columns))
        usual = self.charts
        by_level = usual.tails, usual.fast_deviations, usual.slow_deviations
        check_shapes(np.float64, (width + len(self.rhythms.columns),), *by_level)
        check_shapes(np.float64, (width,), usual.mean_sizes, usual.variance_deviations)
        check_shapes(np.float64, (N_STATISTICS,), usual.medians, usual.spans)


def _calibrate(
    z_scores: Floats, innovations: Floats, nonconformity: Floats, threshold: float, wandering: float
) -> Charts:
    """Run the charts over held-out rows: first for each column's unit, then for the lines.

    `wandering` is the mean logarithm of the detector's widenings.
    """
    n_rows, n_levels = z_scores.shape
    width = innovations.shape[1]
    memories = 1 / np.array(charts.WEIGHTS)
    # The deviation of each chart's EWMA of independent values, in theirs.
    shrinking = (2 * memories - 1) ** -0.5
    logs = {
        charts.UNREST: np.log(np.sqrt(np.mean(innovations**2, axis=1)) + charts.LOG_OFFSET),
        charts.LASTING: np.log(nonconformity + charts.LOG_OFFSET),
    }
    medians = np.zeros(N_STATISTICS)
    medians[list(logs)] = [values.mean() for values in logs.values()]
    tails = np.maximum(np.quantile(np.abs(z_scores), 0.99, axis=0) / _SIZE_99, 1)
    sizes = np.minimum(np.abs(innovations), charts.INNOVATION_CLIP).mean(axis=0)
    ones = np.ones(n_levels)
    fitted = Charts(
        tails, ones, ones, sizes, ones[:width], medians, np.full(N_STATISTICS, np.inf), 0.0
    )

    def run(model: Charts) -> tuple[Floats, Floats, Floats]:
        state = np.zeros(1, STREAM), new_levels(n_levels), new_columns(width)
        statistics = np.empty((n_rows, N_STATISTICS))
        squares = np.zeros((2, n_levels))
        highest = np.zeros(width)
        _run_charts(
            model, z_scores, innovations, nonconformity, *state, statistics, squares, highest
        )
        return statistics, np.sqrt(squares / n_rows), highest

    # No unit is smaller than that of independent normal values.
    normal = np.random.default_rng(0).normal(size=10_000)
    clipped = normal.clip(-charts.LEVEL_CLIP, charts.LEVEL_CLIP).std()
    widened = _SLOW_SHARE * np.sqrt(np.maximum(1 - np.mean(z_scores**2, axis=0), 0))
    _, (fast, slow), highest = run(fitted)
    fitted = fitted._replace(
        fast_deviations=np.hypot(np.maximum(fast, clipped * shrinking[charts.FAST_MEAN]), widened),
        slow_deviations=np.hypot(np.maximum(slow, clipped * shrinking[charts.SLOW_MEAN]), widened),
        variance_deviations=np.maximum(
            highest / _HIGHEST_Z, np.abs(normal).std() * shrinking[charts.VARIANCE]
        ),
    )

    medians, highs = np.quantile(run(fitted)[0], [0.5, 0.99], axis=0)
    spans = highs - medians
    for count, statistics in [
        (width, [charts.SPIKE, charts.VARIANCE]),
        (n_levels, [charts.FAST_MEAN, charts.SLOW_MEAN, charts.LEVEL_SIZE]),
    ]:
        median, high = _sizes_of_noise(count)
        medians[statistics] = np.maximum(medians[statistics], median)
        spans[statistics] = np.maximum(highs[statistics] - medians[statistics], high - median)
    for chart, values in logs.items():
        spans[chart] = max(spans[chart], _Z_99 * shrinking[chart] * values.std())
    spans[charts.ROW] = threshold - medians[charts.ROW]
    spans = np.maximum(spans, 1e-3)
    slope = float(spans[charts.ROW] / spans[charts.LEVEL_SIZE])
    spans[: charts.N_CHARTS] *= 1 + _FEW_ROWS * memories / n_rows
    doubt = 1 + wandering * _DOUBT * max(_SHORT_RECORD / n_rows - 1, 0)
    spans[[charts.SPIKE, charts.UNREST, charts.VARIANCE]] *= doubt
    anchored = [charts.ANCHORED_ROW, charts.ANCHORED_LASTING, charts.ANCHORED_MEAN]
    like = [charts.ROW, charts.LASTING, charts.SLOW_MEAN]
    medians[anchored] = medians[like]
    spans[anchored] = spans[like] * _ANCHOR_LINES
    spans[: charts.N_CHARTS] *= _LINES
    return fitted._replace(medians=medians, spans=spans, nonconformity_slope=slope)


def _sizes_of_noise(count: int) -> tuple[float, float]:
    """The median and 99th percentile of the size of so many independent normal values."""
    from scipy.special import chdtri, ndtri

    shares = np.array([0.5, 0.99])
    largest = ndtri((1 + shares ** (1 / count)) / 2)
    median, high = largest + charts.RMS_WEIGHT * np.sqrt(chdtri(count, 1 - shares) / count)
    return float(median), float(high)


@kernel
def _run_charts(
    model: Charts,
    z_scores: Floats,
    innovations: Floats,
    nonconformity: Floats,
    streams: Numbers,
    levels: Numbers,
    columns: Numbers,
    statistics: Floats,
    squares: Floats,
    highest: Floats,
) -> None:
    """Give each row's statistics, the sums of squares of the means, and the highest variances."""
    stream = streams[0]
    for i, out in enumerate(statistics):
        measure(model, z_scores[i], innovations[i], nonconformity[i], stream, levels, columns, out)
        for k, level in enumerate(levels):
            squares[0, k] += level.fast**2
            squares[1, k] += level.slow**2
        for k, column in enumerate(columns):
            highest[k] = max(highest[k], column.variance)
