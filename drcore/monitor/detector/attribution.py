"""Which columns are at fault, and what they should have been.

If correcting one column would remove most of a point's Mahalanobis distance, the blame goes by how
much each correction would remove. This is reconstruction-based contribution, which names a column
even when only its relation to the others is broken. If several columns have moved, that measure
smears over their healthy relatives, so the blame goes by each column's own z-score instead.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from drcore.monitor.detector.gaussian import residuals
from drcore.monitor.detector.model import N_CLOSEST, N_NEIGHBOURS, Assessment, Detector
from drcore.numerics.arrays import Flags, Floats, Ints, Singles
from drcore.numerics.index import find_neighbours, rows_at
from drcore.numerics.kernels import kernel, vector_kernel
from drcore.numerics.whitening import precision_product

MOST_CONTRIBUTIONS = 10
# An anomaly in which no conditional z-score reaches this lies in a gap that only neighbours see.
_PLAIN_Z = 3.5
# An expected value is the point's own less its excess, of which only rounding would be left for a
# wild one. So it is computed as if the point's z-scores were at most this.
_LARGEST_Z = 1e3
# Neighbours predict a column if their deviation is below this share of the Gaussian's.
_TIGHTER = 1 / 3
# Below this share, their deviation is only single precision's rounding.
_ROUNDING = 1e-3


class Attribution(NamedTuple):
    """Arrays by point and rank, the largest share first. Values are z-scores."""

    features: Ints
    shares: Floats
    expected: Floats
    margins: Floats
    """Half the width of the normal range about the expected value."""


@dataclass(frozen=True)
class Explainer:
    detector: Detector

    def explain(self, assessed: Assessment, scores: Floats, rate: float) -> Attribution:
        """Rank each point's columns. A normal range holds all but `rate` of normal values."""
        points = assessed.points
        found = assessed.residuals
        shares = np.empty_like(points)
        detector = self.detector
        offsets = detector.stage_offsets[assessed.stages] if detector.lessons else 0
        _fill_shares(
            points - offsets, *found, detector.mode_centres, self._inverse_deviations, shares
        )
        anomalies = np.flatnonzero(scores > 1)
        # The less the Gaussian sees of an anomaly, the more say its neighbours have.
        seen = np.abs(found.z_scores[anomalies]).max(axis=1, initial=0) / _PLAIN_Z
        if (in_gap := seen < 1).any():
            chosen = anomalies[in_gap]
            local = self._shares_by_neighbours(assessed, chosen)
            shares[chosen] = local + seen[in_gap, None] * (shares[chosen] - local)
        shape = (len(points), min(MOST_CONTRIBUTIONS, points.shape[1]))
        features = np.zeros(shape, np.int64)
        largest = np.empty(shape)
        _take_largest(shares, features, largest)

        if len(anomalies) and np.abs(points).max() > _LARGEST_Z:
            points = points.clip(-_LARGEST_Z, _LARGEST_Z)
            found = residuals(detector.gaussian, points - offsets)
        ranked = (np.arange(len(points))[:, None], features)
        deviations = self.detector.conditional_deviations[features]
        expected = points[ranked] - found.z_scores[ranked] * deviations
        deviations *= self.detector.mode_factors[found.modes, None]
        if len(anomalies):
            first = (anomalies, 0)
            expected[first], deviations[first] = self._along_curves(
                points[anomalies], features[first], expected[first], deviations[first], in_gap
            )
        return Attribution(
            features, largest, expected, -NormalDist().inv_cdf(rate / 2) * deviations
        )

    def _shares_by_neighbours(self, assessed: Assessment, chosen: Ints) -> Floats:
        """Each column's share of the squared difference from the nearest rows."""
        nearest = rows_at(self.detector.index, assessed.neighbours.slots[chosen, :N_CLOSEST])
        squares = (assessed.points[chosen] * self.detector.index_scales - nearest.mean(axis=1)) ** 2
        return np.asarray(squares / (squares.sum(axis=1, keepdims=True) + 1e-300))

    def _along_curves(
        self, points: Floats, columns: Ints, expected: Floats, deviations: Floats, in_gap: Flags
    ) -> tuple[Floats, Floats]:
        """One column's expected value and deviation for each point, where its relation is curved.

        The rows that are nearest in the other columns then all miss the Gaussian's straight line
        by about the same amount. For a point in a gap, they know better in any case.
        """
        detector = self.detector
        gaussian = detector.gaussian
        points[np.arange(len(points)), columns] = expected
        found = find_neighbours(
            detector.index, points * detector.index_scales, N_NEIGHBOURS, ignored_columns=columns
        )
        offsets = rows_at(detector.index, found.slots) / detector.index_scales - points[:, None]
        misses = np.empty(found.slots.shape)
        for column in set(columns.tolist()):
            unit = (np.arange(points.shape[1]) == column).astype(np.float64)
            slopes = np.empty_like(unit)
            _fill_precision_row(unit, gaussian.axes, gaussian.precisions, slopes)
            slopes *= gaussian.scales
            chosen = columns == column
            misses[chosen] = np.sum(offsets[chosen] * (slopes / slopes[column]), axis=2)
        local = misses.std(axis=1, ddof=1)
        shifts = misses.mean(axis=1)
        curved = (local < _TIGHTER * deviations) & (in_gap | (np.abs(shifts) > local))
        curved &= local > _ROUNDING * deviations
        return expected + curved * shifts, np.where(curved, local, deviations)

    @cached_property
    def _inverse_deviations(self) -> Floats:
        """Of each standardised column by itself, within a mode."""
        gaussian = self.detector.gaussian
        variances = 1 / gaussian.precisions.astype(np.float64) - 1
        by_column = np.einsum("a,ak,ak->k", variances, gaussian.axes, gaussian.axes) + 1
        return np.asarray(gaussian.scales / np.sqrt(by_column))


@vector_kernel
def _fill_precision_row(unit: Floats, axes: Singles, precisions: Singles, out: Floats) -> None:
    for k, value in enumerate(precision_product(unit, axes, precisions, 1.0)):
        out[k] = value


@vector_kernel
def _fill_shares(
    points: Floats,
    modes: Ints,
    distances: Floats,
    z_scores: Floats,
    centres: Floats,
    inverse_deviations: Floats,
    out: Floats,
) -> None:
    for i in range(len(points)):
        centre = centres[modes[i]]
        own_total = conditional_total = 1e-300
        worst = 0.0
        for k in range(len(centre)):
            out[i, k] = ((points[i, k] - centre[k]) * inverse_deviations[k]) ** 2
            own_total += out[i, k]
            conditional_total += z_scores[i, k] ** 2
            worst = max(worst, z_scores[i, k] ** 2)
        single = min(worst / (distances[i] ** 2 + 1e-300), 1.0) ** 2
        for k in range(len(centre)):
            conditional = z_scores[i, k] ** 2 / conditional_total
            out[i, k] = single * conditional + (1 - single) * (out[i, k] / own_total)


@kernel
def _take_largest(shares: Floats, features: Ints, largest: Floats) -> None:
    """Each point's largest shares, in falling order, and their features."""
    largest[:] = -1.0
    last = largest.shape[1] - 1
    for i in range(len(shares)):
        for feature, share in enumerate(shares[i]):
            if share > largest[i, last]:
                rank = last
                while rank and largest[i, rank - 1] < share:
                    largest[i, rank] = largest[i, rank - 1]
                    features[i, rank] = features[i, rank - 1]
                    rank -= 1
                largest[i, rank] = share
                features[i, rank] = feature
