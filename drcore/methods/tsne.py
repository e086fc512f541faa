import itertools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress

EARLY_STEPS = 250
LATE_STEPS = 500
# Above this, interpolation on a grid is quicker than Barnes-Hut. It is openTSNE's own switch.
BARNES_HUT_ROWS = 10_000
_REPORT_EVERY = 25


def usable_perplexity(perplexity: float, n_rows: int) -> float:
    return min(perplexity, (n_rows - 1) / 3)


class Tsne(Method):
    """Keeps each row's nearest neighbours. Distances between clusters mean little."""

    name = "tsne"
    max_rows = 500_000

    perplexity: float = Field(30, ge=1, le=1000)
    """Roughly the number of neighbours that count."""
    library: Literal["opentsne", "sklearn"] = "opentsne"
    """`opentsne` starts from PCA; `sklearn` starts at random, as in the published benchmark."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        import openTSNE
        from sklearn import manifold

        from drcore.methods.isolation import isolated

        perplexity = usable_perplexity(self.perplexity, len(rows))
        if self.library == "sklearn":
            model = manifold.TSNE(perplexity=perplexity, init="random", random_state=seed)
            with isolated(seed):
                return Drawing(model.fit_transform(rows))
        steps = itertools.count(_REPORT_EVERY, _REPORT_EVERY)
        model = openTSNE.TSNE(
            perplexity=perplexity,
            # openTSNE's own PCA start needs two columns with variance.
            initialization=pca_start(rows) * 1e-4
            + np.random.default_rng(seed).normal(0, 1e-6, (len(rows), 2)),
            early_exaggeration_iter=EARLY_STEPS,
            n_iter=LATE_STEPS,
            callbacks=lambda *_: progress(next(steps) / (EARLY_STEPS + LATE_STEPS)),
            callbacks_every_iters=_REPORT_EVERY,
            random_state=seed,
        )
        with isolated(seed):
            fitted = model.fit(rows)
        fitted.gradient_descent_params["callbacks"] = None
        return Drawing(np.array(fitted), own_transform(fitted))


def pca_start(rows: Floats) -> Floats:
    """The first two components, scaled so that the first has deviation 1."""
    from drcore.numerics.linalg import leading_axes, project

    start = project(rows, leading_axes(rows, 2), 2)
    start /= start[:, 0].std()
    return start


def own_transform(fitted: Any) -> Callable[[Floats], Floats]:
    """openTSNE recentres its map when it places points, so they are moved back onto ours."""
    first_row = np.array(fitted[0])

    def transform(points: Floats) -> Floats:
        placed: Floats = np.array(fitted.transform(points))
        placed += first_row - np.array(fitted[0])
        return placed

    return transform
