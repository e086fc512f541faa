"""The kernels: the loss's gradient on one row, and the sums from which the loss is renewed.

A pair's force is its slope, the derivative of the loss by its map distance e, along the line
between its rows. All terms that depend on e alone or on e times the pair's rank are folded into
one table, so a pair costs a square root, two divisions and a look-up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drcore.methods.bandmap.targets import NEIGHBOURS, Targets
from drcore.numerics.arrays import Floats, Ints, Singles
from drcore.numerics.kernels import small_kernel, vector_kernel

BINS = 512
SHELLS = 3

single = np.float32
_TINY = single(1e-14)
_ONE, _ZERO = single(1), single(0)
# The cube of a distance goes on as a line from here, or one wild row would be all that counts.
_LONGEST_CUBE = single(3)
_TWIN_SOFTENING, _SPRING_SOFTENING = single(0.01), single(1e-4)
# Between these shares of their distance in the data, neighbours feel no spring.
_CLOSEST, _FARTHEST = single(0.3), single(0.8)
# A plane has no room to hold all neighbours of many-dimensional data farther apart than this.
_AMPLE_SPACING = single(0.03)
# Nearer neighbours count more, as with t-SNE's affinities; a row's first neighbour is itself.
_AFFINITIES = 1 / (np.arange(NEIGHBOURS + 1) + NEIGHBOURS / 3 - 1)
_AFFINITIES = (_AFFINITIES / _AFFINITIES[1:].sum()).astype(np.float32)


class Layout(NamedTuple):
    """The landmarks."""

    x: Singles
    y: Singles
    share: Singles
    remote: Singles


class Slopes(NamedTuple):
    """The loss, as it stands around the present layout."""

    limits: Singles
    """The ranks that part the two near shells from each other and from the far one."""
    warps: Singles
    """For each shell, the map distance in the middle of its bins."""
    table: NDArray[np.uint64]
    """For each shell and bin: the slope for each unit of rank, and the slope at rank 0. The two
    singles are fetched as one word, so that the arithmetic on them can run in vectors."""
    reach: Singles
    """The slope for each unit of the cubed distance, and of e."""
    remote: Singles
    """Between a remote and an ordinary row: a constant, and the slope for each unit of d and e."""
    clearance: np.float32
    reaction: np.float32
    twins: np.float32
    noise: np.float32
    attraction: np.float32
    sharpness: np.float32
    spacing: np.float32
    binding: np.float32


class Scratch(NamedTuple):
    e: Singles
    bins: NDArray[np.uint32]
    pull: Singles
    """Each pair's slope over e: times the offset between its rows, that is the gradient."""
    words: NDArray[np.uint64]
    halves: Singles
    """The same memory as `words`."""


@vector_kernel
def new_scratch(size: int) -> Scratch:
    e, pull, words = np.empty(size, single), np.empty(size, single), np.empty(size, np.uint64)
    return Scratch(e, np.empty(size, np.uint32), pull, words, words.view(single))


@small_kernel
def _cube(d: np.float32) -> np.float32:
    capped = min(d, _LONGEST_CUBE)
    return single(capped * capped * d)


@small_kernel
def _measure(
    x: np.float32, y: np.float32, rank: Singles, layout: Layout, slopes: Slopes, scratch: Scratch
) -> None:
    """The map distance to the first `len(rank)` landmarks, and each one's row in the table."""
    (inner, outer), (inner_warp, outer_warp, far_warp) = slopes.limits, slopes.warps
    xs, ys, es, bins = layout.x, layout.y, scratch.e, scratch.bins
    for j in range(len(rank)):
        dx, dy = x - xs[j], y - ys[j]
        e = np.sqrt(dx * dx + dy * dy + _TINY)
        warp = inner_warp if rank[j] <= inner else outer_warp if rank[j] <= outer else far_warp
        first = (
            _ZERO if rank[j] <= inner else single(BINS) if rank[j] <= outer else single(2 * BINS)
        )
        place = first + single(BINS - 0.01) * e / (e + warp)
        # A NaN fails this test too, so that no layout can lead outside the table.
        es[j], bins[j] = e, np.int32(place if place < single(SHELLS * BINS) else _ZERO)


@small_kernel
def find_pulls(
    x: np.float32,
    y: np.float32,
    distance: Singles,
    rank: Singles,
    layout: Layout,
    slopes: Slopes,
    scratch: Scratch,
) -> None:
    """The terms over all pairs, between a place and the first `len(rank)` landmarks."""
    _measure(x, y, rank, layout, slopes, scratch)
    (by_cube, by_e), table = slopes.reach, slopes.table
    es, bins, pull, words, halves = scratch
    for j in range(len(rank)):
        words[j] = table[bins[j]]
    for j in range(len(rank)):
        slope = halves[2 * j] * rank[j] + halves[2 * j + 1]
        pull[j] = (slope + by_cube * _cube(distance[j])) / es[j] + by_e


@small_kernel
def remote_pull(d: np.float32, e: np.float32, slopes: Slopes) -> np.float32:
    """The correlation, and a push if the pair is drawn closer than it really is."""
    square = max(d * d - slopes.noise, _ZERO) + _TWIN_SOFTENING
    push = slopes.clearance * min(e - np.sqrt(square), _ZERO) / square
    return single((slopes.remote[0] + slopes.remote[1] * d + push) / e + slopes.remote[2])


@small_kernel
def twin_pull(d: np.float32, e: np.float32, slopes: Slopes) -> np.float32:
    square = max(d * d - slopes.noise, _ZERO) + _TWIN_SOFTENING
    return single(slopes.twins * (_ONE - np.sqrt(square) / e) / square)


@small_kernel
def neighbour_pull(
    slot: int, d: np.float32, dx: np.float32, dy: np.float32, slopes: Slopes
) -> np.float32:
    """t-SNE's attraction, and a spring once neighbours are drawn too close or too far apart."""
    square = dx * dx + dy * dy + _TINY
    least = min(_CLOSEST**2 * (d * d - slopes.noise), _AMPLE_SPACING**2)
    most = _FARTHEST**2 * d * d
    pull = slopes.attraction / (_ONE + slopes.sharpness * square)
    if square < least:
        pull += slopes.spacing * (_ONE - np.sqrt(least / square)) / (least + _SPRING_SOFTENING)
    elif square > most:
        pull += slopes.binding * (_ONE - np.sqrt(most / square)) / (most + _SPRING_SOFTENING)
    return single(_AFFINITIES[slot] * pull)


def gradient(rows: Ints, layout: Layout, targets: Targets, slopes: Slopes) -> Singles:
    """What these landmarks' pairs add to the gradient of each landmark, per unit of its share."""
    out = np.zeros((2, len(layout.x)), single)
    _add_gradient(rows, layout, targets, slopes, out)
    return out


@vector_kernel
def _add_gradient(
    rows: Ints, layout: Layout, targets: Targets, slopes: Slopes, out: Singles
) -> None:
    (xs, ys, share, remote), scratch = layout, new_scratch(len(layout.x))
    along_x, along_y, pull = out[0], out[1], scratch.pull
    for i in rows:
        x, y, own_share, distance = xs[i], ys[i], share[i], targets.distance[i]
        find_pulls(x, y, distance, targets.rank[i, :i], layout, slopes, scratch)
        sum_x = sum_y = _ZERO
        for j in range(i):
            force_x, force_y = pull[j] * (x - xs[j]), pull[j] * (y - ys[j])
            sum_x += share[j] * force_x
            sum_y += share[j] * force_y
            along_x[j] -= own_share * force_x
            along_y[j] -= own_share * force_y
        for j in range(len(xs) if remote[i] else 0):
            dx, dy = x - xs[j], y - ys[j]
            e = np.sqrt(dx * dx + dy * dy + _TINY)
            outward = remote[i] * (_ONE - remote[j]) * remote_pull(distance[j], e, slopes)
            own = share[j] * (outward + remote[i] * remote[j] * twin_pull(distance[j], e, slopes))
            sum_x += own * dx
            sum_y += own * dy
            along_x[j] -= slopes.reaction * own_share * outward * dx
            along_y[j] -= slopes.reaction * own_share * outward * dy
        for slot, j in enumerate(targets.neighbours[i]):
            dx, dy = x - xs[j], y - ys[j]
            inward = neighbour_pull(slot, distance[j], dx, dy, slopes)
            sum_x += inward * dx
            sum_y += inward * dy
            along_x[j] -= inward * dx
            along_y[j] -= inward * dy
        along_x[i] += sum_x
        along_y[i] += sum_y


def survey(rows: Ints, layout: Layout, targets: Targets, slopes: Slopes) -> tuple[Floats, Floats]:
    """The moments of the two correlations, and each bin's weight and sum of ranks."""
    moments, histogram = np.zeros((2, 6)), np.zeros((SHELLS * BINS, 2))
    _add_survey(rows, layout, targets, slopes, moments, histogram)
    return moments, histogram


@vector_kernel
def _add_survey(
    rows: Ints, layout: Layout, targets: Targets, slopes: Slopes, moments: Floats, histogram: Floats
) -> None:
    xs, ys, share, remote = layout
    scratch, ordinary, cubes = new_scratch(len(xs)), share * (_ONE - remote), np.empty_like(xs)
    for i in rows:
        distance, rank = targets.distance[i], targets.rank[i]
        _measure(xs[i], ys[i], rank if remote[i] else rank[:i], layout, slopes, scratch)
        for j in range(i):
            cubes[j] = _cube(distance[j])
        _add_moments(share[i], share[:i], cubes, scratch.e, moments[0])
        if remote[i]:
            _add_moments(share[i] * remote[i], ordinary, distance, scratch.e, moments[1])
        for j in range(i):
            histogram[scratch.bins[j], 0] += share[i] * share[j]
            histogram[scratch.bins[j], 1] += share[i] * share[j] * rank[j]


@vector_kernel
def _add_moments(
    factor: np.float32, weights: Singles, ts: Singles, es: Singles, out: Floats
) -> None:
    total = t_sum = e_sum = tt = ee = te = 0.0
    for j in range(len(weights)):
        w, t, e = np.float64(weights[j]), np.float64(ts[j]), np.float64(es[j])
        total += w
        t_sum += w * t
        e_sum += w * e
        tt += w * t * t
        ee += w * e * e
        te += w * t * e
    for slot, value in enumerate((total, t_sum, e_sum, tt, ee, te)):
        out[slot] += factor * value
