"""The fitted detector, and how it scores points.

A point has four statistics. Two are local, and see a point that lies between the normal rows: its
distance to the nearest ones, and that distance relative to their own spacing, which is a simplified
local outlier factor. Two are global: its Mahalanobis distance from the nearest mode, and its worst
column's conditional z-score, since one column among thousands barely moves a distance. The point's
nonconformity is their weighted root sum of squares.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drcore.monitor.detector.calibration import Calibration
from drcore.monitor.detector.gaussian import (
    Gaussian,
    Residuals,
    check_gaussian,
    impute,
    residuals,
    undo_rounding,
)
from drcore.monitor.detector.lessons import Lesson, whitened
from drcore.monitor.detector.rounding import Resolution
from drcore.monitor.detector.standardiser import Standardiser
from drcore.numerics.arrays import Floats, Ints, check_shapes
from drcore.numerics.index import find_neighbours, search_cost
from drcore.numerics.index_search import InvertedFileIndex, Neighbours
from drcore.numerics.kernels import kernel

NEIGHBOUR = 0
RELATIVE = 1
MAHALANOBIS = 2
WORST_COLUMN = 3
N_STATISTICS = 4
LOCAL = [NEIGHBOUR, RELATIVE]

# The relative distance is a mean over this many rows, which is the local outlier factor's least.
N_NEIGHBOURS = 10
# The plain distance is a mean over a few, so that one stray row does not make its place normal.
N_CLOSEST = 3
# A task takes about this many multiplications. It has enough points to share the search's reads,
# and so few that their arrays stay in the cache.
_TASK_COST = 500_000_000
_TASK_POINTS = (8, 1024)
# A lesson takes a point from the fitted model only if its squared distance is this much smaller.
_LESSON_COST = 1.0


class Assessment(NamedTuple):
    """Arrays by point."""

    points: Floats
    """Standardised, with empty cells filled in and rounding undone."""
    residuals: Residuals
    neighbours: Neighbours
    nonconformity: Floats
    stages: Ints
    """As in `Detector.stage_offsets`: 0 unless a lesson explains the point best."""


@dataclass(frozen=True)
class Detector:
    """All that a verdict depends on."""

    standardiser: Standardiser
    resolution: Resolution
    gaussian: Gaussian
    index: InvertedFileIndex
    bounds: Floats
    """For each column, the largest z-score that an empty cell is filled with."""
    widenings: Floats
    """For each column, the factor on its variance; above 1 if it wanders."""
    mode_variance: float
    """The standardised columns' mean variance within modes, which is the search's unit."""
    spacings: Floats
    """For each slot of the index, the row's mean distance to its own neighbours."""
    weights: Floats
    """What each statistic is multiplied by."""
    column_weight: float
    """Nonconformity is at least the worst column's z-score times this."""
    strangeness_weights: Floats
    """It is also at least each column's own value times this, which is 0 but for vectors'."""
    mode_factors: Floats
    """What nonconformity is divided by near each mode. It is above 1 only for a rare one."""
    calibration: Calibration
    lessons: tuple[Lesson, ...] = ()

    def __post_init__(self) -> None:
        shape = self.standardiser.mean.shape
        check_shapes(np.float64, shape, self.bounds, self.widenings, self.resolution.steps)
        check_shapes(np.float64, shape, self.strangeness_weights)
        check_shapes(np.float64, (len(self.index.row_numbers),), self.spacings)
        check_shapes(np.float64, (N_STATISTICS,), self.weights)
        check_shapes(np.float64, (max(len(self.mode_factors), 1),), self.mode_factors)
        check_gaussian(self.gaussian, len(self.widenings), len(self.mode_factors))
        for lesson in self.lessons:
            lesson.check_fits(len(self.widenings), N_STATISTICS)

    def assess(self, values: Floats, half_widths: Floats) -> Assessment:
        """Measure points, which may have NaNs. `half_widths` are from `Resolution`."""
        points = self.standardise(values, half_widths)
        assessed = self.assess_standardised(points)
        if not self.lessons:
            return assessed
        # What an empty or rounded cell is likely to be depends on the stage that its point is in.
        is_open = (np.isnan(values) | (half_widths > 0)).any(axis=1)
        if not len(again := np.flatnonzero(is_open & (assessed.stages > 0))):
            return assessed
        offsets = self.stage_offsets[assessed.stages[again]]
        refined = self.standardise(values[again], half_widths[again], offsets)
        better = self.assess_standardised(refined).nonconformity < assessed.nonconformity[again]
        points[again[better]] = refined[better]
        return self.assess_standardised(points)

    def standardise(
        self, values: Floats, half_widths: Floats, offsets: Floats | None = None
    ) -> Floats:
        """As in `Assessment`. `offsets` are those of the points' stages, if they are known."""
        points = self.standardiser.transform(values, half_widths)
        if offsets is not None:
            points -= offsets
        if (missing := np.isnan(points)).any():
            impute(self.gaussian, points)
            points[missing] = points.clip(-self.bounds, self.bounds)[missing]
        if half_widths.any():
            undo_rounding(self.gaussian, points, self.standardiser.sizes(half_widths))
        return points if offsets is None else points + offsets

    def assess_standardised(self, points: Floats) -> Assessment:
        found = residuals(self.gaussian, points)
        neighbours = find_neighbours(self.index, points * self.index_scales, N_NEIGHBOURS)
        measured = statistics(found, neighbours, self.spacings)
        nonconformity = _combined(measured, self) / self.mode_factors[found.modes]
        stages = np.zeros(len(points), np.int64)
        assessed = Assessment(points, found, neighbours, nonconformity, stages)
        if self.lessons:
            self._apply_lessons(assessed)
        if self._has_vectors:
            by_vectors = (self.standardiser.restore(points) * self.strangeness_weights).max(axis=1)
            np.maximum(nonconformity, by_vectors, out=nonconformity)
        return assessed

    @cached_property
    def _has_vectors(self) -> bool:
        return bool(self.strangeness_weights.any())

    def _apply_lessons(self, assessed: Assessment) -> None:
        """Judge each point by its likeliest model, or else by one that accepts it."""
        points, found, neighbours, nonconformity, stages = assessed
        white = whitened(self.gaussian, points)
        line = self.calibration.threshold(0.01)
        least = (found.distances / self.mode_factors[found.modes]) ** 2 - _LESSON_COST
        first_stage = 1
        for lesson in self.lessons:
            own = lesson.residuals(self.gaussian, white)
            oddness = _combined(statistics(own, neighbours, self.spacings), lesson)
            costs = own.distances**2 + lesson.spread.cost
            accepts, was_accepted = oddness <= line, nonconformity <= line
            better = np.where(accepts == was_accepted, costs < least, accepts)
            least[better] = costs[better]
            nonconformity[better] = oddness[better]
            stages[better] = first_stage + own.modes[better]
            found.distances[better] = own.distances[better]
            found.z_scores[better] = own.z_scores[better]
            first_stage += len(lesson.centres)

    @cached_property
    def mode_centres(self) -> Floats:
        """As z-scores."""
        along = self.gaussian.centres.astype(np.float64)
        return np.asarray(np.einsum("ma,ak->mk", along, self.gaussian.axes) / self.gaussian.scales)

    @cached_property
    def stage_offsets(self) -> Floats:
        """A row of zeros for the fitted modes, and then each lesson's `offsets`."""
        return np.vstack([np.zeros(len(self.widenings)), *(one.offsets for one in self.lessons)])

    @cached_property
    def stage_places(self) -> Floats:
        """The same, whitened."""
        return whitened(self.gaussian, self.stage_offsets)

    @property
    def wandering(self) -> Ints:
        """The columns whose variance was at least doubled because they wander."""
        return np.flatnonzero(self.widenings >= 2)

    @cached_property
    def conditional_deviations(self) -> Floats:
        """Of each standardised column, given the others."""
        return self.gaussian.conditional_deviations / self.gaussian.scales

    @cached_property
    def index_scales(self) -> Floats:
        """What standardised columns are multiplied by for the search."""
        return index_scales(self.widenings, self.mode_variance)

    @property
    def cost_per_point(self) -> int:
        """About how many multiplications assessing one point takes."""
        size = self.gaussian.axes.size
        taught = sum(2 * (size + one.spread.axes.size) + one.centres.size for one in self.lessons)
        return 3 * size + search_cost(self.index) + taught

    @cached_property
    def points_per_task(self) -> int:
        """How many points are worth handing to a thread."""
        return int(np.clip(_TASK_COST // self.cost_per_point, *_TASK_POINTS))


def index_scales(widenings: Floats, mode_variance: float) -> Floats:
    return np.asarray((widenings * mode_variance) ** -0.5)


def _combined(measured: Floats, model: Detector | Lesson) -> Floats:
    combined = np.sqrt(((measured * model.weights) ** 2).sum(axis=1))
    return np.asarray(np.maximum(combined, measured[:, WORST_COLUMN] * model.column_weight))


def statistics(found: Residuals, neighbours: Neighbours, spacings: Floats) -> Floats:
    """By point and statistic. `spacings` are by slot, as in `Detector`."""
    out = np.empty((len(found.modes), N_STATISTICS))
    _fill_statistics(found, neighbours.slots, neighbours.distances, spacings, out)
    return out


@kernel
def _fill_statistics(
    found: Residuals, slots: Ints, distances: Floats, spacings: Floats, out: Floats
) -> None:
    for i in range(len(out)):
        # A normal row that is sent as a point does not vouch for itself.
        first = int(distances[i, 0] == 0)
        out[i, NEIGHBOUR] = distances[i, first : first + N_CLOSEST].mean()
        spacing = 0.0
        for slot in slots[i, first:]:
            spacing += spacings[slot]
        out[i, RELATIVE] = distances[i].sum() / spacing
        out[i, MAHALANOBIS] = found.distances[i]
        worst = 0.0
        for z_score in found.z_scores[i]:
            worst = max(worst, abs(z_score))
        out[i, WORST_COLUMN] = worst
