"""Compression: how many times too small a cluster is drawn, relative to the data as a whole.

It is (the cluster's size / the overall size) in the data, over the same in the embedding, where a
size is a median distance. The metric here measures the tightest labelled cluster, as the DR
Fidelity Benchmark does. `findings` measures every cluster, labelled or not, and allows for noise.
"""

import numpy as np

from drcore.metrics.annotations import clusters_of
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.values import Estimate, MetricValue, Undefined, batch_means_estimate, ratio
from drcore.tables.vectors import Groups

# Both are the benchmark's. A cluster whose compression is above the first is called crushed.
CRUSHED = 5.0
SMALLEST_CLUSTER = 20

_COLLAPSED = Undefined("the median distance of a group is 0")


def tight_cluster_compression(evaluation: Evaluation, labels: Groups) -> MetricValue:
    clusters = list(clusters_of(labels, SMALLEST_CLUSTER).values())
    if not clusters:
        return Undefined(f"no label has {SMALLEST_CLUSTER} rows")
    truth = evaluation.data if evaluation.truth is None else evaluation.truth
    all_rows = np.arange(len(labels))
    sizes = np.array([evaluation.median(truth, rows) for rows in clusters])
    scale = ratio(
        evaluation.median(evaluation.embedding, all_rows), evaluation.median(truth, all_rows)
    )

    def compression(cluster: int) -> MetricValue:
        drawn = evaluation.median(evaluation.embedding, clusters[cluster])
        return batch_means_estimate(ratio(sizes[cluster], drawn) * scale, _COLLAPSED)

    tightest = int(sizes[:, 0].argmin())
    value = compression(tightest)
    if not isinstance(value, Estimate):
        return value
    # Any cluster whose size's interval overlaps that of the tightest may really be the tightest.
    intervals = [batch_means_estimate(size, _COLLAPSED) for size in sizes]
    lows = [interval.low for interval in intervals if isinstance(interval, Estimate)]
    overlapping = np.flatnonzero(np.array(lows) <= 2 * sizes[tightest, 0] - lows[tightest])
    return value.widened_to(map(compression, overlapping.tolist()))
