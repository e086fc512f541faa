"""From scored maps to a ranking. The rules are those of the DR Fidelity Benchmark."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from drcore.comparison.results import Run, ScoredRun, Stability, Standing
from drcore.metrics.findings import CRUSHED
from drcore.numerics.arrays import Floats

RANKED = {
    "shepard_full": "overall distances",
    "shepard_near": "near distances",
    "outlier_shepard": "the outliers' distances",
    "minority_shepard": "the minority's distances",
}
COMPRESSION = "tight_cluster_compression"
FLAGS = {
    "negative_near": "shepard_near",
    "negative_outlier": "outlier_shepard",
    "negative_minority": "minority_shepard",
    "crushed": COMPRESSION,
}
_TOP_POINTS, _RESAMPLES = 5, 2000


def rank(trials: Sequence[ScoredRun]) -> tuple[list[Standing], list[str]]:
    """The standings, best first, and the metrics that gave points."""
    names = dict.fromkeys(trial.name for trial in trials)
    standings = [_standing(name, [t for t in trials if t.name == name]) for name in names]
    ranked_by = [metric for metric in RANKED if medians(standings, metric)]
    for metric in ranked_by:
        values = medians(standings, metric)
        for standing in standings:
            own = values.get(standing.method)
            better = _TOP_POINTS if own is None else sum(v > own + 1e-9 for v in values.values())
            standing.points[metric] = max(_TOP_POINTS - better, 0)
    worst = max(medians(standings, COMPRESSION).values(), default=0)
    for standing in standings:
        standing.composite = sum(standing.points.values())
        for flag, metric in FLAGS.items():
            value = standing.metrics.get(metric) or 0
            if value == worst > CRUSHED if metric == COMPRESSION else value < 0:
                standing.flags.append(flag)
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
    return {s.method: value for s in standings if (value := s.metrics.get(metric)) is not None}


def recommend(standings: Sequence[Standing], ranked_by: Sequence[str]) -> str:
    drawn = [standing for standing in standings if standing.report]
    if not drawn:
        return "No method gave a map; each row says why."
    if len(drawn) == 1:
        return f"Only {drawn[0].method} gave a map, so there is nothing to choose between."
    if not ranked_by:
        return "The data's distances are all alike, so no map can be ranked above another."
    best = next((standing for standing in drawn if not standing.flags), drawn[0])
    others = [standing for standing in drawn if standing is not best]
    leads, level, behind = [], [], []
    for metric in ranked_by:
        rival = max(others, key=lambda standing: _span(standing, metric)[1])
        (low, high), (rival_low, rival_high) = _span(best, metric), _span(rival, metric)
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


def _span(standing: Standing, metric: str) -> Sequence[float]:
    """No method is called better where the intervals overlap."""
    median = standing.metrics.get(metric)
    return standing.intervals.get(metric) or 2 * [-2.0 if median is None else round(median, 9)]


def _standing(name: str, trials: list[ScoredRun]) -> Standing:
    runs = [Run(t.seed, t.seconds, t.report.metrics if t.report else {}, t.error) for t in trials]
    standing = Standing(name, runs, error=next((t.error for t in trials if t.error), None))
    scored = [(run.metrics, trial) for run, trial in zip(runs, trials, strict=True) if trial.report]
    if not scored:
        return standing
    for metric in scored[0][0]:
        values = np.array([m[metric] for m, _ in scored if m[metric] is not None], np.float64)
        standing.metrics[metric] = float(np.median(values)) if len(values) else None
        if len(values) > 1:
            standing.intervals[metric] = median_interval(values)
    scored.sort(key=lambda pair: pair[0].get("shepard_full") or 0)
    middle = scored[(len(scored) - 1) // 2][1]
    standing.seed, standing.report = middle.seed, middle.report
    standing.coordinates = middle.coordinates
    if len(scored) > 1:
        standing.stability = stability([np.array(t.coordinates) for t in trials if t.report])
    return standing


def median_interval(values: Floats) -> list[float]:
    resamples = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    return [float(end) for end in np.quantile(np.median(resamples, axis=1), [0.025, 0.975])]


def stability(maps: Sequence[Floats]) -> Stability | None:
    from scipy.spatial import procrustes

    if not all(np.ptp(drawn, axis=0).any() for drawn in maps):
        return None
    aligned = np.array([procrustes(maps[0], drawn)[1] for drawn in maps])
    disparities = [procrustes(one, other)[2] for one, other in combinations(maps, 2)]
    dispersion = np.sqrt(aligned.var(axis=0).sum(axis=1)).mean()
    return Stability(float(dispersion), float(np.mean(disparities)))
