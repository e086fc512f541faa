"""Isomap (Tenenbaum et al., 2000), from scikit-learn."""

from pydantic import Field

from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


class Isomap(Method):
    """Keeps distances along a neighbour graph: for data on one connected, curved surface."""

    name = "isomap"
    keeps_units = True
    seeded = False
    max_rows = 10_000

    n_neighbors: int = Field(15, ge=1, le=1000)
    """The neighbours of each row in the graph."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        from sklearn import manifold

        from drcore.methods.isolation import isolated

        model = manifold.Isomap(n_neighbors=min(self.n_neighbors, len(rows) - 1))
        with isolated(seed):
            return Drawing(model.fit_transform(rows), model.transform)
