"""What happens to outliers and to a minority, whose pairs are too few to move the overall ρ."""

import numpy as np

from drcore.metrics.comparison import Comparison
from drcore.metrics.neighbours import in_blocks
from drcore.metrics.pairs import PairSet
from drcore.metrics.readings import Reading, Readings, Undefined, ratio, reading_of, replicate
from drcore.metrics.spaces import Space
from drcore.numerics.arrays import Flags, Floats


def population_metrics(comparison: Comparison, minority: Flags) -> Readings:
    sets = {
        "minority": PairSet.touching(minority),
        "within_minority": PairSet.among(np.flatnonzero(minority)),
        "within_majority": PairSet.among(np.flatnonzero(~minority)),
        "cross_population": PairSet.across(minority.astype(np.int64)),
    }
    return {f"{name}_shepard": comparison.correlation(pairs) for name, pairs in sets.items()}


def outlier_metrics(comparison: Comparison, kinds: Floats) -> Readings:
    bulk = kinds < 0
    readings = {"outlier_shepard": comparison.correlation(PairSet.touching(~bulk))}
    names, counts = np.unique(kinds[~bulk], return_counts=True)
    twins = np.flatnonzero(np.isin(kinds, names[counts == 2]))
    first, second = twins[np.argsort(kinds[twins], kind="stable")].reshape(-1, 2).T.copy()
    if not len(first) or bulk[comparison.asked].sum() < 2:
        none = Undefined("it needs a kind of exactly two outliers, and a bulk")
        return readings | {"pair_angle_max": none, "pair_cohesion_median": none}
    coordinates = comparison.embedding.coordinates
    centroid = coordinates[bulk].mean(axis=0)
    stretch = ratio(comparison.embedding.pairs(first, second), comparison.data.pairs(first, second))
    spacing = ratio(
        *(_spacing(comparison, space, bulk) for space in (comparison.data, comparison.embedding))
    )
    cohesion = np.median(stretch) * spacing
    return readings | {
        "pair_angle_max": _widest_angle(
            coordinates[first] - centroid, coordinates[second] - centroid
        ),
        "pair_cohesion_median": reading_of(cohesion, Undefined("a distance to divide by is 0")),
    }


def angles(first: Floats, second: Floats) -> Floats:
    """The angles between vectors in degrees; NaN for a zero vector. Exact near 0 and 180 too."""
    a, b = (ratio(v, np.linalg.norm(v, axis=-1, keepdims=True)) for v in (first, second))
    half: Floats = np.arctan2(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))
    return np.degrees(2 * half)


def _widest_angle(first: Floats, second: Floats) -> Reading:
    widest = angles(first, second).max(keepdims=True)
    return reading_of(widest, Undefined("an outlier is drawn on the bulk's centroid"))


def _spacing(comparison: Comparison, space: Space, bulk: Flags) -> Floats:
    """Replicates of the median distance from a bulk row to the nearest other one."""
    rows = comparison.asked[bulk[comparison.asked]]

    def gaps(span: slice) -> Floats:
        distances = space.rows(rows[span])
        distances[:, ~bulk] = np.inf
        distances[np.arange(len(distances)), rows[span]] = np.inf
        return np.asarray(distances.min(axis=1))

    nearest = np.concatenate(in_blocks(gaps, len(rows), len(bulk)))
    return replicate(np.median, nearest, sampled=len(comparison.asked) < len(bulk))
