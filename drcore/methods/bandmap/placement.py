"""Place rows against the fixed landmarks, each on its own, by the same loss."""

import numpy as np

from drcore.methods.bandmap.gradient import (
    ONE,
    ZERO,
    Coefficients,
    Layout,
    Scratch,
    fill_factors,
    neighbour_factor,
    new_scratch,
    remote_to_ordinary_factor,
    remote_to_remote_factor,
    single,
)
from drcore.methods.bandmap.targets import Targets
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import vector_kernel

# The search ends after so many steps, or when a step is this share of the near band's mean
# distance, which is too little to see.
_MAX_STEPS = 20
_TOLERANCE = 1e-3
# The first trust radius is this share of the near band's mean distance or, for a remote row, of its
# distance to the nearest landmark. It grows while steps end downhill, and shrinks when one
# overshoots. Tuned.
_FIRST_RADIUS = 0.3
_GROW = 1.4
_SHRINK = 0.5
# It only guards against division by zero.
_EPSILON = 1e-30


@vector_kernel
def place(targets: Targets, layout: Layout, coefficients: Coefficients, out: Floats) -> None:
    """BFGS within a trust radius, from the position of the nearest landmark.

    g is the gradient, h the estimate of the inverse Hessian, s the step, and u the change in g.
    """
    scratch = new_scratch(len(layout.x))
    for i in range(len(out)):
        nearest = targets.neighbours[i, 0]
        x, y = float(layout.x[nearest]), float(layout.y[nearest])
        gap = np.sqrt(max(targets.distance[i, nearest] ** 2 - coefficients.noise, 0.0))
        near_mean_distance = coefficients.bin_scales[1]
        radius = _FIRST_RADIUS * max(near_mean_distance, gap * targets.remote[i])
        gx, gy = row_gradient(i, x, y, targets, layout, coefficients, scratch)
        hxx = hyy = radius / (np.hypot(gx, gy) + _EPSILON)
        hxy = 0.0
        # A copy of a landmark stays on it.
        for _ in range(_MAX_STEPS if targets.distance[i, nearest] else 0):
            sx, sy = -(hxx * gx + hxy * gy), -(hxy * gx + hyy * gy)
            length = np.hypot(sx, sy)
            if not length > _TOLERANCE * near_mean_distance:
                break
            sx, sy = sx * min(1.0, radius / length), sy * min(1.0, radius / length)
            x, y = x + sx, y + sy
            new_gx, new_gy = row_gradient(i, x, y, targets, layout, coefficients, scratch)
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
def row_gradient(
    i: int,
    at_x: float,
    at_y: float,
    targets: Targets,
    layout: Layout,
    coefficients: Coefficients,
    scratch: Scratch,
) -> tuple[float, float]:
    """The gradient that row i would have as a landmark at this position."""
    x, y = single(at_x), single(at_y)
    distance = targets.distance[i]
    own_remote = targets.remote[i]
    xs, ys, share, remote = layout
    es = scratch.e
    factors = scratch.factors
    fill_factors(x, y, distance, targets.rank[i], layout, coefficients, scratch)
    sum_x, sum_y = ZERO, ZERO
    as_ordinary = coefficients.reaction * (ONE - own_remote)
    for j in range(len(xs) if own_remote else 0):
        factors[j] += (
            own_remote * remote[j] * remote_to_remote_factor(distance[j], es[j], coefficients)
        )
    for j in range(len(xs)):
        # How far this is a pair of a remote and an ordinary row, either way round.
        mixed = own_remote * (ONE - remote[j]) + as_ordinary * remote[j]
        factor = share[j] * (
            factors[j] + mixed * remote_to_ordinary_factor(distance[j], es[j], coefficients)
        )
        sum_x += factor * (x - xs[j])
        sum_y += factor * (y - ys[j])
    for k, j in enumerate(targets.neighbours[i, :-1]):
        # It counts twice, since a landmark is also drawn by those that have it as a neighbour.
        to_neighbour = single(2) * neighbour_factor(
            k + 1, distance[j], x - xs[j], y - ys[j], coefficients
        )
        sum_x += to_neighbour * (x - xs[j])
        sum_y += to_neighbour * (y - ys[j])
    return float(sum_x), float(sum_y)
