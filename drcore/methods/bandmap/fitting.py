"""The whole method: lay out landmarks by their distances, then move all rows."""

from dataclasses import dataclass

import numpy as np

from drcore.methods.bandmap.crowding import crowding
from drcore.methods.bandmap.denoising import Denoised, denoise
from drcore.methods.bandmap.descent import descend
from drcore.methods.bandmap.gradient import Coefficients, Layout, single
from drcore.methods.bandmap.graph import NeighbourSearch
from drcore.methods.bandmap.landmarks import projection_order, select_landmarks
from drcore.methods.bandmap.loss import Loss
from drcore.methods.bandmap.partners import deal_partners
from drcore.methods.bandmap.placement import place
from drcore.methods.bandmap.search_space import column_scales
from drcore.methods.bandmap.targets import LandmarkDistances, Targets
from drcore.methods.bandmap.weights import LossWeights, balanced, for_distances
from drcore.methods.bandmap.whole_gradient import Gradient
from drcore.methods.base import Drawing
from drcore.numerics.arrays import Floats, Singles
from drcore.numerics.duplicates import UniqueRows
from drcore.parallel import chunk_slices, parallel_map
from drcore.support.progress import Progress, subprogress

# The landmarks' own stage takes this share of `steps` in addition.
_OUTLINE_STEPS = 0.4
# Rows start around their nearest landmark, scattered by this share of the near band's distance.
_SCATTER = 1e-3
# The shares of the work that are done when the search for neighbours begins and ends.
_SEARCH_PROGRESS = (0.05, 0.3)
_ROWS_PER_TASK = 64


@dataclass(frozen=True)
class _Transform:
    """Places rows on a fitted map, in the data's units."""

    distances: LandmarkDistances
    search: NeighbourSearch
    xy: Singles
    layout: Layout
    coefficients: Coefficients

    def __call__(self, rows: Floats) -> Floats:
        out = np.empty((len(rows), 2))

        def work(span: slice) -> None:
            targets = self.distances.targets(rows[span])
            graph = self.search.graph_of(rows[span])
            place(targets, graph, self.xy, self.layout, self.coefficients, out[span])

        parallel_map(work, chunk_slices(len(rows), _ROWS_PER_TASK))
        return out * self.distances.unit


def fit(
    rows: Floats, balance: float, steps: int, n_landmarks: int, seed: int, progress: Progress
) -> Drawing:
    distinct = UniqueRows.on_a_map(rows)
    order = projection_order(rows, distinct, seed)
    chosen, sample = select_landmarks(rows, distinct, order, n_landmarks)
    landmark_rows = distinct.first[chosen.indices]
    landmarks = rows[landmark_rows]
    distances, targets = LandmarkDistances.of(landmarks, chosen.shares)
    denoised = denoise(
        landmarks, distances, targets, rows[distinct.first[sample.indices]], sample.shares
    )
    by_distances = for_distances(float(targets.remote @ chosen.shares) * len(rows))
    begun, searched = _SEARCH_PROGRESS
    outline, pca_losses = _outline(
        landmarks,
        distances,
        targets,
        denoised,
        by_distances,
        steps,
        subprogress(progress, 0, begun),
    )
    crowded = crowding(outline, distances, denoised, rows.shape[1])
    weights = balanced(by_distances, balance, crowded)

    scales = np.ones(rows.shape[1])
    if crowded:
        scales = column_scales(landmarks, distances.nearest_distance)
    search = NeighbourSearch.of(rows, distinct.first[order], scales / distances.unit)
    graph = search.own_graph(rows, subprogress(progress, begun, searched))
    partners = deal_partners(rows, search.order, distances)
    places = np.empty(len(rows), np.int64)
    places[search.order] = np.arange(len(order))
    xy = outline[partners.nearest]
    xy += np.random.default_rng(seed).normal(0, _SCATTER * denoised.near_mean_distance, xy.shape)
    loss = Loss(weights, distances, targets, denoised, len(xy), to_beat=pca_losses)
    gradient = Gradient(loss, places[landmark_rows], partners, graph)
    descend(xy, gradient, steps, subprogress(progress, searched, 1))

    layout = loss.layout(xy[places[landmark_rows]])
    coordinates = xy[places[distinct.first][distinct.of_row]].astype(np.float64) * distances.unit
    return Drawing(coordinates, _Transform(distances, search, xy, layout, loss.coefficients))


def _outline(
    landmarks: Floats,
    distances: LandmarkDistances,
    targets: Targets,
    denoised: Denoised,
    weights: LossWeights,
    steps: int,
    progress: Progress,
) -> tuple[Singles, Floats]:
    """The landmarks' layout by the terms over pairs alone, and the losses of its start by PCA."""
    xy = denoised.initial_layout.astype(single)
    everyone = np.arange(len(xy))
    loss = Loss(weights, distances, targets, denoised, len(xy))
    gradient = Gradient(loss, everyone, deal_partners(landmarks, everyone, distances), None)
    descend(xy, gradient, round(_OUTLINE_STEPS * steps), progress)
    return xy, loss.first_losses
