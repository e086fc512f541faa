"""The whole method: lay out landmarks, then place all other rows against them."""

from dataclasses import dataclass

import numpy as np

from drcore.methods.bandmap.descent import descend
from drcore.methods.bandmap.forces import Layout, Slopes
from drcore.methods.bandmap.landmarks import select
from drcore.methods.bandmap.placement import place
from drcore.methods.bandmap.signal import Signal
from drcore.methods.bandmap.targets import Yardstick
from drcore.methods.bandmap.weights import Weights
from drcore.methods.base import Drawing
from drcore.numerics.arrays import Floats
from drcore.numerics.duplicates import UniqueRows
from drcore.parallel import chunk_slices, parallel_map
from drcore.support.progress import Progress, no_progress, subprogress

_ROWS_PER_TASK = 64
_ROWS_PER_REPORT = 8192


@dataclass(frozen=True)
class _Placer:
    yardstick: Yardstick
    layout: Layout
    slopes: Slopes

    def __call__(self, rows: Floats, progress: Progress = no_progress) -> Floats:
        out = np.empty((len(rows), 2))
        for part in chunk_slices(len(rows), _ROWS_PER_REPORT):
            self._fill(rows[part], out[part])
            progress(part.stop / len(rows))
        return out

    def _fill(self, rows: Floats, out: Floats) -> None:
        def work(span: slice) -> None:
            place(self.yardstick.measure(rows[span]), self.layout, self.slopes, out[span])
            out[span] *= self.yardstick.unit

        parallel_map(work, chunk_slices(len(rows), _ROWS_PER_TASK))


def fit(
    rows: Floats, weights: Weights, steps: int, n_landmarks: int, seed: int, progress: Progress
) -> Drawing:
    distinct = UniqueRows.on_a_map(rows)
    marked, sample = select(rows, distinct, n_landmarks, seed)
    chosen, landmarks = marked.chosen, rows[distinct.first[marked.chosen]]
    yardstick, targets = Yardstick.of(landmarks, marked.shares, len(rows))
    signal = Signal.of(
        landmarks, yardstick, targets, rows[distinct.first[sample.chosen]], sample.shares
    )
    # Placing a row takes about as long as this many steps take for a landmark.
    laying_out = (
        steps * len(chosen) / (steps * len(chosen) + 40 * (len(distinct.first) - len(chosen)))
    )
    layout, slopes = descend(
        yardstick, targets, signal, weights, steps, subprogress(progress, 0, laying_out)
    )
    placer = _Placer(yardstick, layout, slopes)
    if len(chosen) < len(distinct.first):
        unique = rows if len(distinct.first) == len(rows) else rows[distinct.first]
        places = placer(unique, subprogress(progress, laying_out, 1))
    else:
        places = np.empty((len(chosen), 2))
        places[chosen] = np.c_[layout.x, layout.y].astype(np.float64) * yardstick.unit
    return Drawing(places[distinct.of_row], placer)
