"""The methods by name. A new method is a subclass of `Method` that is listed here."""

from __future__ import annotations

from collections.abc import Mapping

from drcore.errors import InputError, as_input_errors
from drcore.methods.bandmap import BandmapMethod
from drcore.methods.base import Method
from drcore.methods.dreams import Dreams
from drcore.methods.isomap import Isomap
from drcore.methods.pacmap import Pacmap
from drcore.methods.pca import Pca
from drcore.methods.pcc import Pcc
from drcore.methods.pymde import Pymde
from drcore.methods.toorpia import Toorpia
from drcore.methods.tsne import Tsne
from drcore.methods.umap import Umap

DEFAULT_METHOD = "bandmap"
METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (BandmapMethod, Pca, Isomap, Tsne, Umap, Pacmap, Pymde, Pcc, Dreams, Toorpia)
}


def configure(name: str, params: Mapping[str, object] | None = None) -> Method:
    """Look up a method and check its parameters.

    Args:
        name: The method's name, a key of `METHODS`.
        params: Its parameters by name. Those left out take their defaults.

    Returns:
        The method, ready for `drcore.methods.embedding.draw`.

    Raises:
        InputError: The method or a parameter is unknown, or a value is out of range.

    Example:
        >>> configure("isomap", {"n_neighbors": 30})
        Isomap(n_neighbors=30)
    """
    if name not in METHODS:
        raise InputError(f"method: expected one of {', '.join(METHODS)}; got {name!r}")
    known = METHODS[name].model_fields
    if unknown := [key for key in params or {} if key not in known]:
        takes = ", ".join(known) or "no parameters"
        raise InputError(f"params: {name} has no parameter {unknown[0]!r}; it takes {takes}")
    with as_input_errors("params"):
        return METHODS[name].model_validate(params or {})
