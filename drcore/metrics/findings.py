"""Plain words for the failures that a high overall ρ hides."""

from collections.abc import Iterator

import numpy as np

from drcore.metrics.annotations import Annotations
from drcore.metrics.comparison import Comparison
from drcore.metrics.pairs import PairSet
from drcore.metrics.readings import Readings, value_of
from drcore.metrics.remoteness import mean_distances
from drcore.metrics.report import Finding
from drcore.metrics.sampled_bands import correlation
from drcore.metrics.spaces import distance_above, median_distance
from drcore.metrics.survey import Survey
from drcore.numerics.arrays import Floats, Ints, sample_rows

CRUSHED, _INFLATED = 5.0, 3.0
# A cluster below this share of the whole is drawn as a dot.
_VISIBLE = 1e-3
_SCRAMBLED = 0.15
_MISPLACED = 0.3
_SMOOTHED = 0.5
# A row this little beyond the bulk's rim looks like part of it.
_BURIED = 1.1
_SMALLEST_MINORITY = 20
_MINORITY_PAIRS = 20_000
_ROWS_NAMED = 20


def find_faults(
    comparison: Comparison, survey: Survey, known: Annotations, readings: Readings
) -> list[Finding]:
    return [
        *_cluster_sizes(comparison, survey),
        *_outliers(comparison, survey, known),
        *_minority(comparison, survey, known),
        *_from_metrics(readings, survey),
    ]


def _cluster_sizes(comparison: Comparison, survey: Survey) -> Iterator[Finding]:
    whole = distance_above(comparison.embedding, survey.sample, survey.whole_share)
    if not whole:
        if survey.whole:
            message = "The map draws most rows on one point: their structure cannot be seen."
            yield Finding("cluster_crushed", message)
        return
    drawn = (
        np.array([median_distance(comparison.embedding, c.rows) for c in survey.clusters]) / whole
    )
    shrunk = np.array([c.smallest for c in survey.clusters]) / np.maximum(drawn, 1e-9)
    grown = (drawn > _VISIBLE) * drawn / np.maximum([c.largest for c in survey.clusters], 1e-9)
    for code, factors, limit, way, lesson in [
        ("cluster_crushed", shrunk, CRUSHED, "small", "its inner structure cannot be seen"),
        ("cluster_inflated", grown, _INFLATED, "large", "it is much tighter than it looks"),
    ]:
        if (count := int(np.sum(factors > limit))) > 0:
            worst = survey.clusters[factors.argmax()]
            times = "over 1,000" if factors.max() > 1000 else f"about {factors.max():.0f}"
            others = f" The same goes for {count - 1} more." if count > 1 else ""
            message = f"The map draws {worst.name} {times} times too {way}: {lesson}.{others}"
            yield Finding(code, message, _some(worst.rows))


def _outliers(comparison: Comparison, survey: Survey, known: Annotations) -> Iterator[Finding]:
    outliers = survey.remote
    if known.outlier_kind is not None:
        outliers = np.flatnonzero(known.outlier_kind >= 0)
    elif known.minority is not None:
        outliers = outliers[~known.minority[outliers]]
    if not 0 < len(outliers) < len(comparison.embedding):
        return
    remoteness = mean_distances(comparison.embedding)
    bulk = np.ones(len(remoteness), bool)
    bulk[outliers] = False
    # An outlier that is not well beyond the rim in the data need not be drawn so.
    outliers = outliers[survey.remoteness[outliers] > _BURIED**2 * _rim(survey.remoteness[bulk])]
    buried = outliers[remoteness[outliers] < _BURIED * _rim(remoteness[bulk])]
    if len(buried):
        message = (
            f"{len(buried)} of the {len(outliers)} rows that lie far from all others are drawn "
            "inside the bulk or at its edge, where they look normal."
        )
        yield Finding("outliers_buried", message, _some(buried))


def _minority(comparison: Comparison, survey: Survey, known: Annotations) -> Iterator[Finding]:
    minority = known.minority
    if minority is None:
        if len(survey.remote) < _SMALLEST_MINORITY:
            return
        minority = np.isin(np.arange(len(comparison.embedding)), survey.remote)
    pairs = PairSet.touching(minority).sample(_MINORITY_PAIRS, np.random.default_rng(0))
    rho = correlation(comparison.data.pairs(*pairs), comparison.embedding.pairs(*pairs))
    if rho is not None and rho < _MISPLACED:
        message = (
            f"Where the minority of {minority.sum()} rows is drawn says little about its real "
            f"distances (ρ {rho:.2f}): do not read it as close to, or far from, any other group."
        )
        yield Finding("minority_misplaced", message, _some(np.flatnonzero(minority)))


def _from_metrics(readings: Readings, survey: Survey) -> Iterator[Finding]:
    # A map that follows the truth has not failed just because it ignores the noise.
    nears = [value_of(readings.get(name)) for name in ("shepard_near", "truth_shepard_near")]
    if (near := max((rho for rho in nears if rho is not None), default=1.0)) < _SCRAMBLED:
        yield Finding(
            "near_band_scrambled",
            f"Among close pairs, the order of distances is mostly lost (ρ {near:.2f}): "
            "do not read the layout inside a cluster.",
        )
    if (torn := (value_of(readings.get("bridges_torn")) or 0) - survey.incomplete_bridges) > 0:
        yield Finding(
            "bridges_torn",
            f"The map tears {torn:.0f} of the bridges: states that are connected look separate.",
        )
    if (kept := value_of(readings.get("saw_tooth"))) is not None and kept < _SMOOTHED:
        yield Finding(
            "saw_tooth_erased",
            f"The series keep only {kept:.0%} of their roughness: they look too smooth.",
        )
    if readings.get("near_band_fallback"):
        yield Finding(
            "near_band_fallback",
            "The data's distances show no separate group of close pairs, so the near band is "
            "the closest 5%. This describes the data and is no fault of the map.",
        )


def _rim(remoteness: Floats) -> float:
    return float(np.quantile(remoteness, 0.99))


def _some(rows: Ints) -> list[int]:
    return [int(row) for row in rows[sample_rows(len(rows), _ROWS_NAMED)]]
