"""What PCA reaches on the same data, against which a map's headline figures are read."""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbourhoods import SinglePrecisionOrder, nearest_others, ranks_among
from drcore.metrics.options import ROW_NEIGHBOURS
from drcore.metrics.pairs import random_pairs
from drcore.metrics.principal import principal_coordinates
from drcore.metrics.report import Metrics
from drcore.metrics.shepard import spearman
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.numerics.arrays import sample_rows

RECALL = f"recall_k{ROW_NEIGHBOURS}"
# These give each figure to about 0.03, which is enough for a comparison in words.
# The near band may hold only a twentieth of the pairs that are drawn.
_PAIRS = 1 << 16
_PAIRS_FOR_RHO = 1 << 13
_QUERIES = 200


def pca_figures(data: Space, evaluation: Evaluation) -> Metrics:
    """Estimates of the overall ρ, the near ρ and recall. They depend on the data alone."""
    drawn = CoordinateSpace.of(principal_coordinates(data, 2))
    n_rows = len(data)
    pairs = random_pairs(n_rows, _PAIRS, np.random.default_rng(0))
    d, e = evaluation.data.pairs(*pairs), drawn.pairs(*pairs)
    near = np.flatnonzero(d <= evaluation.near_band.radius)[:_PAIRS_FOR_RHO]
    magnitudes = data.magnitude, drawn.magnitude
    figures: Metrics = {
        "shepard_full": spearman(d[:_PAIRS_FOR_RHO], e[:_PAIRS_FOR_RHO], *magnitudes),
        "shepard_near": spearman(d[near], e[near], *magnitudes),
        RECALL: None,
    }
    if n_rows > ROW_NEIGHBOURS:
        chosen = sample_rows(len(evaluation.queries), _QUERIES)
        in_data = evaluation.neighbourhoods.in_data[chosen, :ROW_NEIGHBOURS]
        order = SinglePrecisionOrder(drawn)
        in_map = nearest_others(order, evaluation.queries[chosen], n_rows, ROW_NEIGHBOURS)
        figures[RECALL] = float(np.mean(ranks_among(in_map, in_data) > 0))
    return figures
