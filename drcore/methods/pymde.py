import numpy as np
from pydantic import Field

from drcore.arrays import Floats
from drcore.methods.base import Drawing, Method
from drcore.progress import Progress


class Pymde(Method):
    """Fits the distances of all pairs, in a layout of unit variance."""

    name = "pymde"
    max_rows = 10_000
    extra = "torch"
    modules = ("pymde", "torch")

    iterations: int = Field(300, ge=1, le=10_000)
    """The most iterations of the solver."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        import pymde

        from drcore.methods.isolation import isolated

        with isolated(seed):
            pymde.seed(seed)
            data = rows.astype(np.float32)
            problem = pymde.preserve_distances(data, constraint=pymde.Standardized())
            return Drawing(problem.embed(max_iter=self.iterations).numpy())
