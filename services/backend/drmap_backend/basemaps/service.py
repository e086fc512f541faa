"""Fitting, importing and reading basemaps."""

import io
from functools import partial
from typing import TYPE_CHECKING

from pydantic_core import to_json

import drcore
from drcore.errors import MethodUnavailableError
from drcore.methods.registry import configure
from drcore.monitor.archive import is_current
from drcore.support.progress import Progress
from drmap_backend.basemaps.schemas import (
    Basemap,
    BasemapInfo,
    BasemapRequest,
    BasemapRow,
    ImportRequest,
    NameAndTags,
)
from drmap_backend.common.problems import UnavailableError
from drmap_backend.common.schemas import Page
from drmap_backend.datasets.service import check_sources
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, method_queue
from drmap_backend.storage.keys import new_id

if TYPE_CHECKING:
    from drmap_backend.store import Store


def fit_queue(store: Store, request: BasemapRequest) -> str:
    """The queue for this fit. Refuses one that no worker could do."""
    n_rows = check_sources(store, request)
    method = configure(request.method, request.params)
    if request.embedding is not None:
        return DEFAULT_QUEUE
    method.check_size(n_rows)
    if method.extra and method.name not in (offered := store.workers.methods()):
        if not offered:
            raise UnavailableError("no worker is ready")
        raise MethodUnavailableError(
            f"method: no worker has {method.name}; on a worker, {method.setup()}, then restart it"
        )
    return method_queue(method.name)


def run_fit(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, BasemapRequest)
    basemap = drcore.Basemap.fit(**request.arguments(), progress=progress)
    _finish(store, job_id, basemap, request)


def import_at_once(store: Store, request: ImportRequest) -> Basemap | None:
    """Store a basemap file under a new id. None for an older file, which takes a worker's fit."""
    if not is_current(io.BytesIO(request.file)):
        return None
    basemap = drcore.Basemap.load(io.BytesIO(request.file))
    info = BasemapInfo.describe(basemap, new_id(), request.name, request.tags)
    return Basemap.of(store.basemaps.add(basemap, info), basemap)


def run_import(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, ImportRequest)
    _finish(store, job_id, drcore.Basemap.load(io.BytesIO(request.file)), request)


def describe(store: Store, basemap_id: str, *, coordinates: bool) -> Basemap:
    info = store.basemaps.info(basemap_id)
    return (
        Basemap.of(info, store.basemaps.load(basemap_id)) if coordinates else Basemap(**dict(info))
    )


def page_of_rows(store: Store, basemap_id: str, after: int, limit: int) -> Page[BasemapRow]:
    basemap = store.basemaps.get(basemap_id)
    n_rows = len(basemap.table)
    numbers = range(n_rows)[after + 1 :][:limit]
    items = [
        BasemapRow(
            row=row,
            x=basemap.coordinates[row, 0],
            y=basemap.coordinates[row, 1],
            cluster=basemap.clusters[row],
            values=basemap.table.row(row),
        )
        for row in numbers
    ]
    return Page(items=items, next=str(numbers[-1]) if numbers.stop < n_rows else None)


def _finish(store: Store, job_id: str, basemap: drcore.Basemap, about: NameAndTags) -> None:
    """The basemap appears together with the job's end, so a second run cannot store it twice."""
    info = BasemapInfo.describe(basemap, new_id(), about.name, about.tags)
    with store.basemaps.staging() as blobs:
        commit = partial(store.basemaps.commit, [store.basemaps.stage(basemap, info, blobs)])
        store.jobs.finish(job_id, to_json(Basemap.of(info, basemap)), commit, info.id)
