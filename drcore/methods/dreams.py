"""DREAMS: t-SNE that is pulled toward PCA at every step.

The pull follows the first author's code rather than the paper's loss: it is λ² strong and gets
neither momentum nor gains. openTSNE would pass it through both, hence a loop of our own.
"""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from drcore.methods import tsne
from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress

_EXAGGERATIONS = tsne.EARLY_STEPS * [12.0] + tsne.LATE_STEPS * [1.0]
_MOMENTUM = 0.8
_LONGEST_STEP = 5.0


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
                options = {"dof": 1, "bh_params": {"theta": 0.5}, "fft_params": {}}
                return np.asarray(objective(layout, scaled[exaggeration], **options)[1])

            layout = self._descend(tsne.pca_start(rows), gradient, progress)
        return Drawing(
            layout, tsne.own_transform(openTSNE.TSNEEmbedding(layout.copy(), affinities))
        )

    def _descend(
        self, anchor: Floats, gradient: Callable[[Floats, float], Floats], progress: Progress
    ) -> Floats:
        layout, strength = anchor.copy(), self.regularization
        step, gains = np.zeros_like(layout), np.ones_like(layout)
        for number, exaggeration in enumerate(_EXAGGERATIONS):
            slope = gradient(layout, exaggeration)
            gains = np.where(np.sign(step) != np.sign(slope), gains + 0.2, 0.8 * gains + 0.01)
            step = _MOMENTUM * step - len(layout) / exaggeration * gains * slope
            step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP, 1)
            stretch = np.linalg.norm(layout) / np.linalg.norm(anchor)
            pull = 2 / exaggeration * (layout - stretch * anchor)
            layout += (1 - strength) * step - strength**2 * pull
            layout -= layout.mean(axis=0)
            progress((number + 1) / len(_EXAGGERATIONS))
        return layout
