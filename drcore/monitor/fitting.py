"""The steps of `Basemap.fit`: choosing the rows, and fitting the map and the detector on them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

import numpy as np

from drcore.errors import InputError
from drcore.methods.base import Method
from drcore.methods.embedding import draw
from drcore.methods.registry import DEFAULT_METHOD
from drcore.metrics.plots import row_fidelity
from drcore.metrics.report import Metrics
from drcore.metrics.scoring import score
from drcore.metrics.spaces import CoordinateSpace
from drcore.monitor.derived import RowModel, fit_vectors
from drcore.monitor.recordings import sound_windows
from drcore.monitor.running import only_rows, running_rows
from drcore.numerics.arrays import Floats, sample_rows
from drcore.numerics.blas import single_threaded_blas
from drcore.parallel import run_concurrently
from drcore.preprocessing.gathering import with_embedding_gathered
from drcore.preprocessing.options import Preprocess
from drcore.preprocessing.pipeline import PreprocessedData
from drcore.support.progress import Progress, subprogress
from drcore.tables.annotated import as_annotated, by_key
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.table import Table
from drcore.tables.vectors import Vector, as_vector

# Fidelity is measured on a sample of rows, and each row's against a few others, so that measuring
# takes a small part of a fit's time.
FIDELITY_ROWS = 2000
_FIDELITY_ANCHORS = 64
# Vectors of more numbers in all are drawn by their principal components, to bound the memory.
_MOST_DRAWN_NUMBERS = 30_000_000
# The share of a fit's progress that drawing the map stands for.
_DRAWING_SHARE = 0.9


class ScoredMap(NamedTuple):
    coordinates: Floats
    fidelity: Metrics
    row_fidelity: Floats


def rows_to_fit(
    data: Matrix,
    columns: Sequence[str] | None,
    labels: Vector | None,
    embedding: Matrix | None,
    preprocess: Preprocess,
    running: str | None,
    chosen: Collection[str],
) -> tuple[Table, Vector | None, Matrix | None]:
    """A table of the basemap's own, and what goes with its rows. `chosen` columns have options."""
    annotated = as_annotated(data)
    labels = by_key(annotated, labels, "labels")
    embedding = by_key(annotated, embedding, "embedding")
    table = as_table(annotated or data, "data", columns)
    if preprocess in ("auto", "cosine"):
        table = with_embedding_gathered(table, chosen)
    if table.recordings and labels is not None and not isinstance(labels, str):
        given = as_vector(labels, "labels")
        is_by_file = len(given) == len(table.recordings)
        labels = given[table.values[:, 0].astype(np.int64)] if is_by_file else labels
    if table.origin.options.window and not (is_sound := sound_windows(table)).all():
        why = "windows are silent or clipped"
        table, labels, embedding = only_rows(is_sound, why, table, labels, embedding)
    if running is not None:
        table, labels, embedding = running_rows(running, table, labels, embedding)
    values = np.array(table.values, np.float64, order="C")
    return replace(table, values=values, recordings=()), labels, embedding


def fit_map_and_rows(
    prepared: PreprocessedData,
    method: Method,
    seed: int,
    embedding: Matrix | None,
    progress: Progress,
) -> tuple[ScoredMap, RowModel]:
    """The two are fitted side by side. An `embedding` stands in for the method's map."""
    table, geometry = prepared.table, prepared.geometry
    schema = geometry.schema
    given_map = None if embedding is None else _aligned_map(prepared, embedding)
    with single_threaded_blas():
        vectors = fit_vectors(schema.encode(table)) if schema.lengths else []
    transformed = geometry.transform(prepared.imputed, [own.components for _, own in vectors])

    def draw_and_score() -> ScoredMap:
        is_small = 0 < len(table) * sum(schema.lengths.values()) <= _MOST_DRAWN_NUMBERS
        rows = prepared.transformed() if is_small else transformed
        xy = given_map
        if xy is None:
            xy = draw(method, rows, seed, subprogress(progress, 0, _DRAWING_SHARE)).coordinates
        return _scored(prepared, rows, xy)

    def fit_rows() -> RowModel:
        return RowModel.fit(geometry, schema.encode(table), prepared.imputed, transformed, vectors)

    if embedding is None and method.name not in (DEFAULT_METHOD, "pca"):
        # The other methods' libraries import much of SciPy, as the detector does, and two threads
        # must not both be the first to import a module.
        import_module("sklearn.cluster")
    with single_threaded_blas():
        return run_concurrently(draw_and_score, fit_rows)


def _aligned_map(prepared: PreprocessedData, embedding: Matrix) -> Floats:
    coordinates = prepared.alignment.embedding(embedding, "embedding")[0].copy()
    if coordinates.shape[1] != 2:
        raise InputError(f"embedding: expected 2 columns, but got {coordinates.shape[1]}")
    return coordinates


def _scored(prepared: PreprocessedData, rows: Floats, coordinates: Floats) -> ScoredMap:
    """With how faithful it is: as a whole, and for each row."""
    sample = sample_rows(len(rows), FIDELITY_ROWS)
    whole = prepared.transformed(sample) if prepared.geometry.schema.lengths else rows[sample]
    report = score(whole, coordinates[sample], groups=["shepard", "stress"], bands=[])
    spaces = CoordinateSpace.of(rows), CoordinateSpace.of(coordinates)
    by_row = row_fidelity(*spaces, _FIDELITY_ANCHORS)
    return ScoredMap(coordinates, report.metrics, np.nan_to_num(by_row, nan=0).round(3))
