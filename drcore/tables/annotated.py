"""A matrix that may be sparse, and may come with other arrays that are named by key.

AnnData, .h5ad and .npz all become this.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from drcore.errors import InputError, LimitError
from drcore.tables.limits import MAX_CELLS, MAX_COLUMNS
from drcore.tables.table import Table, default_names, quoted_list

MAIN_KEY = "X"
# In an .npz file, the array of the rows' ids.
IDS_KEY = "ids"
_KEYS_SHOWN = 30


@dataclass(frozen=True)
class AnnotatedMatrix:
    parts: Mapping[str, Callable[[], Any]]
    """What loads each array. A file's are read only when they are named."""
    key: str | None = None
    """The part that is the matrix, unless that is `MAIN_KEY`."""
    ids: Sequence[str] | None = None
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By key, the names of a part's columns."""

    @cached_property
    def matrix(self) -> Any:
        """An array, a data frame, or a CSR array of doubles with sorted 32-bit indices."""
        found = self.part(self.key or MAIN_KEY, "matrix")
        return _canonical(found) if hasattr(found, "tocsr") else found

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.matrix, "tocsr")

    @property
    def column_names(self) -> Sequence[str] | None:
        return self.names.get(self.key or MAIN_KEY)

    def part(self, key: str, field: str) -> Any:
        """As in scanpy, `umap` stands for `X_umap`."""
        if load := self.parts.get(key) or self.parts.get(f"X_{key}"):
            return load()
        known = quoted_list(self.parts, _KEYS_SHOWN)
        raise InputError(f"{field}: the data has nothing called {key!r:.80}; it has {known}")

    def id_table(self) -> Table:
        """A table with a column of the ids, or with no column if there are none."""
        n_rows = self.matrix.shape[0]
        if self.ids is None:
            return Table(np.empty((n_rows, 0)))
        if len(self.ids) != n_rows:
            raise InputError(f"the matrix has {n_rows:,} rows, but there are {len(self.ids):,} ids")
        return Table(np.arange(n_rows, dtype=np.float64)[:, None], ("id",), {0: tuple(self.ids)})


def as_annotated(source: Any, key: str | None = None) -> AnnotatedMatrix | None:
    """An AnnData or a sparse matrix, with the part `key` as its matrix. None for anything else."""
    # A data frame makes up an attribute for each of its columns, so the class is asked.
    if hasattr(type(source), "obsm"):
        source = _from_anndata(source)
    elif hasattr(type(source), "tocsr"):
        source = AnnotatedMatrix({MAIN_KEY: partial(_in_memory, source)})
    if isinstance(source, AnnotatedMatrix):
        return source if key in (None, source.key) else replace(source, key=key)
    if key is not None:
        raise InputError("matrix: it names a part of an AnnData, and the data is none")
    return None


def by_key(data: AnnotatedMatrix | None, given: Any, field: str) -> Any:
    """The part of the data that `given` names, if it is text. Anything else stays as it is."""
    if not data or not isinstance(given, str):
        return given
    part = data.part(given, field)
    # A column of `obs` is in the rows' order, and needs no matching by its index.
    return part.to_numpy(object) if hasattr(type(part), "to_frame") else part


def real_ids(labels: Any) -> list[str] | None:
    """AnnData numbers the rows that have no names."""
    ids = list(map(str, labels))
    return None if tuple(ids) == default_names(len(ids)) else ids


def _from_anndata(data: Any) -> AnnotatedMatrix:
    layers = [name for name in data.layers if name is not None]
    holders = dict.fromkeys(data.obs, data.obs) | dict.fromkeys(layers, data.layers)
    holders |= dict.fromkeys(data.obsm, data.obsm)
    parts = {str(key): partial(holder.__getitem__, key) for key, holder in holders.items()}
    if data.X is not None:
        parts[MAIN_KEY] = partial(_in_memory, data.X)
    names = dict.fromkeys([MAIN_KEY, *layers], tuple(map(str, data.var_names)))
    return AnnotatedMatrix(parts, ids=real_ids(data.obs_names), names=names)


def _in_memory(matrix: Any) -> Any:
    """An AnnData that is backed by its file leaves `X` there."""
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix


def _canonical(matrix: Any) -> Any:
    """It shares the caller's arrays where their types allow, and never changes them."""
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "fiub":
        raise InputError(f"expected rows of numbers; got {matrix.dtype} of shape {matrix.shape}")
    if max(matrix.nnz, matrix.shape[0]) > MAX_CELLS or matrix.shape[1] > 100 * MAX_COLUMNS:
        raise LimitError(
            f"a sparse matrix may have {MAX_CELLS:,} values and {100 * MAX_COLUMNS:,} columns; "
            f"got {matrix.nnz:,} in {matrix.shape[0]:,} × {matrix.shape[1]:,}"
        )
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    values = np.require(rows.data, np.float64, ["C", "W", "E"])
    indices, starts = (
        np.require(part, np.int32, ["C", "W", "E"]) for part in (rows.indices, rows.indptr)
    )
    return csr_array((values, indices, starts), shape=rows.shape)
