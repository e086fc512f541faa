"""Lay out the landmarks: Adam over all their pairs."""

import numpy as np

from drcore.methods.bandmap.forces import Layout, Slopes, gradient, single, survey
from drcore.methods.bandmap.loss import Loss
from drcore.methods.bandmap.signal import Signal
from drcore.methods.bandmap.targets import Targets, Yardstick
from drcore.methods.bandmap.weights import Weights
from drcore.parallel import parallel_map
from drcore.support.progress import Progress

_FIRST_STEP = 0.06
_MOMENTUM, _POWER_MEMORY = 0.9, 0.98
_DETAIL_RAMP = (0.1, 0.4)
_RENEW_EVERY = 5
_ROWS_PER_TASK = 500


def descend(
    yardstick: Yardstick,
    targets: Targets,
    signal: Signal,
    weights: Weights,
    steps: int,
    progress: Progress,
) -> tuple[Layout, Slopes]:
    places = signal.start.T.astype(single, order="C")
    layout = Layout(places[0], places[1], yardstick.shares, targets.remote)
    loss, n_rows = Loss(weights, yardstick.bands, signal, layout, yardstick.n_rows), len(layout.x)
    # Row i has i pairs, so dealing rows in turn evens out the work.
    n_tasks = 2 * max(1, round(n_rows / _ROWS_PER_TASK / 2))
    tasks = [np.arange(first, n_rows, n_tasks) for first in range(n_tasks)]
    momentum, power = np.zeros((2, n_rows)), np.zeros(n_rows)
    strides = _FIRST_STEP * np.maximum(signal.size, np.hypot(*places) / 2)
    # Very tight clusters need their last steps to be small in proportion.
    finesse = min(1.0, 10 * signal.near_size / signal.size)
    for step in range(steps):
        done = step / steps
        if step % _RENEW_EVERY == 0 or step < _RENEW_EVERY:
            sums = parallel_map(lambda rows: survey(rows, layout, targets, loss.slopes), tasks)
            moments, histogram = (np.sum(part, axis=0) for part in zip(*sums, strict=True))
            loss.renew(moments, histogram, detail=float(np.interp(done, _DETAIL_RAMP, (0, 1))))
            progress(done)
        parts = parallel_map(lambda rows: gradient(rows, layout, targets, loss.slopes), tasks)
        slope = np.sum(parts, axis=0, dtype=np.float64)
        momentum += (1 - _MOMENTUM) * (slope - momentum)
        # One second moment for each row, not each axis, so that no direction is special.
        power += max(1 - _POWER_MEMORY, 1 / (step + 1)) * (np.sum(slope**2, axis=0) - power)
        rate = np.cos(np.pi / 2 * done) ** 2 * finesse**done
        places -= rate * strides * momentum / np.sqrt(power + 1e-30)
    return layout, loss.slopes
