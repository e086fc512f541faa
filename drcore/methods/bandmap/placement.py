"""Place new rows on a fitted map, each on its own, by the same loss but for t-SNE's repulsion."""

import numpy as np

from drcore.methods.bandmap.gradient import (
    Coefficients,
    Layout,
    Scratch,
    kernel_scratch,
    row_gradient,
    single,
)
from drcore.methods.bandmap.graph import Graph, edge_gradient
from drcore.methods.bandmap.targets import Targets
from drcore.numerics.arrays import Floats, Singles
from drcore.numerics.kernels import vector_kernel

# The search ends after so many steps, or when a step is this share of the near band's mean
# distance, which is too little to see.
_MAX_STEPS = 20
_TOLERANCE = 1e-3
# The first trust radius is this share of the near band's mean distance or, for a remote row, of its
# distance to the nearest row. It grows while steps end downhill, and shrinks when one
# overshoots. Tuned.
_FIRST_RADIUS = 0.3
_GROW = 1.4
_SHRINK = 0.5
# A row this close to a fitted one is a copy of it, but for rounding.
_COPY_DISTANCE = 1e-6
# It only guards against division by zero.
_EPSILON = 1e-30


@vector_kernel
def place(
    targets: Targets,
    graph: Graph,
    xy: Singles,
    layout: Layout,
    coefficients: Coefficients,
    out: Floats,
) -> None:
    """BFGS within a trust radius, from where most of the row's neighbours lie.

    g is the gradient, h the estimate of the inverse Hessian, s the step, and u the change in g.
    """
    scratch = kernel_scratch(len(layout.x))
    for i in range(len(out)):
        nearest, length = graph.ends[graph.starts[i]], graph.lengths[graph.starts[i]]
        if length < _COPY_DISTANCE:
            out[i] = xy[nearest]
            continue
        start = _most_surrounded(i, graph, xy, coefficients.sharpness)
        x, y = float(xy[start, 0]), float(xy[start, 1])
        # A remote row starts outside, as its neighbours are no guide to its place.
        gap = targets.remote[i] * np.sqrt(max(length**2 - coefficients.noise, 0.0))
        angle = np.arctan2(y, x)
        x, y = x + gap * np.cos(angle), y + gap * np.sin(angle)
        near_mean_distance = coefficients.bin_scales[1]
        radius = _FIRST_RADIUS * max(near_mean_distance, gap)
        gx, gy = point_gradient(i, x, y, targets, graph, xy, layout, coefficients, scratch)
        hxx = hyy = radius / (np.hypot(gx, gy) + _EPSILON)
        hxy = 0.0
        for _ in range(_MAX_STEPS):
            sx, sy = -(hxx * gx + hxy * gy), -(hxy * gx + hyy * gy)
            length = np.hypot(sx, sy)
            if not length > _TOLERANCE * near_mean_distance:
                break
            sx, sy = sx * min(1.0, radius / length), sy * min(1.0, radius / length)
            x, y = x + sx, y + sy
            new_gx, new_gy = point_gradient(
                i, x, y, targets, graph, xy, layout, coefficients, scratch
            )
            radius *= _GROW if new_gx * sx + new_gy * sy < 0 else _SHRINK
            ux, uy = new_gx - gx, new_gy - gy
            gx, gy = new_gx, new_gy
            curvature = ux * sx + uy * sy
            if curvature > 0:
                vx, vy = hxx * ux + hxy * uy, hxy * ux + hyy * uy
                gain = 1 + (ux * vx + uy * vy) / curvature
                hxx += (gain * sx * sx - 2 * vx * sx) / curvature
                hxy += (gain * sx * sy - vx * sy - vy * sx) / curvature
                hyy += (gain * sy * sy - 2 * vy * sy) / curvature
            else:  # The loss is concave here, so BFGS has no update, and a longer step is tried.
                hxx, hxy, hyy = 2 * hxx, 2 * hxy, 2 * hyy
        out[i, 0], out[i, 1] = x, y


@vector_kernel
def _most_surrounded(i: int, graph: Graph, xy: Singles, sharpness: np.float32) -> int:
    """The neighbour of row i that lies nearest to the others, by t-SNE's kernel."""
    edges = slice(graph.starts[i], graph.starts[i + 1])
    ends, affinities = graph.ends[edges], graph.affinities[edges]
    chosen, most = ends[0], 0.0
    for candidate in ends:
        density = 0.0
        for k, other in enumerate(ends):
            dx, dy = xy[candidate, 0] - xy[other, 0], xy[candidate, 1] - xy[other, 1]
            density += affinities[k] / (1 + sharpness * (dx * dx + dy * dy))
        if density > most:
            chosen, most = candidate, density
    return int(chosen)


@vector_kernel
def point_gradient(
    i: int,
    at_x: float,
    at_y: float,
    targets: Targets,
    graph: Graph,
    xy: Singles,
    layout: Layout,
    coefficients: Coefficients,
    scratch: Scratch,
) -> tuple[float, float]:
    """The gradient for new row i at this position."""
    x, y = single(at_x), single(at_y)
    pairs_x, pairs_y = row_gradient(
        x, y, targets.distance[i], targets.rank[i], targets.remote[i], layout, coefficients, scratch
    )
    edges_x, edges_y = edge_gradient(i, x, y, graph, xy, coefficients)
    ordinary = 1 - targets.remote[i]
    return float(pairs_x + ordinary * edges_x), float(pairs_y + ordinary * edges_y)
