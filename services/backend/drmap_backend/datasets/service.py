"""Storing tables, and finding the datasets that other requests name."""

from collections.abc import Sized
from functools import partial
from inspect import getdoc
from typing import TYPE_CHECKING, Any, cast

from pydantic import TypeAdapter
from pydantic_core import to_json

from drcore.preprocessing.preview import Preview, preview
from drcore.support.progress import Progress
from drcore.synthetic import GENERATORS, generate
from drcore.tables.matrices import as_table
from drcore.tables.table import Table, check_same_rows
from drmap_backend.common.problems import NotFoundError
from drmap_backend.common.schemas import Request
from drmap_backend.common.sources import keys_of, tables_of, vectors_of
from drmap_backend.datasets.schemas import (
    DatasetRequest,
    RecipeInfo,
    SyntheticDatasets,
    SyntheticRequest,
)

if TYPE_CHECKING:
    from drmap_backend.storage.blobs import StoredTable
    from drmap_backend.store import Store


def previewed(request: DatasetRequest) -> tuple[Table, Preview]:
    """The table of a request whose file has been read, and what a fit would make of it."""
    table = as_table(request.file, "file", request.columns)
    table.check_well_formed("file")
    return table, preview(table)


def check_sources(store: Store, request: Request) -> int:
    """Refuse unknown datasets and unequal numbers of rows, before anything is stored.

    Gives the number of rows, or 0 if the file is still unread. Its worker then checks it.
    """
    parts: dict[str, Sized | None] = {}
    pivots = bool(request.read_options().pivot)
    keys = keys_of(request)
    for place, source in tables_of(request).items():
        if place not in keys:
            found = stored_table(store, source, place) if isinstance(source, str) else source
            is_final = isinstance(source, Table) or not (isinstance(found, bytes) or pivots)
            parts[place] = found if is_final else None
    for name, source in vectors_of(request).items():
        if not isinstance(source, bytes | str):
            parts[name] = source
        elif isinstance(source, str) and source in store.datasets:
            parts[name] = stored_table(store, source, name)
    first = parts.pop(next(iter(parts))) if parts else None
    if first is None:
        return 0
    check_same_rows(first, **parts)
    return len(first)


def recipes() -> list[RecipeInfo]:
    return [
        RecipeInfo(
            name=name,
            summary=(getdoc(recipe) or "").partition("\n")[0],
            params=TypeAdapter(cast(Any, recipe)).json_schema()["properties"],
        )
        for name, recipe in GENERATORS.items()
    ]


def expire_unused(store: Store) -> None:
    if unused := store.datasets.unused(store.settings.dataset_retention_seconds):
        store.datasets.expire(unused, store.jobs.borrowed_blobs())


def run_upload(store: Store, job_id: str, progress: Progress) -> None:
    table, known = previewed(store.jobs.request(job_id, DatasetRequest))
    with store.datasets.staging() as blobs:
        entry = store.datasets.stage(table, blobs, known)
        store.jobs.finish(job_id, to_json(entry.info), partial(store.datasets.commit, [entry]))


def run_generation(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, SyntheticRequest)
    with store.datasets.staging() as blobs:
        staged = {
            name: store.datasets.stage(as_table(part.reshape(len(part), -1), name), blobs)
            for name, part in generate(request.name, request.params).parts().items()
        }
        reply = SyntheticDatasets(datasets={name: entry.id for name, entry in staged.items()})
        commit = partial(store.datasets.commit, list(staged.values()))
        store.jobs.finish(job_id, to_json(reply), commit)


def stored_table(store: Store, dataset_id: str, place: str) -> StoredTable:
    """Where a dataset is kept. An error names the place in the request."""
    try:
        return store.datasets.describe(dataset_id)
    except NotFoundError as error:
        name = place.partition(".")[2] or place
        error.args = (f"{name}: {error}; expected rows, a file, or the id of a dataset",)
        raise
