"""bandmap as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from drcore.methods.bandmap import BandmapMethod
from drcore.methods.embedding import draw
from drcore.methods.registry import configure
from drcore.numerics.arrays import LARGEST_SEED, Floats
from drcore.preprocessing.geometry import numeric_matrix
from drcore.support.progress import Progress, no_progress
from drcore.tables.table import Table

_DEFAULTS = BandmapMethod()


class BandMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A 2-D map that keeps distances and shows groups, as a scikit-learn transformer.

    docs/bandmap.md explains the method. To judge new rows as well as place them, use
    `drcore.Basemap`.

    Args:
        balance: From 0, far distances above all, to 1, nearest neighbours above all.
        steps: Optimisation steps, from 10 to 10,000.
        landmarks: The size of the sample of rows to which every row keeps its distances. From 100
            to 10,000; time and memory grow with its square.
        random_state: The seed of the choice of landmarks, a NumPy `RandomState` to draw one from,
            or None to draw one from NumPy's global generator.

    Attributes:
        embedding_: The coordinates of the fitted rows, of shape (n_rows, 2).
        n_features_in_: The number of columns seen by `fit`.
        feature_names_in_: Their names, if `fit` was given a data frame whose names are all strings.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> rows = load_iris().data
        >>> fitted = BandMap().fit(rows[:100])
        >>> fitted.transform(rows[100:]).shape
        (50, 2)
    """

    _n_features_out = 2

    def __init__(
        self,
        *,
        balance: float = _DEFAULTS.balance,
        steps: int = _DEFAULTS.steps,
        landmarks: int = _DEFAULTS.landmarks,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.balance = balance
        self.steps = steps
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: object = None, *, progress: Progress = no_progress) -> Self:
        """Draw the map, and keep its coordinates in `embedding_`.

        Args:
            X: A matrix of finite numbers, of shape (n_rows, n_columns).
            y: Ignored. It is there for scikit-learn's pipelines.
            progress: Called with the share of the work done. An exception from it stops the fit.

        Returns:
            This estimator.

        Raises:
            ValueError: `X` or a parameter is not valid.
        """
        params = self.get_params()
        if not isinstance(seed := params.pop("random_state"), int | np.integer):
            seed = check_random_state(seed).randint(LARGEST_SEED)
        method = configure(BandmapMethod.name, params)
        self._drawing = draw(method, self._checked(X, reset=True), int(seed), progress)
        self.embedding_ = self._drawing.coordinates
        return self

    def fit_transform(
        self, X: Any, y: object = None, *, progress: Progress = no_progress
    ) -> Floats:
        """Draw the map, and return its coordinates.

        Args:
            X: A matrix of finite numbers, of shape (n_rows, n_columns).
            y: Ignored. It is there for scikit-learn's pipelines.
            progress: Called with the share of the work done. An exception from it stops the fit.

        Returns:
            A copy of `embedding_`.
        """
        return self.fit(X, progress=progress).embedding_.copy()

    def transform(self, X: Any) -> Floats:
        """Place new rows on the fitted map, each on its own. The map does not move.

        Args:
            X: A matrix with the same columns as the fitted one.

        Returns:
            Two coordinates for each row.
        """
        check_is_fitted(self)
        assert self._drawing.transform is not None
        return self._drawing.transform(self._checked(X, reset=False))

    def _checked(self, X: Any, *, reset: bool) -> Floats:
        table = Table(validate_data(self, X, reset=reset, dtype=np.float64))
        return numeric_matrix(table, "X")
