"""The kernels of the terms over pairs: their gradient, and the sums that `loss` is updated from.

Every term depends on the layout only through the pairs' map distances e. So a pair adds
(∂L/∂e) / e times the offset between its rows to the gradient of each. That scalar is called the
pair's factor here, and a positive one draws the rows together.

The pairs fall into three strata by their rank in the data: the smaller near band, the rest of the
larger one, and all others. Within a stratum, most terms have a derivative that depends on e alone
or on e and, linearly, on the rank. They are folded into one table over bins of e, so that a pair
costs a square root, two divisions and a look-up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drcore.methods.bandmap.targets import Targets
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.kernels import small_kernel, vector_kernel

single = np.float32

STRATA = 3
# With so many bins in each stratum, the table takes 12 kB and stays in the first-level cache.
BINS = 512
# Beyond this distance its cube goes on as a line, or one very far row would be all that counts.
_LONGEST_CUBE = single(3)
# Relative stress divides by a squared distance. This is added to it, so that two rows that are
# nearly the same do not outweigh all other pairs.
_REMOTE_SOFTENING = single(0.01)

# It is added to each squared map distance, so that rows in one spot cause no division by zero.
TINY = single(1e-14)
# A plain 0 or 1 would make numba compute in double precision.
ZERO = single(0)
ONE = single(1)


class Layout(NamedTuple):
    """The landmarks on the map."""

    x: Singles
    y: Singles
    share: Singles
    """The share of all rows that each stands for. A pair's weight is the product of two."""
    remote: Singles
    """From 0 for an ordinary landmark to 1 for a remote one."""


class Coefficients(NamedTuple):
    """All that the kernels need to find ∂L/∂e, per unit of weight, near the present layout.

    A single number with the name of one of the `LossWeights` is that weight, as scaled for this
    data and this step.
    """

    rank_limits: Singles
    """The two ranks that part the strata."""
    bin_scales: Singles
    """For each stratum, the s for which its bins are even in e / (e + s): the near band's mean
    distance for the first two, and the overall one for the last."""
    table: NDArray[np.uint64]
    """For each stratum and bin: the derivative for each unit of rank, and that at rank 0. The two
    singles are fetched as one word, so that the arithmetic on them can run in vectors."""
    cubic_pearson: Singles
    """The derivative for each unit of d³, and of e. The term's constant is in the table."""
    remote_pearson: Singles
    """A constant, and the derivative for each unit of d and of e."""
    remote_floor: np.float32
    remote_reach: np.float32
    reaction: np.float32
    remote_stress: np.float32
    noise: np.float32
    """What noise adds to every squared distance in the data."""
    attraction: np.float32
    repulsion: np.float32
    """The strengths of t-SNE's two forces."""
    sharpness: np.float32
    """The a in t-SNE's Cauchy kernel, 1 / (1 + a·e²)."""
    min_square: np.float32
    """The square of the distance within which attraction turns into repulsion."""
    spring: np.float32


class Scratch(NamedTuple):
    """Working memory for the pairs of one row with the landmarks."""

    e: Singles
    bins: NDArray[np.uint32]
    words: NDArray[np.uint64]
    """Each pair's entry of the table."""
    halves: Singles
    """The same memory as `words`."""


def new_scratch(size: int) -> Scratch:
    words = np.empty(size, np.uint64)
    return Scratch(np.empty(size, single), np.empty(size, np.uint32), words, words.view(single))


# Other kernels make their own scratch. Python must not take arrays from a kernel.
kernel_scratch = vector_kernel(new_scratch)


@small_kernel
def _capped_cube(d: np.float32) -> np.float32:
    capped = min(d, _LONGEST_CUBE)
    return single(capped * capped * d)


@small_kernel
def _fill_distances_and_bins(
    x: np.float32,
    y: np.float32,
    rank: Singles,
    layout: Layout,
    coefficients: Coefficients,
    scratch: Scratch,
) -> None:
    """The map distance to the first `len(rank)` landmarks, and each pair's place in the table."""
    inner, outer = coefficients.rank_limits
    inner_scale, outer_scale, far_scale = coefficients.bin_scales
    xs, ys = layout.x, layout.y
    es = scratch.e
    bins = scratch.bins
    for j in range(len(rank)):
        dx, dy = x - xs[j], y - ys[j]
        e = np.sqrt(dx * dx + dy * dy + TINY)
        scale = inner_scale if rank[j] <= inner else outer_scale if rank[j] <= outer else far_scale
        first = ZERO if rank[j] <= inner else single(BINS) if rank[j] <= outer else single(2 * BINS)
        # Just under BINS, so that the longest distances still round into their own stratum.
        position = first + single(BINS - 0.01) * e / (e + scale)
        es[j] = e
        # A NaN fails this test too, so that no layout can lead outside the table.
        bins[j] = np.int32(position if position < single(STRATA * BINS) else ZERO)


@small_kernel
def row_gradient(
    x: np.float32,
    y: np.float32,
    distance: Singles,
    rank: Singles,
    own_remote: np.float32,
    layout: Layout,
    coefficients: Coefficients,
    scratch: Scratch,
) -> tuple[np.float32, np.float32]:
    """The gradient for a row at (x, y) from its pairs with the landmarks, per unit of its share."""
    _fill_distances_and_bins(x, y, rank, layout, coefficients, scratch)
    xs, ys, share, remote = layout
    es, bins, words, halves = scratch
    table = coefficients.table
    by_cube, cubic_by_e = coefficients.cubic_pearson
    constant, by_d, remote_by_e = coefficients.remote_pearson
    as_ordinary = coefficients.reaction * (ONE - own_remote)
    sum_x = sum_y = ZERO
    for j in range(len(rank)):
        words[j] = table[bins[j]]
    for j in range(len(rank)):
        d, e = distance[j], es[j]
        # How far this is a pair of a remote and an ordinary row, either way round.
        mixed = own_remote * (ONE - remote[j]) + as_ordinary * remote[j]
        derivative = halves[2 * j] * rank[j] + halves[2 * j + 1]
        derivative += by_cube * _capped_cube(d) + cubic_by_e * e
        derivative += mixed * (constant + by_d * d + remote_by_e * e)
        factor = share[j] * derivative / e
        sum_x += factor * (x - xs[j])
        sum_y += factor * (y - ys[j])
    # Relative stress against the distance without noise, which moves only the remote row.
    for j in range(len(rank) if own_remote else 0):
        square = max(distance[j] * distance[j] - coefficients.noise, ZERO) + _REMOTE_SOFTENING
        excess = es[j] - coefficients.remote_reach * np.sqrt(square)
        derivative = coefficients.remote_floor * (ONE - remote[j]) * min(excess, ZERO)
        derivative += coefficients.remote_stress * remote[j] * excess
        factor = own_remote * share[j] * derivative / (square * es[j])
        sum_x += factor * (x - xs[j])
        sum_y += factor * (y - ys[j])
    return sum_x, sum_y


def pair_sums(
    rows: Ints, layout: Layout, targets: Targets, coefficients: Coefficients
) -> tuple[Floats, Floats]:
    """Sums over the pairs of these landmarks with earlier ones, which add up over a partition.

    Returns:
        The moments of the cubic and of the remote Pearson term, and a histogram with the weight
        and the weighted sum of ranks in each bin of the table.
    """
    moments = np.zeros((2, 6))
    histogram = np.zeros((STRATA * BINS, 2))
    _add_pair_sums(rows, layout, targets, coefficients, moments, histogram)
    return moments, histogram


@vector_kernel
def _add_pair_sums(
    rows: Ints,
    layout: Layout,
    targets: Targets,
    coefficients: Coefficients,
    moments: Floats,
    histogram: Floats,
) -> None:
    xs, ys, share, remote = layout
    scratch = kernel_scratch(len(xs))
    ordinary = share * (ONE - remote)
    cubes = np.empty_like(xs)
    for i in rows:
        distance = targets.distance[i]
        rank = targets.rank[i]
        needed = rank if remote[i] else rank[:i]
        _fill_distances_and_bins(xs[i], ys[i], needed, layout, coefficients, scratch)
        for j in range(i):
            cubes[j] = _capped_cube(distance[j])
        _add_moments(share[i], share[:i], cubes, scratch.e, moments[0])
        if remote[i]:
            _add_moments(share[i] * remote[i], ordinary, distance, scratch.e, moments[1])
        for j in range(i):
            histogram[scratch.bins[j], 0] += share[i] * share[j]
            histogram[scratch.bins[j], 1] += share[i] * share[j] * rank[j]


@vector_kernel
def _add_moments(
    own_weight: np.float32, weights: Singles, ts: Singles, es: Singles, out: Floats
) -> None:
    """Add the weighted sums of 1, t, e, t², e² and t·e, where t is what e should correlate with."""
    total = t_sum = e_sum = tt = ee = te = 0.0
    for j in range(len(weights)):
        w = np.float64(weights[j])
        t = np.float64(ts[j])
        e = np.float64(es[j])
        total += w
        t_sum += w * t
        e_sum += w * e
        tt += w * t * t
        ee += w * e * e
        te += w * t * e
    for slot, value in enumerate((total, t_sum, e_sum, tt, ee, te)):
        out[slot] += own_weight * value
