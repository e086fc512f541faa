"""Build the searchable cloud of normal rows."""

from dataclasses import dataclass

import numpy as np

from drcore.monitor.search import NEIGHBOURS, SEARCHED_ROWS, Cloud, Found, find
from drcore.numerics.arrays import Floats, Ints, Singles, check_indices, check_shapes, sample_rows
from drcore.numerics.linalg import principal_axes
from drcore.parallel import chunk_slices, parallel_map

RIDGES = np.logspace(-6, 0, 13)
# Modes keep this share of their offsets, so that it is the spread within them that is whitened.
_MODE_OFFSET = 0.2
_CLIP_MARGIN = 6.0
_SHAPE_ROWS = 100_000
_CELL_ROWS, _MOST_CELLS = 256, 2048
_BLOCK_CELLS = 1 << 21
_TASK_COST = 20_000_000


@dataclass(frozen=True)
class Shape:
    """The covariance of standardised rows within their modes."""

    variances: Floats
    axes: Floats
    mode_centres: Floats

    @classmethod
    def fit(cls, rows: Floats, numbers: Ints, modes: Ints) -> "Shape":
        sample = numbers[sample_rows(len(numbers), _SHAPE_ROWS)]
        rows, members = rows[sample], np.equal.outer(np.arange(modes.max() + 1), modes[sample])
        centres = (
            (1 - _MODE_OFFSET) * (members @ rows) / np.maximum(members.sum(axis=1), 1)[:, None]
        )
        rows -= centres[modes[sample]]
        return cls(*principal_axes(rows), centres)

    def surprise(self, rows: Floats, modes: Ints, n_columns: int) -> Floats:
        """Twice the negative log-likelihood of each unseen row, for each of `RIDGES`."""
        rows = rows - self.mode_centres[modes]
        along, widths = (rows @ self.axes.T) ** 2, self.variances[:, None] + RIDGES
        across = np.maximum(np.sum(rows**2, axis=1) - along.sum(axis=1), 0)
        volume = np.log(widths).sum(axis=0) + (n_columns - len(self.axes)) * np.log(RIDGES)
        return np.asarray(along @ (1 / widths) + across[:, None] / RIDGES + volume)


def build_cloud(rows: Floats, numbers: Ints, shape: Shape, ridge: float) -> Cloud:
    """The cloud of `rows[numbers]`."""
    blocks = chunk_slices(len(numbers), _BLOCK_CELLS // rows.shape[1])
    axes = shape.axes.astype(np.float32, order="C")
    rotated = np.concatenate(
        parallel_map(lambda s: rows[numbers[s]].astype(np.float32) @ axes.T, blocks)
    )
    weights = (1 / (shape.variances + ridge)).astype(np.float32)
    cells, centres = _cells(rotated)
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=len(centres))
    return Cloud(
        axes=axes,
        weights=weights,
        ridge=float(ridge),
        bounds=bounds_of(rows, numbers),
        rows=rotated[order],
        numbers=numbers[order],
        cell_centres=centres[sizes > 0],
        cell_starts=np.r_[0, np.cumsum(sizes[sizes > 0])],
    )


def bounds_of(rows: Floats, numbers: Ints) -> Floats:
    blocks = chunk_slices(len(numbers), _BLOCK_CELLS // rows.shape[1])
    extremes = parallel_map(lambda span: np.abs(rows[numbers[span]]).max(axis=0), blocks)
    return np.asarray(np.max(extremes, axis=0) + _CLIP_MARGIN)


def check_cloud(cloud: Cloud, n_rows: int, n_columns: int) -> None:
    """The kernels trust these shapes, so a damaged file must not get past here."""
    rank, size, starts = len(cloud.axes), len(cloud.rows), cloud.cell_starts
    check_shapes(np.float32, (rank, n_columns), cloud.axes)
    check_shapes(np.float32, (rank,), cloud.weights)
    check_shapes(np.float64, (n_columns,), cloud.bounds)
    check_shapes(np.float32, (size, rank), cloud.rows)
    check_shapes(np.float32, (len(starts) - 1, rank), cloud.cell_centres)
    check_indices(cloud.numbers, size, n_rows)
    check_indices(starts, len(starts), size + 1)
    if len(starts) < 2 or (np.diff(starts) <= 0).any() or not cloud.ridge > 0:
        raise ValueError("the cells do not fit the rows")


def search(
    cloud: Cloud, points: Floats, groups: Ints | None = None, skipped: Ints | None = None
) -> Found:
    """Each point's neighbours, leaving out the rows whose group is the point's `skipped`."""
    if groups is None or skipped is None:
        groups, skipped = cloud.numbers, np.full(len(points), -1)
    shape = (len(points), 2, NEIGHBOURS)
    slots, distances = np.empty(shape, np.int64), np.empty(shape)

    def fill(span: slice) -> None:
        found = Found(slots[span], distances[span])
        find(points[span], cloud, groups, skipped[span], SEARCHED_ROWS, found)

    parallel_map(fill, chunk_slices(len(points), points_per_task(cloud)))
    return Found(slots, distances)


def cost_per_point(cloud: Cloud) -> int:
    """Roughly the multiplications that judging one point takes."""
    searched = min(len(cloud.rows), SEARCHED_ROWS) + len(cloud.cell_centres)
    return 3 * cloud.axes.size + searched * (len(cloud.axes) + 30) + 20_000


def points_per_task(cloud: Cloud) -> int:
    return max(1, _TASK_COST // cost_per_point(cloud))


def _cells(rows: Singles) -> tuple[Ints, Singles]:
    """A few rounds of k-means on a sample."""
    if len(rows) <= SEARCHED_ROWS:
        return np.zeros(len(rows), np.int64), rows[:1]
    count = min(len(rows) // _CELL_ROWS, _MOST_CELLS)
    sample, centres = (
        rows[sample_rows(len(rows), 30 * count)],
        rows[sample_rows(len(rows), count, 1)],
    )
    for _ in range(3):
        cells, sums = _nearest_centres(sample, centres), centres.copy()
        np.add.at(sums, cells, sample)
        centres = sums / (np.bincount(cells, minlength=count) + 1).astype(np.float32)[:, None]
    return _nearest_centres(rows, centres), centres


def _nearest_centres(rows: Singles, centres: Singles) -> Ints:
    halves = np.sum(centres**2, axis=1) / 2
    blocks = chunk_slices(len(rows), 512)
    return np.concatenate(
        parallel_map(lambda span: (halves - rows[span] @ centres.T).argmin(axis=1), blocks)
    )
