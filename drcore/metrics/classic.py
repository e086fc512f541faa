"""Further measures that papers cite, as ZADU 0.5.4 (Jeon et al., 2023) defines them."""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbours import too_few_rows
from drcore.metrics.ranks import Ranks
from drcore.metrics.values import (
    MetricValue,
    NamedValues,
    Undefined,
    batch_means_estimate,
    batch_replicates,
    mean_over_rows,
    ratio,
)
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.clusters import cluster_means
from drcore.numerics.distances import RowIndex
from drcore.parallel import chunk_slices, parallel_map
from drcore.tables.vectors import Groups

# The pairs of neighbours whose distances are held at once.
_BLOCK_PAIRS = 1 << 17


def classic_metrics(evaluation: Evaluation) -> NamedValues:
    yield "pearson", evaluation.over_pairs(_pearson)
    yield "non_metric_stress", evaluation.over_pairs(_non_metric_stress)
    n_rows = len(evaluation.embedding)
    for k in evaluation.options.k:
        near = evaluation.neighbourhoods.nearest(k)
        undefined = too_few_rows(k, n_rows)
        yield f"mrre_false_k{k}", undefined or _mrre(near.data_ranks, n_rows)
        yield f"mrre_missing_k{k}", undefined or _mrre(near.map_ranks, n_rows)
        yield f"procrustes_k{k}", undefined or _procrustes(evaluation, near.in_data, near.in_map)


def classic_label_metrics(evaluation: Evaluation, labels: Groups) -> NamedValues:
    """Rows without a label are not judged, and are nobody's hit."""
    numbers = labels.numbers
    is_labelled = np.array([label is not None for label in labels.labels])[numbers]
    if not (judged := is_labelled[evaluation.queries]).any():
        return
    own = numbers[evaluation.queries[judged], None]
    for k in evaluation.options.k:
        hits = (numbers[evaluation.neighbourhoods.in_map[judged, :k]] == own).mean(axis=1)
        undefined = too_few_rows(k, len(labels))
        yield f"neighbourhood_hit_k{k}", undefined or mean_over_rows(hits, int(is_labelled.sum()))
    points, numbers = evaluation.embedding.coordinates[is_labelled], numbers[is_labelled]
    nearest = RowIndex(cluster_means(points, numbers)).nearest(points, 1)[0][:, 0]
    yield "distance_consistency", float(np.mean(nearest == numbers))


def _pearson(d: Floats, e: Floats, d_ranks: Ranks) -> float:
    d, e = d - d.mean(), e - e.mean()
    spread = np.sqrt(d @ d) * np.sqrt(e @ e) * (d_ranks.min() < d_ranks.max())
    return float(ratio(d @ e, spread).clip(-1, 1))


def _non_metric_stress(d: Floats, e: Floats, d_ranks: Ranks) -> float:
    """Kruskal's stress-1: e against its best fit that rises with d. Tied d share one fit."""
    from scipy.optimize import isotonic_regression

    # Half of a doubled rank is a position within its tie, so it identifies that tie.
    ties = (d_ranks >> 1).astype(np.intp)
    counts = np.bincount(ties)
    used = counts > 0
    fit = np.bincount(ties, e)
    fit[used] = isotonic_regression(fit[used] / counts[used], weights=counts[used]).x
    residuals = e - fit[ties]
    return float(np.sqrt(ratio(residuals @ residuals, e @ e)))


def _mrre(ranks: Ints, n_rows: int) -> MetricValue:
    """One less the mean relative rank error (Lee and Verleysen, 2007)."""
    places = np.arange(1, ranks.shape[1] + 1)
    worst = np.sum(np.abs(n_rows - 2 * places + 1) / places)
    return mean_over_rows(1 - (np.abs(ranks - places) / places).sum(axis=1) / worst, n_rows)


def _procrustes(evaluation: Evaluation, in_data: Ints, in_map: Ints) -> MetricValue:
    """The mean of ‖A − BR‖² / ‖A‖², for the best rotation R (Goldberg and Ritov, 2009).

    A is a row's centred neighbours in the data, and B those in the map. Only AAᵀ is needed, which
    follows from their distances, so any space will do.
    """
    k = in_data.shape[1]
    first, second = np.triu_indices(k, 1)
    data, embedding = evaluation.lengths, evaluation.embedding

    def errors(span: slice) -> Floats:
        rows = in_data[span]
        lengths = data.pairs(rows[:, first].ravel(), rows[:, second].ravel())
        squares = np.zeros((len(rows), k, k))
        squares[:, first, second] = lengths.reshape(len(rows), -1) ** 2
        drawn = np.ldexp(embedding.coordinates[in_map[span]], data.exponent - embedding.exponent)
        drawn -= drawn.mean(axis=1, keepdims=True)
        # The columns of B sum to 0, so BᵀAAᵀB = −BᵀD²B / 2 without centring D².
        half = drawn.mT @ squares @ drawn
        shared = np.linalg.eigvalsh(np.nan_to_num(-(half + half.mT) / 2)).clip(0) ** 0.5
        scatter = squares.sum(axis=(1, 2)) / k
        return ratio(scatter + (drawn**2).sum(axis=(1, 2)) - 2 * shared.sum(axis=1), scatter)

    def quietly(span: slice) -> Floats:
        # The two spaces' units may be so far apart that the result is no number.
        with np.errstate(over="ignore", invalid="ignore"):
            return errors(span)

    by_row = np.concatenate(parallel_map(quietly, chunk_slices(len(in_data), _BLOCK_PAIRS // k**2)))
    means = batch_replicates(np.mean, by_row.clip(0), sampled=len(by_row) < len(embedding))
    return batch_means_estimate(means, Undefined("some row's neighbours all lie on one point"))
