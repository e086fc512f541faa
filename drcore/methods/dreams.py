"""DREAMS: t-SNE that is regularised toward PCA at every step.

The regulariser follows the first author's code rather than the paper's loss: its weight is λ², and
it gets neither momentum nor gains. openTSNE would pass it through both, hence a loop of our own.
"""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from drcore.methods import tsne
from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress

# These are all openTSNE's defaults, so that λ = 0 gives plain t-SNE.
_EXAGGERATIONS = tsne.EARLY_STEPS * [12.0] + tsne.LATE_STEPS * [1.0]
_MOMENTUM = 0.8
_LONGEST_STEP = 5.0
_BARNES_HUT_THETA = 0.5
# Delta-bar-delta: a coordinate's gain rises while it keeps its direction, and decays if it turns.
_GAIN_RISE = 0.2
_GAIN_DECAY = 0.8
_LEAST_GAIN = 0.01


class Dreams(Method):
    """t-SNE pulled toward PCA: sharp neighbourhoods in a steadier overall layout."""

    name = "dreams"
    max_rows = tsne.Tsne.max_rows

    perplexity: float = Field(30, ge=1, le=1000)
    """Roughly the number of neighbours that count."""
    regularization: float = Field(0.15, ge=0, le=0.7)
    """λ, the pull toward PCA; 0 is plain t-SNE."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        import openTSNE

        from drcore.methods.isolation import isolated

        objective = (
            openTSNE.tsne.kl_divergence_bh
            if len(rows) < tsne.BARNES_HUT_ROWS
            else openTSNE.tsne.kl_divergence_fft
        )
        with isolated(seed):
            affinities = openTSNE.affinity.MultiscaleMixture(
                rows, [tsne.usable_perplexity(self.perplexity, len(rows))], random_state=seed
            )
            scaled = {factor: affinities.P * factor for factor in set(_EXAGGERATIONS)}

            def gradient(layout: Floats, exaggeration: float) -> Floats:
                options = {"dof": 1, "bh_params": {"theta": _BARNES_HUT_THETA}, "fft_params": {}}
                return np.asarray(objective(layout, scaled[exaggeration], **options)[1])

            layout = self._descend(tsne.pca_start(rows), gradient, progress)
        return Drawing(
            layout, tsne.own_transform(openTSNE.TSNEEmbedding(layout.copy(), affinities))
        )

    def _descend(
        self, pca: Floats, gradient_at: Callable[[Floats, float], Floats], progress: Progress
    ) -> Floats:
        strength = self.regularization
        layout = pca.copy()
        step = np.zeros_like(layout)
        gains = np.ones_like(layout)
        for number, exaggeration in enumerate(_EXAGGERATIONS):
            gradient = gradient_at(layout, exaggeration)
            same_way = np.sign(step) != np.sign(gradient)
            gains = np.where(same_way, gains + _GAIN_RISE, _GAIN_DECAY * gains + _LEAST_GAIN)
            step = _MOMENTUM * step - len(layout) / exaggeration * gains * gradient
            step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP, 1)
            scale = np.linalg.norm(layout) / np.linalg.norm(pca)
            regulariser = 2 / exaggeration * (layout - scale * pca)
            layout += (1 - strength) * step - strength**2 * regulariser
            layout -= layout.mean(axis=0)
            progress((number + 1) / len(_EXAGGERATIONS))
        return layout
