"""Principal component analysis."""

from functools import partial

from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


class Pca(Method):
    """The first two principal components: a linear view, and the quickest."""

    name = "pca"
    keeps_units = True
    seeded = False
    merges_duplicates = False

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        from drcore.numerics.linalg import leading_axes, project

        axes = leading_axes(rows, 2)
        return Drawing(project(rows, axes, 2), partial(project, axes=axes, n_components=2))
