"""Steadiness and cohesiveness (Jeon et al., 2021), with the defaults of ZADU 0.5.4.

A random walk picks a cluster in one space, and HDBSCAN splits it in the other. Each measure is 1
less the mean by which the parts lie farther apart there, in shared-nearest-neighbour distance.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from drcore.metrics.evaluation import Evaluation
from drcore.metrics.neighbourhoods import DistanceOrder, SinglePrecisionOrder, nearest_others
from drcore.metrics.sparse_space import SparseSpace
from drcore.metrics.values import (
    MetricValue,
    NamedValues,
    Undefined,
    batch_means_estimate,
    batch_replicates,
)
from drcore.numerics.arrays import Flags, Floats, Ints, Singles, sample_rows
from drcore.numerics.hdbscan import hdbscan
from drcore.numerics.kernels import kernel
from drcore.parallel import chunk_slices, parallel_map

_WALKS = 150
_WALKED_SHARE = 0.3
# A similarity s stands for the distance 1 / (s + this).
_SOFTENING = 0.1
_SMALLEST_PART = 5
# The similarities of all pairs are held, so larger data is sampled.
_MOST_ROWS = 8000
_BLOCK_ROWS = 64


@dataclass(frozen=True)
class _SharedNeighbours:
    neighbours: Ints
    similarities: Singles
    """For every pair, from 0 to 1."""
    steps: Singles
    """The similarity of each row to each of its neighbours, which is the chance of that step."""

    @classmethod
    def of(cls, order: DistanceOrder, n_rows: int) -> _SharedNeighbours:
        k = math.isqrt(n_rows)
        neighbours = nearest_others(order, np.arange(n_rows), n_rows, k)
        weights = np.tile(np.arange(k + 1.0, 1, -1), n_rows)
        ends, starts = (
            neighbours.astype(np.int32).ravel(),
            np.arange(n_rows + 1, dtype=np.int32) * k,
        )
        graph = SparseSpace(csr_array((weights, ends, starts), shape=(n_rows, n_rows)), k)
        shared = np.empty((n_rows, n_rows), np.float32)
        for span in chunk_slices(n_rows, _BLOCK_ROWS):
            shared[span] = graph.products(np.arange(span.start, span.stop))
        np.fill_diagonal(shared, 0)
        shared /= shared.max() or 1
        return cls(neighbours, shared, np.take_along_axis(shared, neighbours, axis=1))


def steadiness_metrics(evaluation: Evaluation) -> NamedValues:
    seed = evaluation.options.seed
    n_rows = len(evaluation.embedding)
    orders = [evaluation.data_order, evaluation.embedding_order]
    if n_rows > _MOST_ROWS:
        rows = sample_rows(n_rows, _MOST_ROWS, seed)
        orders = [
            SinglePrecisionOrder(s.subset(rows)) for s in (evaluation.data, evaluation.embedding)
        ]
    data, drawn = parallel_map(lambda o: _SharedNeighbours.of(o, min(n_rows, _MOST_ROWS)), orders)

    def extremes(span: slice) -> tuple[float, float]:
        gaps = _distance(data.similarities[span]) - _distance(drawn.similarities[span])
        return float(gaps.max()), -float(gaps.min())

    blocks = chunk_slices(len(data.neighbours), _BLOCK_ROWS)
    compression, stretch = np.max(parallel_map(extremes, blocks), axis=0)
    yield "steadiness", _measure(drawn, data, compression, seed)
    yield "cohesiveness", _measure(data, drawn, stretch, seed)


def _measure(
    walked: _SharedNeighbours, split: _SharedNeighbours, worst: float, seed: int
) -> MetricValue:
    starts = np.flatnonzero(walked.steps.any(axis=1))
    undefined = Undefined("no rows share a neighbour")
    if not len(starts):
        return undefined
    n_steps = max(1, int(_WALKED_SHARE * len(walked.steps)))

    def distortion(own_seed: int) -> tuple[float, float]:
        visited = np.zeros(len(walked.steps), np.bool_)
        _walk(walked.neighbours, walked.steps, starts, n_steps, own_seed, visited)
        (rows,) = visited.nonzero()
        distances = np.empty((len(rows), len(rows)))
        _fill_distances(split.similarities, rows, distances)
        parts = hdbscan(distances, _SMALLEST_PART, _SMALLEST_PART, single=True)
        return _sum_gaps(split.similarities, walked.similarities, rows, parts)

    def score(gaps: Floats, weights: Floats) -> float:
        return float(1 - gaps.sum() / (worst * weights.sum())) if weights.any() and worst else 1.0

    seeds = np.random.SeedSequence(seed).generate_state(_WALKS).tolist()
    sums = np.array(parallel_map(distortion, seeds))
    return batch_means_estimate(batch_replicates(score, *sums.T, sampled=True), undefined)


def _distance(similarities: Singles) -> Singles:
    return 1 / (similarities + _SOFTENING)


@kernel
def _walk(
    neighbours: Ints, steps: Singles, starts: Ints, n_steps: int, seed: int, visited: Flags
) -> None:
    """Breadth first, from one of `starts`. A row that is reached again is walked from again."""
    # This is numba's generator, one to a thread. To pass one in takes longer than the walk.
    np.random.seed(seed)  # noqa: NPY002
    queue = np.empty(n_steps + neighbours.shape[1] + 1, np.int64)
    queue[0] = starts[int(np.random.random() * len(starts))]  # noqa: NPY002
    visited[queue[0]] = True
    head, tail = 0, 1
    while head < tail <= n_steps:
        row = queue[head]
        for slot, other in enumerate(neighbours[row]):
            if np.random.random() < steps[row, slot]:  # noqa: NPY002
                queue[tail] = other
                visited[other] = True
                tail += 1
        head += tail > 1  # The start is tried until it leads somewhere.


@kernel
def _fill_distances(similarities: Singles, rows: Ints, out: Floats) -> None:
    for a, row in enumerate(rows):
        for b, other in enumerate(rows):
            out[a, b] = 1 / (similarities[row, other] + _SOFTENING)
        out[a, a] = 0.0


@kernel
def _sum_gaps(split: Singles, walked: Singles, rows: Ints, parts: Ints) -> tuple[float, float]:
    """Over the pairs of parts that lie farther apart in `split`: Σ gap·weight, and Σ weight."""
    count = parts.max() + 1
    for a in range(len(parts)):
        if parts[a] < 0:  # A row of noise is a part of its own.
            parts[a] = count
            count += 1
    sizes = np.zeros(count)
    for part in parts:
        sizes[part] += 1
    sums = np.zeros((len(sizes), len(sizes), 2))
    for a, row in enumerate(rows):
        for b, other in enumerate(rows):
            if parts[b] < parts[a]:
                sums[parts[a], parts[b], 0] += split[row, other]
                sums[parts[a], parts[b], 1] += walked[row, other]
    gaps = weights = 0.0
    for a in range(len(sizes)):
        for b in range(a):
            weight = sizes[a] * sizes[b]
            in_split, in_walked = sums[a, b, 0] / weight, sums[a, b, 1] / weight
            gap = 1 / (in_split + _SOFTENING) - 1 / (in_walked + _SOFTENING)
            if gap > 0:
                gaps += gap * weight
                weights += weight
    return gaps, weights
