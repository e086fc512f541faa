"""Communities of a nearest-neighbour graph, by the Louvain method (Blondel et al., 2008)."""

import numpy as np
from scipy.sparse import csr_array

from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.kernels import kernel

# Later sweeps move only a few nodes.
_MOST_SWEEPS = 20


def find_communities(neighbours: Ints) -> Ints:
    """A community number for each row, given its nearest others. 0 is the largest community."""
    n_rows, k = neighbours.shape
    edges = (np.ones(neighbours.size), neighbours.ravel(), np.arange(n_rows + 1) * k)
    graph = csr_array(edges, shape=(n_rows, n_rows))
    graph = graph + graph.T
    found = np.arange(n_rows)
    while True:
        n_nodes = graph.shape[0]
        moved = np.arange(n_nodes)
        starts, ends = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
        _move_nodes(starts, ends, graph.data, graph.sum(axis=1), moved)
        kept, moved = np.unique(moved, return_inverse=True)
        if len(kept) == n_nodes:
            return np.argsort(np.argsort(-np.bincount(found), stable=True))[found]
        found = moved[found]
        members = csr_array((np.ones(n_nodes), (moved, np.arange(n_nodes))))
        graph = members @ graph @ members.T


@kernel
def _move_nodes(starts: Ints, ends: Ints, weights: Floats, degrees: Floats, of_node: Ints) -> None:
    """Move each node in turn to the neighbouring community that adds most to the modularity."""
    volumes = degrees.copy()
    price = 1 / degrees.sum()
    links = np.zeros(len(degrees))
    for _ in range(_MOST_SWEEPS):
        n_moved = 0
        for node in range(len(degrees)):
            own = best = of_node[node]
            volumes[own] -= degrees[node]
            for edge in range(starts[node], starts[node + 1]):
                if ends[edge] != node:
                    links[of_node[ends[edge]]] += weights[edge]
            best_gain = links[own] - price * degrees[node] * volumes[own]
            for edge in range(starts[node], starts[node + 1]):
                other = of_node[ends[edge]]
                gain = links[other] - price * degrees[node] * volumes[other]
                if links[other] and gain > best_gain:
                    best, best_gain = other, gain
                links[other] = 0.0
            of_node[node] = best
            volumes[best] += degrees[node]
            n_moved += best != own
        if not n_moved:
            return
