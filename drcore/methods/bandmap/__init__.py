"""bandmap, our own method: it keeps the order of near and far distances at once."""

from pydantic import Field

from drcore.methods.bandmap.weights import Weights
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

        if rows.shape[1] <= 2:  # Nothing needs to give.
            return Pca().draw(rows, seed, progress)
        weights = Weights().balanced(self.balance)
        return fit(rows, weights, self.steps, self.landmarks, seed, progress)
