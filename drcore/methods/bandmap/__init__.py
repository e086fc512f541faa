"""bandmap, our own method: it keeps the order of near and far distances at once.

docs/bandmap.md explains the loss. `fitting` runs the stages, in this order:

    landmarks   chooses the rows that are laid out pair by pair
    targets     measures and ranks the distances from any row to them
    denoising   finds the initial layout, the noise, and the mean distances without it
    descent     moves the landmarks by Adam; `weights` and `loss` define the loss, and `gradient`
                has the kernels that apply it
    placement   places every other row against the fixed landmarks

Throughout, d is a pair's distance in the data and e its distance in the map. Each stage's
constants stand at the top of its module. Those that are called tuned were chosen by trial, mostly
on the published benchmark's six sets, and have no deeper reason.
"""

from pydantic import Field

from drcore.methods.bandmap.weights import LossWeights
from drcore.methods.base import Drawing, Method
from drcore.methods.pca import Pca
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


class BandmapMethod(Method):
    """Keeps near and far distances at once. The default."""

    name = "bandmap"
    keeps_units = True
    merges_duplicates = False

    balance: float = Field(0.5, ge=0, le=1)
    """From 0, far distances above all, to 1, nearest neighbours above all."""
    steps: int = Field(250, ge=10, le=10_000)
    """Optimisation steps."""
    landmarks: int = Field(2000, ge=100, le=10_000)
    """Up to this many rows are laid out pair by pair; the rest are placed against them."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        from drcore.methods.bandmap.fitting import fit

        if rows.shape[1] <= 2:  # The rows already lie in a plane, so PCA keeps every distance.
            return Pca().draw(rows, seed, progress)
        weights = LossWeights().balanced(self.balance)
        return fit(rows, weights, self.steps, self.landmarks, seed, progress)
