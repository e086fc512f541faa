"""The whole method: lay out landmarks, then place all other rows against them."""

from dataclasses import dataclass

import numpy as np

from drcore.methods.bandmap.denoising import denoise
from drcore.methods.bandmap.descent import optimise_layout
from drcore.methods.bandmap.gradient import Coefficients, Layout
from drcore.methods.bandmap.landmarks import select_landmarks
from drcore.methods.bandmap.placement import place
from drcore.methods.bandmap.targets import LandmarkDistances
from drcore.methods.bandmap.weights import LossWeights
from drcore.methods.base import Drawing
from drcore.numerics.arrays import Floats
from drcore.numerics.duplicates import UniqueRows
from drcore.parallel import chunk_slices, parallel_map
from drcore.support.progress import Progress, no_progress, subprogress

_ROWS_PER_TASK = 64
_ROWS_PER_REPORT = 8192
# For reporting progress: placing a row takes about as long as so many steps take for a landmark.
_STEPS_PER_PLACEMENT = 40


@dataclass(frozen=True)
class _Transform:
    """Places rows on a fitted map, in the data's units."""

    distances: LandmarkDistances
    layout: Layout
    coefficients: Coefficients

    def __call__(self, rows: Floats, progress: Progress = no_progress) -> Floats:
        out = np.empty((len(rows), 2))
        for part in chunk_slices(len(rows), _ROWS_PER_REPORT):
            self._fill(rows[part], out[part])
            progress(part.stop / len(rows))
        return out

    def _fill(self, rows: Floats, out: Floats) -> None:
        def work(span: slice) -> None:
            place(self.distances.targets(rows[span]), self.layout, self.coefficients, out[span])
            out[span] *= self.distances.unit

        parallel_map(work, chunk_slices(len(rows), _ROWS_PER_TASK))


def fit(
    rows: Floats, weights: LossWeights, steps: int, n_landmarks: int, seed: int, progress: Progress
) -> Drawing:
    distinct = UniqueRows.on_a_map(rows)
    chosen, sample = select_landmarks(rows, distinct, n_landmarks, seed)
    landmarks = rows[distinct.first[chosen.indices]]
    distances, targets = LandmarkDistances.of(landmarks, chosen.shares, len(rows))
    denoised = denoise(
        landmarks, distances, targets, rows[distinct.first[sample.indices]], sample.shares
    )
    n_others = len(distinct.first) - len(landmarks)
    layout_work = steps * len(landmarks)
    layout_share = layout_work / (layout_work + _STEPS_PER_PLACEMENT * n_others)
    layout, coefficients = optimise_layout(
        distances, targets, denoised, weights, steps, subprogress(progress, 0, layout_share)
    )
    transform = _Transform(distances, layout, coefficients)
    if n_others:
        unique = rows if len(distinct.first) == len(rows) else rows[distinct.first]
        coordinates = transform(unique, subprogress(progress, layout_share, 1))
    else:
        coordinates = np.empty((len(landmarks), 2))
        coordinates[chosen.indices] = np.c_[layout.x, layout.y].astype(np.float64) * distances.unit
    return Drawing(coordinates[distinct.of_row], transform)
