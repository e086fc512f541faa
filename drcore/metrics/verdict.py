"""The verdict: what may and may not be read from a map, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from drcore.metrics.baseline import RECALL
from drcore.metrics.options import ROW_NEIGHBOURS
from drcore.metrics.report import Finding, Metrics
from drcore.metrics.wording import listed
from drcore.numerics.arrays import Flags


class _Reading(NamedTuple):
    metric: str
    subject: str
    figure: str
    """How the metric's value is put."""
    style: str
    rough: float
    """From this value on the subject can be read roughly, and from `sound` on as it is drawn."""
    sound: float


# The limits are this project's own judgement.
_READINGS = (
    _Reading("shepard_full", "Distances across the map", "overall ρ is {}", ".2f", 0.5, 0.8),
    _Reading("shepard_near", "Distances between close rows", "near ρ is {}", ".2f", 0.4, 0.7),
    _Reading(
        RECALL,
        "Which rows are neighbours",
        f"{{}} of a row's {ROW_NEIGHBOURS} nearest stay so",
        ".0%",
        0.2,
        0.6,
    ),
)
# A figure within this of PCA's is level with it, since PCA's is an estimate.
_LEVEL = 0.03
# What a sentence or a legend calls each finding about a map.
TITLES = {
    "layout_scrambled": "a layout that says little about the data",
    "rows_misplaced": "misplaced rows",
    "cluster_split": "a cluster in pieces",
    "clusters_merged": "clusters on top of each other",
    "clusters_swapped": "clusters in each other's places",
    "clusters_too_far": "neighbouring clusters far apart",
    "clusters_too_close": "distant clusters side by side",
    "cluster_crushed": "crushed clusters",
    "cluster_inflated": "inflated clusters",
    "outliers_buried": "buried outliers",
    "minority_misplaced": "a misplaced minority",
    "near_band_scrambled": "scrambled close pairs",
    "bridges_torn": "torn bridges",
    "saw_tooth_erased": "smoothed series",
}


def verdict(
    figures: Metrics, pca: Metrics, findings: Sequence[Finding], dubious: Flags, n_rows: int
) -> str:
    """`figures` has the map's value for each metric in `pca`."""
    # In small data most rows are among each other's nearest, wherever they are drawn.
    chance = {RECALL: ROW_NEIGHBOURS / (n_rows - 1)}
    lines = []
    trusts = []
    for reading in _READINGS:
        floor = chance.get(reading.metric, 0)
        if (value := figures[reading.metric]) is not None and floor < 1:
            beyond_chance = (value - floor) / (1 - floor)
            trusts.append((beyond_chance >= reading.rough) + (beyond_chance >= reading.sound))
            lines.append(_sentence(reading, trusts[-1], value, pca[reading.metric]))
    lines.insert(0, _summary(findings, any(trusts)))
    if any(finding.code in ("cluster_crushed", "cluster_inflated") for finding in findings):
        lines.append("The sizes of clusters cannot be read.")
    if not dubious.any():
        return "\n".join([*lines, "No row is dubious."])
    share = f"{max(dubious.mean(), 0.001):.1%}"
    return "\n".join([*lines, f"{share} of the rows are dubious: do not trust where they lie."])


def faults_in_words(faults: Sequence[Finding]) -> str:
    return listed([TITLES[fault.code] for fault in faults])


def _summary(findings: Sequence[Finding], is_readable: bool) -> str:
    if faults := [finding for finding in findings if finding.severity == "fault"]:
        return f"This map misleads: it shows {faults_in_words(faults)}."
    if not is_readable:
        return "This map shows which rows form groups, at best. Read nothing finer from it."
    if any(finding.severity == "caution" for finding in findings):
        return "No fault was found in this map, but mind its cautions and these limits."
    return "No fault was found in this map. It can be read within these limits."


def _sentence(reading: _Reading, level: int, value: float, pca: float | None) -> str:
    trust = ("cannot be read", "can be read only roughly", "can be read")[level]
    sentence = f"{reading.subject} {trust}: {reading.figure.format(format(value, reading.style))}"
    if pca is None:
        return f"{sentence}."
    side = "level with" if abs(value - pca) < _LEVEL else "above" if value > pca else "below"
    return f"{sentence}, {side} PCA's {pca:{reading.style}}."
