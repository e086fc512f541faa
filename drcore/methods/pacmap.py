"""PaCMAP (Wang et al., 2021), from its authors' package."""

import logging

import numpy as np
from pydantic import Field

from drcore.methods.base import Drawing, Method
from drcore.methods.pca import Pca
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress

# Its kernels take the seed as a signed 32-bit number.
_SEEDS = 2**31


class Pacmap(Method):
    """Compact clusters like UMAP's, in a somewhat truer overall layout."""

    name = "pacmap"
    max_rows = 500_000

    n_neighbors: int = Field(10, ge=2, le=1000)
    """The neighbours that attract each row."""
    mid_near_ratio: float = Field(0.5, ge=0, le=10)
    """Pairs that keep the overall layout, for each neighbour."""
    further_ratio: float = Field(2.0, ge=1, le=10)
    """Pairs that repel, for each neighbour."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        import pacmap

        from drcore.methods.isolation import isolated

        # It logs a warning whenever it is given a seed.
        logging.getLogger("pacmap").setLevel(logging.ERROR)
        # Its PCA initialisation needs two columns.
        widened = np.pad(rows, ((0, 0), (0, max(0, 2 - rows.shape[1]))))
        # A row needs enough other rows for all of its pairs.
        room = (len(rows) - 1) // (1 + self.mid_near_ratio + self.further_ratio)
        if room < 1:
            return Pca().draw(rows, seed, progress)
        with isolated(seed):
            model = pacmap.PaCMAP(
                n_neighbors=min(self.n_neighbors, int(room)),
                MN_ratio=self.mid_near_ratio,
                FP_ratio=self.further_ratio,
                random_state=seed % _SEEDS,
            )
            return Drawing(model.fit_transform(widened))
