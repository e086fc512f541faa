"""The gradient of the whole loss: the kernels' parts, found side by side and added up."""

from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np

from drcore.methods.bandmap.gradient import ONE, Layout, new_scratch, single
from drcore.methods.bandmap.graph import Graph, fill_edge_gradient
from drcore.methods.bandmap.loss import Loss
from drcore.methods.bandmap.partners import Partners, fill_distance_gradient
from drcore.methods.bandmap.repulsion import Repulsion
from drcore.numerics.arrays import Ints, Singles
from drcore.parallel import chunk_slices, parallel_map

# The sums over pairs change slowly, so but for the first steps they are found only this often.
_UPDATE_EVERY = 10
_PAIRS_PER_TASK = 1 << 17
_ROWS_PER_TASK = 4096


class Gradient:
    """The whole gradient for each row, per unit of its share. Without a graph it has only the
    terms over pairs."""

    def __init__(self, loss: Loss, landmarks: Ints, partners: Partners, graph: Graph | None):
        """`landmarks` are their rows in the layout."""
        self.loss = loss
        self._landmarks = landmarks
        self._partners = partners
        self._graph = graph
        _, n_rows, self._block_size = partners.distance.shape
        self._repulsion = Repulsion(n_rows)
        self._by_pairs, self._by_edges = np.zeros((2, n_rows, 2), single)

    def at(self, xy: Singles, step: int, done: float) -> Singles:
        """`done` is the share of the steps that have been taken."""
        layout = self.loss.layout(xy[self._landmarks])
        if step % _UPDATE_EVERY == 0 or step in (2, 5):
            self.loss.update(layout, done)
        coefficients = self.loss.coefficients
        dealt = self._partners.landmarks
        blocks = Layout(
            layout.x[dealt], layout.y[dealt], self._partners.shares, layout.remote[dealt]
        )

        def pairs(span: slice) -> None:
            fill_distance_gradient(
                span.start,
                span.stop,
                step,
                self._partners,
                blocks,
                xy,
                coefficients,
                new_scratch(self._block_size),
                self._by_pairs,
            )

        spans = chunk_slices(len(xy), _PAIRS_PER_TASK // self._block_size)
        tasks: list[Callable[[], object]] = [partial(pairs, span) for span in spans]
        if self._graph is None:
            parallel_map(call, tasks)
            return self._by_pairs
        tasks += [
            partial(
                fill_edge_gradient,
                span.start,
                span.stop,
                self._graph,
                xy,
                coefficients,
                self._by_edges,
            )
            for span in chunk_slices(len(xy), _ROWS_PER_TASK)
        ]
        width = float(coefficients.sharpness) ** -0.5
        repulsion = self._repulsion
        # The tree is built by one thread, while the others start on the rest.
        tasks.insert(0, partial(repulsion.rebuild, xy, width))
        parallel_map(call, tasks)
        sum_q = sum(parallel_map(repulsion.push, repulsion.tasks))
        # The sum has each pair twice. It can round to 0 only if no two rows are anywhere near.
        sum_q = min(max(sum_q, 1.0), self.loss.largest_kernel_sum)
        strength = coefficients.repulsion * width * 2 * len(xy) / sum_q
        by_neighbours = self._by_edges - single(strength) * repulsion.forces
        # Neighbours would hold an outlier inside their cluster, and shrink a remote group to a dot.
        by_neighbours *= ONE - self._partners.remote[:, None]
        return np.asarray(self._by_pairs + by_neighbours)
