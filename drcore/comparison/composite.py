"""From scored maps to a ranking. The rules are those of the DR Fidelity Benchmark."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from drcore.comparison.results import Run, ScoredRun, Stability, Standing
from drcore.metrics.compression import CRUSHED
from drcore.metrics.report import Metrics
from drcore.numerics.arrays import Floats

# The metrics that give points, and what the recommendation calls each.
RANKED = {
    "shepard_full": "overall distances",
    "shepard_near": "near distances",
    "outlier_shepard": "the outliers' distances",
    "minority_shepard": "the minority's distances",
}
COMPRESSION = "tight_cluster_compression"
# Each flag of outright failure, and the metric that raises it.
FLAGS = {
    "negative_near": "shepard_near",
    "negative_outlier": "outlier_shepard",
    "negative_minority": "minority_shepard",
    "crushed": COMPRESSION,
}
# The best method gets this many points for a metric, and each next one a point fewer.
_TOP_POINTS = 5
# Medians that agree to this many decimals differ only by rounding, and so tie.
_DECIMALS = 9
_TIE = 1e-9
# Enough bootstrap resamples for the ends of a 95% interval to settle.
_RESAMPLES = 2000
# Stands for an undefined ρ, and is below any real one.
_NO_CORRELATION = -2.0


def rank(runs: Sequence[ScoredRun]) -> tuple[list[Standing], list[str]]:
    """The standings, best first, and the metrics that gave points. This is a Borda count."""
    names = dict.fromkeys(run.name for run in runs)
    standings = [_standing(name, [run for run in runs if run.name == name]) for name in names]
    ranked_by = [metric for metric in RANKED if medians(standings, metric)]
    for metric in ranked_by:
        _award_points(standings, metric)
    worst_compression = max(medians(standings, COMPRESSION).values(), default=0)
    for standing in standings:
        standing.composite = sum(standing.points.values())
        standing.flags = _flags(standing, worst_compression)
    # Failed methods come last, and the sum of the medians orders those with equal points.
    standings.sort(
        key=lambda s: (
            s.report is None,
            -s.composite,
            -sum(s.metrics.get(m) or 0 for m in ranked_by),
        )
    )
    for standing in standings:
        if standing.report:
            standing.rank = 1 + sum(other.composite > standing.composite for other in standings)
    return standings, ranked_by


def medians(standings: Sequence[Standing], metric: str) -> dict[str, float]:
    """The metric's median for each method that has one."""
    return {s.method: value for s in standings if (value := s.metrics.get(metric)) is not None}


def _award_points(standings: Sequence[Standing], metric: str) -> None:
    values = medians(standings, metric)
    for standing in standings:
        own = values.get(standing.method)
        n_better = _TOP_POINTS if own is None else sum(v > own + _TIE for v in values.values())
        standing.points[metric] = max(_TOP_POINTS - n_better, 0)


def _flags(standing: Standing, worst_compression: float) -> list[str]:
    """Any negative ρ is flagged. Of the methods that crush a cluster, only the worst is."""

    def fails(metric: str) -> bool:
        value = standing.metrics.get(metric) or 0
        if metric == COMPRESSION:
            return value > CRUSHED and value == worst_compression
        return value < 0

    return [flag for flag, metric in FLAGS.items() if fails(metric)]


def recommend(standings: Sequence[Standing], ranked_by: Sequence[str]) -> str:
    """Name the best method without a flag, and say where it leads and where it does not."""
    drawn = [standing for standing in standings if standing.report]
    if not drawn:
        return "No method gave a map; each row says why."
    if len(drawn) == 1:
        return f"Only {drawn[0].method} gave a map, so there is nothing to choose between."
    if not ranked_by:
        return "The data's distances are all alike, so no map can be ranked above another."
    best = next((standing for standing in drawn if not standing.flags), drawn[0])
    others = [standing for standing in drawn if standing is not best]
    leads = []
    level = []
    behind = []
    for metric in ranked_by:
        rival = max(others, key=lambda standing: _interval(standing, metric)[1])
        low, high = _interval(best, metric)
        rival_low, rival_high = _interval(rival, metric)
        if low > rival_high:
            leads.append(f"{RANKED[metric]} (ρ {best.metrics[metric]:.2f})")
        elif high >= rival_low:
            level.append(f"is level with {rival.method} on {RANKED[metric]}")
        else:
            behind.append(f"{rival.method} keeps {RANKED[metric]} better")
    merits = ([f"is the best at {' and '.join(leads)}"] if leads else []) + level
    merit = ", and ".join(merits) or "has the most points"
    if best is not drawn[0] or best.flags:
        behind.append(f"{drawn[0].method} ranks first but is flagged {', '.join(drawn[0].flags)}")
    return f"Use {best.method}: it {merit}" + (f"; {', and '.join(behind)}." if behind else ".")


def _interval(standing: Standing, metric: str) -> Sequence[float]:
    """The median's interval, or the median twice. Methods whose intervals overlap are level."""
    median = standing.metrics.get(metric)
    point = _NO_CORRELATION if median is None else round(median, _DECIMALS)
    return standing.intervals.get(metric) or [point, point]


def _standing(name: str, runs: list[ScoredRun]) -> Standing:
    """Summarise one method's runs. Points and flags depend on the others, and come later."""
    standing = Standing(
        name,
        [Run(run.seed, run.seconds, _metrics(run), run.error) for run in runs],
        error=next((run.error for run in runs if run.error), None),
    )
    succeeded = [run for run in runs if run.report]
    if not succeeded:
        return standing
    for metric in _metrics(succeeded[0]):
        by_seed = [_metrics(run)[metric] for run in succeeded]
        values = np.array([value for value in by_seed if value is not None], np.float64)
        standing.metrics[metric] = float(np.median(values)) if len(values) else None
        if len(values) > 1:
            standing.intervals[metric] = _median_interval(values)
    by_overall_rho = sorted(succeeded, key=lambda run: _metrics(run).get("shepard_full") or 0)
    middle = by_overall_rho[(len(succeeded) - 1) // 2]
    standing.seed = middle.seed
    standing.report = middle.report
    standing.coordinates = middle.coordinates
    if len(succeeded) > 1:
        standing.stability = stability([np.array(run.coordinates) for run in succeeded])
    return standing


def _metrics(run: ScoredRun) -> Metrics:
    return run.report.metrics if run.report else {}


def _median_interval(values: Floats) -> list[float]:
    """The 95% percentile bootstrap interval of the median."""
    resamples = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    return [float(end) for end in np.quantile(np.median(resamples, axis=1), [0.025, 0.975])]


def stability(maps: Sequence[Floats]) -> Stability | None:
    """How much the maps differ after Procrustes alignment, unless one is a single point."""
    from scipy.spatial import procrustes

    if not all(np.ptp(drawn, axis=0).any() for drawn in maps):
        return None
    aligned = np.array([procrustes(maps[0], drawn)[1] for drawn in maps])
    disparities = [procrustes(one, other)[2] for one, other in combinations(maps, 2)]
    dispersion = np.sqrt(aligned.var(axis=0).sum(axis=1)).mean()
    return Stability(float(dispersion), float(np.mean(disparities)))
