"""UMAP (McInnes et al., 2018), from umap-learn."""

from pydantic import Field

from drcore.methods.base import Drawing, NeighbourMethod
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


class Umap(NeighbourMethod):
    """Draws neighbourhoods as compact, well-parted clusters. Sizes and gaps mean little."""

    name = "umap"
    max_rows = 500_000

    n_neighbors: int = Field(15, ge=2, le=1000)
    """The neighbours of each row in the graph."""
    min_dist: float = Field(0.1, ge=0, le=1)
    """How closely rows may be packed."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        import umap

        from drcore.methods.isolation import isolated

        model = umap.UMAP(
            n_neighbors=min(self.n_neighbors, len(rows) - 1),
            min_dist=self.min_dist,
            metric=self.metric,
            random_state=seed,
            n_jobs=1,
            # The layout that users know, and that the published benchmark ran.
            compatibility_layout=True,
        )
        with isolated(seed):
            return Drawing(model.fit_transform(rows), model.transform)
