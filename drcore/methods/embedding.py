"""Draw data in two dimensions."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral

import numpy as np

from drcore.arrays import Floats
from drcore.blas import single_threaded_blas
from drcore.duplicates import Distinct
from drcore.errors import InputError, MethodError, MethodUnavailableError
from drcore.methods.base import Drawing, Method
from drcore.methods.pca import Pca
from drcore.methods.registry import DEFAULT_METHOD, LARGEST_SEED, configure
from drcore.progress import Progress, silent
from drcore.tables.geometry import Preprocess
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.prepared import Prepared
from drcore.tables.roles import Role


def embed(
    data: Matrix,
    method: str = DEFAULT_METHOD,
    *,
    params: Mapping[str, object] | None = None,
    seed: int = 0,
    preprocess: Preprocess = "none",
    roles: Mapping[str, Role] | None = None,
    weights: Mapping[str, float] | None = None,
    progress: Progress = silent,
) -> Floats:
    """Two coordinates for each row of `data`. The same input and seed give the same map.

    `progress` is called with the share of the work done; an exception from it stops the fit.
    """
    configured = configure(method, params)
    prepared = Prepared.of(as_table(data, "data"), preprocess, roles, weights)
    return draw(configured, prepared.positions(), seed, progress).coordinates


def draw(method: Method, rows: Floats, seed: int = 0, progress: Progress = silent) -> Drawing:
    """Run a method on checked rows. The result includes the method's own transform."""
    if not isinstance(seed, Integral) or not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"seed: expected a whole number from 0 to {LARGEST_SEED}; got {seed!r}")
    if not method.available():
        raise MethodUnavailableError(f"method: {method.name} is not available; {method.setup()}")
    method.check_size(len(rows))
    distinct, centre = Distinct.among(rows), rows.mean(axis=0)
    if len(distinct.first) <= 3:  # They lie in a plane, and most libraries would fail on them.
        method = Pca()
    merging = method.merges_duplicates and len(distinct.first) < len(rows)
    if merging:
        rows = rows[distinct.first]
        centre = rows.mean(axis=0)
    with single_threaded_blas():
        drawing = method.draw(rows - centre, int(seed), progress)
    coordinates, own = np.array(drawing.coordinates, np.float64, order="C"), drawing.transform
    if coordinates.shape != (len(rows), 2) or not np.isfinite(coordinates).all():
        raise MethodError(f"{method.name} did not give two finite coordinates for each row")
    progress(1.0)
    coordinates = coordinates[distinct.of_row] if merging else coordinates
    middle = coordinates.mean(axis=0)
    return Drawing(coordinates - middle, own and partial(_centred, own, centre, middle))


def _centred(
    transform: Callable[[Floats], Floats], centre: Floats, middle: Floats, points: Floats
) -> Floats:
    return transform(points - centre) - middle
