"""Each row's fidelity: how near its neighbours in one space lie in the other.

A row has k nearest on the map, and k nearest in the data. Each of those 2k has a rank in the other
space, and the fidelity is the mean of the ranks' logarithms, on a scale from chance to perfect.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from drcore.metrics.neighbourhoods import Neighbourhoods
from drcore.metrics.options import ROW_NEIGHBOURS
from drcore.metrics.spaces import Space
from drcore.numerics.arrays import Flags, Floats, Ints

# A row is dubious unless neighbours that were drawn by lot would do as well less often than this.
CHANCE = 0.01
# Among a dozen rows nothing beats that chance, so a row this faithful is never dubious.
_BEYOND_DOUBT = 0.5
# A neighbour is false, or lost, if this share of the rows lie nearer in the other space.
_FAR_SHARE = 0.1
# A neighbourhood is at most this share of the rows, or it would not differ from chance.
_ROWS_PER_NEIGHBOUR = 4


@dataclass(frozen=True)
class RowFidelity:
    values: Floats
    dubious: Flags
    neighbourhoods: Neighbourhoods

    @classmethod
    def of(cls, neighbourhoods: Neighbourhoods, data: Space) -> RowFidelity:
        """From the neighbourhoods of all the rows of `data`."""
        n_others = len(data) - 1
        k = max(min(ROW_NEIGHBOURS, len(data) // _ROWS_PER_NEIGHBOUR), 1)
        near = _with_ties_forgiven(neighbourhoods.nearest(k), data)
        log_ranks = (np.log(near.data_ranks) + np.log(near.map_ranks)).mean(axis=1) / 2
        perfect, by_lot = (np.log(np.arange(1, top + 1)).mean() for top in (k, n_others))
        values = ((by_lot - log_ranks) / (by_lot - perfect)).clip(0, 1)
        # By lot, −log(rank / n) is exponential, so the sum of 2k has a gamma distribution.
        needed = gammaincinv(2 * k, 1 - CHANCE) / (2 * k)
        dubious = (np.log(n_others) - log_ranks < needed) & (values < _BEYOND_DOUBT)
        return cls(values, dubious, near)

    def false_neighbours(self) -> list[list[int]]:
        return self._far(self.neighbourhoods.in_map, self.neighbourhoods.data_ranks)

    def lost_neighbours(self) -> list[list[int]]:
        return self._far(self.neighbourhoods.in_data, self.neighbourhoods.map_ranks)

    def _far(self, neighbours: Ints, ranks: Ints) -> list[list[int]]:
        is_far = ranks > max(_FAR_SHARE * len(ranks), 2 * ranks.shape[1])
        flat = neighbours[is_far].tolist()
        ends = np.cumsum(is_far.sum(axis=1)).tolist()
        return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _with_ties_forgiven(near: Neighbourhoods, data: Space) -> Neighbourhoods:
    """Where many rows are equally near in the data, as duplicates are, any k of them will do."""
    n_rows, k = near.in_map.shape
    rows = np.arange(n_rows)
    radii = data.pairs(rows, near.in_data[:, -1].copy())
    is_within = data.pairs(rows.repeat(k), near.in_map.ravel()).reshape(-1, k) <= radii[:, None]
    is_tied = is_within & (near.data_ranks > k)
    # Such a row's nearest in the data were an arbitrary choice, so it has not lost them either.
    is_arbitrary = is_tied.all(axis=1, keepdims=True) | (is_tied & (near.map_ranks > k))
    places = np.arange(1, k + 1)
    return near._replace(
        data_ranks=np.where(is_tied, places, near.data_ranks),
        map_ranks=np.where(is_arbitrary, places, near.map_ranks),
    )
