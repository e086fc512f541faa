"""From scored maps to a ranking and a recommendation."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from drcore.comparison.composite import (
    DISTANCES,
    TIE,
    award_points,
    benchmark_flags,
    negative_flags,
)
from drcore.comparison.results import ScoredRun, Standing
from drcore.comparison.standings import medians, standings_of
from drcore.metrics.verdict import faults_in_words
from drcore.metrics.wording import listed

# Stands for an undefined figure, and is below any real one.
_NO_FIGURE = -2.0


class Ranking(NamedTuple):
    standings: list[Standing]
    """The best first."""
    ranked_by: list[str]
    recommendation: str


def rank_by_fidelity(runs: Sequence[ScoredRun]) -> Ranking:
    """By the geometric mean of how well a map keeps distances, and how well neighbours.

    A product cannot be won on one of the two alone, which a method's own loss might reward.
    """
    standings = standings_of(runs)
    distances = award_points(standings)
    names = dict.fromkeys(name for standing in standings for name in standing.metrics)
    recalls = [name for name in names if name.startswith("recall_") and medians(standings, name)]
    sides = [side for side in (distances, recalls) if side]
    for standing in standings:
        if report := standing.report:
            means = (fmean(max(standing.metrics[m] or 0, 0) for m in side) for side in sides)
            standing.fidelity = math.prod(means) ** (1 / len(sides)) if sides else 0.0
            codes = [f.code for f in report.faults if f.code != "cluster_crushed"]
            is_crushed = any(finding.code == "cluster_crushed" for finding in report.findings)
            standing.flags = negative_flags(standing) + ["crushed"] * is_crushed + codes
    _put_in_order(standings, lambda standing: standing.fidelity or 0, distances)
    topics = {metric: DISTANCES[metric] for metric in distances}
    topics |= {recalls[len(recalls) // 2]: "neighbours"} if recalls else {}
    best = standings[0]
    sentence = _recommend(best, standings, topics, "keeps distances and neighbours best together")
    if best.report and best.report.faults:
        sentence += f" Mind that it shows {faults_in_words(best.report.faults)}."
    return Ranking(standings, distances + recalls, sentence)


def rank_by_composite(runs: Sequence[ScoredRun]) -> Ranking:
    """By the rules of the DR Fidelity Benchmark, in which only distances count."""
    standings = standings_of(runs)
    counted = award_points(standings)
    for standing in standings:
        standing.flags = benchmark_flags(standing, standings)
    _put_in_order(standings, lambda standing: standing.composite, counted)
    first = standings[0]
    best = next((s for s in standings if s.report and not s.flags), first)
    sentence = _recommend(best, standings, {m: DISTANCES[m] for m in counted}, "has most points")
    if first.flags:
        sentence += f" {first.method} ranks first but is flagged {', '.join(first.flags)}."
    return Ranking(standings, counted, sentence)


def _put_in_order(
    standings: list[Standing], merit: Callable[[Standing], float], counted: Sequence[str]
) -> None:
    """Failed methods come last, and the sum of the medians orders those of equal merit."""
    standings.sort(
        key=lambda s: (s.report is None, -merit(s), -sum(s.metrics.get(m) or 0 for m in counted))
    )
    for standing in standings:
        if standing.report:
            standing.rank = 1 + sum(merit(other) > merit(standing) + TIE for other in standings)


def _recommend(
    best: Standing, standings: Sequence[Standing], topics: Mapping[str, str], otherwise: str
) -> str:
    """Name the best, and say where it leads and where it does not."""
    others = [standing for standing in standings if standing.report and standing is not best]
    if not best.report:
        return "No method gave a map; each row says why."
    if not others:
        return f"Only {best.method} gave a map, so there is nothing to choose between."
    if not topics:
        return "Neither ρ nor recall is known, so no map can be ranked above another."
    leads = []
    level: dict[str, list[str]] = {}
    behind = []
    for metric, topic in topics.items():
        rival = max(others, key=lambda standing: _interval(standing, metric)[1])
        low, high = _interval(best, metric)
        rival_low, rival_high = _interval(rival, metric)
        if low > rival_high + TIE:
            measure = "ρ" if metric in DISTANCES else "recall"
            leads.append(f"{topic} ({measure} {best.metrics[metric]:.2f})")
        elif high >= rival_low - TIE:
            level.setdefault(rival.method, []).append(topic)
        else:
            behind.append(f"{rival.method} keeps {topic} better")
    merits = [f"is the best at {' and '.join(leads)}"] if leads else []
    merits += [f"is level with {name} on {listed(own)}" for name, own in level.items()]
    merit = ", and ".join(merits) or otherwise
    return f"Use {best.method}: it {merit}" + (f"; {', and '.join(behind)}." if behind else ".")


def _interval(standing: Standing, metric: str) -> Sequence[float]:
    """The median's interval, or the median twice. Methods whose intervals overlap are level."""
    median = standing.metrics.get(metric)
    return standing.intervals.get(metric) or 2 * [_NO_FIGURE if median is None else median]
