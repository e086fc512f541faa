"""The covariance behind the Mahalanobis distance, and the choice of its ridge."""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.linalg import principal_axes

# The candidates, in half decades up to the whole variance of a standardised column.
_RIDGES = np.logspace(-6, 0, 13)
# The choice of ridge ignores one row in this many, the least likely, so that odd rows have no say.
_TRIM_ONE_IN = 100
# Modes keep this share of their offsets from the mean, so that the spread within them dominates
# the covariance, while the directions between them still have some variance.
_MODE_OFFSET = 0.2
# More rows than this cost time and no longer change the estimate.
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Covariance:
    """The pooled within-mode covariance of standardised rows, by its principal axes."""

    variances: Floats
    axes: Floats
    mode_centres: Floats

    @classmethod
    def fit(cls, rows: Floats, row_numbers: Ints, modes: Ints) -> "Covariance":
        """Estimate it from `rows[row_numbers]`. `modes` has an entry for each of `rows`."""
        sample = row_numbers[sample_rows(len(row_numbers), _SAMPLE_ROWS)]
        rows = rows[sample]
        members = np.equal.outer(np.arange(modes.max() + 1), modes[sample])
        sizes = np.maximum(members.sum(axis=1), 1)
        centres = (1 - _MODE_OFFSET) * (members @ rows) / sizes[:, None]
        rows -= centres[modes[sample]]
        return cls(*principal_axes(rows), centres)

    def negative_log_likelihood(self, rows: Floats, modes: Ints, n_columns: int) -> Floats:
        """Gaussian, by row and candidate ridge; doubled, and without its constant term."""
        rows = rows - self.mode_centres[modes]
        along = (rows @ self.axes.T) ** 2
        residual = np.maximum(np.sum(rows**2, axis=1) - along.sum(axis=1), 0)
        variances = self.variances[:, None] + _RIDGES
        uncovered = n_columns - len(self.axes)
        log_determinant = np.log(variances).sum(axis=0) + uncovered * np.log(_RIDGES)
        return np.asarray(along @ (1 / variances) + residual[:, None] / _RIDGES + log_determinant)


def best_ridge(losses: Floats) -> float:
    """The ridge with the least trimmed mean of the held-out rows' negative log-likelihoods."""
    trimmed = np.sort(losses, axis=0)[: len(losses) - len(losses) // _TRIM_ONE_IN]
    return float(_RIDGES[trimmed.mean(axis=0).argmin()])
