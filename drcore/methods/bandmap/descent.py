"""Move the rows down the loss: Adam (Kingma and Ba, 2015), with cosine decay."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from drcore.methods.bandmap.gradient import ONE, Layout, new_scratch, single
from drcore.methods.bandmap.graph import Graph, fill_edge_gradient
from drcore.methods.bandmap.loss import Loss
from drcore.methods.bandmap.partners import Partners, fill_distance_gradient
from drcore.methods.bandmap.repulsion import Repulsion
from drcore.numerics.arrays import Ints, Singles
from drcore.numerics.kernels import vector_kernel
from drcore.parallel import chunk_slices, parallel_map
from drcore.support.progress import Progress

# The constants down to the next blank line are all tuned.
# The first steps' length, as a share of the mean distance. A row that starts far out takes it as a
# share of half its radius instead, as it has farther to go.
_LEARNING_RATE = 0.04
# Adam's β₁ and β₂.
_FIRST_MOMENT_DECAY = single(0.9)
_SECOND_MOMENT_DECAY = 0.98
# Where the near band is more than so many times smaller than the whole, the last steps shrink in
# proportion, or they would shake very tight clusters apart.
_TIGHT_CLUSTER_RATIO = 10

# The sums over pairs change slowly, so but for the first steps they are found only this often.
_UPDATE_EVERY = 10
# It only guards against division by zero. Unlike Adam's usual ε, it leaves tiny gradients whole.
_EPSILON = single(1e-30)
_PAIRS_PER_TASK = 1 << 17
_ROWS_PER_TASK = 4096


class _Moments(NamedTuple):
    first: Singles
    second: Singles
    """There is one for each row, not for each coordinate, so that no direction is special."""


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
            parallel_map(_run, tasks)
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
        parallel_map(_run, tasks)
        sum_q = sum(parallel_map(repulsion.push, repulsion.tasks))
        # The sum has each pair twice. It can round to 0 only if no two rows are anywhere near.
        strength = coefficients.repulsion * width * 2 * len(xy) / max(sum_q, 1.0)
        return self._by_pairs + self._by_edges - single(strength) * repulsion.forces


def _run(task: Callable[[], object]) -> None:
    task()


def descend(xy: Singles, gradient: Gradient, steps: int, progress: Progress) -> None:
    """Move `xy` in place."""
    denoised = gradient.loss.denoised
    moments = _Moments(np.zeros_like(xy), np.zeros(len(xy), single))
    rates = (_LEARNING_RATE * np.maximum(denoised.mean_distance, np.hypot(*xy.T) / 2)).astype(
        single
    )
    shrink = min(1.0, _TIGHT_CLUSTER_RATIO * denoised.near_mean_distance / denoised.mean_distance)
    for step in range(steps):
        done = step / steps
        if step % _UPDATE_EVERY == 0:
            progress(done)
        # A plain mean over the first steps takes the place of Adam's bias correction.
        newest = max(1 - _SECOND_MOMENT_DECAY, 1 / (step + 1))
        decay = np.cos(np.pi / 2 * done) ** 2 * shrink**done
        _take_step(gradient.at(xy, step, done), moments, single(newest), rates, single(decay), xy)


@vector_kernel
def _take_step(
    gradient: Singles,
    moments: _Moments,
    newest: np.float32,
    rates: Singles,
    decay: np.float32,
    xy: Singles,
) -> None:
    first, second = moments
    for i in range(len(xy)):
        second[i] += newest * (gradient[i, 0] ** 2 + gradient[i, 1] ** 2 - second[i])
        length = decay * rates[i] / np.sqrt(second[i] + _EPSILON)
        for axis in range(2):
            first[i, axis] += (ONE - _FIRST_MOMENT_DECAY) * (gradient[i, axis] - first[i, axis])
            xy[i, axis] -= length * first[i, axis]
