"""Whether the bridges between a ring of states stay whole in the embedding.

A bridge is the rows in transit from one state to the next. Its gap is the longest step on the
minimax path through it, which is the distance at which single linkage joins the two states, as a
share of the distance between their centroids.
"""

import numpy as np

from drcore.metrics.annotations import clusters_of
from drcore.metrics.evaluation import Evaluation
from drcore.metrics.values import Estimate, NamedValues, Undefined
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.kernels import kernel
from drcore.parallel import parallel_map
from drcore.tables.vectors import Groups

# A bridge with a wider gap than this is torn, as in the DR Fidelity Benchmark.
_TORN = 1 / 3
# The search for a path takes quadratic time, so sampled scoring uses at most this many rows.
_SAMPLED_BRIDGE_ROWS = 5000


def bridge_metrics(evaluation: Evaluation, labels: Groups, position: Floats) -> NamedValues:
    coordinates = evaluation.embedding.coordinates
    states, bridges = _ring(labels, position)
    centroids = np.array([coordinates[rows].mean(axis=0) for rows in states])
    if (
        len(states) < 2
        or not (lengths := np.linalg.norm(centroids - np.roll(centroids, -1, 0), axis=1)).all()
    ):
        undefined = Undefined("it needs at least two states, drawn in different places")
        yield "bridge_gap_max", undefined
        yield "bridges_torn", undefined
        return
    most_rows = len(labels) if evaluation.exact else _SAMPLED_BRIDGE_ROWS

    def longest_step(i: int) -> float:
        bridge = bridges[i][sample_rows(len(bridges[i]), most_rows)]
        return _minimax_distance(coordinates, states[i], bridge, states[(i + 1) % len(states)])

    gaps = np.array(parallel_map(longest_step, range(len(states)))) / lengths
    sampled = max(map(len, bridges)) > most_rows
    values = {"bridge_gap_max": float(gaps.max()), "bridges_torn": int(np.sum(gaps > _TORN))}
    for name, value in values.items():
        # The rows left out could only narrow a gap, so a sample gives an upper bound.
        yield name, Estimate(value, 0, value) if sampled else value


def count_incomplete(labels: Groups, position: Floats) -> int:
    """Count the bridges with so long an empty stretch that even a faithful map shows them torn."""
    bridges = _ring(labels, position)[1]
    shares = (np.sort(position[rows]) * len(bridges) - i for i, rows in enumerate(bridges))
    return sum(bool(np.diff(along, prepend=0, append=1).max() > _TORN) for along in shares)


def _ring(labels: Groups, position: Floats) -> tuple[list[Ints], list[Ints]]:
    """The rows of each state, in order around the ring, and those of the bridge to the next."""
    states = list(clusters_of(labels).values())
    count = len(states)
    places = [np.median(np.rint(position[rows] * count) % count) for rows in states]
    # Unless the positions give each state a place of its own, the order of the labels is kept.
    if sorted(places) == list(range(count)):
        states = [states[state] for state in np.argsort(places)]
    in_transit = np.ones(len(labels), bool)
    for rows in states:
        in_transit[rows] = False
    bridges = [
        np.flatnonzero(in_transit & (position > i / count) & (position < (i + 1) / count))
        for i in range(count)
    ]
    return states, bridges


def _minimax_distance(coordinates: Floats, start: Ints, bridge: Ints, end: Ints) -> float:
    """The longest step that cannot be avoided on the way from one state to the other."""
    from scipy.spatial import KDTree

    def distances(to: Ints, rows: Ints) -> Floats:
        return np.ravel(KDTree(coordinates[to], balanced_tree=False).query(coordinates[rows])[0])

    via_bridge = _minimax_via(coordinates[bridge], distances(start, bridge), distances(end, bridge))
    tree = KDTree(coordinates[end], balanced_tree=False)
    direct = tree.query(coordinates[start], distance_upper_bound=via_bridge)[0]
    return min(via_bridge, float(np.min(direct)))


@kernel
def _minimax_via(bridge: Floats, to_tree: Floats, to_end: Floats) -> float:
    """The longest step of the minimax path through the bridge, by Prim's algorithm.

    The tree grows from the first state, so `to_tree` begins as each row's distance to that state.
    It is overwritten, and kept in the order of the rows that wait to join the tree.
    """
    best = np.inf
    longest = 0.0
    waiting = np.arange(len(bridge))
    while len(waiting):
        slot = int(to_tree[: len(waiting)].argmin())
        joined = waiting[slot]
        longest = max(longest, to_tree[slot])
        if longest >= best:
            break
        best = min(best, max(longest, to_end[joined]))
        waiting[slot] = waiting[-1]
        to_tree[slot] = to_tree[len(waiting) - 1]
        waiting = waiting[:-1]
        for slot, other in enumerate(waiting):
            square = 0.0
            for axis in range(bridge.shape[1]):
                square += (bridge[joined, axis] - bridge[other, axis]) ** 2
            to_tree[slot] = min(to_tree[slot], np.sqrt(square))
    return best
