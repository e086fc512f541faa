"""Draw data in two dimensions."""

import math
from collections.abc import Callable, Mapping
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
from drcore.preprocessing.geometry import Preprocess
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.preprocessing.roles import Role
from drcore.support.progress import Progress, no_progress
from drcore.tables.matrices import Matrix, as_table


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
    """Two coordinates for each row of `data`. The same input and seed give the same map.

    `progress` is called with the share of the work done; an exception from it stops the fit.
    """
    configured = configure(method, params)
    prepared = PreprocessedData.fit(as_table(data, "data"), preprocess, roles, weights)
    return draw(configured, prepared.transformed(), seed, progress).coordinates


def draw(method: Method, rows: Floats, seed: int = 0, progress: Progress = no_progress) -> Drawing:
    """Run a method on checked rows. The result includes the method's own transform.

    The method sees only the ordinary rows, at an ordinary size. Wild rows are put around its map.
    """
    if not isinstance(seed, Integral) or not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"seed: expected a whole number from 0 to {LARGEST_SEED}; got {seed!r}")
    if not method.available():
        raise MethodUnavailableError(f"method: {method.name} is not available; {method.setup()}")
    method.check_size(len(rows))
    rescaling, wild = Rescaling.of(rows)
    ordinary = rescaling.apply(rows[~wild] if wild.any() else rows)
    centre = ordinary.mean(axis=0)
    centred = ordinary - centre
    distinct = UniqueRows.on_a_map(centred)
    if len(distinct.first) <= 3:  # They lie in a plane, and most libraries would fail on them.
        method = Pca()
    merging = method.merges_duplicates and len(distinct.first) < len(ordinary)
    if merging:
        centre = ordinary[distinct.first].mean(axis=0)
        centred = ordinary[distinct.first] - centre
    with single_threaded_blas():
        drawing = method.draw(centred, int(seed), _without_reply(progress))
        drawn = np.array(drawing.coordinates, np.float64, order="C")
        if drawn.shape != (len(centred), 2) or not np.isfinite(drawn).all():
            raise MethodError(f"{method.name} did not give two finite coordinates for each row")
        kept = distinct.of_row if merging else slice(None)
        middle = drawn[kept].mean(axis=0)
        drawn -= middle
        ring = WildRing.around(drawn, centred, rescaling)
    progress(1.0)
    coordinates = _joined(rows, wild, drawn[kept], ring)
    exponent = _map_exponent(coordinates, -rescaling.exponent if method.keeps_units else 0)
    transform = drawing.transform and _Transform(drawing.transform, ring, centre, middle, exponent)
    return Drawing(rescaled(coordinates, exponent), transform)


@dataclass(frozen=True)
class _Transform:
    """A method's own transform, with all that `draw` did before and after the method."""

    own: Callable[[Floats], Floats]
    ring: WildRing
    centre: Floats
    middle: Floats
    exponent: int

    def __call__(self, points: Floats) -> Floats:
        rescaling = self.ring.rescaling
        wild = rescaling.radii(points) > rescaling.limit
        placed = np.empty((0, 2))
        if not wild.all():
            placed = self.own(rescaling.apply(points[~wild]) - self.centre) - self.middle
        return rescaled(_joined(points, wild, placed, self.ring), self.exponent)


def _joined(rows: Floats, wild: Flags, ordinary_places: Floats, ring: WildRing) -> Floats:
    if not wild.any():
        return ordinary_places
    places = np.empty((len(rows), 2))
    places[~wild] = ordinary_places
    places[wild] = ring.place(rows[wild])
    return places


def _map_exponent(coordinates: Floats, wanted: int) -> int:
    """The power of two that is wanted, or less if the map would then be too large to be scored."""
    room = math.frexp(LARGEST_VALUE)[1] - 1 - math.frexp(np.abs(coordinates).max())[1]
    return min(wanted, room)


def _without_reply(progress: Progress) -> Progress:
    """Only an exception stops a fit, but some libraries stop if a callback returns a true value."""

    def report(share: float) -> None:
        progress(share)

    return report
