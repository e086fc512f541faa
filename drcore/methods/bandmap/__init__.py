"""bandmap, our own method: it keeps the order of near and far distances at once.

docs/bandmap.md explains the loss. `fitting` runs the stages, in this order:

    landmarks   chooses the sample to which every row keeps its distances
    targets     measures and ranks the distances from any row to them
    denoising   finds the initial layout, the noise, and the mean distances without it
    descent     moves the landmarks by Adam, to keep their distances
    crowding    judges by that layout how much neighbours must count
    graph       finds every row's neighbours, in the `search_space`
    descent     moves all rows, each against its `partners` and along its edges
    placement   places new rows on the finished map

`weights` and `loss` define the loss. `whole_gradient` adds up the kernels of `gradient`,
`graph` and `repulsion`.

Throughout, d is a pair's distance in the data and e its distance in the map. Each stage's
constants stand at the top of its module. Those that are called tuned were chosen by trial, on the
published benchmark's sets and on five real ones, and have no deeper reason.
"""

from pydantic import Field

from drcore.methods.base import Drawing, Method
from drcore.methods.pca import Pca
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


class BandmapMethod(Method):
    """Keeps near and far distances, and shows groups. The default."""

    name = "bandmap"
    keeps_units = True
    merges_duplicates = False

    balance: float = Field(0.5, ge=0, le=1)
    """From 0, far distances above all, to 1, nearest neighbours above all."""
    steps: int = Field(200, ge=10, le=10_000)
    """Optimisation steps."""
    landmarks: int = Field(2000, ge=100, le=10_000)
    """The size of the sample of rows to which every row keeps its distances."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        from drcore.methods.bandmap.fitting import fit

        if rows.shape[1] <= 2:  # The rows already lie in a plane, so PCA keeps every distance.
            return Pca().draw(rows, seed, progress)
        return fit(rows, self.balance, self.steps, self.landmarks, seed, progress)
