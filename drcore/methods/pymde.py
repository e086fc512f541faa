"""Minimum-distortion embedding of all distances, from PyMDE."""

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

        # This is the problem that `preserve_distances` sets up. That function is not used, because
        # it holds every pair's difference in every column in memory.
        constraint = pymde.Standardized()
        distances = condensed_distances(rows)
        distances *= float(constraint.natural_length(len(rows), 2)) / np.sqrt(np.mean(distances**2))
        with isolated(seed):
            pymde.seed(seed)
            loss = pymde.losses.Absolute(torch.from_numpy(distances.astype(np.float32)))
            problem = pymde.MDE(len(rows), 2, pymde.all_edges(len(rows)), loss, constraint)
            return Drawing(problem.embed(max_iter=self.iterations).numpy())
