"""Findings: warnings, in plain words, of the failures that a high overall ρ hides."""

import math
from collections.abc import Iterator

import numpy as np

from drcore.metrics.annotations import Annotations
from drcore.metrics.compression import CRUSHED
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.pairs import PairSet
from drcore.metrics.remoteness import mean_distances
from drcore.metrics.report import Dots, Finding, Severity
from drcore.metrics.shepard import spearman
from drcore.metrics.spaces import distance_quantile, median_distance
from drcore.metrics.summary import DataSummary, measure_cluster
from drcore.metrics.survey import View
from drcore.metrics.values import MetricValues, number_of
from drcore.metrics.wording import finding, listed
from drcore.numerics.arrays import Floats
from drcore.numerics.magnitudes import FAINT

# These thresholds are this project's own judgement, and not published values. The tests check that
# they pass faithful maps and catch known failures.
# A cluster that is drawn this many times too large is inflated.
_INFLATED = 3.0
# A cluster below this share of the overall size is drawn as a dot, and so never looks inflated.
_VISIBLE = 1e-3
# Neighbour methods draw some cluster too small or too large on most data, which calls for caution.
# It is a fault if clusters that are off by this factor hold this share of the rows.
_GRAVE_FACTOR = 20.0
_GRAVE_SHARE = 0.1
# A cluster that is this many times too small is drawn as a dot, which is a fault at any size.
_DOT_FACTOR = 1000.0
# Below this ρ, the layout is scrambled: that of the map, or in the near band that within clusters.
_SCRAMBLED = 0.15
# These shares of dubious rows are a caution and a fault. Good maps of real data have up to 2%.
_SOME_DUBIOUS = 0.03
_MANY_DUBIOUS = 0.08
# In small data, fewer dubious rows or close pairs than these say nothing.
_FEWEST_DUBIOUS = 8
_FEWEST_NEAR_PAIRS = 100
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


def find_faults(
    evaluation: Evaluation, summary: DataSummary, annotations: Annotations, metrics: MetricValues
) -> list[Finding]:
    return [
        *_buried_outliers(evaluation, summary, annotations),
        *_misplaced_minority(evaluation, summary, annotations),
        *_from_metrics(metrics, summary, len(evaluation.embedding)),
    ]


def misplaced_rows(dots: Dots, n_rows: int) -> Iterator[Finding]:
    share = float(dots.dubious.mean())
    if share > _SOME_DUBIOUS and dots.dubious.sum() >= _FEWEST_DUBIOUS:
        rows = dots.rows[dots.dubious]
        among = f"the {n_rows:,}" if len(dots.rows) == n_rows else f"{len(dots.rows):,} sampled"
        message = (
            f"{len(rows):,} of {among} rows ({share:.0%}) are drawn among rows that are not their "
            "neighbours in the data: do not judge them by where they lie."
        )
        severity: Severity = "fault" if share > _MANY_DUBIOUS else "caution"
        yield finding("rows_misplaced", message, severity, rows)


class ClusterSizes:
    """How many times too small, and too large, each cluster is drawn."""

    def __init__(self, evaluation: Evaluation, summary: DataSummary, view: View) -> None:
        embedding = evaluation.embedding
        self._summary = summary
        overall = distance_quantile(embedding, summary.sample, summary.overall_quantile)
        self._is_one_point = not overall and bool(summary.overall_size)
        self._clusters = clusters = list(summary.clusters) if overall else []
        if overall and summary.overall_size > FAINT and not view.structure.is_labelled:
            # HDBSCAN's small sample misses many clusters, so communities are checked for dots too.
            for number, community in enumerate(view.structure.clusters):
                xy = view.coordinates[view.structure.numbers == number]
                is_dot = np.median(np.abs(xy - np.median(xy, axis=0))) < _VISIBLE**2 * overall
                if is_dot and not any(np.isin(c.rows, community.rows).all() for c in clusters):
                    size = summary.overall_size
                    clusters.append(
                        measure_cluster(community, evaluation.lengths, size, noisy=False)
                    )
        drawn = np.array([median_distance(embedding, c.rows) / overall for c in clusters])
        # Each factor takes the bound on the true size that is kinder to the map.
        least = np.array([c.least_size for c in clusters])
        greatest = np.maximum([c.greatest_size for c in clusters], _LEAST_SIZE)
        self._compression = least / np.maximum(drawn, _LEAST_SIZE)
        self._inflation = (drawn > _VISIBLE) * drawn / greatest

    @property
    def worst_compression(self) -> float | None:
        if self._is_one_point:
            return 1 / _LEAST_SIZE
        return max(float(self._compression.max()), 1.0) if len(self._compression) else None

    def findings(self) -> Iterator[Finding]:
        if self._is_one_point:
            message = "The map draws most rows on one point: their structure cannot be seen."
            yield finding("cluster_crushed", message)
        lesson = "small: its inner structure cannot be seen"
        yield from self._beyond(CRUSHED, self._compression, "cluster_crushed", lesson)
        lesson = "large: it is much tighter than it looks"
        yield from self._beyond(_INFLATED, self._inflation, "cluster_inflated", lesson)

    def _beyond(self, limit: float, factors: Floats, code: str, lesson: str) -> Iterator[Finding]:
        worst_first = np.argsort(-factors, stable=True)[: np.sum(factors > limit)]
        if not len(worst_first):
            return
        clusters = [self._clusters[n].cluster for n in worst_first]
        factors = factors[worst_first]
        times = ["over 1,000" if f > _DOT_FACTOR else f"about {f:.0f}" for f in factors]
        message = f"The map draws {clusters[0].phrase} {times[0]} times too {lesson}."
        if others := [f"{c.phrase} ({t} times)" for c, t in zip(clusters, times, strict=True)][1:]:
            message += f" The same goes for {listed(others)}."
        n_grave = np.dot(factors > _GRAVE_FACTOR, [len(cluster.rows) for cluster in clusters])
        is_grave = n_grave >= _GRAVE_SHARE * self._summary.n_grouped or factors[0] > _DOT_FACTOR
        yield finding(code, message, "fault" if is_grave else "caution", clusters=clusters)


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
            f"The map draws rows that lie far from all others ({len(buried)} of {len(outliers)}) "
            "no farther out than the edge of the bulk, so it does not show how unusual they are."
        )
        # Neighbour methods bury any outlier, so it is a fault only if outliers were asked about.
        severity: Severity = "caution" if annotations.outlier_kind is None else "fault"
        yield finding("outliers_buried", message, severity, buried)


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
        yield finding("minority_misplaced", message, rows=np.flatnonzero(minority))


def _from_metrics(metrics: MetricValues, summary: DataSummary, n_rows: int) -> Iterator[Finding]:
    def best_rho(band: str) -> float:
        # A map that follows the truth has not failed just because it ignores the noise.
        rhos = [number_of(metrics.get(f"{prefix}shepard_{band}")) for prefix in ("", "truth_")]
        return max((rho for rho in rhos if rho is not None), default=1.0)

    if (full := best_rho("full")) < _SCRAMBLED:
        yield Finding(
            "layout_scrambled",
            f"Distances on the map say next to nothing about those in the data (ρ {full:.2f}). "
            "Check that the two have the same rows, in the same order.",
        )
    n_near = (number_of(metrics["near_band_percent"]) or 0) / 100 * math.comb(n_rows, 2)
    if (near := best_rho("near")) < _SCRAMBLED and n_near >= _FEWEST_NEAR_PAIRS:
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
            severity="note",
        )


def _rim(means: Floats) -> float:
    return float(np.quantile(means, _RIM_QUANTILE))
