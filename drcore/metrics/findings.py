"""Findings: warnings, in plain words, of the failures that a high overall ρ hides."""

from collections.abc import Iterator

import numpy as np

from drcore.metrics.annotations import Annotations
from drcore.metrics.compression import CRUSHED
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.pairs import PairSet
from drcore.metrics.remoteness import mean_distances
from drcore.metrics.report import Finding
from drcore.metrics.shepard import spearman
from drcore.metrics.spaces import distance_quantile, median_distance
from drcore.metrics.summary import DataSummary
from drcore.metrics.values import MetricValues, number_of
from drcore.numerics.arrays import Floats, Ints, sample_rows

# These thresholds are this project's own judgement, and not published values. The tests check that
# they pass faithful maps and catch known failures.
# A cluster that is drawn this many times too large is inflated.
_INFLATED = 3.0
# A cluster below this share of the overall size is drawn as a dot, and so never looks inflated.
_VISIBLE = 1e-3
# Below this ρ in the near band, the layout within clusters is scrambled.
_SCRAMBLED = 0.15
# Below this ρ over its pairs, a minority is misplaced.
_MISPLACED = 0.3
# Series that keep less than this share of their roughness look too smooth.
_SMOOTHED = 0.5
# The bulk's rim is this quantile of its rows' mean distances, which a few strays do not move.
_RIM_QUANTILE = 0.99
# A row within this many times the rim looks like part of the bulk.
_BURIED = 1.1
# Fewer remote rows than this are single outliers, and not a minority.
_SMALLEST_MINORITY = 20

# So many pairs give ρ to about 0.01.
_MINORITY_PAIRS = 20_000
# A relative size counts as at least this, so that a cluster of no size can be divided by.
_LEAST_SIZE = 1e-9
_ROWS_NAMED = 20


def find_faults(
    evaluation: Evaluation, summary: DataSummary, annotations: Annotations, metrics: MetricValues
) -> list[Finding]:
    return [
        *_cluster_sizes(evaluation, summary),
        *_buried_outliers(evaluation, summary, annotations),
        *_misplaced_minority(evaluation, summary, annotations),
        *_from_metrics(metrics, summary),
    ]


def _cluster_sizes(evaluation: Evaluation, summary: DataSummary) -> Iterator[Finding]:
    overall = distance_quantile(evaluation.embedding, summary.sample, summary.overall_quantile)
    if not overall:
        if summary.overall_size:
            message = "The map draws most rows on one point: their structure cannot be seen."
            yield Finding("cluster_crushed", message)
        return
    clusters = summary.clusters
    drawn = np.array([median_distance(evaluation.embedding, c.rows) for c in clusters]) / overall
    # Each factor takes the bound on the true size that is kinder to the map.
    compression = np.array([c.least_size for c in clusters]) / np.maximum(drawn, _LEAST_SIZE)
    greatest = np.maximum([c.greatest_size for c in clusters], _LEAST_SIZE)
    inflation = (drawn > _VISIBLE) * drawn / greatest
    for code, factors, limit, way, lesson in [
        ("cluster_crushed", compression, CRUSHED, "small", "its inner structure cannot be seen"),
        ("cluster_inflated", inflation, _INFLATED, "large", "it is much tighter than it looks"),
    ]:
        if (count := int(np.sum(factors > limit))) > 0:
            worst = clusters[factors.argmax()]
            times = "over 1,000" if factors.max() > 1000 else f"about {factors.max():.0f}"
            others = f" The same goes for {count - 1} more." if count > 1 else ""
            message = f"The map draws {worst.name} {times} times too {way}: {lesson}.{others}"
            yield Finding(code, message, _some(worst.rows))


def _buried_outliers(
    evaluation: Evaluation, summary: DataSummary, annotations: Annotations
) -> Iterator[Finding]:
    outliers = summary.remote_rows
    if annotations.outlier_kind is not None:
        outliers = np.flatnonzero(annotations.outlier_kind >= 0)
    elif annotations.population is not None:
        outliers = outliers[~annotations.population[outliers]]
    if not 0 < len(outliers) < len(evaluation.embedding):
        return
    in_data = summary.mean_distances
    in_embedding = mean_distances(evaluation.embedding)
    bulk = np.ones(len(in_embedding), bool)
    bulk[outliers] = False
    # An outlier that is not well beyond the rim in the data need not be drawn beyond it.
    outliers = outliers[in_data[outliers] > _BURIED**2 * _rim(in_data[bulk])]
    buried = outliers[in_embedding[outliers] < _BURIED * _rim(in_embedding[bulk])]
    if len(buried):
        message = (
            f"{len(buried)} of the {len(outliers)} rows that lie far from all others are drawn "
            "inside the bulk or at its edge, where they look normal."
        )
        yield Finding("outliers_buried", message, _some(buried))


def _misplaced_minority(
    evaluation: Evaluation, summary: DataSummary, annotations: Annotations
) -> Iterator[Finding]:
    minority = annotations.population
    if minority is None:
        if len(summary.remote_rows) < _SMALLEST_MINORITY:
            return
        minority = np.isin(np.arange(len(evaluation.embedding)), summary.remote_rows)
    pairs = PairSet.touching(minority).sample(_MINORITY_PAIRS, np.random.default_rng(0))
    rho = spearman(evaluation.data.pairs(*pairs), evaluation.embedding.pairs(*pairs))
    if rho is not None and rho < _MISPLACED:
        message = (
            f"Where the minority of {minority.sum()} rows is drawn says little about its real "
            f"distances (ρ {rho:.2f}): do not read it as close to, or far from, any other group."
        )
        yield Finding("minority_misplaced", message, _some(np.flatnonzero(minority)))


def _from_metrics(metrics: MetricValues, summary: DataSummary) -> Iterator[Finding]:
    # A map that follows the truth has not failed just because it ignores the noise.
    nears = [number_of(metrics.get(name)) for name in ("shepard_near", "truth_shepard_near")]
    if (near := max((rho for rho in nears if rho is not None), default=1.0)) < _SCRAMBLED:
        yield Finding(
            "near_band_scrambled",
            f"Among close pairs, the order of distances is mostly lost (ρ {near:.2f}): "
            "do not read the layout inside a cluster.",
        )
    torn = (number_of(metrics.get("bridges_torn")) or 0) - summary.incomplete_bridges
    if torn > 0:
        yield Finding(
            "bridges_torn",
            f"The map tears {torn:.0f} of the bridges: states that are connected look separate.",
        )
    if (kept := number_of(metrics.get("saw_tooth"))) is not None and kept < _SMOOTHED:
        yield Finding(
            "saw_tooth_erased",
            f"The series keep only {kept:.0%} of their roughness: they look too smooth.",
        )
    if metrics.get("near_band_fallback"):
        yield Finding(
            "near_band_fallback",
            "The data's distances show no separate group of close pairs, so the near band is "
            "the closest 5%. This describes the data and is no fault of the map.",
        )


def _rim(means: Floats) -> float:
    return float(np.quantile(means, _RIM_QUANTILE))


def _some(rows: Ints) -> list[int]:
    return [int(row) for row in rows[sample_rows(len(rows), _ROWS_NAMED)]]
