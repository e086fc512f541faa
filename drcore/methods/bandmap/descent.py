"""Move the rows down the loss: Adam (Kingma and Ba, 2015), with cosine decay."""

from typing import NamedTuple

import numpy as np

from drcore.methods.bandmap.gradient import ONE, single
from drcore.methods.bandmap.whole_gradient import Gradient
from drcore.numerics.arrays import Singles
from drcore.numerics.kernels import vector_kernel
from drcore.support.progress import Progress

# The constants down to the next blank line are all tuned.
# The first steps' length, as a share of the mean distance. A row that starts far out takes it as a
# share of half its radius instead, as it has farther to go.
_LEARNING_RATE = 0.04
# Adam's β₁. The second moment is a plain mean over the steps so far, and needs no β₂.
_MOMENTUM = single(0.9)

_REPORT_EVERY = 5
# It only guards against division by zero. Unlike Adam's usual ε, it leaves tiny gradients whole.
_EPSILON = single(1e-30)


class _Moments(NamedTuple):
    first: Singles
    second: Singles
    """There is one for each row, not for each coordinate, so that no direction is special."""


def descend(xy: Singles, gradient: Gradient, steps: int, progress: Progress) -> None:
    """Move `xy` in place."""
    denoised = gradient.loss.denoised
    moments = _Moments(np.zeros_like(xy), np.zeros(len(xy), single))
    rates = (_LEARNING_RATE * np.maximum(denoised.mean_distance, np.hypot(*xy.T) / 2)).astype(
        single
    )
    for step in range(steps):
        done = step / steps
        if step % _REPORT_EVERY == 0:
            progress(done)
        decay = single(np.cos(np.pi / 2 * done) ** 2)
        _take_step(gradient.at(xy, step, done), moments, single(1 / (step + 1)), rates, decay, xy)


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
            first[i, axis] += (ONE - _MOMENTUM) * (gradient[i, axis] - first[i, axis])
            xy[i, axis] -= length * first[i, axis]
