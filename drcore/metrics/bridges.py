"""Whether the bridges between a ring of states stay whole in the embedding."""

import numpy as np

from drcore.metrics.annotations import clusters_of
from drcore.metrics.readings import Estimate, Readings, Undefined
from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.kernels import kernel
from drcore.parallel import parallel_map
from drcore.tables.vectors import Groups

TORN = 1 / 3
_SAMPLED_BRIDGE_ROWS = 5000


def bridge_metrics(coordinates: Floats, labels: Groups, position: Floats, exact: bool) -> Readings:
    states, bridges = _ring(labels, position)
    centroids = np.array([coordinates[rows].mean(axis=0) for rows in states])
    if (
        len(states) < 2
        or not (lengths := np.linalg.norm(centroids - np.roll(centroids, -1, 0), axis=1)).all()
    ):
        undefined = Undefined("it needs at least two states, drawn in different places")
        return {"bridge_gap_max": undefined, "bridges_torn": undefined}
    count, limit = len(states), len(labels) if exact else _SAMPLED_BRIDGE_ROWS

    def gap(i: int) -> float:
        stones = bridges[i][sample_rows(len(bridges[i]), limit)]
        return _widest_step(coordinates, states[i], stones, states[(i + 1) % count])

    gaps = np.array(parallel_map(gap, range(count))) / lengths
    widest, torn = float(gaps.max()), int(np.sum(gaps > TORN))
    if max(map(len, bridges)) <= limit:
        return {"bridge_gap_max": widest, "bridges_torn": torn}
    # The rows left out can only narrow a gap.
    return {"bridge_gap_max": Estimate(widest, 0, widest), "bridges_torn": Estimate(torn, 0, torn)}


def count_incomplete(labels: Groups, position: Floats) -> int:
    """The bridges with so long a stretch without rows that a faithful map shows them torn."""
    bridges = _ring(labels, position)[1]
    shares = (np.sort(position[rows]) * len(bridges) - i for i, rows in enumerate(bridges))
    return sum(bool(np.diff(along, prepend=0, append=1).max() > TORN) for along in shares)


def _ring(labels: Groups, position: Floats) -> tuple[list[Ints], list[Ints]]:
    """The rows of each state, and of the bridge to the next one."""
    states, loose = list(clusters_of(labels).values()), np.ones(len(labels), bool)
    count = len(states)
    places = [np.median(np.rint(position[rows] * count) % count) for rows in states]
    if sorted(places) == list(range(count)):  # Else only the labels say which state is which.
        states = [states[state] for state in np.argsort(places)]
    for rows in states:
        loose[rows] = False
    bridges = [
        np.flatnonzero(loose & (position > i / count) & (position < (i + 1) / count))
        for i in range(count)
    ]
    return states, bridges


def _widest_step(coordinates: Floats, start: Ints, stones: Ints, end: Ints) -> float:
    """The longest step that cannot be avoided on the way from one state to the other."""
    from scipy.spatial import KDTree

    def distances(to: Ints, rows: Ints) -> Floats:
        return np.ravel(KDTree(coordinates[to], balanced_tree=False).query(coordinates[rows])[0])

    from_start, to_end = distances(start, stones), distances(end, stones)
    via_stones = _bottleneck(coordinates[stones], from_start, to_end)
    tree = KDTree(coordinates[end], balanced_tree=False)
    return min(
        via_stones,
        float(np.min(tree.query(coordinates[start], distance_upper_bound=via_stones)[0])),
    )


@kernel
def _bottleneck(stones: Floats, reach: Floats, to_end: Floats) -> float:
    """Prim's algorithm, grown from the start. `reach` is each stone's distance from the tree."""
    best, widest, waiting = np.inf, 0.0, np.arange(len(stones))
    while len(waiting):
        slot = int(reach[: len(waiting)].argmin())
        stone, widest = waiting[slot], max(widest, reach[slot])
        if widest >= best:
            break
        best = min(best, max(widest, to_end[stone]))
        waiting[slot], reach[slot] = waiting[-1], reach[len(waiting) - 1]
        waiting = waiting[:-1]
        for slot, other in enumerate(waiting):
            square = 0.0
            for axis in range(stones.shape[1]):
                square += (stones[stone, axis] - stones[other, axis]) ** 2
            reach[slot] = min(reach[slot], np.sqrt(square))
    return best
