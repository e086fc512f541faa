"""Estimating the covariance that the modes share, and judging rows that were held out from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drcore.monitor.detector.gaussian import Gaussian, Residuals
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.clusters import cluster_means
from drcore.numerics.linalg import principal_axes
from drcore.parallel import parallel_map

# The candidates, in half decades up to the whole variance of a standardised column.
_RIDGES = np.logspace(-6, 0, 13)
# The choice of ridge ignores one row in this many, the least likely, so that odd rows have no say.
_TRIM_ONE_IN = 100
# Modes keep this share of their offsets from the mean, so that the spread within them dominates
# the covariance, while the directions between them still have some variance. With much more, a
# fault along such a direction would pass for the way to another mode.
_MODE_OFFSET = 0.05


@dataclass(frozen=True)
class Covariance:
    """The pooled within-mode covariance of rows, plus noise in each column, plus extra directions.

    All that follows the fit is done along the principal axes, so its cost does not grow with the
    number of columns where those outnumber the rows.
    """

    scales: Floats
    """What each column is multiplied by, so that its noise has a variance of 1."""
    axes: Floats
    variances: Floats
    """Along the axes, without the noise."""
    coordinates: Floats
    """The scaled rows, along the axes."""
    modes: Ints
    extra: Floats
    """The extra directions along the axes, each as long as its standard deviation."""

    @classmethod
    def fit(
        cls, rows: Floats, modes: Ints, noise: Floats, extra: Floats | None = None
    ) -> Covariance:
        """`noise` is a variance for each column. `extra` has combinations of the rows as rows."""
        scales = noise**-0.5
        extra = np.empty((0, len(scales))) if extra is None else extra * scales
        scaled = rows * scales
        factor = np.vstack([_within_modes(scaled, modes), extra * len(rows) ** 0.5])
        variances, axes = principal_axes(factor)
        variances *= len(factor) / len(rows)
        return cls(scales, axes, variances, scaled @ axes.T, modes, extra @ axes.T)

    def with_noise(self, factor: float) -> Covariance:
        """The same rows with this many times the noise, which leaves the axes as they are."""
        shrink = factor**-0.5
        return replace(
            self,
            scales=self.scales * shrink,
            variances=self.variances / factor,
            coordinates=self.coordinates * shrink,
            extra=self.extra * shrink,
        )

    @cached_property
    def centres(self) -> Floats:
        """Each mode's centre, along the axes."""
        return cluster_means(self.coordinates, self.modes)

    @cached_property
    def precisions(self) -> Floats:
        return 1 / (self.variances + 1)

    @cached_property
    def conditional_deviations(self) -> Floats:
        """As in `Gaussian`: for the scaled columns."""
        squares = self.axes**2
        uncovered = np.maximum(1 - squares.sum(axis=0), 0) * (len(self.axes) < len(self.scales))
        return np.asarray((self.precisions @ squares + uncovered) ** -0.5)

    @cached_property
    def offsets(self) -> Floats:
        """Each fitted row less its mode's centre, along the axes."""
        return np.asarray(self.coordinates - self.centres[self.modes])

    def model(self) -> Gaussian:
        """The form that judges points."""
        return Gaussian(
            scales=self.scales,
            axes=self.axes.astype(np.float32, order="C"),
            precisions=self.precisions.astype(np.float32),
            centres=self.centres.astype(np.float32),
            conditional_deviations=self.conditional_deviations,
        )

    @cached_property
    def z_scores(self) -> Floats:
        """The fitted rows' conditional z-scores, as in `Residuals`."""
        return np.asarray(self.offsets * self.precisions @ self.axes * self.conditional_deviations)

    def held_out(self, folds: Ints) -> Residuals:
        """The fitted rows' residuals, each by a covariance and centres without its fold."""
        shape = (len(folds), len(self.scales))
        out = Residuals(self.modes.copy(), np.empty(len(folds)), np.empty(shape))

        def judge(fold: int) -> None:
            test = folds == fold
            variances, rotation, offsets = self._without(test)
            weighted = offsets / (variances + 1)
            out.distances[test] = np.sqrt(np.sum(weighted * offsets, axis=1))
            out.z_scores[test] = weighted @ rotation.T @ self.axes * self.conditional_deviations

        parallel_map(judge, np.unique(folds).tolist())
        return out

    def best_ridge(self, folds: Ints, n_varying: int) -> float:
        """The multiple of the noise under which held-out rows are most likely, as a Gaussian's."""

        def negative_log_likelihood(fold: int) -> Floats:
            variances, _, offsets = self._without(folds == fold)
            totals = variances[:, None] + _RIDGES
            uncovered = max(n_varying - len(variances), 0) * np.log(_RIDGES)
            return np.asarray(offsets**2 @ (1 / totals) + np.log(totals).sum(axis=0) + uncovered)

        losses = np.concatenate(parallel_map(negative_log_likelihood, np.unique(folds).tolist()))
        trimmed = np.sort(losses, axis=0)[: len(losses) - len(losses) // _TRIM_ONE_IN]
        return float(_RIDGES[trimmed.mean(axis=0).argmin()])

    def _without(self, test: Flags) -> tuple[Floats, Floats, Floats]:
        """The other rows' principal variances and axes, and the test rows' offsets along those."""
        train = self.coordinates[~test]
        within = _within_modes(train, self.modes[~test])
        scatter = within.T @ within / len(train) + self.extra.T @ self.extra
        variances, rotation = np.linalg.eigh(scatter)
        centres = cluster_means(train, self.modes[~test], len(self.centres))
        offsets = (self.coordinates[test] - centres[self.modes[test]]) @ rotation
        return np.maximum(variances, 0), rotation, offsets


def _within_modes(rows: Floats, modes: Ints) -> Floats:
    return np.asarray(rows - (1 - _MODE_OFFSET) * cluster_means(rows, modes)[modes])
