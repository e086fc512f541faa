"""The detector as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from drcore.monitor.detector.calibration import check_rate
from drcore.monitor.detector.normal_rows import FEWEST_ROWS, run_starts
from drcore.monitor.detector.rounding import Written
from drcore.monitor.detector.training import train_detector
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.blas import single_threaded_blas
from drcore.parallel import chunk_slices, parallel_map
from drcore.preprocessing.geometry import numeric_matrix
from drcore.tables.table import Table


class NoveltyDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """A basemap's verdict without its map or reasons, as a scikit-learn outlier detector.

    It takes finite numbers. For categories, empty cells, reasons and streams, use `drcore.Basemap`.
    Put no scaler before it: it scales columns itself, and must see how their values were rounded.

    Args:
        false_alarm_rate: The share of normal points to flag: above 0, and at most 0.5.

    Attributes:
        offset_: Always -1, the value of `score_samples` on the alarm line.
        n_features_in_: The number of columns seen by `fit`.
        feature_names_in_: Their names, if `fit` was given a data frame whose names are all strings.

    Example:
        >>> import numpy as np
        >>> rows = np.random.default_rng(0).normal(size=(500, 3))
        >>> NoveltyDetector().fit(rows).predict([[0.5, 0.2, -1.1], [0.5, 9.2, -1.1]]).tolist()
        [1, -1]
    """

    def __init__(self, *, false_alarm_rate: float = 0.01) -> None:
        self.false_alarm_rate = false_alarm_rate

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn what is normal.

        Args:
            X: At least 3 normal rows, in time order if they have one.
            y: Ignored. It is there for scikit-learn's pipelines.

        Returns:
            This estimator.

        Raises:
            ValueError: `X` or the rate is not valid.
        """
        check_rate(self.false_alarm_rate)
        rows = self._checked(X, reset=True, ensure_min_samples=FEWEST_ROWS)
        rows = rows[run_starts(rows)]
        with single_threaded_blas():
            self._detector = train_detector(rows, Written(rows)).detector
        self.offset_ = -1.0
        return self

    def score_samples(self, X: Any) -> Floats:
        """Score points in scikit-learn's sense, in which lower is stranger.

        Args:
            X: Points with the same columns as the fitted rows.

        Returns:
            For each point, minus the `score` that a basemap of the same rows would give it.
        """
        check_is_fitted(self)
        check_rate(self.false_alarm_rate)
        points = self._checked(X, reset=False)
        detector = self._detector

        def assess(block: slice) -> Floats:
            widths = detector.resolution.half_widths(points[block])
            return detector.assess(points[block], widths).nonconformity

        blocks = parallel_map(assess, chunk_slices(len(points), detector.points_per_task))
        return -detector.calibration.scores(np.concatenate(blocks), self.false_alarm_rate)

    def decision_function(self, X: Any) -> Floats:
        """Say how far inside the alarm line points lie.

        Args:
            X: Points with the same columns as the fitted rows.

        Returns:
            `score_samples` less `offset_`, which is below 0 for an anomaly.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """Judge points.

        Args:
            X: Points with the same columns as the fitted rows.

        Returns:
            -1 for each anomaly, and 1 for each normal point.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _checked(self, X: Any, **options: object) -> Floats:
        return numeric_matrix(Table(validate_data(self, X, dtype=np.float64, **options)), "X")
