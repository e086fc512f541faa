"""AnnData's .h5ad files. Only the parts that are named get read."""

import io
from functools import partial
from typing import Any

from drcore.errors import InputError
from drcore.tables.annotated import MAIN_KEY, AnnotatedMatrix, real_ids
from drcore.tables.limits import check_cells, check_unpacked, leave_to_a_worker
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.readers.options import ReadOptions

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def read_h5ad(content: bytes, options: ReadOptions) -> AnnotatedMatrix:
    leave_to_a_worker()
    try:
        import h5py
        from anndata.io import read_elem
    except ModuleNotFoundError:
        raise InputError('to read .h5ad, install the extra: pip install "drmap[anndata]"') from None
    file = h5py.File(io.BytesIO(content))
    sizes = _checked_sizes(file)
    if not isinstance(file.get("obs"), h5py.Group):
        raise InputError("expected an .h5ad of anndata 0.7 or later; save it again with anndata")

    def load(path: str) -> Any:
        within = (size for name, size in sizes.items() if f"{name}/".startswith(f"{path}/"))
        check_unpacked(sum(within), len(content))
        with reporting_damage(".h5ad"):
            check_cells(max(file[path].attrs.get("shape", [0])), 1)
            part = read_elem(file[path])
            if hasattr(part, "check_format"):
                part.check_format()  # Neither SciPy's loops nor ours check an index.
            return part

    obs = load("obs")
    layers = list(file.get("layers", ()))
    paths = {key: f"layers/{key}" for key in layers}
    paths |= {key: f"obsm/{key}" for key in file.get("obsm", ())}
    paths |= {MAIN_KEY: MAIN_KEY} if MAIN_KEY in file else {}
    parts = {name: partial(obs.get, name) for name in obs}
    parts |= {key: partial(load, path) for key, path in paths.items()}
    names = dict.fromkeys([MAIN_KEY, *layers], tuple(map(str, load("var").index)))
    return AnnotatedMatrix(parts, options.matrix, real_ids(obs.index), names)


def _checked_sizes(file: Any) -> dict[str, int]:
    """Each array's bytes. HDF5 can refer to other files, which an upload must never reach."""
    import h5py

    sizes = {}
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    for name, link in links.items():
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_array = isinstance(item, h5py.Dataset)
        if item is None or (is_array and (item.external or item.is_virtual)):
            raise InputError(f"{name!r:.80} is a link; expected a file that holds all its data")
        if is_array:
            sizes[name] = item.nbytes
    return sizes
