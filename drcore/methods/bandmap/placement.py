"""Place rows against the fixed landmarks, each on its own, by the same loss."""

import numpy as np

from drcore.methods.bandmap.forces import (
    Layout,
    Scratch,
    Slopes,
    find_pulls,
    neighbour_pull,
    new_scratch,
    remote_pull,
    single,
    twin_pull,
)
from drcore.methods.bandmap.targets import Targets
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import vector_kernel

_STEPS = 20
_GROW, _SHRINK = 1.4, 0.5
# The search ends when its step is this share of the near band's size.
_SETTLED = 1e-3


@vector_kernel
def place(targets: Targets, layout: Layout, slopes: Slopes, out: Floats) -> None:
    """BFGS within a trust radius, from the place of the nearest landmark."""
    scratch = new_scratch(len(layout.x))
    for i in range(len(out)):
        nearest = targets.neighbours[i, 0]
        x, y = float(layout.x[nearest]), float(layout.y[nearest])
        gap = np.sqrt(max(targets.distance[i, nearest] ** 2 - slopes.noise, 0.0))
        radius = 0.3 * max(slopes.warps[1], gap * targets.remote[i])
        gx, gy = _gradient(i, x, y, targets, layout, slopes, scratch)
        hxx = hyy = radius / (np.hypot(gx, gy) + 1e-30)
        hxy = 0.0
        for _ in range(_STEPS if targets.distance[i, nearest] else 0):
            sx, sy = -(hxx * gx + hxy * gy), -(hxy * gx + hyy * gy)
            length = np.hypot(sx, sy)
            if not length > _SETTLED * slopes.warps[1]:
                break
            sx, sy = sx * min(1.0, radius / length), sy * min(1.0, radius / length)
            x, y = x + sx, y + sy
            new_gx, new_gy = _gradient(i, x, y, targets, layout, slopes, scratch)
            radius *= _GROW if new_gx * sx + new_gy * sy < 0 else _SHRINK
            ux, uy, gx, gy = new_gx - gx, new_gy - gy, new_gx, new_gy
            curvature = ux * sx + uy * sy
            if curvature > 0:
                vx, vy = hxx * ux + hxy * uy, hxy * ux + hyy * uy
                gain = 1 + (ux * vx + uy * vy) / curvature
                hxx += (gain * sx * sx - 2 * vx * sx) / curvature
                hxy += (gain * sx * sy - vx * sy - vy * sx) / curvature
                hyy += (gain * sy * sy - 2 * vy * sy) / curvature
            else:  # On a ridge the way down is longer than it seemed.
                hxx, hxy, hyy = 2 * hxx, 2 * hxy, 2 * hyy
        out[i, 0], out[i, 1] = x, y


@vector_kernel
def _gradient(
    i: int,
    at_x: float,
    at_y: float,
    targets: Targets,
    layout: Layout,
    slopes: Slopes,
    scratch: Scratch,
) -> tuple[float, float]:
    x, y, distance, own_remote = single(at_x), single(at_y), targets.distance[i], targets.remote[i]
    (xs, ys, share, remote), es, pull = layout, scratch.e, scratch.pull
    find_pulls(x, y, distance, targets.rank[i], layout, slopes, scratch)
    one, sum_x, sum_y = single(1), single(0), single(0)
    as_ordinary = slopes.reaction * (one - own_remote)
    for j in range(len(xs) if own_remote else 0):
        pull[j] += own_remote * remote[j] * twin_pull(distance[j], es[j], slopes)
    for j in range(len(xs)):
        outward = own_remote * (one - remote[j]) + as_ordinary * remote[j]
        force = share[j] * (pull[j] + outward * remote_pull(distance[j], es[j], slopes))
        sum_x += force * (x - xs[j])
        sum_y += force * (y - ys[j])
    for slot, j in enumerate(targets.neighbours[i, :-1]):
        # Twice, since a landmark is also pulled by the rows that have it as their neighbour.
        inward = single(2) * neighbour_pull(slot + 1, distance[j], x - xs[j], y - ys[j], slopes)
        sum_x += inward * (x - xs[j])
        sum_y += inward * (y - ys[j])
    return float(sum_x), float(sum_y)
