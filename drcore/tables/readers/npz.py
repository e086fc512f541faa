"""NumPy's .npz files: named arrays, or one sparse matrix as `scipy.sparse.save_npz` writes it."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from zipfile import ZipFile

from drcore.errors import InputError, UnsettledError
from drcore.numerics.arrays import Numbers
from drcore.tables.annotated import IDS_KEY, MAIN_KEY, AnnotatedMatrix
from drcore.tables.limits import check_cells, check_unpacked, leave_to_a_worker
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.readers.npy import read_npy_array
from drcore.tables.readers.options import ReadOptions
from drcore.tables.readers.zips import read_member
from drcore.tables.table import quoted_list

_Parts = Mapping[str, Callable[[], Numbers]]


def is_npz(archive: ZipFile) -> bool:
    names = archive.namelist()
    return bool(names) and all(name.endswith(".npy") and "/" not in name for name in names)


def read_npz(content: bytes, options: ReadOptions) -> AnnotatedMatrix:
    leave_to_a_worker()
    archive = ZipFile(io.BytesIO(content))
    check_unpacked(sum(member.file_size for member in archive.infolist()), len(content))

    def load(name: str) -> Numbers:
        with reporting_damage(".npz"):
            return read_npy_array(read_member(archive, name))

    parts: dict[str, Any] = {n.removesuffix(".npy"): partial(load, n) for n in archive.namelist()}
    ids = parts[IDS_KEY]().astype(str).tolist() if IDS_KEY in parts else None
    if {"format", "shape", "data"} <= parts.keys():
        matrix = _sparse_matrix(parts)
        return AnnotatedMatrix(parts | {MAIN_KEY: lambda: matrix}, options.matrix, ids)
    return AnnotatedMatrix(parts, options.matrix or _only_matrix(parts), ids)


def _only_matrix(parts: _Parts) -> str:
    named = [key for key in parts if key in (MAIN_KEY, "data")]
    if len(found := named or [key for key, load in parts.items() if load().ndim == 2]) == 1:
        return found[0]
    message = f"it has the arrays {quoted_list(parts, 30)}; say with `matrix` which has the rows"
    raise UnsettledError(message, "matrix")


def _sparse_matrix(parts: _Parts) -> Any:
    """`scipy.sparse.load_npz` would allocate whatever sizes the arrays' headers claim."""
    from scipy import sparse

    layout = parts["format"]().astype(str).item()
    n_rows, n_columns = shape = tuple(parts["shape"]().tolist())
    check_cells(max(n_rows, n_columns), 1)
    values = parts["data"]()
    if layout == "coo":
        return sparse.coo_array((values, (parts["row"](), parts["col"]())), shape=shape)
    if layout not in ("csr", "csc"):
        raise InputError(f"the sparse layout is {layout!r:.20}; expected csr, csc or coo")
    kind = sparse.csr_array if layout == "csr" else sparse.csc_array
    matrix: Any = kind((values, parts["indices"](), parts["indptr"]()), shape=shape)
    matrix.check_format()  # Neither SciPy's loops nor ours check an index.
    return matrix
