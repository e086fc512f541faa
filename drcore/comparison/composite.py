"""The DR Fidelity Benchmark's composite, a Borda count of ρ, and its flags of failure."""

from collections.abc import Sequence

from drcore.comparison.results import Standing
from drcore.comparison.standings import medians
from drcore.metrics.compression import CRUSHED

# The metrics that give points, and what a recommendation calls each.
DISTANCES = {
    "shepard_full": "overall distances",
    "shepard_near": "near distances",
    "outlier_shepard": "the outliers' distances",
    "minority_shepard": "the minority's distances",
}
COMPRESSION = "tight_cluster_compression"
# Each flag of a negative ρ, and the metric that raises it.
NEGATIVE = {
    "negative_near": "shepard_near",
    "negative_outlier": "outlier_shepard",
    "negative_minority": "minority_shepard",
}
# Medians that are this close differ only by rounding, and so tie.
TIE = 1e-9
# The best method gets this many points for a metric, and each next one a point fewer.
_TOP_POINTS = 5


def award_points(standings: Sequence[Standing]) -> list[str]:
    """Fill in `points` and `composite`, and return the metrics that gave points."""
    counted = [metric for metric in DISTANCES if medians(standings, metric)]
    for metric in counted:
        values = medians(standings, metric)
        for standing in standings:
            own = values.get(standing.method)
            n_better = _TOP_POINTS if own is None else sum(v > own + TIE for v in values.values())
            standing.points[metric] = max(_TOP_POINTS - n_better, 0)
            standing.composite = sum(standing.points.values())
    return counted


def negative_flags(standing: Standing) -> list[str]:
    return [flag for flag, metric in NEGATIVE.items() if (standing.metrics.get(metric) or 0) < 0]


def benchmark_flags(standing: Standing, standings: Sequence[Standing]) -> list[str]:
    """Any negative ρ is flagged. Of the methods that crush a cluster, only the worst is."""
    worst = max(medians(standings, COMPRESSION).values(), default=0)
    is_crushed = worst > CRUSHED and standing.metrics.get(COMPRESSION) == worst
    return negative_flags(standing) + ["crushed"] * is_crushed
