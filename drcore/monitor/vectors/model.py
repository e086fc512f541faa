"""How strange a vector is among the normal ones, as one number that the detector can watch.

A model's vectors all lean one way, so their plain cosines differ little. Here the cosine is taken
about the normal vectors' mean. The distance to the nearest rows then counts for more where those
rows lie close together, and where the vector points away from all of the main topics.

That ignores how far from the mean a vector lies, which is what tells where one topic outweighs the
rest. So the result is a weighted geometric mean of that distance and the Mahalanobis distance.
"""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from drcore.monitor.detector.model import N_NEIGHBOURS
from drcore.numerics.arrays import (
    Flags,
    Floats,
    Ints,
    Singles,
    check_indices,
    check_shapes,
    sample_rows,
)
from drcore.numerics.directions import unit_rows
from drcore.numerics.index import (
    check_index,
    find_neighbours,
    find_other_rows,
    index_of,
    search_cost,
)
from drcore.numerics.index_search import InvertedFileIndex, Neighbours
from drcore.numerics.kernels import vector_kernel
from drcore.numerics.linalg import principal_axes
from drcore.numerics.whitening import rotate
from drcore.parallel import chunk_slices, parallel_map

# Points are placed and clustered by this many principal components.
N_COMPONENTS = 64
# The mean and the covariance come from so many rows.
_SAMPLE_ROWS = 3000
_BLOCK_ROWS = 256
# Rows within this cosine distance are copies: the same text, embedded twice.
_COPY_DISTANCE = 1e-4
# The constants below were chosen on the vectors of five text models, with one to thirty topics.
# The nearest rows' cosine distances are joined by a soft minimum of this temperature.
_TEMPERATURE = 0.1
# Added to it, so that a copy of a row is near rather than infinitely near.
_LEAST_DISTANCE = 0.01
# It is divided by this power of the same distance of so many nearest rows. Beside a heap of copies
# that would be 0, so it counts as at least this share of a lone row's.
_SPACING_POWER = 0.2
_SPACING_ROWS = 5
_LEAST_SPACING = 0.15
# It is also divided by this power of the share, from this up, that is left of the vector when ridge
# regression shrinks it to about so many components.
_TOPICAL_POWER = 0.4
_LEAST_TOPICAL = 0.05
_TOPICAL_COMPONENTS = 32
# The ridge on the covariance, as a share of the mean variance.
_RIDGE = 0.03
_LEAST_RIDGE = 1e-12
# The Mahalanobis distance has these odds against the cosine's. They double once the rows' distances
# from the mean have this coefficient of variation, and grow with its fourth power.
_ODDS = 0.3
_UNEVEN = 0.15
# Strangeness falls at most this share of its usual range below 1, since near is no fault.
_FLOOR_SHARE = 0.3
_LEAST_RANGE = 0.01


class Measures(NamedTuple):
    """Arrays by vector."""

    strangeness: Floats
    """How many times farther from the normal rows it is than their median one; NaN if empty."""
    components: Floats
    nearest: Ints
    """The numbers of the nearest rows, nearest first."""
    distances: Floats
    """The cosine distances to them, about the mean."""

    def take(self, rows: Ints | slice) -> Measures:
        return Measures._make(array[rows] for array in self)


@dataclass(frozen=True)
class VectorModel:
    centre: Floats
    """The mean of the normal rows' unit vectors."""
    index: InvertedFileIndex
    """Of the rows' directions from there."""
    originals: Ints
    """For each row, the one in the index that it is a copy of, or is."""
    axes: Singles
    """The principal ones, as rows."""
    variances: Floats
    """Along each, and last a 0 for any other direction."""
    ridges: Floats
    """What is added to them: for the Mahalanobis distance, and for the share in the main topics."""
    weight: float
    """The Mahalanobis distance's share of the geometric mean."""
    spacings: Floats
    """For each normal row, the logarithm of the distance to its nearest others."""
    median: float
    """Of the normal rows' geometric means."""
    depth: float
    """How far below 1 strangeness can fall."""
    rows: Floats
    """Each normal row's strangeness, without its own help."""

    @classmethod
    def fit(cls, vectors: Singles) -> tuple[VectorModel, Measures]:
        """The model, and its rows' measures. A row of NaN is an empty cell.

        A log repeats its queries, and a row that its copy vouched for would make every new one
        look strange. So of rows that are the same but for rounding, only one is kept.
        """
        originals = _first_copies(vectors)
        model, measures = cls._fit_distinct(vectors, originals)
        rows, ranks = np.nonzero(measures.distances < _COPY_DISTANCE)
        is_kept = ~np.isnan(measures.strangeness[rows])
        rows, others = rows[is_kept], measures.nearest[rows, ranks][is_kept]
        if (rows != others).any():
            del model, measures  # A second index must not lie beside the first.
            originals = _first_linked(rows, others, len(vectors))[originals]
            model, measures = cls._fit_distinct(vectors, originals)
        return replace(model, rows=model.rows[originals]), measures.take(originals)

    @classmethod
    def _fit_distinct(cls, vectors: Singles, originals: Ints) -> tuple[VectorModel, Measures]:
        """Copies are left as if they were empty."""
        is_original = originals == np.arange(len(vectors))
        filled = np.flatnonzero(is_original & ~np.isnan(vectors[:, 0]))
        sample = filled[sample_rows(len(filled), _SAMPLE_ROWS)]
        units = unit_rows(vectors[sample])
        centre = units.mean(axis=0)
        variances, axes = principal_axes(units - centre)
        ridge = max(_RIDGE * variances.sum() / len(centre), _LEAST_RIDGE)
        radii = np.linalg.norm(units - centre, axis=1)
        odds = _ODDS * (1 + (radii.std() / (radii.mean() or 1) / _UNEVEN) ** 4)
        model = cls(
            centre,
            _index_about(centre, vectors, filled),
            originals,
            axes.astype(np.float32),
            np.r_[variances, 0],
            np.array([ridge, variances[_TOPICAL_COMPONENTS:].max(initial=ridge)]),
            float(odds / (1 + odds)),
            spacings=np.empty(0),
            median=1.0,
            depth=1.0,
            rows=np.empty(0),
        )
        measures = model._of_rows(vectors, sample)
        spacings = _soft_minimum(measures.distances)
        least = _LEAST_SPACING * np.quantile(spacings[filled], 0.99)
        model = replace(model, spacings=np.log(np.maximum(spacings, least)))
        median, high = np.nanquantile(model._relative(measures), [0.5, 0.9]).tolist()
        depth = _FLOOR_SHARE * min(max(high / median - 1, _LEAST_RANGE), 1)
        model = replace(model, median=median, depth=depth)
        rows = model._strangeness(measures)
        return replace(model, rows=np.nan_to_num(rows, nan=1)), measures._replace(strangeness=rows)

    def measure(self, vectors: Singles) -> Measures:
        """Of new vectors. A copy of a normal row is as normal as that row's place is crowded."""
        out = self._blank(len(vectors))

        def measure_block(block: slice) -> None:
            offsets = unit_rows(vectors[block]) - self.centre
            found = find_neighbours(self.index, _directions(offsets), N_NEIGHBOURS)
            self._fill(out, block, offsets, found, np.zeros(len(offsets), np.bool_), 1)

        parallel_map(measure_block, chunk_slices(len(vectors), _BLOCK_ROWS))
        is_empty = np.isnan(vectors[:, 0])
        out.strangeness[:] = np.where(is_empty, np.nan, self._strangeness(out))
        out.components[is_empty] = 0
        return out

    def directions(self, vectors: Singles) -> Floats:
        """Unit vectors, the half of whose squared distance is the cosine distance."""
        return unit_rows(unit_rows(vectors) - self.centre)

    def check_fits(self, n_rows: int, length: int) -> None:
        """The kernels trust these shapes, so a damaged file must not get past here."""
        check_shapes(np.float64, (length,), self.centre)
        check_shapes(np.float64, (n_rows,), self.rows, self.spacings)
        check_shapes(np.float32, (len(self.axes), length), self.axes)
        check_shapes(np.float64, (len(self.axes) + 1,), self.variances)
        check_shapes(np.float64, (2,), self.ridges)
        check_indices(self.originals, n_rows, n_rows)
        check_index(self.index, n_rows, length)
        if not (self.median > 0 and self.depth > 0):
            raise ValueError("a scale is not positive")

    @property
    def n_components(self) -> int:
        return min(N_COMPONENTS, len(self.centre))

    @property
    def cost_per_point(self) -> int:
        """About how many multiplications measuring one vector takes."""
        return 2 * self.axes.size + search_cost(self.index)

    def _of_rows(self, vectors: Singles, sample: Ints) -> Measures:
        """As `_fill` leaves them."""
        out = self._blank(len(vectors))
        numbers, slots = np.unique(self.index.row_numbers, return_index=True)
        # Rows of one cell search the same cells, and so share what is read of them.
        by_cell = numbers[np.argsort(slots)]
        is_sampled = np.isin(np.arange(len(vectors)), sample)

        def measure_block(block: slice) -> None:
            rows = by_cell[block]
            offsets = unit_rows(vectors[rows]) - self.centre
            found = find_other_rows(self.index, _directions(offsets), rows, N_NEIGHBOURS)
            self._fill(out, rows, offsets, found, is_sampled[rows], len(sample))

        parallel_map(measure_block, chunk_slices(len(by_cell), _BLOCK_ROWS))
        return out

    def _blank(self, count: int) -> Measures:
        return Measures(
            np.full(count, np.nan),
            np.zeros((count, self.n_components)),
            np.zeros((count, N_NEIGHBOURS), np.int64),
            np.zeros((count, N_NEIGHBOURS)),
        )

    def _fill(
        self,
        out: Measures,
        places: Ints | slice,
        offsets: Floats,
        found: Neighbours,
        is_sampled: Flags,
        n_sampled: int,
    ) -> None:
        """In place of strangeness comes the geometric mean, still without the rows' spacing."""
        squares = np.empty((len(offsets), 2))
        precisions = 1 / (self.variances + self.ridges[:, None])
        components = np.zeros((len(offsets), self.n_components))
        _mahalanobis(offsets.astype(np.float32), self.axes, precisions, squares, components)
        lengths = np.square(offsets).sum(axis=1) + _LEAST_RIDGE
        # By Sherman and Morrison, this is a row's distance had it not been in the sample.
        n_others = max(n_sampled - 1, 1)
        farther = (n_sampled / n_others) ** 2
        squares[is_sampled] *= farther / np.maximum(1 - squares[is_sampled] / n_others, 1e-6)
        lengths[is_sampled] *= farther
        distances = found.distances**2 / (2 * len(self.centre))
        topical = np.sqrt((1 - self.ridges[1] * squares[:, 1] / lengths).clip(0))
        local = _soft_minimum(distances) / np.maximum(topical, _LEAST_TOPICAL) ** _TOPICAL_POWER
        overall = np.sqrt(squares[:, 0]) + _LEAST_DISTANCE
        out.strangeness[places] = local ** (1 - self.weight) * overall**self.weight
        out.components[places] = components
        out.nearest[places] = self.index.row_numbers[found.slots]
        out.distances[places] = distances

    def _relative(self, measures: Measures) -> Floats:
        spacings = self.spacings[measures.nearest[:, :_SPACING_ROWS]].mean(axis=1)
        divisors = self.median * np.exp(_SPACING_POWER * (1 - self.weight) * spacings)
        return np.asarray(measures.strangeness / divisors)

    def _strangeness(self, measures: Measures) -> Floats:
        excess = self._relative(measures) - 1
        floored = self.depth * np.tanh(excess / self.depth)
        return np.asarray(1 + np.where(excess < 0, floored, excess))


def _first_copies(vectors: Singles) -> Ints:
    """For each row, the first that is exactly like it."""
    firsts: dict[bytes, int] = {}
    digests = (blake2b(row.tobytes(), digest_size=16).digest() for row in vectors)
    return np.array([firsts.setdefault(digest, row) for row, digest in enumerate(digests)])


def _first_linked(rows: Ints, others: Ints, n_rows: int) -> Ints:
    """For each row, the first that these links lead to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(rows)), (rows, others)), shape=(n_rows, n_rows))
    groups = connected_components(links, directed=False)[1]
    return np.asarray(np.unique(groups, return_index=True)[1][groups], np.int64)


def _soft_minimum(distances: Floats) -> Floats:
    means = np.exp(-distances / _TEMPERATURE).mean(axis=1)
    return np.asarray(_LEAST_DISTANCE - _TEMPERATURE * np.log(means))


def _directions(offsets: Floats) -> Floats:
    """Scaled so that each column has a spread near 1, as an index wants."""
    return np.asarray(unit_rows(offsets) * np.sqrt(offsets.shape[1]))


def _index_about(centre: Floats, vectors: Singles, rows: Ints) -> InvertedFileIndex:
    directions = np.empty((len(rows), len(centre)), np.float32)

    def fill(block: slice) -> None:
        directions[block] = _directions(unit_rows(vectors[rows[block]]) - centre)

    parallel_map(fill, chunk_slices(len(rows), _BLOCK_ROWS))
    return index_of(directions, rows)


@vector_kernel
def _mahalanobis(
    offsets: Singles, axes: Singles, precisions: Floats, squares: Floats, components: Floats
) -> None:
    for i in range(len(offsets)):
        along, residual = rotate(offsets[i], axes)
        uncovered = np.sum(residual * residual)
        for k, own in enumerate(precisions):
            total = uncovered * own[-1]
            for a in range(len(along)):
                total += along[a] * along[a] * own[a]
            squares[i, k] = total
        for a in range(min(len(along), components.shape[1])):
            components[i, a] = along[a]
