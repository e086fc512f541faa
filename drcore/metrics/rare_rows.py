"""What happens to outliers and to a minority, whose pairs are too few to move the overall ρ."""

import numpy as np

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbourhoods import map_query_blocks
from drcore.metrics.pairs import PairSet
from drcore.metrics.spaces import Space
from drcore.metrics.values import (
    MetricValue,
    NamedValues,
    Undefined,
    batch_means_estimate,
    batch_replicates,
    ratio,
)
from drcore.numerics.arrays import Flags, Floats, Ints


def population_metrics(evaluation: Evaluation, minority: Flags) -> NamedValues:
    """ρ over the pairs with at least one, with two, with no and with exactly one minority row."""
    sets = {
        "minority": PairSet.touching(minority),
        "within_minority": PairSet.among(np.flatnonzero(minority)),
        "within_majority": PairSet.among(np.flatnonzero(~minority)),
        "cross_population": PairSet.across(minority.astype(np.int64)),
    }
    for name, pairs in sets.items():
        yield f"{name}_shepard", evaluation.correlation(pairs)


def outlier_metrics(evaluation: Evaluation, kinds: Floats) -> NamedValues:
    """ρ over the pairs with an outlier, and whether the two outliers of a kind stay together."""
    bulk = kinds < 0
    yield "outlier_shepard", evaluation.correlation(PairSet.touching(~bulk))
    names, counts = np.unique(kinds[~bulk], return_counts=True)
    paired = np.flatnonzero(np.isin(kinds, names[counts == 2]))
    first, second = paired[np.argsort(kinds[paired], kind="stable")].reshape(-1, 2).T.copy()
    if not len(first) or bulk[evaluation.queries].sum() < 2:
        undefined = Undefined("it needs a kind of exactly two outliers, and a bulk")
        yield "pair_angle_max", undefined
        yield "pair_cohesion_median", undefined
    else:
        yield "pair_angle_max", _widest_angle(evaluation.embedding.coordinates, first, second, bulk)
        yield "pair_cohesion_median", _cohesion(evaluation, first, second, bulk)


def angles(first: Floats, second: Floats) -> Floats:
    """The angles between vectors in degrees, or NaN for a zero vector.

    For unit vectors that is 2 atan(‖a − b‖ / ‖a + b‖), which stays accurate near 0° and 180°.
    """
    a, b = (ratio(v, np.linalg.norm(v, axis=-1, keepdims=True)) for v in (first, second))
    half: Floats = np.arctan2(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))
    return np.degrees(2 * half)


def _widest_angle(coordinates: Floats, first: Ints, second: Ints, bulk: Flags) -> MetricValue:
    """The largest angle between the two outliers of a kind, seen from the bulk's centroid."""
    centroid = coordinates[bulk].mean(axis=0)
    widest = angles(coordinates[first] - centroid, coordinates[second] - centroid).max(
        keepdims=True
    )
    return batch_means_estimate(widest, Undefined("an outlier is drawn on the bulk's centroid"))


def _cohesion(evaluation: Evaluation, first: Ints, second: Ints, bulk: Flags) -> MetricValue:
    """The median of e / d over these pairs, with each space in units of its bulk's spacing."""
    stretch = ratio(evaluation.embedding.pairs(first, second), evaluation.data.pairs(first, second))
    unit = ratio(
        _spacing(evaluation, evaluation.data, bulk),
        _spacing(evaluation, evaluation.embedding, bulk),
    )
    cohesion = np.median(stretch) * unit
    return batch_means_estimate(cohesion, Undefined("a distance to divide by is 0"))


def _spacing(evaluation: Evaluation, space: Space, bulk: Flags) -> Floats:
    """Batch replicates of the median distance from a row of the bulk to the nearest other one."""
    rows = evaluation.queries[bulk[evaluation.queries]]

    def gaps(span: slice) -> Floats:
        distances = space.rows(rows[span])
        distances[:, ~bulk] = np.inf
        distances[np.arange(len(distances)), rows[span]] = np.inf
        return np.asarray(distances.min(axis=1))

    nearest = np.concatenate(map_query_blocks(gaps, len(rows), len(bulk)))
    return batch_replicates(np.median, nearest, sampled=len(evaluation.queries) < len(bulk))
