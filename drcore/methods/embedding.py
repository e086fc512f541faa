"""Draw data in two dimensions."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np

from drcore.arrays import Floats
from drcore.errors import InputError
from drcore.methods.base import Drawing, Method
from drcore.methods.registry import DEFAULT_METHOD, LARGEST_SEED, configure
from drcore.progress import Progress, silent
from drcore.tables.geometry import Preprocess, preprocessed
from drcore.tables.table import Matrix, as_table, check_enough_rows


def embed(
    data: Matrix,
    method: str = DEFAULT_METHOD,
    *,
    params: Mapping[str, object] | None = None,
    seed: int = 0,
    preprocess: Preprocess = "none",
    progress: Progress = silent,
) -> Floats:
    """Two coordinates for each row of `data`. The same input and seed give the same map.

    `progress` is called with the share of the work done; an exception from it stops the fit.
    """
    configured = configure(method, params)
    rows = as_table(data, "data").floats()
    check_enough_rows(rows, 3)
    return draw(configured, preprocessed(rows, preprocess), seed, progress).coordinates


def draw(method: Method, rows: Floats, seed: int = 0, progress: Progress = silent) -> Drawing:
    """Run a method on checked rows. The result includes the method's own transform."""
    if not isinstance(seed, Integral) or not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"seed: expected a whole number from 0 to {LARGEST_SEED}; got {seed!r}")
    centre = rows.mean(axis=0)
    drawing = method.draw(rows - centre, seed, progress)
    progress(1.0)
    own = drawing.transform
    return Drawing(
        np.array(drawing.coordinates, np.float64, order="C"),
        None if own is None else lambda points: own(points - centre),
    )
