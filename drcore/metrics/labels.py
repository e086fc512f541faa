"""Whether labelled clusters keep their size, and stay apart, in the embedding."""

import numpy as np

from drcore.metrics.compression import tight_cluster_compression
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbourhoods import map_query_blocks, nearest_others
from drcore.metrics.values import MetricValue, NamedValues, Undefined, mean_over_rows, ratio
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.tables.vectors import Groups

# The number of neighbours that vote, as in the DR Fidelity Benchmark.
_VOTERS = 10
_NAMES = "label_accuracy", "label_silhouette"


def label_metrics(evaluation: Evaluation, labels: Groups) -> NamedValues:
    yield "tight_cluster_compression", tight_cluster_compression(evaluation, labels)
    has_label = np.array([label is not None for label in labels.labels])
    queries = evaluation.queries[has_label[labels.numbers[evaluation.queries]]]
    if not len(queries):
        yield from dict.fromkeys(_NAMES, Undefined("no row has a label")).items()
        return
    yield _NAMES[0], _accuracy(evaluation, labels.numbers, queries, has_label)
    yield _NAMES[1], _silhouette(evaluation, labels.numbers, queries, has_label)


def _accuracy(evaluation: Evaluation, labels: Ints, queries: Ints, has_label: Flags) -> MetricValue:
    """The leave-one-out accuracy of a k-nearest-neighbour vote. The smallest label wins a tie."""
    if len(labels) <= _VOTERS:
        return Undefined(f"a vote of {_VOTERS} neighbours needs more than {_VOTERS} rows")
    votes = np.sort(
        labels[nearest_others(evaluation.embedding_order, queries, len(labels), _VOTERS)]
    )
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2) * has_label[votes]
    winners = votes[np.arange(len(queries)), support.argmax(axis=1)]
    return mean_over_rows(winners == labels[queries], int(has_label[labels].sum()))


def _silhouette(
    evaluation: Evaluation, labels: Ints, queries: Ints, has_label: Flags
) -> MetricValue:
    """The mean silhouette width, (b − a) / max(a, b) (Rousseeuw, 1987).

    a is a row's mean distance to the rest of its cluster, and b that to the nearest other cluster.
    """
    sizes = np.bincount(labels)
    if not 1 < has_label.sum() < len(labels):
        return Undefined("a silhouette needs at least two labels, and fewer labels than rows")

    def widths(span: slice) -> Floats:
        rows = queries[span]
        own = labels[rows]
        slots = np.arange(len(rows))
        sums = np.array([np.bincount(labels, row) for row in evaluation.embedding.rows(rows)])
        inner = sums[slots, own] / np.maximum(sizes[own] - 1, 1)
        sums[slots, own] = np.inf
        outer = (sums / sizes)[:, has_label].min(axis=1)
        return np.where(
            sizes[own] > 1, np.nan_to_num(ratio(outer - inner, np.maximum(inner, outer))), 0
        )

    blocks = map_query_blocks(widths, len(queries), len(labels))
    return mean_over_rows(np.concatenate(blocks), int(sizes[has_label].sum()))
