"""The methods by name."""

from collections.abc import Mapping

from drcore.errors import InputError, as_input_errors
from drcore.methods.bandmap import BandmapMethod
from drcore.methods.base import Method
from drcore.methods.dreams import Dreams
from drcore.methods.isomap import Isomap
from drcore.methods.pca import Pca
from drcore.methods.pcc import Pcc
from drcore.methods.pymde import Pymde
from drcore.methods.toorpia import Toorpia
from drcore.methods.tsne import Tsne
from drcore.methods.umap import Umap

DEFAULT_METHOD = "bandmap"
METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (BandmapMethod, Pca, Isomap, Tsne, Umap, Pymde, Pcc, Dreams, Toorpia)
}


def configure(name: str, params: Mapping[str, object] | None = None) -> Method:
    """The named method with its parameters checked."""
    if name not in METHODS:
        raise InputError(f"method: expected one of {', '.join(METHODS)}; got {name!r}")
    known = METHODS[name].model_fields
    if unknown := [key for key in params or {} if key not in known]:
        takes = ", ".join(known) or "no parameters"
        raise InputError(f"params: {name} has no parameter {unknown[0]!r}; it takes {takes}")
    with as_input_errors("params"):
        return METHODS[name].model_validate(params or {})
