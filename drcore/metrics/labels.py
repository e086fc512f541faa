"""What happens to labelled clusters."""

import numpy as np

from drcore.metrics.annotations import clusters_of
from drcore.metrics.comparison import Comparison
from drcore.metrics.neighbours import in_blocks, nearest_others
from drcore.metrics.readings import (
    Estimate,
    Reading,
    Readings,
    Undefined,
    mean_over_rows,
    ratio,
    reading_of,
)
from drcore.numerics.arrays import Floats, Ints
from drcore.tables.vectors import Groups

_SMALLEST_CLUSTER = 20
_VOTERS = 10


def label_metrics(comparison: Comparison, labels: Groups) -> Readings:
    return {
        "tight_cluster_compression": _compression(comparison, labels),
        "label_accuracy": _accuracy(comparison, labels.numbers),
        "label_silhouette": _silhouette(comparison, labels.numbers),
    }


def _compression(comparison: Comparison, labels: Groups) -> Reading:
    clusters = list(clusters_of(labels, _SMALLEST_CLUSTER).values())
    if not clusters:
        return Undefined(f"no label has {_SMALLEST_CLUSTER} rows")
    truth = comparison.data if comparison.truth is None else comparison.truth
    everything, collapsed = np.arange(len(labels)), Undefined("the median distance of a group is 0")
    sizes = np.array([comparison.median(truth, rows) for rows in clusters])
    scale = ratio(
        comparison.median(comparison.embedding, everything), comparison.median(truth, everything)
    )

    def compression(cluster: int) -> Reading:
        drawn = comparison.median(comparison.embedding, clusters[cluster])
        return reading_of(ratio(sizes[cluster], drawn) * scale, collapsed)

    tightest = int(sizes[:, 0].argmin())
    reading = compression(tightest)
    if not isinstance(reading, Estimate):
        return reading
    # A sample may not show which of several equally tight clusters is the tightest.
    bounds = [reading_of(size, collapsed) for size in sizes]
    lows = [bound.low for bound in bounds if isinstance(bound, Estimate)]
    rivals = np.flatnonzero(np.array(lows) <= 2 * sizes[tightest, 0] - lows[tightest])
    return reading.covering(map(compression, rivals.tolist()))


def _accuracy(comparison: Comparison, labels: Ints) -> Reading:
    if len(labels) <= _VOTERS:
        return Undefined(f"a vote of {_VOTERS} neighbours needs more than {_VOTERS} rows")
    asked = comparison.asked
    votes = np.sort(labels[nearest_others(comparison.embedding_order, asked, len(labels), _VOTERS)])
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    winners = votes[np.arange(len(asked)), support.argmax(axis=1)]
    return mean_over_rows(winners == labels[asked], len(labels))


def _silhouette(comparison: Comparison, labels: Ints) -> Reading:
    sizes = np.bincount(labels)
    if not 1 < len(sizes) < len(labels):
        return Undefined("a silhouette needs at least two labels, and fewer labels than rows")

    def widths(span: slice) -> Floats:
        rows = comparison.asked[span]
        own, slots = labels[rows], np.arange(len(rows))
        sums = np.array([np.bincount(labels, row) for row in comparison.embedding.rows(rows)])
        inner = sums[slots, own] / np.maximum(sizes[own] - 1, 1)
        sums[slots, own] = np.inf
        outer = (sums / sizes).min(axis=1)
        return np.where(
            sizes[own] > 1, np.nan_to_num(ratio(outer - inner, np.maximum(inner, outer))), 0
        )

    blocks = in_blocks(widths, len(comparison.asked), len(labels))
    return mean_over_rows(np.concatenate(blocks), len(labels))
