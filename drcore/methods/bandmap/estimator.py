"""bandmap as a scikit-learn estimator."""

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
    """A 2-D map that keeps near and far distances at once. docs/bandmap.md has the parameters.

    After `fit`, `embedding_` holds the coordinates. `transform` places each new row on its own
    against the fitted map, which does not move. To judge new rows too, use `drcore.Basemap`.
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
        self.balance, self.steps, self.landmarks = balance, steps, landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: object = None, *, progress: Progress = no_progress) -> Self:
        """`progress` is called with the share of the work done; an exception from it cancels."""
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
        return self.fit(X, progress=progress).embedding_.copy()

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        assert self._drawing.transform is not None
        return self._drawing.transform(self._checked(X, reset=False))

    def _checked(self, X: Any, *, reset: bool) -> Floats:
        table = Table(validate_data(self, X, reset=reset, dtype=np.float64))
        return numeric_matrix(table, "X")
