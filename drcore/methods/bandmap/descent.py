"""Lay out the landmarks: Adam (Kingma and Ba, 2015) over all their pairs, with cosine decay."""

import numpy as np

from drcore.methods.bandmap.denoising import Denoised
from drcore.methods.bandmap.gradient import (
    Coefficients,
    Layout,
    landmark_gradient,
    pair_sums,
    single,
)
from drcore.methods.bandmap.loss import Loss
from drcore.methods.bandmap.targets import LandmarkDistances, Targets
from drcore.methods.bandmap.weights import LossWeights
from drcore.numerics.arrays import Ints
from drcore.parallel import parallel_map
from drcore.support.progress import Progress

# The constants down to the next blank line are all tuned.
# The first steps' length, as a share of the mean distance. A landmark that starts far out takes it
# as a share of half its radius instead, as it has farther to go.
_LEARNING_RATE = 0.06
# Adam's β₁ and β₂.
_FIRST_MOMENT_DECAY = 0.9
_SECOND_MOMENT_DECAY = 0.98
# The finer terms of the loss fade in between these shares of the steps.
_WARMUP = (0.1, 0.4)
# Where the near band is more than so many times smaller than the whole, the last steps shrink in
# proportion, or they would shake very tight clusters apart.
_TIGHT_CLUSTER_RATIO = 10

# The sums over pairs change slowly, so after the first few steps they are found only this often.
_UPDATE_EVERY = 5
# It only guards against division by zero. Unlike Adam's usual ε, it leaves tiny gradients whole.
_EPSILON = 1e-30
_ROWS_PER_TASK = 500


def optimise_layout(
    distances: LandmarkDistances,
    targets: Targets,
    denoised: Denoised,
    weights: LossWeights,
    steps: int,
    progress: Progress,
) -> tuple[Layout, Coefficients]:
    """The landmarks' layout, and the last coefficients, by which other rows are then placed."""
    xy = denoised.initial_layout.T.astype(single, order="C")
    layout = Layout(xy[0], xy[1], distances.shares, targets.remote)  # Its x and y are views.
    loss = Loss(weights, distances.near_bands, denoised, layout, distances.n_rows)
    tasks = _tasks(len(layout.x))
    first_moment = np.zeros(xy.shape)
    # There is one for each landmark, not for each coordinate, so that no direction is special.
    second_moment = np.zeros(len(layout.x))
    learning_rates = _LEARNING_RATE * np.maximum(denoised.mean_distance, np.hypot(*xy) / 2)
    shrink = min(1.0, _TIGHT_CLUSTER_RATIO * denoised.near_mean_distance / denoised.mean_distance)
    for step in range(steps):
        done = step / steps
        if step % _UPDATE_EVERY == 0 or step < _UPDATE_EVERY:
            sums = parallel_map(
                lambda rows: pair_sums(rows, layout, targets, loss.coefficients), tasks
            )
            moments, histogram = (np.sum(part, axis=0) for part in zip(*sums, strict=True))
            loss.update(moments, histogram, warmup=float(np.interp(done, _WARMUP, (0, 1))))
            progress(done)
        parts = parallel_map(
            lambda rows: landmark_gradient(rows, layout, targets, loss.coefficients), tasks
        )
        gradient = np.sum(parts, axis=0, dtype=np.float64)
        first_moment += (1 - _FIRST_MOMENT_DECAY) * (gradient - first_moment)
        # A plain mean over the first steps takes the place of Adam's bias correction.
        newest = max(1 - _SECOND_MOMENT_DECAY, 1 / (step + 1))
        second_moment += newest * (np.sum(gradient**2, axis=0) - second_moment)
        decay = np.cos(np.pi / 2 * done) ** 2 * shrink**done
        xy -= decay * learning_rates * first_moment / np.sqrt(second_moment + _EPSILON)
    return layout, loss.coefficients


def _tasks(n_landmarks: int) -> list[Ints]:
    """Landmark i has i pairs, so dealing landmarks in turn evens out the work."""
    n_tasks = 2 * max(1, round(n_landmarks / _ROWS_PER_TASK / 2))
    return [np.arange(first, n_landmarks, n_tasks) for first in range(n_tasks)]
