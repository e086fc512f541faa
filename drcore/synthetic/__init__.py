"""Data whose true geometry is known.

The recipes are those of the DR Fidelity Benchmark (Yoshio Takaeda, toor Inc.,
doi:10.5281/zenodo.21189374). With default parameters they give its published arrays, so the order
of the random draws is part of each recipe.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from drcore.errors import InputError
from drcore.synthetic.anomalies import addplot, outliers
from drcore.synthetic.noise_columns import noise_dims
from drcore.synthetic.recipe import SyntheticSet, checked_params
from drcore.synthetic.shapes import clusters, density, populations, random_walk, transition

__all__ = [
    "GENERATORS",
    "SyntheticSet",
    "addplot",
    "check_recipe",
    "clusters",
    "density",
    "generate",
    "noise_dims",
    "outliers",
    "populations",
    "random_walk",
    "transition",
]

_RECIPES: list[Callable[..., SyntheticSet]] = [
    density, clusters, transition, outliers, populations, random_walk, noise_dims, addplot,
]  # fmt: skip
GENERATORS = {generator.__name__: generator for generator in _RECIPES}


def check_recipe(name: str, params: Mapping[str, object] | None = None) -> None:
    """Raise what `generate` would, without making anything.

    Args:
        name: The generator's name, a key of `GENERATORS`.
        params: Its parameters by name.

    Raises:
        InputError: The generator or a parameter is unknown, or a value is out of range.
        LimitError: The set would have too many values.
    """
    if name not in GENERATORS:
        raise InputError(f"name: expected one of {', '.join(GENERATORS)}; got {name!r}")
    checked_params(GENERATORS[name], params or {})


def generate(name: str, params: Mapping[str, object] | None = None) -> SyntheticSet:
    """Make a set by its generator's name.

    Args:
        name: `density`, `clusters`, `transition`, `outliers`, `populations`, `random_walk`,
            `noise_dims` or `addplot`.
        params: The parameters of the function of that name. Those left out take their defaults.

    Returns:
        The data, and whichever other parts the generator has.

    Raises:
        InputError: The generator or a parameter is unknown, or a value is out of range.
        LimitError: The set would have too many values.

    Example:
        >>> generate("clusters", {"n_rows": 100, "n_columns": 20}).data.shape
        (100, 20)
    """
    check_recipe(name, params)
    return GENERATORS[name](**params or {})
