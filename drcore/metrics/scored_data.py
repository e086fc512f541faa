"""The data that embeddings are scored against, from any of the forms in which it comes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from drcore.errors import InputError
from drcore.metrics.options import Options
from drcore.metrics.spaces import Space, space_of
from drcore.metrics.sparse_space import SparseSpace
from drcore.numerics.arrays import Floats
from drcore.preprocessing.alignment import Alignment
from drcore.preprocessing.pipeline import MIN_ROWS, PreprocessedData
from drcore.preprocessing.roles import infer_roles
from drcore.tables.annotated import AnnotatedMatrix, as_annotated, by_key
from drcore.tables.assembly import columns_of, table_of_columns
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.table import check_enough_rows
from drcore.tables.vectors import Vector


@dataclass(frozen=True)
class ScoredData:
    space: Space
    rows: Any
    """The preprocessed rows, as an array or a sparse matrix."""
    vectors: Mapping[str, Vector | None]
    alignment: Alignment
    annotated: AnnotatedMatrix | None
    notes: list[str]

    @classmethod
    def of(
        cls, data: Matrix, key: str | None, options: Options, vectors: Mapping[str, Any]
    ) -> ScoredData:
        annotated = as_annotated(data, key)
        vectors = {name: by_key(annotated, vector, name) for name, vector in vectors.items()}
        preprocess = "cosine" if options.distance == "cosine" else options.preprocess
        if annotated and annotated.is_sparse:
            if options.distance == "precomputed":
                raise InputError("data: expected every distance, but a sparse matrix lacks some")
            # Any other geometry shifts or fills the columns, which makes them dense.
            if preprocess in ("none", "cosine") and not options.roles and not options.weights:
                return cls._sparse(annotated, options, vectors, unit_rows=preprocess == "cosine")
        table = as_table(annotated or data, "data")
        roles, weights = options.roles, options.weights
        prepared = PreprocessedData.fit(table, preprocess, roles, weights, "ignored", **vectors)
        rows = prepared.transformed()
        space = space_of(rows, options.distance)
        notes = prepared.notes
        if annotated:  # Its ids are no column to the user.
            notes = [note for note in notes if not note.endswith(": 'id (id)'")] + _notes_on(
                annotated
            )
        return cls(space, rows, prepared.vectors, prepared.alignment, annotated, notes)

    @classmethod
    def _sparse(
        cls, data: AnnotatedMatrix, options: Options, vectors: Mapping[str, Any], *, unit_rows: bool
    ) -> ScoredData:
        check_enough_rows(ids := data.id_table(), MIN_ROWS)
        space = SparseSpace.of(
            data.matrix, unit_rows=unit_rows, cosine=options.distance == "cosine"
        )
        alignment = Alignment(ids, list(ids.words), [], data.matrix)
        return cls(
            space, space.coordinates, alignment.vectors(vectors), alignment, data, _notes_on(data)
        )

    @property
    def nbytes(self) -> int:
        if isinstance(self.space, SparseSpace):
            return int(self.rows.data.nbytes + self.rows.indices.nbytes)
        return int(self.rows.nbytes)

    def embedding(self, given: Matrix, field: str) -> tuple[Floats, list[str]]:
        """Its coordinates in the order of the data's rows, and notes on how it was read."""
        return self.alignment.embedding(by_key(self.annotated, given, field), field)

    def truth(self, given: Matrix) -> Floats:
        return self.alignment.numbers(by_key(self.annotated, given, "truth"), "truth")


def _notes_on(data: AnnotatedMatrix) -> list[str]:
    if data.key is None and "X_pca" in data.parts:
        return ["the map was scored against X; if it was drawn from X_pca, name that as `matrix`"]
    return []


def labels_beside(embedding: Any, data: Any, name: object) -> Any:
    """The embedding's column of this name, after any ids, unless the data has one itself."""
    if not isinstance(name, str) or name not in list(getattr(embedding, "columns", ())):
        return None
    annotated = as_annotated(data)
    if name in (annotated.parts if annotated else as_table(data, "data").columns):
        return None
    table = as_table(embedding, "embedding")
    own = table.columns.index(name)
    roles = infer_roles(table, {}, raw=True)
    kept = [*[k for k, role in enumerate(roles) if role == "id" and k != own][:1], own]
    columns = columns_of(table)
    names = tuple(table.columns[k] for k in kept)
    return table_of_columns([columns[k] for k in kept], names, table.origin)
