"""t-SNE (van der Maaten and Hinton, 2008), from openTSNE or scikit-learn."""

import itertools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from drcore.methods.base import Drawing, NeighbourMethod
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress

# openTSNE's default numbers of steps with and without early exaggeration.
EARLY_STEPS = 250
LATE_STEPS = 500
# Above this, interpolation on a grid is quicker than Barnes-Hut. It is openTSNE's own switch.
BARNES_HUT_ROWS = 10_000
# As in openTSNE, the initial layout has this deviation, and a hundredth of it as jitter.
_INITIAL_DEVIATION = 1e-4
_JITTER = 1e-6
_REPORT_EVERY = 25


def usable_perplexity(perplexity: float, n_rows: int) -> float:
    """t-SNE looks at three times `perplexity` neighbours, and there must be that many."""
    return min(perplexity, (n_rows - 1) / 3)


class Tsne(NeighbourMethod):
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
            model = manifold.TSNE(
                perplexity=perplexity, metric=self.metric, init="random", random_state=seed
            )
            with isolated(seed):
                return Drawing(model.fit_transform(rows))
        steps = itertools.count(_REPORT_EVERY, _REPORT_EVERY)
        model = openTSNE.TSNE(
            perplexity=perplexity,
            metric=self.metric,
            # openTSNE's own PCA initialisation fails unless two columns have variance.
            initialization=pca_start(rows - rows.mean(axis=0)) * _INITIAL_DEVIATION
            + np.random.default_rng(seed).normal(0, _JITTER, (len(rows), 2)),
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
