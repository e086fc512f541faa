"""The kernels: the gradient of the loss, and the sums over pairs from which `loss` is updated.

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

from drcore.methods.bandmap.targets import NEIGHBOURS, Targets
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.kernels import small_kernel, vector_kernel

single = np.float32

STRATA = 3
# With so many bins in each stratum, the table takes 12 kB and stays in the first-level cache.
BINS = 512
# Beyond this distance its cube goes on as a line, or one very far row would be all that counts.
_LONGEST_CUBE = single(3)
# Between these shares of their distance in the data, neighbours feel no spring. Tuned.
_CLOSE_SPRING_LENGTH = single(0.3)
_FAR_SPRING_LENGTH = single(0.8)
# A plane has no room to hold all neighbours of many-dimensional data farther apart than this.
_LONGEST_CLOSE_SPRING = single(0.03)
# Relative stress divides by a squared distance. These are added to it, so that two rows that are
# nearly the same do not outweigh all other pairs.
_REMOTE_SOFTENING = single(0.01)
_SPRING_SOFTENING = single(1e-4)
# In place of t-SNE's Gaussian affinities, the k-th neighbour counts in proportion to 1 / (k + 4).
# Neighbour 0 is the landmark itself.
_AFFINITIES = 1 / (np.arange(NEIGHBOURS + 1) + NEIGHBOURS / 3 - 1)
_AFFINITIES = (_AFFINITIES / _AFFINITIES[1:].sum()).astype(np.float32)

# It is added to each squared map distance, so that rows in one spot cause no division by zero.
_TINY = single(1e-14)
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
    reaction: np.float32
    remote_stress: np.float32
    noise: np.float32
    """What noise adds to every squared distance in the data."""
    attraction: np.float32
    """The strength of t-SNE's attraction. Its repulsion is in the table."""
    sharpness: np.float32
    """The a in t-SNE's Cauchy kernel, 1 / (1 + a·e²)."""
    close_spring: np.float32
    far_spring: np.float32


class Scratch(NamedTuple):
    """Working memory for the pairs of one row with the landmarks."""

    e: Singles
    bins: NDArray[np.uint32]
    factors: Singles
    words: NDArray[np.uint64]
    """Each pair's entry of the table."""
    halves: Singles
    """The same memory as `words`."""


@vector_kernel
def new_scratch(size: int) -> Scratch:
    words = np.empty(size, np.uint64)
    return Scratch(
        np.empty(size, single),
        np.empty(size, np.uint32),
        np.empty(size, single),
        words,
        words.view(single),
    )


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
        e = np.sqrt(dx * dx + dy * dy + _TINY)
        scale = inner_scale if rank[j] <= inner else outer_scale if rank[j] <= outer else far_scale
        first = ZERO if rank[j] <= inner else single(BINS) if rank[j] <= outer else single(2 * BINS)
        # Just under BINS, so that the longest distances still round into their own stratum.
        position = first + single(BINS - 0.01) * e / (e + scale)
        es[j] = e
        # A NaN fails this test too, so that no layout can lead outside the table.
        bins[j] = np.int32(position if position < single(STRATA * BINS) else ZERO)


@small_kernel
def fill_factors(
    x: np.float32,
    y: np.float32,
    distance: Singles,
    rank: Singles,
    layout: Layout,
    coefficients: Coefficients,
    scratch: Scratch,
) -> None:
    """The terms over all pairs, between a point and the first `len(rank)` landmarks."""
    _fill_distances_and_bins(x, y, rank, layout, coefficients, scratch)
    by_cube, by_e = coefficients.cubic_pearson
    table = coefficients.table
    es, bins, factors, words, halves = scratch
    for j in range(len(rank)):
        words[j] = table[bins[j]]
    for j in range(len(rank)):
        derivative = halves[2 * j] * rank[j] + halves[2 * j + 1]
        factors[j] = (derivative + by_cube * _capped_cube(distance[j])) / es[j] + by_e


@small_kernel
def remote_to_ordinary_factor(
    d: np.float32, e: np.float32, coefficients: Coefficients
) -> np.float32:
    """The Pearson term, and the floor if the pair is drawn closer than it really is."""
    square = max(d * d - coefficients.noise, ZERO) + _REMOTE_SOFTENING
    floor = coefficients.remote_floor * min(e - np.sqrt(square), ZERO) / square
    pearson = coefficients.remote_pearson
    return single((pearson[0] + pearson[1] * d + floor) / e + pearson[2])


@small_kernel
def remote_to_remote_factor(d: np.float32, e: np.float32, coefficients: Coefficients) -> np.float32:
    """Relative stress, against the distance without noise."""
    square = max(d * d - coefficients.noise, ZERO) + _REMOTE_SOFTENING
    return single(coefficients.remote_stress * (ONE - np.sqrt(square) / e) / square)


@small_kernel
def neighbour_factor(
    k: int, d: np.float32, dx: np.float32, dy: np.float32, coefficients: Coefficients
) -> np.float32:
    """For the k-th neighbour: t-SNE's attraction, and a spring if it is too close or too far."""
    square = dx * dx + dy * dy + _TINY
    least = min(_CLOSE_SPRING_LENGTH**2 * (d * d - coefficients.noise), _LONGEST_CLOSE_SPRING**2)
    most = _FAR_SPRING_LENGTH**2 * d * d
    factor = coefficients.attraction / (ONE + coefficients.sharpness * square)
    if square < least:
        factor += (
            coefficients.close_spring
            * (ONE - np.sqrt(least / square))
            / (least + _SPRING_SOFTENING)
        )
    elif square > most:
        factor += (
            coefficients.far_spring * (ONE - np.sqrt(most / square)) / (most + _SPRING_SOFTENING)
        )
    return single(_AFFINITIES[k] * factor)


def landmark_gradient(
    rows: Ints, layout: Layout, targets: Targets, coefficients: Coefficients
) -> Singles:
    """What the pairs of these landmarks add to each landmark's gradient, per unit of its share.

    A pair belongs to its later landmark, so the results for any partition add up to the whole.
    """
    out = np.zeros((2, len(layout.x)), single)
    _add_gradient(rows, layout, targets, coefficients, out)
    return out


@vector_kernel
def _add_gradient(
    rows: Ints, layout: Layout, targets: Targets, coefficients: Coefficients, out: Singles
) -> None:
    xs, ys, share, remote = layout
    scratch = new_scratch(len(layout.x))
    out_x, out_y = out[0], out[1]
    factors = scratch.factors
    for i in rows:
        x, y = xs[i], ys[i]
        own_share = share[i]
        distance = targets.distance[i]
        fill_factors(x, y, distance, targets.rank[i, :i], layout, coefficients, scratch)
        sum_x = sum_y = ZERO
        # The terms over all pairs.
        for j in range(i):
            pair_x, pair_y = factors[j] * (x - xs[j]), factors[j] * (y - ys[j])
            sum_x += share[j] * pair_x
            sum_y += share[j] * pair_y
            out_x[j] -= own_share * pair_x
            out_y[j] -= own_share * pair_y
        # The terms of a remote landmark. Two remote ones each take their pair in their own turn.
        for j in range(len(xs) if remote[i] else 0):
            dx, dy = x - xs[j], y - ys[j]
            e = np.sqrt(dx * dx + dy * dy + _TINY)
            to_ordinary = (
                remote[i]
                * (ONE - remote[j])
                * remote_to_ordinary_factor(distance[j], e, coefficients)
            )
            factor = share[j] * (
                to_ordinary
                + remote[i] * remote[j] * remote_to_remote_factor(distance[j], e, coefficients)
            )
            sum_x += factor * dx
            sum_y += factor * dy
            out_x[j] -= coefficients.reaction * own_share * to_ordinary * dx
            out_y[j] -= coefficients.reaction * own_share * to_ordinary * dy
        # The terms over neighbours, in which all landmarks count alike, whatever their shares.
        for k, j in enumerate(targets.neighbours[i]):
            dx, dy = x - xs[j], y - ys[j]
            to_neighbour = neighbour_factor(k, distance[j], dx, dy, coefficients)
            sum_x += to_neighbour * dx
            sum_y += to_neighbour * dy
            out_x[j] -= to_neighbour * dx
            out_y[j] -= to_neighbour * dy
        out_x[i] += sum_x
        out_y[i] += sum_y


def pair_sums(
    rows: Ints, layout: Layout, targets: Targets, coefficients: Coefficients
) -> tuple[Floats, Floats]:
    """Sums over the pairs of these landmarks, which add up over a partition as the gradient does.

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
    scratch = new_scratch(len(xs))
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
