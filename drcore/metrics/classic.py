"""Further measures that papers cite, as ZADU 0.5.4 (Jeon et al., 2023) defines them."""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbours import too_few_rows
from drcore.metrics.ranks import HALF, LOW_HALF, Ranks
from drcore.metrics.sorting import Keys, sort_keys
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
from drcore.numerics.kernels import kernel, vector_kernel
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
    joint, d_scatter, e_scatter = _scatters(d, e, d.mean(), e.mean())
    spread = np.sqrt(d_scatter) * np.sqrt(e_scatter) * (d_ranks.min() < d_ranks.max())
    return float(ratio(np.asarray(joint), spread).clip(-1, 1))


@vector_kernel
def _scatters(d: Floats, e: Floats, d_mean: float, e_mean: float) -> tuple[float, float, float]:
    joint = d_scatter = e_scatter = 0.0
    for pair in range(len(d)):
        joint += (d[pair] - d_mean) * (e[pair] - e_mean)
        d_scatter += (d[pair] - d_mean) ** 2
        e_scatter += (e[pair] - e_mean) ** 2
    return joint, d_scatter, e_scatter


def _non_metric_stress(d: Floats, e: Floats, d_ranks: Ranks) -> float:
    """Kruskal's stress-1: e against its best fit that rises with d. Tied d share one fit."""
    if not (longest := float(e.max())):
        return np.nan
    # To sort is much quicker than to scatter. Each e rides in the low half of its rank's key.
    keys = np.empty(len(e), np.uint64)
    _pack(d_ranks, e, longest, keys)
    sort_keys(keys)
    return float(np.sqrt(_isotonic_residual(keys)))


@kernel
def _pack(ranks: Ranks, e: Floats, longest: float, keys: Keys) -> None:
    for pair in range(len(e)):
        keys[pair] = np.uint64(ranks[pair]) << HALF | np.uint64(e[pair] / longest * LOW_HALF)


@kernel
def _isotonic_residual(keys: Keys) -> float:
    """Pool adjacent violators, and return the residual's share of the sum of squares.

    SciPy's would give the fit itself, for which it takes several arrays with a value for each pair.
    """
    means, counts = np.empty(len(keys)), np.empty(len(keys))
    residual = squares = mean = count = 0.0
    n_blocks = 0
    for place, key in enumerate(keys):
        value = float(np.int64(key & LOW_HALF))
        squares += value * value
        count += 1
        gap = value - mean
        mean = value if count == 1 else mean + gap / count
        residual += gap * (value - mean)
        if place + 1 < len(keys) and keys[place + 1] >> HALF == key >> HALF:
            continue
        while n_blocks and means[n_blocks - 1] > mean:
            n_blocks -= 1
            gap, total = means[n_blocks] - mean, count + counts[n_blocks]
            share = counts[n_blocks] / total
            residual += gap * gap * count * share
            mean, count = mean + gap * share, total
        means[n_blocks], counts[n_blocks] = mean, count
        n_blocks += 1
        count = 0.0
    return residual / squares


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
