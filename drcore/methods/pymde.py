import numpy as np
from pydantic import Field

from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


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
        import torch

        from drcore.methods.isolation import isolated
        from drcore.numerics.distances import condensed_distances

        # What `preserve_distances` sets up. It would hold every pair's difference in every column.
        constraint, distances = pymde.Standardized(), condensed_distances(rows)
        distances *= float(constraint.natural_length(len(rows), 2)) / np.sqrt(np.mean(distances**2))
        with isolated(seed):
            pymde.seed(seed)
            loss = pymde.losses.Absolute(torch.from_numpy(distances.astype(np.float32)))
            problem = pymde.MDE(len(rows), 2, pymde.all_edges(len(rows)), loss, constraint)
            return Drawing(problem.embed(max_iter=self.iterations).numpy())
