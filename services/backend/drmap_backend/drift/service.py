"""Testing a batch. Nothing is recorded, and no stream moves."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pydantic_core import to_json

import drcore
from drcore.support.progress import Progress
from drcore.tables.readers.files import read_source
from drmap_backend.drift.schemas import DriftRequest
from drmap_backend.files.service import basemap_id_of

if TYPE_CHECKING:
    from drmap_backend.store import Store


def drift_of(
    basemap: drcore.Basemap, request: DriftRequest, progress: Progress
) -> drcore.DriftReport:
    batch = read_source(request.points, "points", request.read_options(), basemap.table.origin)
    rate = request.false_alarm_rate
    report = basemap.drift(batch, columns=request.columns, false_alarm_rate=rate, progress=progress)
    return replace(report, notes=[*batch.origin.notes, *report.notes])


def run_drift(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, DriftRequest)
    basemap_id = basemap_id_of(store, request)
    report = drift_of(store.basemaps.load(basemap_id), request, progress)
    store.jobs.finish(
        job_id, to_json(report), partial(store.basemaps.require, basemap_id), basemap_id
    )
