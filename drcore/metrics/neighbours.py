"""Whether each row keeps its k nearest neighbours.

Recall is the share of a row's k nearest in the data that are also its k nearest in the embedding.
Trustworthiness (Venna and Kaski, 2001) is 1 − 2 Σ max(0, r − k) / (nk(2n − 3k − 1)), summed over
each row's k nearest in the embedding, where r is their rank among its neighbours in the data.
Continuity is the same with the two spaces swapped.
"""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.values import MetricValue, NamedValues, Undefined, mean_over_rows
from drcore.numerics.arrays import Ints


def neighbour_metrics(evaluation: Evaluation) -> NamedValues:
    n_rows = len(evaluation.embedding)
    for k in evaluation.options.k:
        near = evaluation.neighbourhoods
        yield f"recall_k{k}", recall(evaluation, k)
        yield f"trustworthiness_k{k}", _trustworthiness(near.data_ranks, k, n_rows)
        yield f"continuity_k{k}", _trustworthiness(near.map_ranks, k, n_rows)


def too_few_rows(k: int, n_rows: int) -> Undefined | None:
    reason = f"k = {k} needs more than {k} rows, and there are {n_rows}"
    return Undefined(reason) if k >= n_rows else None


def recall(evaluation: Evaluation, k: int) -> MetricValue:
    n_rows = len(evaluation.embedding)
    kept = evaluation.neighbourhoods.data_ranks[:, :k] <= k
    return too_few_rows(k, n_rows) or mean_over_rows(kept.mean(axis=1), n_rows)


def _trustworthiness(cross_ranks: Ints, k: int, n_rows: int) -> MetricValue:
    if 2 * k >= n_rows:
        return Undefined(f"k = {k} is not below half of the {n_rows} rows")
    excess = np.maximum(cross_ranks[:, :k] - k, 0).sum(axis=1)
    worst = k * (2 * n_rows - 3 * k - 1) / 2
    return mean_over_rows(1 - excess / worst, n_rows)
