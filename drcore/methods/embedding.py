"""Draw data in two dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from drcore.errors import InputError, MethodError, MethodUnavailableError
from drcore.methods.base import Drawing, Method
from drcore.methods.pca import Pca
from drcore.methods.registry import DEFAULT_METHOD, configure
from drcore.methods.wild_rows import WildRing
from drcore.numerics.arrays import LARGEST_SEED, LARGEST_VALUE, Flags, Floats
from drcore.numerics.blas import single_threaded_blas
from drcore.numerics.duplicates import UniqueRows
from drcore.numerics.magnitudes import Rescaling, rescaled
from drcore.preprocessing.options import Preprocess, Role
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.support.progress import Progress, no_progress
from drcore.tables.matrices import Matrix, as_table

# So many rows always lie in a plane, where PCA is exact and most libraries would fail.
_ROWS_IN_A_PLANE = 3


def embed(
    data: Matrix,
    method: str = DEFAULT_METHOD,
    *,
    params: Mapping[str, object] | None = None,
    seed: int = 0,
    preprocess: Preprocess = "none",
    roles: Mapping[str, Role] | None = None,
    weights: Mapping[str, float] | None = None,
    progress: Progress = no_progress,
) -> Floats:
    """Draw a 2-D map of the data. The same input and seed give the same map.

    Args:
        data: The rows: an array, a data frame, a list of records or a table.
        method: The method's name. docs/methods.md lists them.
        params: The method's parameters by name, such as `{"balance": 0.75}`.
        seed: The seed of the method's random choices, from 0 to 2³² − 1.
        preprocess: The geometry in which distances are measured. `none` takes the numbers as they
            are; docs/tables.md describes the others.
        roles: Roles for columns of `data`, by name, in place of the inferred ones.
        weights: Under `table`, weights for columns by name, in place of the inferred ones.
        progress: Called with the share of the work done. An exception from it stops the fit.

    Returns:
        Two coordinates for each row, centred on the origin.

    Raises:
        InputError: The data or an argument is not valid.
        LimitError: The data has more rows than the method takes.
        MethodUnavailableError: The method's extra is not installed, or its service is not set up.
        MethodError: The method failed to give a map.

    Example:
        >>> import drcore
        >>> from drcore import synthetic
        >>> drcore.embed(synthetic.clusters(n_rows=100).data, "pca").shape
        (100, 2)
    """
    configured = configure(method, params)
    prepared = PreprocessedData.fit(as_table(data, "data"), preprocess, roles, weights)
    return draw(configured, prepared.transformed(), seed, progress).coordinates


def draw(method: Method, rows: Floats, seed: int = 0, progress: Progress = no_progress) -> Drawing:
    """Run a method on a matrix, and keep the method's own transform, which `embed` drops.

    The method sees the rows centred and rescaled by a power of two. It does not see wild rows, such
    as one with a fill value of 1e36, which are put on a ring around its map.

    Args:
        method: A method with its parameters, from `drcore.methods.registry.configure`.
        rows: A float64 matrix of finite values. It is neither checked nor preprocessed.
        seed: The seed of the method's random choices, from 0 to 2³² − 1.
        progress: Called with the share of the work done. An exception from it stops the fit.

    Returns:
        The `coordinates`, and a `transform` that coordinates new rows, if the method has one.

    Raises:
        InputError: The seed is not valid, or a row of zeros is to be measured by its angle.
        LimitError: There are more rows than the method takes.
        MethodUnavailableError: The method's extra is not installed, or its service is not set up.
        MethodError: The method failed to give a map.
    """
    if not isinstance(seed, Integral) or not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"seed: expected a whole number from 0 to {LARGEST_SEED}; got {seed!r}")
    if not method.available():
        raise MethodUnavailableError(f"method: {method.name} is not available; {method.setup()}")
    method.check_size(len(rows))
    if method.needs_origin and not (nonzero := rows.any(axis=1)).all():
        raise InputError(f"data: row {nonzero.argmin()} is all zeros and has no direction")
    rescaling, wild = Rescaling.of(rows)
    ordinary = rescaling.apply(rows[~wild] if wild.any() else rows)
    centre = ordinary.mean(axis=0)
    centred = ordinary - centre
    distinct = UniqueRows.on_a_map(centred)
    if len(distinct.first) <= _ROWS_IN_A_PLANE:
        method = Pca()
    merging = method.merges_duplicates and len(distinct.first) < len(ordinary)
    if merging:
        centre = ordinary[distinct.first].mean(axis=0)
        centred = ordinary[distinct.first] - centre
    if method.needs_origin:
        shown, centre = centred + centre, np.zeros_like(centre)
    else:
        shown = centred
    with single_threaded_blas(), _unwrapping_interrupts():
        drawing = method.draw(shown, int(seed), _returning_none(progress))
        drawn = np.array(drawing.coordinates, np.float64, order="C")
        if drawn.shape != (len(centred), 2) or not np.isfinite(drawn).all():
            raise MethodError(f"{method.name} did not give two finite coordinates for each row")
        of_row = distinct.of_row if merging else slice(None)
        map_centre = drawn[of_row].mean(axis=0)
        drawn -= map_centre
        ring = WildRing.around(drawn, centred, rescaling)
    progress(1.0)
    coordinates = _joined(rows, wild, drawn[of_row], ring)
    exponent = _map_exponent(coordinates, -rescaling.exponent if method.keeps_units else 0)
    transform = drawing.transform and _Transform(
        drawing.transform, ring, centre, map_centre, exponent
    )
    return Drawing(rescaled(coordinates, exponent), transform)


@dataclass(frozen=True)
class _Transform:
    """A method's own transform, with all that `draw` did before and after the method."""

    own: Callable[[Floats], Floats]
    ring: WildRing
    centre: Floats
    map_centre: Floats
    exponent: int

    def __call__(self, points: Floats) -> Floats:
        rescaling = self.ring.rescaling
        wild = rescaling.radii(points) > rescaling.limit
        placed = np.empty((0, 2))
        if not wild.all():
            with _unwrapping_interrupts():
                placed = self.own(rescaling.apply(points[~wild]) - self.centre) - self.map_centre
        return rescaled(_joined(points, wild, placed, self.ring), self.exponent)


def _joined(rows: Floats, wild: Flags, ordinary: Floats, ring: WildRing) -> Floats:
    """The coordinates of all rows, given those of the ordinary ones."""
    if not wild.any():
        return ordinary
    coordinates = np.empty((len(rows), 2))
    coordinates[~wild] = ordinary
    coordinates[wild] = ring.place(rows[wild])
    return coordinates


def _map_exponent(coordinates: Floats, wanted: int) -> int:
    """The power of two that is wanted, or less if the map would then be too large to be scored."""
    room = math.frexp(LARGEST_VALUE)[1] - 1 - math.frexp(np.abs(coordinates).max())[1]
    return min(wanted, room)


def _returning_none(progress: Progress) -> Progress:
    """Only an exception stops a fit, but some libraries stop if a callback returns a true value."""

    def report(share: float) -> None:
        progress(share)

    return report


@contextmanager
def _unwrapping_interrupts() -> Iterator[None]:
    """Raise a Ctrl-C as itself, where another library's numba code has made it a SystemError."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__cause__
        if cause is not None:
            raise cause from None
        raise
