"""Each method's runs, summarised over its seeds."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from drcore.comparison.results import Run, ScoredRun, Stability, Standing
from drcore.metrics.report import Metrics
from drcore.numerics.arrays import Floats

# Enough bootstrap resamples for the ends of a 95% interval to settle.
_RESAMPLES = 2000


def standings_of(runs: Sequence[ScoredRun]) -> list[Standing]:
    """In the order of the runs. Ranks, points and flags depend on the others, and come later."""
    names = dict.fromkeys(run.name for run in runs)
    return [_standing(name, [run for run in runs if run.name == name]) for name in names]


def medians(standings: Sequence[Standing], metric: str) -> dict[str, float]:
    """The metric's median for each method that has one."""
    return {s.method: value for s in standings if (value := s.metrics.get(metric)) is not None}


def _standing(name: str, runs: list[ScoredRun]) -> Standing:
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
