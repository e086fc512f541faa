"""t-SNE's repulsion between all rows, by the approximation of Barnes and Hut (1986).

The rows are sorted along a Hilbert curve, so that any run of them lies close together. The tree
halves those runs, and needs no pointers: node k has the children 2k and 2k + 1. A group of rows
shares one walk down the tree, and then each row sums over the same list, in vector registers.

Lengths here are in widths of the Cauchy kernel q = 1 / (1 + e²).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drcore.methods.bandmap.gradient import ONE, ZERO, single
from drcore.numerics.arrays import Ints, Singles
from drcore.numerics.kernels import vector_kernel

# A node acts as one mass if its radius is under this share of its distance from a group.
_THETA = single(0.8)
# The kernel is smooth within its width, so a node counts as at least this far off, squared.
_SOFTENING = single(0.25)
_MOST_LEAF_ROWS = 16
_LEAVES_PER_GROUP = 4
_GROUPS_PER_TASK = 32
# The curve runs through 2¹³ cells a side, so many to a width. Rows beyond count as at its edge,
# which costs time and no accuracy.
_CURVE_BITS = 13
_CELLS_PER_WIDTH = 8


class Tree(NamedTuple):
    order: NDArray[np.uint64]
    """The rows along the curve."""
    x: Singles
    y: Singles
    """Their positions, in that order."""
    leaf_starts: Ints
    nodes: Singles
    """For each node: its centre of mass, its number of rows, and a radius that holds them all."""


class Repulsion:
    """After `rebuild`, and `push` for all `tasks`, `forces` has Σ q² · offset for each row."""

    def __init__(self, n_rows: int) -> None:
        n_leaves = max(_LEAVES_PER_GROUP, 1 << ((n_rows - 1) // _MOST_LEAF_ROWS).bit_length())
        self._tree = Tree(
            np.arange(n_rows, dtype=np.uint64),
            np.empty(n_rows, single),
            np.empty(n_rows, single),
            np.arange(n_leaves + 1) * n_rows // n_leaves,
            np.zeros((2 * n_leaves, 4), single),
        )
        groups = range(n_leaves // _LEAVES_PER_GROUP)
        self.tasks = [groups[start:][:_GROUPS_PER_TASK] for start in groups[::_GROUPS_PER_TASK]]
        self.forces = np.zeros((n_rows, 2), single)

    def rebuild(self, xy: Singles, width: float) -> None:
        """Bring the tree in line with the layout."""
        order = self._tree.order
        side = 1 << _CURVE_BITS
        cells = np.clip(xy.T * single(_CELLS_PER_WIDTH / width) + side // 2, 0, side - 1)
        xs, ys = cells.astype(np.uint32, order="C")
        _fill_curve_keys(xs, ys, order)
        order.sort()
        order &= np.uint64(0xFFFF_FFFF)
        _fill_nodes(xy, single(1 / width), self._tree)

    def push(self, groups: range) -> float:
        """Find the forces on these groups' rows, and return their sum of q to all other rows."""
        return _fill_forces(groups.start, groups.stop, self._tree, self.forces)


@vector_kernel
def _fill_curve_keys(
    xs: NDArray[np.uint32], ys: NDArray[np.uint32], keys: NDArray[np.uint64]
) -> None:
    """Each row's place on the Hilbert curve in the upper half of its key, and its number below."""
    places = np.zeros_like(xs)
    for level in range(_CURVE_BITS - 1, -1, -1):
        bit = np.uint32(level)
        for i in range(len(xs)):
            x, y = xs[i], ys[i]
            right, upper = np.uint32(x >> bit & 1), np.uint32(y >> bit & 1)
            places[i] = 4 * places[i] + (3 * right ^ upper)
            # The curve's two lower quadrants are mirrored, each about one of the diagonals.
            mirror = np.uint32((x ^ y ^ -right) & (upper - 1))
            xs[i], ys[i] = x ^ mirror, y ^ mirror
    for i, place in enumerate(places):
        keys[i] = np.uint64(place) << np.uint64(32) | np.uint64(i)


@vector_kernel
def _fill_nodes(xy: Singles, per_width: np.float32, tree: Tree) -> None:
    order, xs, ys, leaf_starts, nodes = tree
    for i, row in enumerate(order):
        xs[i], ys[i] = xy[row, 0] * per_width, xy[row, 1] * per_width
    n_leaves = len(leaf_starts) - 1
    for leaf in range(n_leaves):
        rows = range(np.uint64(leaf_starts[leaf]), np.uint64(leaf_starts[leaf + 1]))
        mass = single(len(rows))
        x = y = square = ZERO
        for i in rows:
            x += xs[i]
            y += ys[i]
        x, y = x / mass, y / mass
        for i in rows:
            square = max(square, (xs[i] - x) ** 2 + (ys[i] - y) ** 2)
        k = n_leaves + leaf
        nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3] = x, y, mass, np.sqrt(square)
    for k in range(n_leaves - 1, 0, -1):
        first, second = 2 * k, 2 * k + 1
        mass = nodes[first, 2] + nodes[second, 2]
        part = nodes[second, 2] / mass
        dx, dy = nodes[second, 0] - nodes[first, 0], nodes[second, 1] - nodes[first, 1]
        gap = np.sqrt(dx * dx + dy * dy)
        nodes[k, 0] = nodes[first, 0] + part * dx
        nodes[k, 1] = nodes[first, 1] + part * dy
        nodes[k, 2] = mass
        nodes[k, 3] = max(nodes[first, 3] + part * gap, nodes[second, 3] + (ONE - part) * gap)


@vector_kernel
def _fill_forces(first_group: int, stop_group: int, tree: Tree, out: Singles) -> float:
    order, xs, ys, leaf_starts, nodes = tree
    n_leaves = len(leaf_starts) - 1
    source_x, source_y, masses = np.empty((3, len(xs)), single)
    total = 0.0
    for group in range(first_group, stop_group):
        own = n_leaves // _LEAVES_PER_GROUP + group
        centre_x, centre_y, radius = nodes[own, 0], nodes[own, 1], nodes[own, 3]
        count = 0
        k = 1
        while k:
            reach = np.sqrt((nodes[k, 0] - centre_x) ** 2 + (nodes[k, 1] - centre_y) ** 2)
            if nodes[k, 3] ** 2 < _THETA**2 * (max(reach - radius, ZERO) ** 2 + _SOFTENING):
                source_x[count], source_y[count] = nodes[k, 0], nodes[k, 1]
                masses[count] = nodes[k, 2]
                count += 1
            elif k < n_leaves:
                k *= 2
                continue
            else:
                for j in range(leaf_starts[k - n_leaves], leaf_starts[k - n_leaves + 1]):
                    source_x[count], source_y[count], masses[count] = xs[j], ys[j], ONE
                    count += 1
            # On to the next sibling of this node or of its nearest ancestor that has one.
            while k & 1:
                k >>= 1
            k += k > 0
        first_leaf = group * _LEAVES_PER_GROUP
        for i in range(leaf_starts[first_leaf], leaf_starts[first_leaf + _LEAVES_PER_GROUP]):
            x, y = xs[i], ys[i]
            sum_q = sum_x = sum_y = ZERO
            for j in range(count):
                dx, dy = x - source_x[j], y - source_y[j]
                q = ONE / (ONE + dx * dx + dy * dy)
                sum_q += masses[j] * q
                sum_x += masses[j] * q * q * dx
                sum_y += masses[j] * q * q * dy
            out[order[i], 0], out[order[i], 1] = sum_x, sum_y
            total += float(sum_q) - 1  # A row's q to itself is 1.
    return total
